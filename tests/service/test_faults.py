"""Accepted jobs end with the right answer, whatever is killed on the way."""

import signal
import time

import pytest

from tests.processes import NEXTSYM, Process, eventually
from tests.service.requests import SHORT, assert_problem, assert_right, long_job, quick_job

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
# Every request becomes a job, and a dead worker is noticed sooner than by default.
EAGER = {"inline_seconds": 0, "lease_seconds": 2, "job_threads": 1}
SUCCEEDED = 'nextsym_jobs_ended_total{status="succeeded"}'


def test_200_jobs_outlive_a_worker_the_api_the_queue_and_the_cache(cluster):
    queue, cache = cluster.redis(*DURABLE), cluster.redis()
    settings = EAGER | {"redis_url": queue.url, "cache_url": cache.url}
    server = cluster.server(**settings)
    workers = [cluster.worker(**settings) for _ in range(2)]
    for process in (server, *workers):
        process.ready()
    requests = [quick_job(seed, 120) for seed in range(200)]
    waiting, accepted = iter(requests), []

    def submit_behind_paused_workers():
        """So that each fault meets jobs that are queued, and jobs that are running."""
        done = server.metric(SUCCEEDED)
        for worker in workers:
            worker.popen.send_signal(signal.SIGSTOP)
        accepted.extend(server.submit(next(waiting)) for _ in range(40))
        for worker in workers:
            worker.popen.send_signal(signal.SIGCONT)
        eventually(lambda: server.metric(SUCCEEDED) > done + 2, pause=0)

    submit_behind_paused_workers()
    workers.pop().kill()
    submit_behind_paused_workers()
    cache.client.flushall()
    cache.client.config_set("maxmemory", 1)
    submit_behind_paused_workers()
    queue.kill()
    queue.start().ready()
    server.ready()
    submit_behind_paused_workers()
    cache.kill()
    submit_behind_paused_workers()
    server.kill()
    server.start().ready()
    for job_id, request in zip(accepted, requests, strict=True):
        job = server.job(job_id, wait=60)
        assert job["status"] == "succeeded"
        assert_right(job["result"], request)
    assert server.metric("nextsym_queued_bytes") == 0
    assert server.metric(SUCCEEDED) == 200
    eventually(lambda: not queue.client.keys("nextsym:jobs:*:*"))


def started(worker):
    return [(event["job_id"], event["attempt"]) for event in worker.events("job started")]


def test_a_killed_workers_job_returns_first_and_a_last_attempt_holds_up_no_other_worker(cluster):
    settings = EAGER | {"redis_url": cluster.redis().url, "lease_seconds": 1}
    server = cluster.server(**settings)
    workers = [cluster.worker(**settings) for _ in range(4)]
    for process in (server, *workers):
        process.ready()
    for worker in workers:
        worker.popen.send_signal(signal.SIGSTOP)
    fatal, later = server.submit(long_job(0)), server.submit(long_job(1))
    for attempt, worker in enumerate(workers[:3], 1):
        worker.popen.send_signal(signal.SIGCONT)
        assert eventually(lambda w=worker: started(w)) == [(fatal, attempt)]
        if attempt < 3:
            worker.kill()
            eventually(lambda: server.job(fatal)["status"] == "queued")
    short = server.submit(SHORT)
    assert server.job(short, wait=0.6)["status"] == "queued"
    workers[3].popen.send_signal(signal.SIGCONT)
    assert_right(server.job(short, wait=30)["result"], SHORT)
    eventually(lambda: (later, 1) in started(workers[3]))
    assert started(workers[2]) == [(fatal, 3)]


def test_an_outage_longer_than_the_lease_is_not_held_against_a_job(cluster):
    queue = cluster.redis(*DURABLE)
    settings = {"redis_url": queue.url, "lease_seconds": 1}
    server, workers = cluster.server(**settings), [cluster.worker(**settings) for _ in range(2)]
    for process in (server, *workers):
        process.ready()
    job_id = server.submit(long_job())
    eventually(lambda: server.job(job_id)["progress"])
    queue.kill()
    time.sleep(1.5)
    queue.start().ready()
    time.sleep(1.5)
    assert server.ready().job(job_id)["status"] == "running"
    assert started(workers[0]) + started(workers[1]) == [(job_id, 1)]


