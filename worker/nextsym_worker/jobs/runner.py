"""Taking jobs from a queue to their endings. Workers and the embedded mode both run this."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from nextsym.errors import RequestError
from nextsym_worker.engine import JobEngine
from nextsym_worker.engine_process import EngineDied
from nextsym_worker.jobs.admission import MOST_ATTEMPTS, Admission
from nextsym_worker.jobs.job import Attempt, Ending, Job
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.logs import log, log_fault
from nextsym_worker.problems import ProblemType, Refusal, Unreachable, internal_error
from nextsym_worker.submission import Stopped, Submission

Result = TypeVar("Result")

BEAT_SECONDS = 0.25
PAUSE_SECONDS = 0.5  # between tries in an outage, and between looks at a quiet queue
_STOPPING_SECONDS = 3


async def _patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Wait out an outage of Redis."""
    while True:
        with suppress(Unreachable):
            return await call()
        await asyncio.sleep(PAUSE_SECONDS)


class Runner:
    def __init__(self, queue: JobQueue, engine: JobEngine) -> None:
        self._queue = queue
        self._engine = engine
        self._admission = Admission(queue.settings)
        self._threads = ThreadPoolExecutor(2 * queue.settings.job_threads, "job")
        self._running: dict[asyncio.Task[None], Attempt] = {}
        self._grace_seconds: float | None = None

    async def take_jobs(self) -> None:
        """Run jobs until `stop`. Those that then do not finish in time are handed back."""
        while self._grace_seconds is None:
            self._queue.changed.clear()
            with suppress(Unreachable):
                if await self._take_one():
                    continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._queue.changed.wait(), PAUSE_SECONDS)
        if self._running:
            await asyncio.wait(self._running, timeout=self._grace_seconds)
        if late := list(self._running):
            for task in late:
                task.cancel()
            await asyncio.wait(late, timeout=_STOPPING_SECONDS)
        self._threads.shutdown(wait=False)

    def stop(self, grace_seconds: float) -> None:
        self._grace_seconds = grace_seconds
        self._queue.changed.set()

    async def _take_one(self) -> bool:
        """False if nothing can start."""
        in_hand = {job.id for job, _ in self._running.values()}
        waiting = [found for found in await self._queue.waiting() if found.job.id not in in_hand]
        attempt = self._admission.choose(waiting, self._running.values())
        if attempt and self._grace_seconds is None and await self._queue.claim(attempt):
            task = asyncio.create_task(self._hold(attempt))
            self._running[task] = attempt
            task.add_done_callback(self._release)
        return attempt is not None

    def _release(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        self._queue.changed.set()

    async def _hold(self, attempt: Attempt) -> None:
        """Keep the claim alive while the job runs, and stop the job if the claim is gone."""
        job, progress = attempt.job, 0.0
        work = asyncio.create_task(self._work(attempt))
        try:
            while not (await asyncio.wait([work], timeout=BEAT_SECONDS))[0]:
                with suppress(Unreachable, EngineDied):
                    progress = max(progress, await asyncio.to_thread(self._engine.progress, job.id))
                    if not await self._queue.report(job, progress):
                        return
            work.result()
        except EngineDied:
            log("engine died", logging.WARNING, job_id=job.id)
            await self._queue.hand_back(job, attempt.number)
        except asyncio.CancelledError:  # the time to shut down is up, through no fault of the job
            with suppress(Unreachable):
                await self._queue.hand_back(job, attempt.number - 1)
                log("job handed back", job_id=job.id)
            raise
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _work(self, attempt: Attempt) -> None:
        job, number = attempt
        seconds = None
        if number > MOST_ATTEMPTS:
            cause = f"The process that ran this job died {MOST_ATTEMPTS} times, "
            cause += "probably out of memory."
            fix = "Use less data or a smaller model."
            ending = Ending.failure(Refusal(ProblemType.INTERNAL, None, cause, fix))
        else:
            body = await _patiently(lambda: self._queue.body(job))
            if not await _patiently(lambda: self._queue.report(job, 0.0)):
                return
            log("job started", job_id=job.id, kind=job.kind, pool=job.pool, attempt=number)
            began = time.monotonic()
            ending = await self._ending(job, Submission(job.kind, job.caller, body, job.target))
            seconds = round(time.monotonic() - began, 4)
        # Leaving the queue must not be taken for a cancellation half way through.
        await asyncio.shield(_patiently(lambda: self._queue.finish(job, ending, seconds)))

    async def _ending(self, job: Job, submission: Submission) -> Ending:
        try:
            job.check_version()
            return await self._outlasting(job, submission)
        except (Refusal, RequestError) as error:
            return Ending.failure(error)
        except Stopped:  # it was barred from changing its model
            return Ending("cancelled")
        except EngineDied:
            raise
        except Exception:
            log_fault("job failed", job_id=job.id)
            return Ending.failure(internal_error())

    async def _outlasting(self, job: Job, submission: Submission) -> Ending:
        """A job that Redis fails is tried again until its time is up, even in mid-try."""
        deadline = asyncio.get_running_loop().time() + self._queue.settings.job_timeout_seconds
        try:
            return await self._compute(job, submission)
        except Unreachable:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    return await _patiently(lambda: self._compute(job, submission))
            raise

    async def _compute(self, job: Job, submission: Submission) -> Ending:
        run = asyncio.wrap_future(self._threads.submit(self._engine.run, job.id, submission))
        try:
            return Ending.success(await asyncio.shield(run))
        finally:
            # The job holds its thread and its memory until the work has really stopped.
            while not run.done():
                with suppress(EngineDied):
                    await asyncio.to_thread(self._engine.stop, job.id)
                await asyncio.wait([run], timeout=0.05)
            run.exception()
