"""`nextsym health` succeeds if Redis has lately heard from a worker on this host."""

import asyncio
import socket

from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.main import worker_settings
from nextsym_worker.problems import Unreachable
from nextsym_worker.storage.shared import Stores


def check() -> None:
    settings = worker_settings()
    try:
        workers = asyncio.run(RedisQueue(settings, Stores.open(settings)).workers())
    except Unreachable as error:
        raise SystemExit(error.cause) from None
    if socket.gethostname() not in {name.rpartition(":")[0] for name in workers}:
        raise SystemExit("No worker on this host has lately reached Redis.")