def test_a_full_redis_refuses_new_jobs_and_sees_the_others_through(cluster):
    server = cluster.on_redis(**EAGER, job_timeout_seconds=2)
    finished = server.job(server.submit(SHORT), wait=30)
    server.worker.popen.send_signal(signal.SIGSTOP)
    request = quick_job(5, 120)
    queued, cancelled, keeps = map(server.submit, (request, long_job(), SHORT | {"keep": True}))
    server.redis.client.config_set("maxmemory", 1)
    assert_problem(server.http.post("/predict", json=long_job(1)), 503)
    assert server.job(finished["id"]) == finished
    assert server.http.delete(f"/jobs/{cancelled}").json()["status"] == "cancelled"
    server.worker.popen.send_signal(signal.SIGCONT)
    assert_right(server.job(queued, wait=30)["result"], request)
    assert server.job(keeps, wait=30)["error"]["status"] == 503
    assert server.metric("nextsym_queued_bytes") == 0


@pytest.fixture(scope="module")
def own(module_cluster):
    """A service whose worker keeps nothing in memory, so that every hit comes from Redis."""
    cache = module_cluster.redis()
    server = module_cluster.on_redis(cache_url=cache.url, memory_cache_bytes=1)
    server.cache = cache
    return server


def cached_prefix(own, seed):
    """A request one symbol longer than a prefix that is now in Redis."""
    request = quick_job(seed) | {"model": "hmm"}  # quicker to fetch than to learn
    listed = set(own.cache.client.keys("*:lengths.*"))
    own.result(request)
    eventually(lambda: set(own.cache.client.keys("*:lengths.*")) - listed)
    return request, request | {"sequence": request["sequence"] + "1"}


def test_health_succeeds_only_where_a_worker_reaches_redis(own, cluster):
    stopped = cluster.redis()
    stopped.kill()
    urls = [own.redis.url, own.cache.url, stopped.url]
    checks = [
        Process([NEXTSYM, "health"], cluster.folder / str(number), {"redis_url": url})
        for number, url in enumerate(urls)
    ]
    assert [check.popen.wait() for check in checks] == [0, 1, 1]
    assert "No worker" in checks[1].log.read_text()
    assert checks[2].log.read_text().startswith("Redis is not answering")


def test_a_worker_picks_up_a_prefix_from_redis(own):
    _, longer = cached_prefix(own, 1)
    result = own.result(longer)
    assert result["cached_symbols"] == 380
    assert_right(result, longer)


@pytest.mark.parametrize(
    ("seed", "damage"), list(enumerate(["a changed bit", "a lost chunk", "another type"], 10))
)
def test_a_damaged_cache_entry_changes_no_answer(own, seed, damage):
    redis = own.cache.client
    earlier = set(redis.keys())
    request, longer = cached_prefix(own, seed)
    for key in set(redis.keys("*:value::[pa]*")) - earlier:  # prefixes and answers
        if damage == "a changed bit":
            chunk = bytearray(redis.lindex(key, 0))
            chunk[len(chunk) // 2] ^= 1
            redis.lset(key, 0, bytes(chunk))
        elif damage == "a lost chunk":
            redis.rpop(key)
        else:
            redis.set(key, "text")
    for sent in (longer, request):
        result = own.result(sent)
        assert result["cached_symbols"] == 0
        assert_right(result, sent)


def test_a_cache_that_hangs_only_costs_time(own):
    own.cache.popen.send_signal(signal.SIGSTOP)
    try:
        assert_right(own.result(quick_job(3)), quick_job(3))
    finally:
        own.cache.popen.send_signal(signal.SIGCONT)


def test_without_redis_inline_work_goes_on_and_recovery_needs_no_restart(own):
    step = {"sequence": "a", "after": own.result(SHORT | {"keep": True})["state_id"]}
    own.redis.kill()
    assert_right(own.result(SHORT), SHORT)
    assert own.result(step)["cached_symbols"] == 16
    assert_problem(own.http.post("/predict", json=quick_job(4)), 503, mentions="Redis")
    assert_problem(own.http.post("/predict", json=step | {"keep": True}), 503)
    assert_problem(own.http.get("/jobs/" + "0" * 32), 503)
    assert_problem(own.http.get("/readyz"), 503)
    assert own.http.get("/healthz").is_success and own.metric("nextsym_queue_up") == 0
    own.redis.start().ready()
    assert_right(own.ready().result(quick_job(4)), quick_job(4))
    eventually(lambda: own.http.post("/predict", json=step).status_code == 410)
