"""Where work is done: on the event loop, on a thread, in the child process or as a job."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from nextsym_worker.engine import Done, Engine, Estimate, Submission, Work
from nextsym_worker.engine_process import EngineDied, EngineProcess
from nextsym_worker.jobs.embedded import EmbeddedQueue
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.logs import log
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import Quota
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores

Result = TypeVar("Result")

# Parsing holds the interpreter lock: for a tenth of a millisecond, and for a few, at these sizes.
_LOOP_BODY_BYTES = 4 << 10
_THREAD_BODY_BYTES = 128 << 10


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stores = Stores.open(settings)
        self.engine = Engine(settings, self.stores, runs_jobs=False)
        self.child = EngineProcess(settings, self.stores)
        self.board: JobQueue
        if settings.redis_url:
            self.board = RedisQueue(settings, self.stores.results)
        else:
            self.board = EmbeddedQueue(settings, self.stores.results, self.child)
        self._inline_requests = Quota(settings, "inline_requests")
        self._threads = ThreadPoolExecutor(4 + (os.cpu_count() or 1), "inline")
        self._large_threads = ThreadPoolExecutor(2, "large-body")
        self._relay: asyncio.Task[None] | None = None
        self._is_warm = False
        self._is_stopping = False

    async def start(self) -> None:
        """Returns when the kernels are ready. Requests may arrive before that."""
        waiting = ThreadPoolExecutor(32 + 2 * self.settings.job_threads)  # on Redis or the child
        asyncio.get_running_loop().set_default_executor(waiting)
        engines: list[Engine | EngineProcess] = [self.engine]
        if isinstance(self.board, RedisQueue):
            self._relay = asyncio.create_task(self.board.relay_endings())
        else:
            engines.append(self.child)
        await asyncio.gather(*(asyncio.to_thread(engine.warm_up) for engine in engines))
        self._is_warm = True
        log("ready")

    async def attempt(self, submission: Submission) -> Done | Estimate:
        """The result if it is cheap or cached, and otherwise what its job would need."""
        work: Work | None = None
        if self._is_warm and len(submission.body) <= _LOOP_BODY_BYTES:
            work = self.engine.plan_at_once(submission)
            if work and work.is_instant and work.task.cost.seconds < self.settings.inline_seconds:
                # Requests that arrived together are then all planned before any is run, which
                # keeps each stage's code in the processor's cache.
                await asyncio.sleep(0)
                return Done(self.engine.answer_at_once(work), "unused")
        if len(submission.body) <= _THREAD_BODY_BYTES:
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

    async def with_large_body(self, caller: str, call: Callable[[], Result]) -> Result:
        """Few run at once, since each takes many times its body's size in memory."""
        with self._inline_requests.holding(caller):
            return await asyncio.get_running_loop().run_in_executor(self._large_threads, call)

    async def check_ready(self) -> None:
        if self._is_stopping or not self._is_warm:
            cause = "It is shutting down." if self._is_stopping else "Kernels are being compiled."
            raise Refusal(ProblemType.UNAVAILABLE, None, cause, "Try again shortly.")
        await self.board.figures()

    async def drain(self) -> None:
        """Embedded jobs have no other process to go to, so they get time to finish."""
        self._is_stopping = True
        if isinstance(self.board, EmbeddedQueue):
            await self.board.drain(self.settings.shutdown_seconds)
        self.board.end_waiting()

    def close(self) -> None:
        if self._relay:
            self._relay.cancel()
        self.child.close()
