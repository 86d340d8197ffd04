"""The prefix cache: what it keeps, where, and that no answer depends on it."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import nextsym
from nextsym.inference.planner import plan
from nextsym.schemas.requests import PredictRequest
from nextsym_worker.storage.prefixes import Levels, Prefixes
from nextsym_worker.storage.store import MemoryStore, size_of
from tests.processes import eventually
from tests.service.requests import EXACT, assert_right, bits, probabilities, quick_job


def store():
    return MemoryStore(1 << 30, 60.0, size_of)


def task(sequence, **fields):
    return plan(PredictRequest(**{"sequence": sequence, "model": EXACT, **fields}))


def cached(levels, sequence, **fields):
    """How many symbols the cache gave, for an answer that is the same without it."""
    result = task(sequence, **fields).run(Prefixes(levels, "")).result
    expected = probabilities(task(sequence, **fields).run().result.model_dump())
    assert probabilities(result.model_dump()) == pytest.approx(expected, abs=1e-14)
    return result.cached_symbols


def test_one_callers_flood_leaves_anothers_prefix():
    levels, sequence = Levels(MemoryStore(1 << 20, 60.0, size_of), None), bits(30, 0)
    cached(levels, sequence)
    for seed in range(1, 100):
        task(bits(30, seed)).run(Prefixes(levels, "other"))
    assert levels.memory.size() > 0.9 * 2**20
    assert cached(levels, sequence + "0") == 30


def test_appends_to_a_service_take_no_more_memory(server):
    sequence, runs_jobs = bits(400, 50), getattr(server, "worker", server)
    predictor = nextsym.Predictor(model=EXACT, alphabet="01")
    predictor.update(sequence[:380])
    server.result({"sequence": sequence[:380], "model": EXACT})
    before = runs_jobs.memory_bytes()
    for end in range(381, 401):
        request = {"sequence": sequence[:end], "model": EXACT}
        result = server.result(request)
        assert result["cached_symbols"] == end - 1
        predictor.update(sequence[end - 1])
        expected = probabilities(predictor.predict().model_dump())
        assert probabilities(result) == pytest.approx(expected, abs=1e-12)
    assert runs_jobs.memory_bytes() - before < 50e6  # one table takes 80 MB
    assert_right(result, request)


def test_requests_branch_from_one_prefix_at_once(server):
    prefix = bits(330, 51)
    server.result({"sequence": prefix, "model": EXACT})
    for tails, known in ((["0", "1"], 330), (["00", "01", "100", "1" * 30], 331)):
        requests = [{"sequence": prefix + tail, "model": EXACT} for tail in tails]
        with ThreadPoolExecutor(len(tails)) as threads:
            results = list(threads.map(server.result, requests))
        for result, request in zip(results, requests, strict=True):
            assert result["cached_symbols"] == known
            assert_right(result, request)


def test_redis_holds_only_what_is_quicker_to_fetch_than_to_learn(redis_server):
    def entries():
        return set(redis_server.redis.client.keys("*:prefix.*"))

    before = entries()
    redis_server.result(quick_job(52))
    redis_server.result(quick_job(52) | {"model": "hmm"})
    # Writes are in order, so the table would have come first.
    for key in eventually(lambda: entries() - before):
        header = redis_server.redis.client.lindex(key, 0)
        names = json.loads(header[4 : 4 + int.from_bytes(header[:4], "little")])["arrays"]
        assert "state/swept" not in names


def test_a_shared_entry_is_not_fetched_for_a_few_more_symbols():
    shared, sequence = store(), bits(400, 53)
    near, far, sampled = Levels(store(), shared), Levels(store(), shared), {"type": "hmm"}
    for levels, end, known in ((near, 398, 0), (far, 399, 398)):
        size = shared.size()
        assert cached(levels, sequence[:end], model=sampled) == known
        eventually(lambda size=size: shared.size() > size)
    assert cached(near, sequence, model=sampled) == 398


@pytest.mark.parametrize("tail", ["01", "01" * 12], ids=["shared", "moved"])
def test_a_step_that_is_cut_short_leaves_its_prefix_whole(tail):
    levels, prefix = Levels(store(), None), bits(300, 54)
    cached(levels, prefix)
    for allowed in count():
        ticks = iter(range(allowed))
        try:
            task(prefix + tail).run(Prefixes(levels, ""), lambda _, ticks=ticks: next(ticks))
            break
        except StopIteration:
            pass
    assert allowed > 0
    assert cached(levels, prefix + "1") == 300


def test_an_entry_is_not_joined_to_another_layout_of_its_base():
    levels, sequence = Levels(store(), None), bits(303, 55)
    assert [cached(levels, sequence[:end]) for end in (301, 302)] == [0, 301]
    # As a worker that raced would, store the same 301 symbols as a table of 300 and a tail.
    learned = task(sequence[:300]).run().learned
    racing = task(sequence[:301])
    learned.absorb(racing.stream[300:])
    Prefixes(levels, "").put(racing._family, racing.stream, learned.arrays(), 1.0)
    assert cached(levels, sequence) == 301


def test_a_stream_keeps_its_first_table_and_its_last_two():
    levels, sequence = Levels(store(), None), bits(60, 56)
    fields = {"history": [bits(30, 57)] * 2, "ends": False}
    sizes = []
    for end in range(50, 60):
        known = cached(levels, sequence[:end], **fields)
        assert known == (end + 59 if sizes else 0)
        sizes.append(levels.memory.size())
    last = size_of(task(sequence[:59], **fields).run().learned.arrays())
    assert last > 1 << 20 and sizes[-1] < sizes[0] + 2 * last


def test_a_cheap_table_is_kept_only_once_its_stream_comes_back():
    levels, sequence = Levels(store(), None), bits(202, 58)
    assert cached(levels, sequence[:200]) == 0
    assert levels.memory.size() < 1e4
    assert [cached(levels, sequence[:end]) for end in (201, 202)] == [0, 201]


def test_sequences_share_a_history_that_nobody_asked_for():
    levels, fields = Levels(store(), None), {"history": [bits(400, 59)], "model": "hmm"}
    assert [cached(levels, run, **fields) for run in ("0110", "1101")] == [0, 400]
