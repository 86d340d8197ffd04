"""The service over HTTP, on real processes: python -m benchmarks.service [PART...]

It needs redis-server and wrk, and two free cores.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
from fastapi import FastAPI

from benchmarks.harness import Targets, print_table
from tests.processes import Cluster, Process, eventually, free_port
from tests.service.requests import EXACT, SHORT, assert_right, bits, long_job

empty = FastAPI()


@empty.post("/predict")
async def nothing():
    """The peer: it is sent the same body, and neither reads it nor logs."""


def load(cluster, url, request, connections, seconds):
    """Requests a second, and the median, 99th percentile and longest latency in ms."""
    script = cluster.folder / "load.lua"
    script.write_text(
        f"wrk.method = 'POST'\nwrk.body = [==[{json.dumps(request)}]==]\n"
        "wrk.headers['Content-Type'] = 'application/json'\n"
        "function done(s, l) print('figures', s.requests / s.duration * 1e6,"
        " l:percentile(50) / 1e3, l:percentile(99) / 1e3, l.max / 1e3,"
        " s.errors.status + s.errors.timeout) end"
    )
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", script, f"{url}/predict"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    *figures, errors = map(float, re.search("figures(.*)", output)[1].split())
    assert not errors, output
    return figures


def throughput(cluster, targets):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.service:empty", "--ws", "none"]
    command += ["--http", "h11"]
    command += ["--no-access-log", "--no-proxy-headers", "--no-server-header"]  # as `nextsym serve`
    peer = Process([*command, "--port", str(port)], cluster.folder / "peer.log")
    cluster.processes.append(peer)
    url = cluster.server().ready().url
    loads = {
        "empty FastAPI route": (f"http://127.0.0.1:{port}", SHORT),
        "Markov, pseudocount 1": (url, SHORT),
        "Markov, adaptive prior": (url, SHORT | {"model": "markov"}),
    }

    def peer_answers():
        with suppress(httpx.TransportError):
            return httpx.post(f"http://127.0.0.1:{port}/predict", trust_env=False)

    eventually(peer_answers)
    rounds = [[load(cluster, *each, 16, 2)[0] for each in loads.values()] for _ in range(3)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    print_table(("route", "requests a second"), zip(loads, rates, strict=True))
    for name, rate in list(zip(loads, rates, strict=True))[1:]:
        targets.at_least(f"{name} over the empty route, throughput", rate / rates[0], 0.35)


def latency(cluster, targets):
    rows = []
    pages = [f"/page/{number * number % 1999}" for number in range(2_000_000)]
    large = json.dumps({"sequence": pages, "model": "markov"}).encode()
    for mode, server in (("embedded", cluster.server().ready()), ("Redis", cluster.on_redis())):

        def measure(condition, server=server, mode=mode):
            rows.append((mode, condition, *load(cluster, server.url, SHORT, 1, 2)[1:]))
            return rows[-1][3]

        idle = measure("idle")
        job_id = server.submit(long_job())
        eventually(lambda server=server, job_id=job_id: server.job(job_id)["progress"])
        targets.at_most(f"p99 beside a long job over idle, {mode}", measure("long job") / idle, 5)
        assert server.http.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
        with ThreadPoolExecutor(1) as thread:
            sent = thread.submit(server.http.post, "/predict?wait=60", content=large)
            measure(f"{len(large) / 1e6:.0f} MB body")
        assert sent.result().json()["status"] == "succeeded"
    print_table(("mode", "beside", "median, ms", "p99, ms", "longest, ms"), rows)


def scaling(cluster, targets):
    settings = {"redis_url": cluster.redis().url, "job_threads": 1}
    server, rows = cluster.server(**settings).ready(), []
    for count in (1, 2):
        cluster.worker(**settings).ready()
        model = {"type": "hmm", "states": 4, "method": "sampled"}
        batch = [
            {"sequence": bits(12_000, seed), "model": model, "seed": count} for seed in range(24)
        ]
        began = time.perf_counter()
        jobs = [server.job(job_id, 60) for job_id in list(map(server.submit, batch))]
        rows.append((count, time.perf_counter() - began))
        assert all(job["status"] == "succeeded" for job in jobs)
    print_table(("workers", "seconds for 24 jobs"), rows)
    targets.at_least("two workers over one", rows[0][1] / rows[1][1], 1.7)


def prefix(cluster, targets):
    """Appends after n = 400 on fresh services. The table moves only after the first twenty."""
    rows = []
    for mode, start in (
        ("embedded", lambda: cluster.server().ready()),
        ("worker", cluster.on_redis),
    ):
        server = start()
        runs_jobs, sequence = getattr(server, "worker", server), bits(450, 0)

        def timed(sequence, cached, server=server):
            request = {"sequence": sequence, "model": EXACT}
            began = time.perf_counter()
            result = server.result(request)
            seconds = time.perf_counter() - began
            assert result["cached_symbols"] == cached
            return 1e3 * seconds, result, request

        timed(sequence[:400], 0)
        steps, memory = [], [runs_jobs.memory_bytes()]
        for end in range(401, 451):
            steps.append(timed(sequence[:end], end - 1))
            memory.append(runs_jobs.memory_bytes())
        for _, result, request in (steps[19], steps[-1]):
            assert_right(result, request)
        # Cold at its best: once the cache is full, each table takes the memory of an earlier one.
        colds = [timed(bits(410, seed), 0)[0] for seed in range(1, 22)]
        cold, times = statistics.median(colds[-9:]), [step[0] for step in steps]
        median, longest = statistics.median(times[:20]), max(times[:20])
        growth = (max(memory[:21]) - memory[0]) / 1e6
        rows.append((mode, cold, times[0], median, longest, growth, max(times)))
        targets.at_least(
            f"twenty appends, median: times faster than cold, {mode}", cold / median, 5
        )
        targets.at_most(f"twenty appends, slowest over cold, {mode}", longest / cold, 1)
        targets.at_most(f"twenty appends, growth over a table's 90 MB, {mode}", growth / 90, 0.5)
        for process in {server, runs_jobs}:
            process.kill()
    header = ("mode", "cold at 410, ms", "first append", "median of 20", "slowest of 20")
    print_table((*header, "growth over 20, MB", "slowest of 50, ms"), rows)


def recovery(cluster, targets):
    server = cluster.on_redis()
    job_id = server.submit(long_job())
    eventually(lambda: server.job(job_id)["progress"])
    spare = cluster.worker(redis_url=server.redis.url).ready()
    server.worker.kill()
    began = time.perf_counter()
    eventually(lambda: spare.events("job started"), 60)
    targets.at_most(
        "seconds until a killed worker's job runs again", time.perf_counter() - began, 30
    )

    def is_idle():
        before = spare.cpu_seconds()
        time.sleep(0.1)
        return spare.cpu_seconds() - before < 0.03

    eventually(lambda: server.job(job_id)["progress"])
    began = time.perf_counter()
    server.http.delete(f"/jobs/{job_id}")
    eventually(is_idle, pause=0)
    targets.at_most("seconds until a cancelled job's core is free", time.perf_counter() - began, 1)


def run_parts(description, parts):
    """Run the parts named on the command line, or all, each on processes of its own."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", choices=[[], *by_name], metavar="|".join(by_name))
    targets = Targets()
    for name in parser.parse_args().parts or by_name:
        with tempfile.TemporaryDirectory() as folder, Cluster(folder) as cluster:
            by_name[name](cluster, targets)
    targets.finish()


if __name__ == "__main__":
    run_parts(__doc__, (throughput, latency, scaling, prefix, recovery))
