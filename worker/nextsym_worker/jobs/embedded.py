"""Jobs with no Redis: the board is a dictionary, and the service runs them itself."""

import asyncio
import logging
from collections import defaultdict
from dataclasses import dataclass

from nextsym_worker.engine import JobEngine
from nextsym_worker.engine_process import EngineDied
from nextsym_worker.jobs.job import Ending, Job, Status
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.runner import Runner
from nextsym_worker.logs import log
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import Settings
from nextsym_worker.storage.store import Store


@dataclass(slots=True)
class _Entry:
    job: Job
    body: bytes
    task: asyncio.Task[None]
    status: Status = "queued"
    progress: float = 0.0
    attempts: int = 0


def _stopping() -> Refusal:
    fix = "Send the request again once it is back."
    return Refusal(ProblemType.UNAVAILABLE, None, "The service is shutting down.", fix)


class EmbeddedQueue(JobQueue):
    def __init__(self, settings: Settings, results: Store, engine: JobEngine) -> None:
        super().__init__(settings, results)
        self._runner = Runner(self, engine)
        self._entries: dict[str, _Entry] = {}
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._draining = False

    async def submit(self, job: Job, body: bytes) -> None:
        if self._draining:
            raise _stopping()
        with self.queued_jobs.holding(job.caller):
            self.queued_bytes.take(job.caller, job.body_bytes)
        self.queued_jobs.take(job.caller)
        self._entries[job.id] = _Entry(job, body, asyncio.create_task(self._see_through(job)))

    async def begin(self, job: Job) -> bytes | None:
        entry = self._entries.get(job.id)
        if entry is None:
            return None
        entry.status = "running"
        entry.attempts += 1
        return entry.body

    async def report(self, job: Job, progress: float) -> bool:
        entry = self._entries.get(job.id)
        if entry:
            entry.progress = max(entry.progress, progress)
        return entry is not None

    async def figures(self) -> dict[str, float]:
        running = sum(entry.status == "running" for entry in self._entries.values())
        board = {"queued": len(self._entries) - running, "running": running, "workers": 1}
        return {**self._totals, **board, "bytes": self.queued_bytes.used}

    async def drain(self, seconds: float) -> None:
        """Take no more jobs, and give those on the board this long to finish."""
        self._draining = True
        if tasks := [entry.task for entry in self._entries.values()]:
            await asyncio.wait(tasks, timeout=seconds)
            for entry in list(self._entries.values()):
                await self.finish(entry.job, Ending.failure(_stopping()))
            await asyncio.wait(tasks, timeout=1)

    async def _see_through(self, job: Job) -> None:
        while entry := self._entries.get(job.id):
            try:
                return await self._runner.run(job, entry.attempts)
            except EngineDied:
                log("engine died", logging.WARNING, job_id=job.id)
                entry.status, entry.progress = "queued", 0.0

    async def _find(self, job_id: str) -> tuple[Job, Status, float] | None:
        entry = self._entries.get(job_id)
        return (entry.job, entry.status, entry.progress) if entry else None

    async def _remove(self, job: Job, totals: dict[str, float]) -> None:
        if self._entries.pop(job.id, None):
            self.queued_jobs.give_back(job.caller)
            self.queued_bytes.give_back(job.caller, job.body_bytes)
            for name, amount in totals.items():
                self._totals[name] += amount
            self.wake(job.id)
