"""Each limit gives a quick refusal that names it, and admission is fair."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from nextsym_worker.settings import Settings
from tests.processes import eventually
from tests.service.requests import SHORT, assert_problem, assert_right, long_job, quick_job

TIGHT = {
    "max_body_bytes": "1MiB",
    "max_upload_bytes": "600KiB",
    "max_symbols": 1000,
    "max_alphabet": 50,
    "max_states": 4,
    "max_order": 30,
    "max_output": 20_000,
    "max_output_bytes": 1_000_000,
    "max_job_bytes": "200MiB",
    "max_job_seconds": 500,
    "max_long_polls": 1,
    "max_inline_requests": 1,
    "max_queued_bytes": 5000,
    "result_bytes": "100KiB",
    "job_threads": 1,
    "job_timeout_seconds": 3,
}


@pytest.fixture(scope="module")
def tight(module_cluster):
    return module_cluster.server(**TIGHT).ready()


@pytest.mark.parametrize(
    ("change", "field", "limit"),
    [
        ({"sequence": "ab" * 501}, "sequence", "1,000"),
        ({"sequence": list(range(51))}, "sequence", "50"),
        ({"model": {"type": "hmm", "states": 5}}, "model.states", "4"),
        ({"model": {"type": "markov", "order": 31}}, "model.order", "30"),
        ({"sequence": ["a" * 5000, "b" * 5000], "horizon": 200}, "horizon", "1,000,000"),
        ({"horizon": 4000}, "horizon", "20,000"),
        ({"horizon": 1000, "rollouts": 1_000_000}, "sequence", "500 s"),
        (quick_job(0, 600), "sequence", "200 MiB"),
    ],
)
def test_a_request_over_a_limit_is_a_422(tight, change, field, limit):
    assert_problem(tight.http.post("/predict", json=SHORT | change), 422, field, f"of {limit}")


def test_a_body_over_the_limit_is_a_413_even_in_chunks(tight, embedded_server):
    response = tight.http.post("/predict", content=b" " * 1_100_000)
    assert_problem(response, 413, "body", "NEXTSYM_MAX_BODY_BYTES")
    chunks = (b" " * (1 << 20) for _ in range(65))
    assert_problem(embedded_server.http.post("/predict", content=chunks), 413, "body")


def test_bodies_in_flight_have_a_budget(tight):
    body = json.dumps(SHORT).encode()
    response = tight.http.post("/predict", content=body.ljust(700_000))
    assert_problem(response, 429, mentions="NEXTSYM_MAX_UPLOAD_BYTES")
    for _ in range(2):
        assert tight.http.post("/predict", content=body.ljust(500_000)).status_code == 200


def test_inline_requests_at_once_are_limited(tight):
    def post(seed):
        return tight.http.post("/predict", json=quick_job(seed, 250))

    with ThreadPoolExecutor(8) as threads:
        responses = sorted(threads.map(post, range(24)), key=lambda reply: reply.status_code)
    assert responses[0].status_code == 200
    assert_problem(responses[-1], 429, mentions="NEXTSYM_MAX_INLINE_REQUESTS")


def test_queued_bytes_are_limited(tight):
    response = tight.http.post("/predict", content=json.dumps(long_job()).ljust(5001))
    assert_problem(response, 429, mentions="NEXTSYM_MAX_QUEUED_BYTES")


def test_long_polls_and_a_jobs_time_are_limited(tight):
    job_id = tight.submit(long_job())
    with ThreadPoolExecutor(2) as threads:
        polls = threads.map(tight.http.get, [f"/jobs/{job_id}?wait=60"] * 2)
        ended, refused = sorted(polls, key=lambda reply: reply.status_code)
    assert_problem(refused, 429, mentions="NEXTSYM_MAX_LONG_POLLS")
    assert ended.json()["status"] == "failed"
    assert "NEXTSYM_JOB_TIMEOUT_SECONDS" in ended.json()["error"]["cause"]


def test_a_result_too_large_to_keep_fails_its_job(tight):
    request = SHORT | {"length": 10, "count": 2000}
    job = tight.job(tight.submit(request, "/generate"), wait=60)
    assert "NEXTSYM_RESULT_BYTES" in job["error"]["cause"]


def test_a_short_job_does_not_wait_behind_long_ones(server):
    long_ones = [server.submit(long_job(seed)) for seed in range(Settings().job_threads + 1)]
    request = quick_job(11)
    assert_right(server.result(request), request)
    assert server.job(long_ones[-1])["status"] == "queued"
    assert server.metric('nextsym_jobs{status="queued"}') == 1
    for job_id in long_ones:
        server.http.delete(f"/jobs/{job_id}")
    eventually(lambda: server.metric('nextsym_jobs{status="running"}') == 0)
