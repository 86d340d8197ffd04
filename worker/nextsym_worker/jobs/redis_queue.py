"""Jobs in Redis Streams: a stream for each pool and caller, which workers read as one group.

A running job is a pending entry, whose idle time its worker keeps resetting. Once that passes the
lease, any worker may claim it, and its count of deliveries is its count of attempts.
"""

import asyncio
import json
import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import redis.asyncio as redis

from nextsym_worker.jobs.format_1 import left_jobs
from nextsym_worker.jobs.job import Attempt, Job, Status
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.runner import BEAT_SECONDS, PAUSE_SECONDS
from nextsym_worker.logs import log
from nextsym_worker.problems import Unreachable
from nextsym_worker.redis_link import PIECE_BYTES, UPLOAD_SECONDS, in_pieces, reaching
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores

_SCRIPT = files(__package__).joinpath("redis_queue.lua").read_text()
_PREFIX = "nextsym:jobs:"
_TURNS, _USAGE, _TOTALS, _WORKERS = (_PREFIX + n for n in ("turns", "usage", "totals", "workers"))
_TIMEOUT_SECONDS = 3


def _keys(job: Job) -> list[str]:
    names = f"stream:{job.pool}:{job.caller}", f"job:{job.id}", f"body:{job.id}"
    return [_PREFIX + name for name in names]


class RedisQueue(JobQueue):
    def __init__(self, settings: Settings, stores: Stores) -> None:
        super().__init__(settings, stores)
        connections = redis.BlockingConnectionPool.from_url(
            str(settings.redis_url),
            max_connections=64 + 2 * settings.job_threads,
            timeout=_TIMEOUT_SECONDS,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
        )
        self._redis: Any = redis.Redis.from_pool(connections)
        self._script = self._redis.register_script(_SCRIPT)
        self._consumer = secrets.token_hex(8)
        self._reached_since = math.inf
        self._fault: str | None = None

    async def check(self) -> None:
        try:
            with reaching():
                # It changes nothing, yet is refused wherever a write would be.
                await self._redis.set("nextsym:probe", "", xx=True)
            await self.workers()
        except Unreachable as error:
            if error.cause != self._fault:
                log("redis unusable", logging.ERROR, cause=error.cause)
            self._fault = error.cause
            raise
        if self._fault:
            log("redis usable")
        self._fault = None

    async def keep_checking(self) -> None:
        """So that a fault is logged though no one asks. Runs until it is cancelled."""
        while True:
            with suppress(Unreachable):
                await self.check()
            await asyncio.sleep(2 * PAUSE_SECONDS)

    async def submit(self, job: Job, body: bytes) -> None:
        keys, quotas = _keys(job), (self.queued_jobs, self.queued_bytes)
        limits = [limit for q in quotas for limit in (q.limit, q.limit_for(job.caller))]
        with self._reaching():
            for piece in in_pieces(body):
                upload = self._redis.pipeline().append(keys[2], piece)
                await upload.expire(keys[2], UPLOAD_SECONDS).execute()
        if reached := await self._call(keys, "submit", job.dump(), job.caller, len(body), *limits):
            raise quotas[(reached - 1) // 2].refusal(per_key=reached % 2 == 0)

    async def waiting(self) -> list[Attempt]:
        lost, new = await self._call(await self._streams(), "waiting")
        self._reached_since = min(self._reached_since, time.monotonic())
        if lost and time.monotonic() - self._reached_since < 2 * BEAT_SECONDS:
            return []  # after an outage every job looks lost, until its worker reports again
        return [Attempt(Job.load(job), deliveries + 1) for job, deliveries in lost + new]

    async def claim(self, attempt: Attempt) -> bool:
        job, number = attempt
        return bool(await self._call(_keys(job), "claim", job.id, number - 1))

    async def body(self, job: Job) -> bytes:
        key, starts = _keys(job)[2], range(0, job.body_bytes, PIECE_BYTES)
        with self._reaching():
            return b"".join(
                [await self._redis.getrange(key, n, n + PIECE_BYTES - 1) for n in starts]
            )

    async def report(self, job: Job, progress: float) -> bool:
        return bool(await self._call(_keys(job), "report", job.id, float(progress)))

    async def hand_back(self, job: Job, attempts: int) -> None:
        await self._call(_keys(job), "hand_back", attempts)

    async def adopt_format_1(self) -> None:
        with self._reaching():
            async for stored in left_jobs(self._redis, self.settings.lease_seconds):
                job = Job.load(stored)
                await self._call(_keys(job), "enqueue", job.dump())

    async def announce(self, worker: str) -> None:
        await self._call([_WORKERS], "workers", worker)

    async def workers(self) -> list[str]:
        return [name.decode() for name in await self._call([_WORKERS], "workers")]

    async def figures(self) -> dict[str, float]:
        flat = await self._call(await self._streams(), "figures")
        figures = {name.decode(): float(n) for name, n in zip(flat[::2], flat[1::2], strict=True)}
        return figures | {"workers": len(await self.workers())}

    async def relay_endings(self) -> None:
        """Wake this process's long polls when their jobs end. Runs until it is cancelled."""
        await self._listen("ended", self.wake)

    async def relay_arrivals(self) -> None:
        """Wake this process's runner when a job is queued. Runs until it is cancelled."""
        await self._listen("queued", lambda _: self.changed.set())

    async def close(self) -> None:
        await self._redis.aclose()

    async def _find(self, job_id: str) -> tuple[Job, Status, float] | None:
        with self._reaching():
            stored, status, progress = await self._redis.hmget(
                f"{_PREFIX}job:{job_id}", "job", "status", "progress"
            )
        if not stored:
            return None
        job = Job.load(stored)
        if status == b"running" and not await self._call(_keys(job), "is_lost"):
            return job, "running", float(progress)
        return job, "queued", 0.0

    async def _remove(self, job: Job, totals: dict[str, float]) -> None:
        amounts = json.dumps(totals)
        await self._call(_keys(job), "remove", job.id, job.caller, job.body_bytes, amounts)

    async def _listen(self, name: str, hear: Callable[[str], None]) -> None:
        while True:
            with suppress(redis.RedisError):
                async with self._redis.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(_PREFIX + name)
                    while True:
                        if message := await channel.get_message(timeout=1):
                            hear(message["data"].decode())
            await asyncio.sleep(PAUSE_SECONDS)

    async def _streams(self) -> list[str]:
        """The one whose turn it is comes first."""
        with self._reaching():
            return [name.decode() for name in await self._redis.zrange(_TURNS, 0, -1)]

    async def _call(self, keys: list[str], *arguments: str | float) -> Any:
        common = self._consumer, round(1000 * self.settings.lease_seconds)
        with self._reaching():
            return await self._script([_TURNS, _USAGE, _TOTALS, *keys], (*common, *arguments))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            with reaching():
                yield
        except Unreachable:
            self._reached_since = math.inf
            raise
