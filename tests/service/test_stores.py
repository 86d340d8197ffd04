"""The stored format, and one eviction policy in both of its forms."""

import time

import numpy as np
import pytest

from nextsym.io.packing import CHUNK_BYTES, as_array, pack, unpack
from nextsym_worker.storage.redis_store import RedisStore
from nextsym_worker.storage.store import MemoryStore, size_of
from tests.service.links import scripts_checked

VALUE = {"numbers": np.arange(1000.0)}
SIZE = size_of(VALUE)


def packed(key, arrays):
    return as_array(b"".join(pack(key, arrays))).copy()


@pytest.fixture(scope="module")
def redis(module_cluster):
    return module_cluster.redis()


@pytest.fixture(params=["memory", "redis"])
def new_store(request, redis):
    redis.client.flushall()
    if request.param == "memory":
        return lambda budget, lifetime=60: MemoryStore(budget, lifetime, size_of)
    return lambda budget, lifetime=60: RedisStore(redis.url, "test", budget, lifetime, timeout=10)


def held(store, keys):
    return "".join(key for key in keys if store.get(key))


def test_arrays_of_any_size_and_layout_come_back(new_store):
    store = new_store(1 << 30)
    arrays = {
        "large": np.random.default_rng(0).random(CHUNK_BYTES // 3),
        "odd": np.arange(3, dtype=np.uint8),
        "strided": np.arange(12).reshape(3, 4).T,
        "empty": np.empty((0, 2), np.float32),
        "scalar": np.array(2.5),
    }
    assert store.put("key", arrays)
    found = store.get("key")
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


def test_one_value_can_push_out_hundreds(new_store):
    small = {"number": np.arange(1)}
    store = new_store(300 * size_of(small))
    for number in range(300):
        store.put(str(number), small)
    assert store.put("large", {"bytes": np.zeros(139 * size_of(small), np.uint8)})
    assert store.get("large") and store.size() <= 300 * size_of(small)
    assert [number for number in range(300) if store.get(str(number))] == list(range(140, 300))


def test_the_least_recently_renewed_leave_to_keep_the_budget(new_store):
    store = new_store(3 * SIZE)
    for key in "abc":
        store.put(key, VALUE)
    store.renew(["a"])
    store.put("d", VALUE)
    assert (held(store, "abcd"), store.size()) == ("acd", 3 * SIZE)
    store.supersede("d")
    store.put("e", VALUE)
    assert held(store, "abcde") == "ace"
    assert not store.put("huge", {"numbers": np.arange(2000.0)})
    assert not store.renew(["a", "b"])


def test_no_flood_pushes_out_what_is_used_more(new_store):
    store = new_store(6 * SIZE)
    for key in "ab":
        store.put(key, VALUE)
    store.renew(["a", "b"], uses=100)
    for number in range(50):
        store.put(f"flood {number}", VALUE)
        assert store.renew([f"flood {number}"], uses=number % 20)
    assert (held(store, "ab"), store.size()) == ("ab", 6 * SIZE)


@pytest.mark.parametrize("uses", [0, 100])
def test_room_is_taken_from_whoever_holds_most(new_store, uses):
    store = new_store(12 * SIZE)

    def flood(holder, count, uses=0):
        for number in range(count):
            store.put(f"{holder}:{number}", VALUE)
            assert store.renew([f"{holder}:{number}"], uses)

    def counts():
        return [sum(bool(store.get(f"{holder}:{n}")) for n in range(40)) for holder in "abc"]

    flood("a", 2)
    flood("b", 40, uses)
    assert counts() == [2, 10, 0]
    flood("c", 40)
    assert counts() == [2, 5, 5] and store.size() == 12 * SIZE
    assert store.put("c:large", {"numbers": np.arange(5000.0)})
    assert counts() == [2, 5, 0]


def test_scripts_touch_only_the_keys_that_they_declare(redis):
    redis.client.flushall()
    store = RedisStore(redis.url, "test", 3 * SIZE, 60, timeout=10)
    with scripts_checked(redis) as touched:
        for key in ("a:1", "a:2", "b:1", "b:2", "b:3"):
            store.put(key, VALUE)
            store.renew([key], 5)
            store.supersede(key)
    assert ("UNLINK", "nextsym:test:value:b:1") in touched


def test_a_value_expires_unless_it_is_renewed(new_store):
    store = new_store(10 * SIZE, lifetime=1)
    for key in "ab":
        store.put(key, VALUE)
    for _ in range(6):
        time.sleep(0.2)
        assert store.renew(["a"])
    assert (held(store, "ab"), store.size()) == ("a", SIZE)


def test_the_first_value_can_be_made_to_stand(new_store):
    store = new_store(10 * SIZE)
    for number in (1, 2):
        store.put("key", {"number": np.array([number])}, replace=False)
    assert store.get("key")["number"] == 1


@pytest.mark.parametrize(
    "lost", ["sizes", "renewed", "holders", "lines", "places", "uses", "value:a"]
)
def test_redis_may_evict_any_of_a_stores_keys(redis, lost):
    redis.client.flushall()
    store = RedisStore(redis.url, "test", 2 * SIZE, 60, timeout=10)
    for key in "ab":
        store.put(key, VALUE)
        store.renew([key], uses=1)
    assert redis.client.delete(f"nextsym:test:{lost}")
    for key in "cdef":
        store.put(key, VALUE)
    assert held(store, "cdef").endswith("f") and store.size() <= 2 * SIZE
