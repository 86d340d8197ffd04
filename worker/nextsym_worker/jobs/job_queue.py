"""The one interface to jobs, and all that its two forms have in common.

A job's ending goes to the store of results, where the first one written stands, and only then
does the job leave the queue. So running a job twice is harmless. A job that changes a named model
ends as anything but a success only once it is sure that the change was not made, and never will be.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress

from nextsym.io.packing import as_array
from nextsym_worker.jobs.job import Attempt, Ending, Job, Status, View, envelope
from nextsym_worker.logs import log
from nextsym_worker.named.receipts import settled
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import Quota
from nextsym_worker.settings import Settings, variable
from nextsym_worker.storage.shared import Stores

JOB_SECONDS_BUCKETS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)
_RECHECK_SECONDS = 1.0  # in case the news of an ending was lost


class JobQueue(ABC):
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self.settings = settings
        self.queued_jobs = Quota(settings, "queued_jobs")
        self.queued_bytes = Quota(settings, "queued_bytes")
        self.changed = asyncio.Event()  # a job may be able to start
        self._results, self._models = stores.results, stores.models
        self._polls: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._closing = False

    @abstractmethod
    async def submit(self, job: Job, body: bytes) -> None:
        """Queue the job, or refuse it."""

    @abstractmethod
    async def waiting(self) -> list[Attempt]:
        """What could start next: jobs that were interrupted, then those of each caller in turn."""

    @abstractmethod
    async def claim(self, attempt: Attempt) -> bool:
        """Take a waiting job and count the attempt. False if it no longer waits."""

    @abstractmethod
    async def body(self, job: Job) -> bytes:
        """Cut short if the job has ended."""

    @abstractmethod
    async def report(self, job: Job, progress: float) -> bool:
        """Show that a claimed job is in hand. False if it has ended or gone to another worker."""

    @abstractmethod
    async def hand_back(self, job: Job, attempts: int) -> None:
        """Put a claimed job at the front of the queue, with this many attempts held against it."""

    @abstractmethod
    async def figures(self) -> dict[str, float]:
        """What is unfinished, and the totals of all that has ended."""

    @abstractmethod
    async def close(self) -> None:
        """Release its connections and tasks. The stores are their owner's to close."""

    @abstractmethod
    async def _find(self, job_id: str) -> tuple[Job, Status, float] | None:
        """An unfinished job, its status and its progress."""

    @abstractmethod
    async def _remove(self, job: Job, totals: dict[str, float]) -> None:
        """Take the job off, add to the totals and wake those who wait. A repeat does nothing."""

    async def check(self) -> None:  # noqa: B027
        """Refuse, with the cause, if a new job could not be stored."""

    async def look(self, caller: str, job_id: str, wait: float = 0.0) -> View:
        """The job as soon as it has finished, or as it is after `wait` seconds."""
        deadline, ended = time.monotonic() + wait, asyncio.Event()
        self._polls[job_id].add(ended)
        try:
            while (found := await self._find(job_id)) and found[0].caller == caller:
                left = deadline - time.monotonic()
                if left <= 0 or self._closing:
                    return View(envelope(job_id, *found[1:]), is_finished=False)
                with suppress(TimeoutError):
                    await asyncio.wait_for(ended.wait(), min(left, _RECHECK_SECONDS))
                ended.clear()
        finally:
            self._polls[job_id].discard(ended)
            if not self._polls[job_id]:
                del self._polls[job_id]
        return View(await asyncio.to_thread(self._read, caller, job_id), is_finished=True)

    async def cancel(self, caller: str, job_id: str) -> View:
        """A job that has already finished stays as it is."""
        found = await self._find(job_id)
        if found and found[0].caller == caller:
            await self.finish(found[0], Ending("cancelled"), progress=found[2])
        return await self.look(caller, job_id)

    async def finish(
        self, job: Job, ending: Ending, seconds: float | None = None, progress: float = 0.0
    ) -> None:
        if job.target and ending.status != "succeeded":
            done = await asyncio.to_thread(settled, self._models, job.id, job.target)
            ending = Ending.success(done) if done else ending
        if not await asyncio.to_thread(self._write, job, ending, progress):
            cause = (
                f"The result is over half of the budget for results ({variable('result_bytes')})."
            )
            refusal = Refusal(ProblemType.OVER_LIMIT, None, cause, "Ask for less output.")
            # A model has changed all the same, and a failure would invite a second change.
            ending = Ending("succeeded") if job.target else Ending.failure(refusal)
            await asyncio.to_thread(self._write, job, ending, progress)
        totals = {f"ended:{ending.status}": 1.0, f"cache:{ending.cache}": 1.0}
        if seconds is not None:
            totals |= {"seconds": seconds, f"bucket:{bisect_left(JOB_SECONDS_BUCKETS, seconds)}": 1}
        await self._remove(job, totals)
        log("job ended", job_id=job.id, status=ending.status, seconds=seconds, cache=ending.cache)

    def wake(self, job_id: str) -> None:
        for ended in self._polls.get(job_id, ()):
            ended.set()

    def end_waiting(self) -> None:
        """Answer every long poll now, because the process is stopping."""
        self._closing = True
        for job_id in self._polls:
            self.wake(job_id)

    def _write(self, job: Job, ending: Ending, progress: float) -> bool:
        progress = 1.0 if ending.status == "succeeded" else progress
        text = envelope(job.id, ending.status, progress, ending.result, ending.error)
        return self._results.put(f"{job.caller}:{job.id}", {"envelope": as_array(text)}, False)

    def _read(self, caller: str, job_id: str) -> bytes:
        stored = self._results.get(f"{caller}:{job_id}")
        if stored is None:
            cause = "No job has this id. Results are kept for "
            cause += f"{self.settings.result_seconds:g} s, or until their room is needed."
            raise Refusal(ProblemType.NOT_FOUND, "id", cause, "Send the request again.")
        return stored["envelope"].tobytes()
