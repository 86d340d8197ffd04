"""No caller, and no frozen child, can hold on to what others need."""

import gc
import json
import signal
import socket
import subprocess
import tracemalloc

import psutil
import pytest

from nextsym_worker.named.receipts import target_of
from nextsym_worker.submission import Submission
from tests.processes import eventually
from tests.service.requests import SHORT, assert_problem, assert_right, bits, long_job
from tests.service.test_states import ask, engines

KEYS = ["first-key-0123456789", "second-key-0123456789"]
FIRST, SECOND = ({"headers": {"Authorization": f"Bearer {key}"}} for key in KEYS)
SMALL = {"state_bytes": "200KiB", "result_bytes": "20KiB", "max_long_polls": 1}


@pytest.fixture(scope="module")
def small(module_cluster):
    settings = {"api_keys": ",".join(KEYS), "inline_seconds": 0, "lease_seconds": 2}
    return module_cluster.server(**SMALL, **settings).ready()


def test_one_key_cannot_push_out_anothers_states_or_results(small):
    def keep(seed, caller):
        request = SHORT | {"sequence": bits(2000, seed), "keep": True}
        return small.job(small.submit(request, **caller), wait=30, **caller)

    def after(job, caller):
        step = {"sequence": "0", "after": job["result"]["state_id"]}
        return small.http.post("/predict?wait=30", json=step, **caller)

    own, flood = keep(0, FIRST), [keep(seed, SECOND) for seed in range(30)]
    assert_problem(small.http.get(f"/jobs/{flood[0]['id']}", **SECOND), 404)
    eventually(lambda: after(flood[0], SECOND).status_code == 410)
    assert small.job(own["id"], **FIRST) == own
    assert after(own, FIRST).json()["status"] == "succeeded"


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_long_poll_ends_when_its_caller_hangs_up(small, method):
    job_id = small.submit(long_job(), **FIRST)
    path, body = (
        (f"/jobs/{job_id}", "") if method == "GET" else ("/predict", json.dumps(long_job()))
    )
    head = f"{method} {path}?wait=60 HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"

    def poll():
        return small.http.get(f"/jobs/{job_id}?wait=1e-6", **FIRST).status_code

    def takes_the_slot(caller):  # it may lose the slot to one of the polls that look for it
        caller.sendall(f"{head}Authorization: Bearer {KEYS[0]}\r\n\r\n{body}".encode())
        try:
            caller.recv(1 << 16)
        except TimeoutError:
            return poll() == 429

    with socket.create_connection(("127.0.0.1", small.port), 0.3) as caller:
        eventually(lambda: takes_the_slot(caller) or poll() == 429)
    eventually(lambda: poll() == 200, seconds=10)
    small.http.delete(f"/jobs/{job_id}", **FIRST)
    if method == "POST":
        posts = eventually(lambda: [e for e in small.events("request") if e["status"] == 202][-1:])
        small.http.delete(f"/jobs/{posts[0]['job_id']}", **FIRST)


def test_a_frozen_child_is_replaced_and_never_hangs_the_metrics(small):
    (child,) = (each for each in small.family() if "spawn_main" in " ".join(each.cmdline()))
    child.send_signal(signal.SIGSTOP)
    job_id = small.submit(SHORT, **FIRST)
    assert small.http.get("/metrics", timeout=10, **FIRST).is_success
    assert_right(small.job(job_id, wait=60, **FIRST)["result"], SHORT)
    assert small.events("engine frozen") and not psutil.pid_exists(child.pid)


@pytest.mark.parametrize("kind", ["state", "model"])
def test_large_alphabets_are_charged_for_what_they_hold(kind, cluster):
    budget = 8 << 20
    settings = {"redis_url": cluster.redis().url, "memory_cache_bytes": 8}
    (engine,), stores = engines(1, state_bytes=budget, **settings)

    def learn(number):
        labels = [f"{number}-{index}" for index in range(12_000)]
        fields = {"alphabet": labels, "sequence": labels[:5], "model": "markov"}
        if kind == "state":
            return ask(engine, **fields, top_k=1, keep=True)
        body = json.dumps(fields).encode()
        engine.run(
            "job", Submission("create_model", "", body, target_of("", "", f"m{number}", None, body))
        )

    learn(0)  # kernels load
    tracemalloc.start()
    try:
        for number in range(1, 11):
            learn(number)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        stores.close()
    assert budget / 3 < held < 1.1 * budget


def test_a_client_that_offers_http_2_is_answered(small):
    curl = ["curl", "-s", "--noproxy", "*", "--http2", "-H", f"Authorization: Bearer {KEYS[0]}"]
    urls = [f"{small.url}/predict?wait=30"] * 2  # on one connection
    said = subprocess.check_output([*curl, "-w", r"\n", "-d", json.dumps(SHORT), *urls], text=True)
    first, second = map(json.loads, said.splitlines())
    for job in (first, second):
        assert_right(job["result"], SHORT)
    assert "upgrade" not in small.log.read_text()
