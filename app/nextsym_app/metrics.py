"""The Prometheus metrics of jobs and stores, which describe the whole service."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import accumulate
from types import SimpleNamespace

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from nextsym_app.access_log import CACHE_OUTCOMES
from nextsym_app.service import Service
from nextsym_worker.engine_process import EngineDied
from nextsym_worker.jobs.job_queue import JOB_SECONDS_BUCKETS
from nextsym_worker.problems import Unreachable

_CHILD_SECONDS = 1  # it may be frozen, or parsing


async def service_metrics(service: Service) -> bytes:
    figures, is_up = None, False
    with suppress(Unreachable):
        figures = await service.queue.figures()
        await service.queue.check()
        is_up = True
    sizes = await asyncio.to_thread(_store_sizes, service)
    with suppress(EngineDied, TimeoutError):
        child = await asyncio.wait_for(asyncio.to_thread(service.child.cache_bytes), _CHILD_SECONDS)
        sizes["memory"] = service.engine.cache_bytes() + child
    families = [
        GaugeMetricFamily("nextsym_queue_up", "Whether jobs can be queued.", is_up),
        _by("store", GaugeMetricFamily, "nextsym_store_bytes", "Bytes held.", sizes),
        *(_job_families(figures) if figures else ()),
    ]
    return generate_latest(SimpleNamespace(collect=lambda: families))


def _store_sizes(service: Service) -> dict[str, float]:
    sizes: dict[str, float] = {}
    for field in fields(service.stores):
        with suppress(Unreachable):
            sizes[field.name] = getattr(service.stores, field.name).size()
    return sizes


def _by(
    label: str,
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    about: str,
    values: dict[str, float],
) -> Metric:
    family = kind(name, about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _job_families(figures: dict[str, float]) -> Iterator[Metric]:
    def pick(prefix: str, names: Iterable[str]) -> dict[str, float]:
        return {name: figures.get(prefix + name, 0.0) for name in names}

    unfinished = pick("", ("queued", "running"))
    ended = pick("ended:", ("succeeded", "failed", "cancelled"))
    lookups = pick("cache:", CACHE_OUTCOMES)
    yield _by("status", GaugeMetricFamily, "nextsym_jobs", "Unfinished jobs.", unfinished)
    yield _by("status", CounterMetricFamily, "nextsym_jobs_ended", "Finished jobs.", ended)
    about = "Jobs, by what the cache gave."
    yield _by("outcome", CounterMetricFamily, "nextsym_job_cache_lookups", about, lookups)
    yield GaugeMetricFamily("nextsym_queued_bytes", "Unfinished jobs' bodies.", figures["bytes"])
    yield GaugeMetricFamily("nextsym_workers", "Workers lately heard from.", figures["workers"])
    edges = [*map(str, JOB_SECONDS_BUCKETS), "+Inf"]
    counts = accumulate(pick("bucket:", map(str, range(len(edges)))).values())
    buckets = list(zip(edges, counts, strict=True))
    about = "Time that jobs ran."
    yield HistogramMetricFamily("nextsym_job_seconds", about, buckets, figures.get("seconds", 0.0))
