"""Jobs in Redis. SAQ delivers their ids to workers; the board holds the truth about them.

A worker holds a job by a lease that its reports renew. Whatever is lost on the way, whether a
worker, an API process or a message, the lease runs out and the job is delivered again. SAQ's own
sweep is not used: it can undo a cancellation, and strands the job if the sweeper dies.
"""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, get_args

import redis.asyncio as redis
import saq
from saq.queue.redis import RedisQueue as SaqQueue

from nextsym_worker.jobs.job import Job, Lane, Status
from nextsym_worker.jobs.job_queue import JobQueue
from nextsym_worker.jobs.runner import OUTAGE_PAUSE_SECONDS
from nextsym_worker.logs import log
from nextsym_worker.problems import Unreachable
from nextsym_worker.settings import Settings
from nextsym_worker.storage.store import Store

_SCRIPT = files(__package__).joinpath("job_queue.lua").read_text()
_PREFIX = "nextsym:jobs:"
_TIMEOUT_SECONDS = 3
_UPLOAD_SECONDS = 60


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise Unreachable from error


class _Queue(SaqQueue):
    """SAQ's queue, which would otherwise spin during an outage."""

    async def dequeue(self, timeout: float = 0.0, poll_interval: float = 0.0) -> saq.Job | None:
        with suppress(redis.RedisError):
            return await super().dequeue(timeout, poll_interval)
        await asyncio.sleep(OUTAGE_PAUSE_SECONDS)
        return None


class RedisQueue(JobQueue):
    def __init__(self, settings: Settings, results: Store) -> None:
        super().__init__(settings, results)
        pool = redis.BlockingConnectionPool.from_url(
            str(settings.redis_url),
            max_connections=64 + 2 * settings.job_threads,
            timeout=_TIMEOUT_SECONDS,
            socket_timeout=_TIMEOUT_SECONDS,
            socket_connect_timeout=_TIMEOUT_SECONDS,
        )
        self._redis: Any = redis.Redis.from_pool(pool)
        self._script = self._redis.register_script(_SCRIPT)
        self.queues = {lane: _Queue(self._redis, f"nextsym-{lane}") for lane in get_args(Lane)}

    async def submit(self, job: Job, body: bytes) -> None:
        quotas = (self.queued_jobs, self.queued_bytes)
        limits = [limit for q in quotas for limit in (q.limit, q.limit_for(job.caller))]
        with _reaching():
            await self._redis.set(f"{_PREFIX}body:{job.id}", body, ex=_UPLOAD_SECONDS)
        reached = await self._call("submit", job.id, job.dump(), job.caller, len(body), *limits)
        if reached:
            raise quotas[(reached - 1) // 2].refusal(per_key=reached % 2 == 0)
        with suppress(redis.RedisError):  # the job is safe on the board, and will be found there
            await self.queues[job.lane].enqueue(self._delivery(job))

    async def claim(self, job_id: str, holder: str) -> tuple[Job, int] | None:
        """The job and its attempts so far, unless it has ended or is held by another."""
        found = await self._call("claim", job_id, holder)
        return (Job.load(found[0]), int(found[1])) if found else None

    async def begin(self, job: Job) -> bytes | None:
        with _reaching():
            body: bytes | None = await self._redis.get(f"{_PREFIX}body:{job.id}")
        return (body or b"") if await self._call("begin", job.id) else None

    async def report(self, job: Job, progress: float) -> bool:
        return bool(await self._call("report", job.id, float(progress)))

    async def hand_back(self, job: Job) -> None:
        await self._call("hand_back", job.id)

    async def redeliver_lost(self) -> None:
        lists = {lane: queue.namespace("queued") for lane, queue in self.queues.items()}
        for job in map(Job.load, await self._call("lost", *lists.values())):
            log("job lost its worker", logging.WARNING, job_id=job.id)
            delivery, name = self._delivery(job), lists[job.lane]
            with _reaching():
                await delivery.retry("lost")
                if await self._redis.lrem(name, -1, delivery.id):  # it has waited its turn once
                    await self._redis.lpush(name, delivery.id)

    async def announce(self, worker: str) -> None:
        await self._call("announce", worker)

    async def workers(self) -> list[str]:
        return [name.decode() for name in await self._call("workers")]

    async def figures(self) -> dict[str, float]:
        flat = await self._call("figures")
        return {name.decode(): float(n) for name, n in zip(flat[::2], flat[1::2], strict=True)}

    async def relay_endings(self) -> None:
        """Wake this process's long polls when their jobs end. Runs until it is cancelled."""
        while True:
            with suppress(redis.RedisError):
                async with self._redis.pubsub(ignore_subscribe_messages=True) as channel:
                    await channel.subscribe(f"{_PREFIX}ended")
                    while True:
                        if message := await channel.get_message(timeout=1):
                            self.wake(message["data"].decode())
            await asyncio.sleep(OUTAGE_PAUSE_SECONDS)

    async def _find(self, job_id: str) -> tuple[Job, Status, float] | None:
        with _reaching():
            job, status, progress = await self._redis.hmget(
                f"{_PREFIX}job:{job_id}", "job", "status", "progress"
            )
        return (Job.load(job), status.decode(), float(progress)) if job else None

    async def _remove(self, job: Job, totals: dict[str, float]) -> None:
        queue = self.queues[job.lane]
        delivery = queue.job_id(job.id), *map(queue.namespace, ("queued", "active", "incomplete"))
        amounts = json.dumps(totals)
        await self._call("remove", job.id, job.caller, job.body_bytes, amounts, *delivery)

    def _delivery(self, job: Job) -> saq.Job:
        """It has no timeout, since SAQ would run the job again, and is not kept once done."""
        return saq.Job("run", key=job.id, queue=self.queues[job.lane], timeout=0, ttl=-1)

    async def _call(self, *arguments: str | float) -> Any:
        with _reaching():
            return await self._script(args=(_PREFIX, self.settings.lease_seconds, *arguments))
