"""Each request's id, log line and timing.

They are written in batches: one at a time they would cost a third of a short prediction.
"""

import asyncio
import logging
import secrets
import time
from dataclasses import dataclass
from functools import cache
from itertools import count

from fastapi import Request
from fastapi.routing import APIRoute
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextsym_app.problems import problem_response
from nextsym_worker.logs import log_batch, log_fault
from nextsym_worker.problems import internal_error

CACHE_OUTCOMES = ("answer", "prefix", "miss")
_FLUSH_SECONDS = 0.02
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15, 60)
_PROBES = ("/healthz", "/readyz", "/metrics")


@dataclass
class Entry:
    """A request's line in the log. Routes fill it in."""

    request_id: str
    method: str
    status: int = 0
    caller: str = ""
    job_id: str | None = None
    cache: str = "unused"


def entry_of(request: Request) -> Entry:
    entry: Entry = request.scope["nextsym.entry"]
    return entry


class AccessLog:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        name, about = "nextsym_request_seconds", "Time to answer, waiting for a job included."
        seconds = Histogram(name, about, ("route", "status"), registry=registry, buckets=_BUCKETS)
        self._histogram = cache(seconds.labels)
        about = "Requests answered with no job, by what the cache gave."
        lookups = Counter("nextsym_inline_cache_lookups", about, ("outcome",), registry=registry)
        self._lookups = {outcome: lookups.labels(outcome) for outcome in CACHE_OUTCOMES}
        self._pending: list[tuple[Entry, str, float, float]] = []

    def add(self, entry: Entry, route: str, seconds: float) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._pending.append((entry, route, seconds, time.time()))

    def flush(self) -> None:
        pending, self._pending, lines = self._pending, [], []
        for entry, route, seconds, moment in pending:
            self._histogram(route, entry.status).observe(seconds)
            if entry.cache in self._lookups:
                self._lookups[entry.cache].inc()
            fields = vars(entry) | {"route": route, "microseconds": int(1e6 * seconds)}
            lines.append((moment, logging.DEBUG if route in _PROBES else logging.INFO, fields))
        log_batch("request", lines)


class AccessLogMiddleware:
    """It also answers faults. FastAPI would pass them on to a server that logs their messages."""

    def __init__(self, app: ASGIApp, access_log: AccessLog) -> None:
        self._app, self._access_log = app, access_log
        self._ids = map(f"{secrets.token_hex(4)}-{{}}".format, count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.perf_counter()
        entry = scope["nextsym.entry"] = Entry(next(self._ids), scope["method"])

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                entry.status = message["status"]
                header = b"x-request-id", entry.request_id.encode()
                message["headers"] = [*message.get("headers", ()), header]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except ClientDisconnect:
            return None
        except Exception:
            log_fault("request failed", request_id=entry.request_id)
            if not entry.status:
                await problem_response(internal_error())(scope, receive, send_with_id)
        if isinstance(route := scope.get("route"), APIRoute):
            self._access_log.add(entry, route.path, time.perf_counter() - began)
