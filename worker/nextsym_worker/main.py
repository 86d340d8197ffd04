"""A worker: it runs the jobs that API processes put in Redis."""

import asyncio
import logging
import os
import secrets
import signal
import socket
from contextlib import suppress
from typing import Any, ClassVar

import saq
from saq.types import Context

from nextsym_worker.engine import Engine
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.jobs.runner import Runner, patiently
from nextsym_worker.logs import configure_logs, log
from nextsym_worker.problems import Unreachable
from nextsym_worker.settings import Settings, variable
from nextsym_worker.storage.shared import Stores

_UPKEEP_SECONDS = 0.5


class _LaneWorker(saq.Worker[Context]):
    """Takes one lane's jobs. Signals and upkeep belong to the process as a whole."""

    SIGNALS: ClassVar[list[signal.Signals]] = []  # type: ignore[misc]

    async def upkeep(self) -> list[asyncio.Task[None]]:
        return []


class _Worker:
    def __init__(self, settings: Settings) -> None:
        stores = Stores.open(settings)
        self._engine = Engine(settings, stores, runs_jobs=True)
        self._queue = RedisQueue(settings, stores.results)
        self._runner = Runner(self._queue, self._engine)
        self._settings = settings

    async def run(self) -> None:
        self._engine.warm_up()
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        lanes = [self._lane(queue) for queue in self._queue.queues.values()]
        taking = asyncio.gather(*(lane.start() for lane in lanes))
        upkeep = asyncio.create_task(self._keep_up())
        await stop.wait()
        log("worker stopping")
        upkeep.cancel()
        for lane in lanes:
            lane.event.set()
        await taking

    def _lane(self, queue: saq.Queue) -> _LaneWorker:
        functions: Any = [("run", self._take)]
        return _LaneWorker(
            queue,
            functions,
            concurrency=self._settings.job_threads,
            dequeue_timeout=1,
            shutdown_grace_period_s=self._settings.shutdown_seconds,
            cancellation_hard_deadline_s=3,
        )

    async def _take(self, context: Context) -> None:
        holder = secrets.token_hex(8)
        claimed = await patiently(lambda: self._queue.claim(context["job"].key, holder))
        if claimed is None:
            return
        try:
            await self._runner.run(*claimed)
        except asyncio.CancelledError:  # the time to shut down is up, and SAQ queues it again
            with suppress(Unreachable):
                await self._queue.hand_back(claimed[0])
                log("job handed back", job_id=claimed[0].id)
            raise

    async def _keep_up(self) -> None:
        name, was_reached = f"{socket.gethostname()}:{os.getpid()}", None
        while True:
            reached = False
            with suppress(Unreachable):
                await self._queue.announce(name)
                if was_reached:  # after an outage, let the holders renew their leases first
                    await self._queue.redeliver_lost()
                reached = True
            if reached and not was_reached:
                log("worker ready", worker=name)
            elif reached != was_reached:
                log("redis unreachable", logging.WARNING, worker=name)
            was_reached = reached
            await asyncio.sleep(_UPKEEP_SECONDS)


def work() -> None:
    """Run jobs until SIGTERM or SIGINT, then finish those in hand or give them back."""
    settings = Settings.from_environment()
    if settings.redis_url is None:
        raise SystemExit(
            f"A worker needs {variable('redis_url')}, such as redis://localhost:6379. "
            "Without Redis, `nextsym serve` runs jobs itself."
        )
    configure_logs(settings.log_level)
    asyncio.run(_Worker(settings).run())
