"""A worker: it runs the jobs that API processes put in Redis."""

import asyncio
import os
import signal
import socket
from contextlib import suppress

from nextsym_worker.engine import Engine
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.jobs.runner import PAUSE_SECONDS, Runner
from nextsym_worker.logs import configure_logs, log
from nextsym_worker.problems import Unreachable
from nextsym_worker.settings import Settings, variable
from nextsym_worker.storage.redis_store import GuestStore
from nextsym_worker.storage.shared import Stores


def worker_settings() -> Settings:
    settings = Settings.from_environment()
    if settings.redis_url is None:
        raise SystemExit(
            f"A worker needs {variable('redis_url')}, such as redis://localhost:6379. "
            "Without Redis, `nextsym serve` runs jobs itself."
        )
    return settings


def work() -> None:
    """Run jobs until SIGTERM or SIGINT, then finish those in hand or give them back."""
    settings = worker_settings()
    configure_logs(settings.log_level)
    asyncio.run(_work(settings))


async def _work(settings: Settings) -> None:
    stores = Stores.open(settings)
    engine, queue = Engine(settings, stores, runs_jobs=True), RedisQueue(settings, stores)
    runner = Runner(queue, engine)
    engine.warm_up()

    def stop() -> None:
        log("worker stopping")
        runner.stop(settings.shutdown_seconds)

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    async with asyncio.TaskGroup() as group:
        duties = _keep_up(queue, stores), queue.relay_arrivals(), queue.keep_checking()
        beside = [group.create_task(duty) for duty in duties]
        await runner.take_jobs()
        for task in beside:
            task.cancel()
    await queue.close()


async def _keep_up(queue: RedisQueue, stores: Stores) -> None:
    name, is_ready = f"{socket.gethostname()}:{os.getpid()}", False
    while True:
        with suppress(Unreachable):
            await queue.announce(name)
            await queue.adopt_format_1()
            if not is_ready:
                log("worker ready", worker=name)
            is_ready = True
            if isinstance(stores.cache, GuestStore):
                await asyncio.to_thread(stores.cache.shrink)
        await asyncio.sleep(PAUSE_SECONDS)
