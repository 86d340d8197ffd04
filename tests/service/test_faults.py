"""Accepted jobs end with the right answer, whatever is killed on the way."""

import signal

import pytest

from tests.processes import eventually
from tests.service.requests import SHORT, assert_problem, assert_right, quick_job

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
    eventually(lambda: not queue.client.keys("saq:*") + queue.client.keys("nextsym:jobs:body:*"))


@pytest.fixture(scope="module")
def own(module_cluster):
    """A service whose worker keeps nothing in memory, so that every hit comes from Redis."""
    cache = module_cluster.redis()
    server = module_cluster.on_redis(cache_url=cache.url, memory_cache_bytes=1)
    server.cache = cache
    return server


def cached_prefix(own, seed):
    """A request one symbol longer than a prefix that is now in Redis."""
    request, listed = quick_job(seed), set(own.cache.client.keys("*:value:lengths:*"))
    own.result(request)
    eventually(lambda: set(own.cache.client.keys("*:value:lengths:*")) - listed)
    return request, request | {"sequence": request["sequence"] + "1"}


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
    for key in set(redis.keys("*:value:[pa]*")) - earlier:  # prefixes and answers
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
