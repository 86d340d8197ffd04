"""`python -m worker.health` succeeds if Redis has lately heard from a worker on this host."""

import asyncio
import socket

from worker.jobs.redis_board import RedisBoard
from worker.settings import Settings
from worker.storage.stores import Stores

if __name__ == "__main__":
    settings = Settings.from_environment()
    workers = asyncio.run(RedisBoard(settings, Stores.open(settings).results).workers())
    raise SystemExit(socket.gethostname() not in {name.rpartition(":")[0] for name in workers})
