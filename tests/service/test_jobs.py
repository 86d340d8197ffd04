"""Inline answers, jobs and the cache, embedded and on Redis."""

import time

import pytest

import nextsym
from nextsym_worker.jobs.admission import Admission
from nextsym_worker.jobs.job import Attempt, Job
from nextsym_worker.settings import Settings
from tests.answers import VECTORS
from tests.processes import eventually
from tests.service.requests import (
    EXACT,
    SHORT,
    assert_problem,
    assert_right,
    bits,
    long_job,
    probabilities,
    quick_job,
)


def test_cheap_work_is_answered_inline(server):
    response = server.http.post("/predict", json=SHORT)
    envelope = response.json()
    assert response.status_code == 200
    assert probabilities(envelope.pop("result")) == pytest.approx({"a": 0.4, "b": 0.5, "c": 0.1})
    assert envelope == {"id": None, "status": "succeeded", "progress": 1.0, "error": None}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["request"]["model"]["type"])
def test_known_answers(server, vector):
    found = probabilities(server.result(vector["request"]))
    listed = [found[symbol] for symbol in vector["request"]["alphabet"]]
    assert listed == pytest.approx(vector["expected"], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "fields"), [("score", {"per_symbol": True}), ("generate", {"count": 3, "seed": 5})]
)
def test_other_routes_answer_as_the_library_does(server, name, fields):
    expected = getattr(nextsym, name)(**SHORT, **fields).model_dump()
    assert server.result(SHORT | fields, f"/{name}") == expected


def test_real_values_have_routes_and_a_cache_too(server):
    request = {"sequence": [number % 3 + number % 7 / 10 for number in range(400)]}
    first, again = (server.result(request, "/predict/real") for _ in range(2))
    assert first == nextsym.predict_real(**request).model_dump()
    assert again == first | {"cached_symbols": 400}
    assert server.result(request, "/score/real") == nextsym.score_real(**request).model_dump()


def test_costly_work_is_a_job_that_can_be_polled(server):
    request = quick_job(1)
    response = server.http.post("/predict?wait=0", json=request)
    assert response.status_code == 202
    assert response.json()["status"] in ("queued", "running")
    assert int(response.headers["retry-after"]) >= 1
    job = server.http.get(response.headers["location"], params={"wait": 60}).json()
    assert (job["id"], job["status"], job["progress"]) == (response.json()["id"], "succeeded", 1)
    assert_right(job["result"], request)
    assert server.http.delete(response.headers["location"]).json() == job


def test_a_repeat_comes_from_the_cache(server):
    request = quick_job(2) | {"averaging": "cesaro"}
    first, again = server.result(request), server.result(request)
    assert (first.pop("cached_symbols"), again.pop("cached_symbols")) == (0, 380)
    assert again == first


def test_a_longer_sequence_starts_from_its_cached_prefix(server):
    request = quick_job(3)
    server.result(request)
    longer = request | {"sequence": request["sequence"] + "01"}
    result = server.result(longer)
    assert result["cached_symbols"] == 380
    assert_right(result, longer)


def test_a_warm_cache_changes_no_answer(server):
    sequence = bits(330, 4)
    flipped = sequence.translate(str.maketrans("01", "10"))
    sampled = EXACT | {"method": "sampled"}
    changes = [
        {},
        {"sequence": sequence[:-1] + flipped[-1]},
        {"sequence": flipped},
        {"sequence": list(map(int, sequence))},
        {"model": EXACT | {"prior": 0.5}},
        {"model": sampled},
        {"model": sampled, "seed": 1},
        {"model": sampled, "sequence": sequence[200:], "history": [sequence[:200]]},
        {"model": sampled, "alphabet": "012"},
        {"averaging": "tail"},
        {"top_k": 1},
    ]
    for change in changes:
        request = {"sequence": sequence, "model": EXACT} | change
        assert_right(server.result(request), request)


def test_a_large_body_is_answered(server):
    labels = [f"page {number * number % 97}" for number in range(60_000)]
    request = {"sequence": labels, "model": "markov"}
    assert_right(server.result(request), request)
    bad = server.http.post("/predict", json=request | {"sequence": [*labels, 1.5]})
    assert_problem(bad, 422, "sequence[60000]")


def test_a_running_job_shows_progress_and_cancelling_frees_its_core(server):
    runs_jobs = getattr(server, "worker", server)
    job_id = server.submit(long_job())
    running = eventually(lambda: (job := server.job(job_id))["progress"] > 0 and job)
    assert running["status"] == "running"
    assert server.http.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    time.sleep(1)
    before = runs_jobs.cpu_seconds()
    time.sleep(0.4)
    assert runs_jobs.cpu_seconds() - before < 0.1
    assert server.job(job_id)["status"] == "cancelled"


@pytest.mark.parametrize("start", ["server", "on_redis"])
def test_jobs_are_taken_from_keys_in_turn(cluster, start):
    keys = {name: name * 16 for name in "ab"}
    settings = {"inline_seconds": 0, "short_job_seconds": 1e-9, "job_threads": 1}
    server = getattr(cluster, start)(api_keys=",".join(keys.values()), **settings).ready()
    runs_jobs = getattr(server, "worker", server)
    sent = {name: {"headers": {"Authorization": f"Bearer {key}"}} for name, key in keys.items()}
    blocker = server.submit(long_job(), **sent["a"])
    eventually(lambda: runs_jobs.events("job started"))
    names = ["b1", "b2", "b3", "b4", "a1", "a2"]
    jobs = {server.submit(SHORT, **sent[name[0]]): name for name in names}
    server.http.delete(f"/jobs/{blocker}", **sent["a"])
    eventually(lambda: len(runs_jobs.events("job started")) == 7)
    taken = [jobs[event["job_id"]] for event in runs_jobs.events("job started")[1:]]
    assert taken in (["b1", "a1", "b2", "a2", "b3", "b4"], ["a1", "b1", "a2", "b2", "b3", "b4"])


@pytest.mark.parametrize(
    ("running", "waiting", "chosen"),
    [
        ([("long", 50)], [("long", 30)], 0),
        ([("long", 50)], [("long", 31), ("long", 1), ("short", 20)], 2),
        ([("short", 1), ("short", 1)], [("short", 1), ("long", 80)], 1),
        ([], [("long", 500)], 0),
        ([], [("long", 1, 3), ("short", 1)], 0),
        ([("long", 1, 3)], [("short", 1)], None),
        ([("long", 1)], [("short", 1, 3), ("long", 1), ("short", 1)], 2),
        ([("short", 1)], [("long", 1, 3), ("short", 1)], None),
        ([("long", 80)], [("long", 80, 4)], 0),
    ],
)
def test_a_worker_keeps_to_its_threads_and_memory_and_runs_a_third_attempt_alone(
    running, waiting, chosen
):
    def attempt(index, pool, size, number=1):
        return Attempt(Job(index, "predict", "", pool, size, 0), number)

    found = Admission(Settings(worker_bytes=100, job_threads=2)).choose(
        *([attempt(n, *job) for n, job in enumerate(jobs)] for jobs in (waiting, running))
    )
    assert (found and found.job.id) == chosen


def test_an_unknown_job_is_a_404(server):
    for method in ("GET", "DELETE"):
        for job_id in ("0" * 32, "a%22b"):
            assert_problem(server.http.request(method, f"/jobs/{job_id}"), 404, "id")
