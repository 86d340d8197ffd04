"""A Redis that is slow, full, read-only or locked is got through, or reported for what it is."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nextsym_worker import health
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.named import redis_log
from nextsym_worker.named.log import Commit, Receipt
from nextsym_worker.problems import Unreachable
from nextsym_worker.settings import MIB, Settings
from nextsym_worker.storage.shared import Stores
from tests.processes import NEXTSYM, Process, eventually
from tests.service.links import scripts_checked, slow_link
from tests.service.requests import SHORT, assert_problem, assert_right, long_job, quick_job
from tests.service.test_named_models import create, update

CACHE_BYTES = 'nextsym_store_bytes{store="cache"}'


@pytest.fixture(scope="module")
def far(module_cluster):
    """A service whose one Redis is at the end of a link of 5 MB/s."""
    queue = module_cluster.redis()
    with slow_link(queue, 5e6) as url:
        settings = {"redis_url": url, "inline_seconds": 0}
        server, worker = module_cluster.server(**settings), module_cluster.worker(**settings)
        server.redis, server.worker, server.link = queue, worker.ready(), url
        yield server.ready()


def test_scripts_declare_their_keys(far):
    with scripts_checked(far.redis) as touched:
        far.result(SHORT | {"keep": True})
        far.http.delete(f"/jobs/{far.submit(long_job())}")
        create(far, "m", history=["abab"], model="markov")
        update(far, "m", history=["abba"])
        assert far.http.delete("/models/m").is_success and far.metric("nextsym_workers") == 1
    assert {key.split(":")[1] for _, key in touched} >= {"jobs", "states", "results", "models"}


def test_large_bodies_states_results_and_models_cross_a_slow_link(far, monkeypatch):
    monkeypatch.setattr(redis_log, "_TIMEOUT_SECONDS", 3)  # so that 24 MB is too much for it
    stores = Stores.open(Settings(redis_url=far.link))
    data = np.random.default_rng(0).integers(0, 256, 24_000_000, np.uint8)

    def body():
        padded = json.dumps(SHORT).ljust(len(data))
        job = far.http.post("/predict?wait=60", content=padded).json()
        assert_right(far.job(job["id"], wait=60)["result"], SHORT)

    def value(store):
        assert store.put("caller:large", {"data": data})
        assert np.array_equal(store.get("caller:large")["data"], data)

    def model():
        entry, receipt = data.tobytes(), Receipt("id", b"", 0)
        commit = Commit("caller", "large", "", "{}", entry, "{}", len(entry), receipt, "bar", "")
        assert stores.models.commit(commit) == "done"
        assert stores.models.entries("caller", "large", 0, 1) == [entry]

    with ThreadPoolExecutor(4) as threads:
        crossings = [threads.submit(value, store) for store in (stores.states, stores.results)]
        for crossing in [*crossings, threads.submit(body), threads.submit(model)]:
            crossing.result()
    stores.close()


@pytest.mark.parametrize(
    ("fault", "repair", "cause"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "`maxmemory`"),
        ("REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE", "read-only replica"),
    ],
)
def test_a_redis_that_takes_no_writes_fails_the_checks(far, monkeypatch, fault, repair, cause):
    monkeypatch.setenv("NEXTSYM_REDIS_URL", far.redis.url)
    monkeypatch.setattr(health.logging, "disable", lambda: None)
    far.redis.client.execute_command(*fault.format(port=far.redis.port).split())
    try:
        for process in (far, far.worker):
            eventually(lambda p=process: cause in str(p.events("redis unusable")))
        assert_problem(far.http.get("/readyz"), 503, mentions=cause)
        assert_problem(far.http.post("/predict", json=long_job()), 503, mentions=cause)
        assert far.metric("nextsym_queue_up") == 0
        with pytest.raises(SystemExit, match=cause):
            health.check()
    finally:
        far.redis.client.execute_command(*repair.split())
    assert_right(far.ready().result(SHORT), SHORT)


def test_a_cache_in_the_queues_redis_makes_way(far):
    far.result(quick_job(0, 60))
    assert far.metric(CACHE_BYTES) > 0
    far.redis.client.config_set("maxmemory", 1024 * MIB)  # less than the other budgets
    try:
        eventually(lambda: not far.redis.client.keys("nextsym:cache:value:*"))
        assert_right(far.result(quick_job(1, 60)), quick_job(1, 60))
        assert far.metric(CACHE_BYTES) == 0 and far.worker.events("cache limited by maxmemory")
    finally:
        far.redis.client.config_set("maxmemory", 0)


def test_a_flood_of_cache_entries_leaves_room_for_what_was_promised(cluster):
    queue = cluster.redis("--maxmemory", "40mb")
    promised = ("max_queued_bytes", "result_bytes", "state_bytes", "model_bytes")
    settings = dict.fromkeys(promised, 5 * MIB) | {"cache_url": f"{queue.url}/1"}
    stores = Stores.open(Settings(redis_url=queue.url, **settings))
    for number in range(30):
        assert stores.cache.put(f"a:{number}", {"data": np.zeros(2 * MIB, np.uint8)})
    assert queue.client.info("memory")["used_memory"] < 20 * MIB
    stores.close()


def check(url):
    async def checking():
        settings = Settings(redis_url=url)
        queue = RedisQueue(settings, Stores.open(settings))
        try:
            await queue.check()
        finally:
            await queue.close()

    asyncio.run(checking())


def test_a_socket_is_an_address_and_each_refusal_has_its_name(cluster, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "s"
    queue = cluster.redis("--unixsocket", str(path))
    queue.client.execute_command("ACL", "SETUSER", "narrow", "on", ">secret", "+@all", "~other:*")
    queue.client.config_set("requirepass", "secret")
    check(f"unix://:secret@{path}")
    for url, cause in [
        (f"unix://{path}", "password"),
        (f"unix://narrow:secret@{path}", "ACL"),
        (f"unix://:secret@{path}.absent", "connection failed"),
    ]:
        with pytest.raises(Unreachable, match=cause):
            check(url)
    wrong = {"redis_url": queue.url.replace("//", "//:mistaken@")}
    command = Process([NEXTSYM, "health"], cluster.folder / "health", wrong)
    assert command.popen.wait() == 1
    said = command.log.read_text()
    assert said.startswith("Redis's password is wrong") and "mistaken" not in said
