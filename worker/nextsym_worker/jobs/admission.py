"""When a job may start: two lanes, each with its own threads and its share of one memory budget.

Long jobs can fill only their own lane, so short ones never wait behind them.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from nextsym_worker.jobs.job import Job
from nextsym_worker.settings import Settings


class _Lane:
    """First come, first served, so that small jobs cannot starve a large one."""

    def __init__(self, threads: int, memory_bytes: int) -> None:
        self.memory_bytes = memory_bytes
        self._free_threads = threads
        self._free_bytes = memory_bytes
        self._head = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def room(self, memory_bytes: int) -> AsyncIterator[None]:
        memory_bytes = min(memory_bytes, self.memory_bytes)
        async with self._head:
            while not self._free_threads or self._free_bytes < max(memory_bytes, 1):
                self._freed.clear()
                await self._freed.wait()
            self._free_threads -= 1
            self._free_bytes -= memory_bytes
        try:
            yield
        finally:
            self._free_threads += 1
            self._free_bytes += memory_bytes
            self._freed.set()


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._lanes = {
            "long": _Lane(settings.job_threads, settings.long_pool_bytes),
            "short": _Lane(settings.job_threads, settings.short_pool_bytes),
        }

    @asynccontextmanager
    async def room(self, job: Job, alone: bool = False) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for name, lane in self._lanes.items():
                if alone or name == job.lane:
                    wanted = lane.memory_bytes if alone else job.memory_bytes
                    await held.enter_async_context(lane.room(wanted))
            yield
