"""The log line and the timing of each request.

They are written in batches: one at a time they would cost a third of a short prediction.
"""

import asyncio
import logging
import sys
import time
from functools import cache

from prometheus_client import CollectorRegistry, Histogram

from nextsym_app.call import Call
from nextsym_worker.logs import json_line, logger

_FLUSH_SECONDS = 0.02
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15, 60)
_PROBES = ("/healthz", "/readyz", "/metrics")


class AccessLog:
    def __init__(self, registry: CollectorRegistry) -> None:
        about = "Time to answer a request, waiting for its job included."
        seconds = Histogram(
            "nextsym_request_seconds",
            about,
            ("route", "status"),
            registry=registry,
            buckets=_BUCKETS,
        )
        self._histogram = cache(seconds.labels)
        self._pending: list[tuple[Call, str, int, float, float]] = []

    def add(self, call: Call, route: str, status: int, seconds: float) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
        self._pending.append((call, route, status, seconds, time.time()))

    def flush(self) -> None:
        pending, self._pending, lines = self._pending, [], []
        for call, route, status, seconds, moment in pending:
            self._histogram(route, status).observe(seconds)
            level = logging.DEBUG if route in _PROBES else logging.INFO
            if logger.isEnabledFor(level):
                fields = {
                    "request_id": call.id,
                    "method": call.method,
                    "route": route,
                    "status": status,
                    "microseconds": int(1e6 * seconds),
                    "job_id": call.job_id,
                    "caller": call.caller[:8],
                }
                lines.append(json_line(moment, level, "request", fields) + "\n")
        sys.stderr.write("".join(lines))
