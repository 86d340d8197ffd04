"""`python -m worker.health` succeeds if Redis has lately heard from a worker on this host."""

import asyncio
import socket

from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores

if __name__ == "__main__":
    settings = Settings.from_environment()
    workers = asyncio.run(RedisQueue(settings, Stores.open(settings).results).workers())
    raise SystemExit(socket.gethostname() not in {name.rpartition(":")[0] for name in workers})
