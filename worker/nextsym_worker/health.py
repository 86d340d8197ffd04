"""`nextsym health` succeeds if Redis takes writes and has lately heard from a worker here."""

import asyncio
import logging
import socket

from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.main import worker_settings
from nextsym_worker.problems import Unreachable
from nextsym_worker.storage.shared import Stores


async def _workers(queue: RedisQueue) -> list[str]:
    await queue.check()
    return await queue.workers()


def check() -> None:
    settings = worker_settings()
    logging.disable()  # the cause is printed below
    try:
        workers = asyncio.run(_workers(RedisQueue(settings, Stores.open(settings))))
    except Unreachable as error:
        raise SystemExit(f"{error.cause} {error.fix}") from None
    if socket.gethostname() not in {name.rpartition(":")[0] for name in workers}:
        raise SystemExit("No worker on this host has lately reached Redis.")
