"""Taking one job from the board to its ending. Workers and the embedded mode both run this."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from nextsym.errors import RequestError
from nextsym_worker.engine import JobEngine, Submission
from nextsym_worker.engine_process import EngineDied
from nextsym_worker.jobs.admission import Admission
from nextsym_worker.jobs.job import Ending, Job
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.logs import log, log_fault
from nextsym_worker.problems import ProblemType, Refusal, Unreachable, internal_error

Result = TypeVar("Result")

MOST_ATTEMPTS = 3
_BEAT_SECONDS = 0.25
OUTAGE_PAUSE_SECONDS = 0.5


async def patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Wait out an outage of Redis."""
    while True:
        with suppress(Unreachable):
            return await call()
        await asyncio.sleep(OUTAGE_PAUSE_SECONDS)


class Runner:
    def __init__(self, board: JobQueue, engine: JobEngine) -> None:
        self._queue = board
        self._engine = engine
        self._admission = Admission(board.settings)
        self._threads = ThreadPoolExecutor(2 * board.settings.job_threads, "job")
        self._running: set[str] = set()

    async def run(self, job: Job, attempts: int) -> None:
        """`attempts` counts the earlier runs, whose processes all died."""
        if attempts >= MOST_ATTEMPTS:
            cause = f"The process that ran this job died {attempts} times, probably out of memory."
            crashed = Refusal(
                ProblemType.INTERNAL, None, cause, "Use less data or a smaller model."
            )
            return await patiently(lambda: self._queue.finish(job, Ending.failure(crashed)))
        attempt = asyncio.create_task(self._attempt(job, attempts + 1))
        try:
            while not (await asyncio.wait([attempt], timeout=_BEAT_SECONDS))[0]:
                if not await self._is_wanted(job):
                    return None
            return attempt.result()
        finally:
            attempt.cancel()
            await asyncio.wait([attempt])

    async def _is_wanted(self, job: Job) -> bool:
        progress = 0.0
        with suppress(Unreachable, EngineDied):
            if job.id in self._running:
                progress = await asyncio.to_thread(self._engine.progress, job.id)
            return await self._queue.report(job, progress)
        return True

    async def _attempt(self, job: Job, number: int) -> None:
        # The last attempt runs alone, so that no job fails for the crashes of its neighbour.
        async with self._admission.room(job, alone=number == MOST_ATTEMPTS):
            body = await patiently(lambda: self._queue.begin(job))
            if body is None:
                return
            log("job started", job_id=job.id, kind=job.kind, lane=job.lane, attempt=number)
            began = time.monotonic()
            ending = await self._ending(job, Submission(job.kind, job.caller, body))
            seconds = round(time.monotonic() - began, 4)
        # Leaving the board must not be taken for a cancellation half way through.
        await asyncio.shield(patiently(lambda: self._queue.finish(job, ending, seconds)))

    async def _ending(self, job: Job, submission: Submission) -> Ending:
        try:
            job.check_version()
            return await patiently(lambda: self._compute(job, submission))
        except (Refusal, RequestError) as error:
            return Ending.failure(error)
        except EngineDied:
            raise
        except Exception:
            log_fault("job failed", job_id=job.id)
            return Ending.failure(internal_error())

    async def _compute(self, job: Job, submission: Submission) -> Ending:
        run = asyncio.wrap_future(self._threads.submit(self._engine.run, job.id, submission))
        self._running.add(job.id)
        try:
            return Ending.success(await asyncio.shield(run))
        finally:
            self._running.discard(job.id)
            # The job holds its thread and its memory until the work has really stopped.
            while not run.done():
                with suppress(EngineDied):
                    await asyncio.to_thread(self._engine.stop, job.id)
                await asyncio.wait([run], timeout=0.05)
            run.exception()
