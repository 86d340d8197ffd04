"""A long mixed load, to show that memory stops growing: python -m benchmarks.soak [--seconds N]

The budgets are small, so that the stores fill early and any later growth is a leak.
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import Targets, print_table
from tests.processes import Cluster
from tests.service.requests import SHORT, bits, long_job, quick_job

BUDGETS = {
    "memory_cache_bytes": "64MiB",
    "redis_cache_bytes": "64MiB",
    "state_bytes": "20MiB",  # about the least that admits a state of `auto`
    "result_bytes": "256KiB",
    "inline_seconds": 0.005,
}
SAMPLES = 40


def one_round(server, seed):
    """Some of everything. Yields each response's status."""

    def post(request, route="/predict", wait=60):
        return server.http.post(route, json=request, params={"wait": wait})

    rng = np.random.default_rng(seed)
    for _ in range(20):
        yield post(SHORT | {"sequence": bits(30, rng)}).status_code
    kept = post({"sequence": bits(50, rng), "model": ("auto", "context")[seed % 2], "keep": True})
    for symbol in bits(20, rng):
        kept = post({"sequence": symbol, "after": kept.json()["result"]["state_id"], "keep": True})
        yield kept.status_code
    yield post(quick_job(seed, 220)).status_code
    yield post({"sequence": bits(500, rng), "per_symbol": True, "seed": seed}, "/score").status_code
    yield post(SHORT | {"count": 20, "seed": seed}, "/generate").status_code
    yield post({"sequence": rng.normal(size=40).tolist(), "states": 2}, "/predict/real").status_code
    yield post({"sequence": rng.integers(0, 500, 60_000).tolist(), "model": "markov"}).status_code
    yield post({"sequence": [1, "a"]}).status_code
    job_id = post(long_job(seed), wait=0.05).json()["id"]
    yield server.http.delete(f"/jobs/{job_id}").status_code


def keep_busy(server, deadline):
    statuses, seed = Counter(), 0
    while time.monotonic() < deadline:
        statuses.update(one_round(server, seed := seed + 1))
    assert statuses == {200: 46 * seed, 422: seed}, statuses
    return statuses.total()


def soak(cluster, seconds, targets):
    embedded, api = cluster.server(**BUDGETS).ready(), cluster.on_redis(**BUDGETS)
    watched = {"embedded": embedded, "API": api, "worker": api.worker, "Redis": api.redis}
    deadline, samples = time.monotonic() + seconds, []
    with ThreadPoolExecutor(2) as threads:
        loads = [threads.submit(keep_busy, server, deadline) for server in (embedded, api)]
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            samples.append([process.memory_bytes() / 1e6 for process in watched.values()])
    print(f"{sum(load.result() for load in loads):,} requests in {seconds:g} s\n")
    rows = []
    for name, series in zip(watched, np.transpose(samples), strict=True):
        quarters = list(map(statistics.median, np.split(series, 4)))
        rows.append((name, *quarters))
        targets.at_most(f"last quarter over the second, {name}", quarters[3] / quarters[1], 1.1)
    print_table(("memory, MB", "first quarter", "second", "third", "last"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
        soak(cluster, parser.parse_args().seconds, targets)
    targets.finish()
