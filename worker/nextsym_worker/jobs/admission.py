"""Which job a worker starts next: two pools, each with its own threads and share of the memory.

Long jobs can fill only their own pool, so short ones never wait behind them. A worker claims
nothing that it cannot start at once, which leaves the rest to other workers.
"""

from collections.abc import Collection, Sequence

from nextsym_worker.jobs.job import Attempt, Pool
from nextsym_worker.settings import Settings

MOST_ATTEMPTS = 3


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._threads = settings.job_threads
        self._bytes = {"short": settings.short_pool_bytes, "long": settings.long_pool_bytes}

    def choose(self, waiting: Sequence[Attempt], running: Collection[Attempt]) -> Attempt | None:
        """The first that fits. None is overtaken in its pool, so small jobs starve no large one."""
        if any(attempt.number == MOST_ATTEMPTS for attempt in running):
            return None
        closed: set[Pool] = set()
        for attempt in waiting:
            if attempt.number > MOST_ATTEMPTS:  # it only has to be marked as failed
                return attempt
            if attempt.number == MOST_ATTEMPTS:
                # The last attempt runs alone, so that no job fails for its neighbour's crashes.
                # The worker empties for it, and short jobs go on until the long ones have ended.
                if not running:
                    return attempt
                if all(other.job.pool == "short" for other in running):
                    return None
                closed.add("long")
            elif attempt.job.pool not in closed:
                if self._fits(attempt, running):
                    return attempt
                closed.add(attempt.job.pool)
        return None

    def _fits(self, attempt: Attempt, running: Collection[Attempt]) -> bool:
        pool = attempt.job.pool
        sizes = [job.memory_bytes for job, _ in (attempt, *running) if job.pool == pool]
        return len(sizes) == 1 or (len(sizes) <= self._threads and sum(sizes) <= self._bytes[pool])
