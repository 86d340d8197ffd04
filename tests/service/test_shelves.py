"""The stored format, and one eviction policy in both of its forms."""

import time
from pathlib import Path

import numpy as np
import pytest

from worker.jobs.job import Job
from worker.problems import Refusal
from worker.storage.packing import CHUNK_BYTES, as_array, pack, unpack
from worker.storage.redis_shelf import RedisShelf
from worker.storage.shelf import MemoryShelf, size_of

STORED = Path(__file__).with_name("stored")
VALUE = {"numbers": np.arange(1000.0)}
SIZE = size_of(VALUE)


def packed(key, arrays):
    return as_array(b"".join(pack(key, arrays))).copy()


@pytest.fixture(scope="module")
def redis(module_cluster):
    return module_cluster.redis()


@pytest.fixture(params=["memory", "redis"])
def new_shelf(request, redis):
    redis.client.flushall()
    if request.param == "memory":
        return lambda budget, lifetime=60: MemoryShelf(budget, lifetime, size_of)
    return lambda budget, lifetime=60: RedisShelf(redis.url, "test", budget, lifetime, timeout=10)


def held(shelf, keys):
    return "".join(key for key in keys if shelf.get(key))


def test_arrays_of_any_size_and_layout_come_back(new_shelf):
    shelf = new_shelf(1 << 30)
    arrays = {
        "large": np.random.default_rng(0).random(CHUNK_BYTES // 3),
        "odd": np.arange(3, dtype=np.uint8),
        "strided": np.arange(12).reshape(3, 4).T,
        "empty": np.empty((0, 2), np.float32),
        "scalar": np.array(2.5),
    }
    assert shelf.put("key", arrays)
    found = shelf.get("key")
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_damage_anywhere_is_noticed():
    data = packed("key", {"numbers": np.arange(5)})
    assert unpack("key", data)["numbers"].tolist() == [0, 1, 2, 3, 4]
    assert unpack("other key", data) is None
    for position in range(len(data)):
        damaged = data.copy()
        damaged[position] ^= 1
        assert unpack("key", damaged) is None
        assert unpack("key", data[:position]) is None


def test_what_version_1_stored_still_opens():
    job = Job.load((STORED / "job-1.json").read_text())
    job.check_version()
    assert (job.route, job.lane, job.body_bytes) == ("/predict", "short", 460)
    stored = unpack(f"{job.caller}:{job.id}", as_array((STORED / "result-1.bin").read_bytes()))
    assert stored["envelope"].tobytes().startswith(b'{"id":"%s","status":' % job.id.encode())


def test_a_job_from_a_later_version_is_refused():
    text = (STORED / "job-1.json").read_text().replace('"version": 1', '"version": 2, "new": 0')
    with pytest.raises(Refusal, match="format 2"):
        Job.load(text).check_version()


def test_the_least_recently_renewed_leave_to_keep_the_budget(new_shelf):
    shelf = new_shelf(3 * SIZE)
    for key in "abc":
        shelf.put(key, VALUE)
    shelf.renew(["a"])
    shelf.put("d", VALUE)
    assert (held(shelf, "abcd"), shelf.size()) == ("acd", 3 * SIZE)
    shelf.supersede("d")
    shelf.put("e", VALUE)
    assert held(shelf, "abcde") == "ace"
    assert not shelf.put("huge", {"numbers": np.arange(2000.0)})
    assert not shelf.renew(["a", "b"])


def test_no_flood_pushes_out_what_is_used_more(new_shelf):
    shelf = new_shelf(6 * SIZE)
    for key in "ab":
        shelf.put(key, VALUE)
    shelf.renew(["a", "b"], uses=100)
    for number in range(50):
        shelf.put(f"flood {number}", VALUE)
        assert shelf.renew([f"flood {number}"], uses=number % 20)
    assert (held(shelf, "ab"), shelf.size()) == ("ab", 6 * SIZE)


def test_a_value_expires_unless_it_is_renewed(new_shelf):
    shelf = new_shelf(10 * SIZE, lifetime=1)
    for key in "ab":
        shelf.put(key, VALUE)
    for _ in range(6):
        time.sleep(0.2)
        assert shelf.renew(["a"])
    assert (held(shelf, "ab"), shelf.size()) == ("a", SIZE)


def test_the_first_value_can_be_made_to_stand(new_shelf):
    shelf = new_shelf(10 * SIZE)
    for number in (1, 2):
        shelf.put("key", {"number": np.array([number])}, replace=False)
    assert shelf.get("key")["number"] == 1


@pytest.mark.parametrize("lost", ["sizes", "renewed", "ordinary", "uses", "value:a"])
def test_redis_may_evict_any_of_a_shelfs_keys(redis, lost):
    redis.client.flushall()
    shelf = RedisShelf(redis.url, "test", 2 * SIZE, 60, timeout=10)
    for key in "ab":
        shelf.put(key, VALUE)
        shelf.renew([key], uses=1)
    assert redis.client.delete(f"nextsym:test:{lost}")
    for key in "cdef":
        shelf.put(key, VALUE)
    assert held(shelf, "cdef").endswith("f") and shelf.size() <= 2 * SIZE
