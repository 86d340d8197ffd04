"""Jobs with no Redis: the queue is a dictionary, and the service runs them itself."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from nextsym_worker.engine import JobEngine
from nextsym_worker.jobs.job import Attempt, Ending, Job, Status
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.runner import Runner
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores


@dataclass(slots=True)
class _Entry:
    job: Job
    body: bytes
    status: Status = "queued"
    progress: float = 0.0
    attempts: int = 0


def _stopping() -> Refusal:
    fix = "Send the request again once it is back."
    return Refusal(ProblemType.UNAVAILABLE, None, "The service is shutting down.", fix)


class EmbeddedQueue(JobQueue):
    def __init__(self, settings: Settings, stores: Stores, engine: JobEngine) -> None:
        super().__init__(settings, stores)
        self._runner = Runner(self, engine)
        self._taking: asyncio.Task[None] | None = None
        self._entries: dict[str, _Entry] = {}
        self._turns: dict[tuple[str, str], int] = {}  # by pool and caller: when last served
        self._totals: defaultdict[str, float] = defaultdict(float)
        self._draining = False

    async def submit(self, job: Job, body: bytes) -> None:
        if self._draining:
            raise _stopping()
        with self.queued_jobs.holding(job.caller):
            self.queued_bytes.take(job.caller, job.body_bytes)
        self.queued_jobs.take(job.caller)
        self._entries[job.id] = _Entry(job, body)
        self._turns.setdefault((job.pool, job.caller), 0)
        self._taking = self._taking or asyncio.create_task(self._runner.take_jobs())
        self.changed.set()

    async def waiting(self) -> list[Attempt]:
        queued = [entry for entry in self._entries.values() if entry.status == "queued"]
        queued.sort(key=lambda e: (not e.attempts, self._turns[e.job.pool, e.job.caller]))
        return [Attempt(entry.job, entry.attempts + 1) for entry in queued]

    async def claim(self, attempt: Attempt) -> bool:
        job, entry = attempt.job, self._entries[attempt.job.id]
        entry.status, entry.attempts = "running", attempt.number
        self._turns[job.pool, job.caller] = max(self._turns.values()) + 1
        return True

    async def body(self, job: Job) -> bytes:
        entry = self._entries.get(job.id)
        return entry.body if entry else b""

    async def report(self, job: Job, progress: float) -> bool:
        if entry := self._entries.get(job.id):
            entry.progress = progress
        return entry is not None

    async def hand_back(self, job: Job, attempts: int) -> None:
        if entry := self._entries.get(job.id):
            entry.status, entry.progress, entry.attempts = "queued", 0.0, attempts

    async def figures(self) -> dict[str, float]:
        running = sum(entry.status == "running" for entry in self._entries.values())
        counts = {"queued": len(self._entries) - running, "running": running, "workers": 1}
        return {**self._totals, **counts, "bytes": self.queued_bytes.used}

    async def drain(self, seconds: float) -> None:
        """Take no more jobs, and give the unfinished ones this long."""
        self._draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._entries:
                    await asyncio.sleep(0.02)
        for entry in list(self._entries.values()):
            await self.finish(entry.job, Ending.failure(_stopping()))
        await self.close()

    async def close(self) -> None:
        self._runner.stop(0)
        if self._taking:
            await self._taking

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
