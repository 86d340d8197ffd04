"""Where work is done: on the event loop, on a thread, in the child process or as a job."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from typing import TypeVar

from nextsym.schemas.named import UPLOAD
from nextsym_worker.engine import Engine, Work
from nextsym_worker.engine_process import EngineDied, EngineProcess
from nextsym_worker.jobs.embedded import EmbeddedQueue
from nextsym_worker.jobs.job import Job, View
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.logs import log, log_fault
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import Quota
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores
from nextsym_worker.submission import Done, Estimate, Submission

Result = TypeVar("Result")

# Parsing holds the interpreter lock: for a tenth of a millisecond, and for a few, at these sizes.
_LOOP_BODY_BYTES = 4 << 10
_THREAD_BODY_BYTES = 128 << 10


class Service:
    """Made on a running event loop. It takes requests at once, while its kernels compile."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stores = Stores.open(settings)
        self.engine = Engine(settings, self.stores, runs_jobs=False)
        self.child = EngineProcess(settings, self.stores)
        self.queue: JobQueue
        if settings.redis_url:
            self.queue = RedisQueue(settings, self.stores)
        else:
            self.queue = EmbeddedQueue(settings, self.stores, self.child)
        self.uploads = Quota(settings, "upload_bytes")
        self._long_polls = Quota(settings, "long_polls")
        self._inline_requests = Quota(settings, "inline_requests")
        self._threads = ThreadPoolExecutor(4 + (os.cpu_count() or 1), "inline")
        self._large_threads = ThreadPoolExecutor(2, "large-body")
        self.has_failed = self._is_warm = self._is_stopping = False
        self.warming = asyncio.create_task(self._warm_up())
        self._tasks = [self.warming]
        if isinstance(self.queue, RedisQueue):
            duties = self.queue.relay_endings(), self.queue.keep_checking()
            self._tasks += map(asyncio.create_task, duties)

    async def submit(self, submission: Submission) -> Done | Job:
        """The result if it is cheap or cached, and otherwise the job that was queued for it."""
        outcome = await self._attempt(submission)
        if isinstance(outcome, Done):
            return outcome
        job = Job.of(submission, outcome, self.settings)
        await self.queue.submit(job, submission.body)
        return job

    async def look(self, caller: str, job_id: str, wait: float) -> View:
        with self._long_polls.holding(caller) if wait else nullcontext():
            return await self.queue.look(caller, job_id, wait)

    async def _warm_up(self) -> None:
        steps = [self.engine.warm_up] + [self.child.warm_up] * (not self.settings.redis_url)
        loop = asyncio.get_running_loop()
        try:
            await asyncio.gather(*(loop.run_in_executor(self._threads, step) for step in steps))
        except Exception:
            log_fault("warm-up failed")
            self.has_failed = True
        else:
            self._is_warm = True
            log("ready")

    async def _attempt(self, submission: Submission) -> Done | Estimate:
        work: Work | None = None
        if self._is_warm and len(submission.body) <= _LOOP_BODY_BYTES:
            # Each yield lets the requests that arrived together finish one stage before any starts
            # the next, which keeps that stage's code in the processor's cache.
            await asyncio.sleep(0)
            work = await self.engine.plan_at_once(submission)
            if work and work.is_instant and work.task.cost.seconds < self.settings.inline_seconds:
                await asyncio.sleep(0)
                result = self.engine.answer_at_once(work)
                await asyncio.sleep(0)
                return Done(result, "unused")
        # A file is compressed, so a small one may hold as much as a large body.
        if len(submission.body) <= _THREAD_BODY_BYTES and submission.kind != UPLOAD:
            with self._inline_requests.holding(submission.caller):
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(
                    self._threads, self.engine.attempt, submission, work
                )
        with suppress(EngineDied):
            return await self.with_large_body(
                submission.caller, partial(self.child.attempt, submission)
            )
        cause = "The process that was reading this request died."
        raise Refusal(
            ProblemType.UNAVAILABLE, None, cause, "Try again, with less data if it recurs."
        )

    async def with_large_body(self, caller: str, read: Callable[[], Result]) -> Result:
        """Few run at once, since each takes many times its body's size in memory."""
        with self._inline_requests.holding(caller):
            return await asyncio.get_running_loop().run_in_executor(self._large_threads, read)

    async def check_ready(self) -> None:
        if self.has_failed:
            fix = "See the service's log, then start it again."
            raise Refusal(ProblemType.UNAVAILABLE, None, "It failed to start.", fix)
        if self._is_stopping or not self._is_warm:
            cause = "It is shutting down." if self._is_stopping else "Kernels are being compiled."
            raise Refusal(ProblemType.UNAVAILABLE, None, cause, "Try again shortly.")
        await self.queue.check()

    async def drain(self) -> None:
        """Embedded jobs have no other process to go to, so they get time to finish."""
        self._is_stopping = True
        if isinstance(self.queue, EmbeddedQueue):
            await self.queue.drain(self.settings.shutdown_seconds)
        self.queue.end_waiting()

    async def close(self) -> None:
        try:
            await self.drain()
        finally:
            for task in self._tasks:
                task.cancel()
            self.child.close()
            await self.queue.close()
            await self.stores.models.aclose()
            self.stores.close()
            for threads in (self._threads, self._large_threads):
                threads.shutdown(wait=False, cancel_futures=True)
