"""The contract of open models, on codes in order of first appearance."""

from itertools import pairwise

import numpy as np
import pytest

from nextsym.core.contract import State
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.auto import auto_model, open_auto_model
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.context import open_context_model
from nextsym.models.counts.fading import Fading
from nextsym.models.counts.tree import ContextTree, FixedOrder
from nextsym.models.open import schedule

MODELS = {"auto": lambda: open_auto_model(0), "context": lambda: open_context_model(24)}
every_model = pytest.mark.parametrize("name", MODELS)
# The chance of a new label at each position: none after two, a few, and enough to outgrow parts.
every_rate = pytest.mark.parametrize("rate", [0.0, 0.02, 0.2])


def codes(*values):
    return np.array(values, np.int32)


def growing(seed, length, rate):
    """Runs with gaps, in which each label tends to follow the one before it."""
    rng = np.random.default_rng(seed)
    stream, seen, last = [0], 1, 0
    for draw in rng.random(length - 1):
        if draw < 0.08 and stream[-1] != BREAK:
            stream.append(BREAK if draw < 0.06 else MISSING)
            continue
        if rng.random() < (rate if seen > 1 else 0.3):
            last, seen = seen, seen + 1
        else:
            last = (last + 1) % seen if rng.random() < 0.6 else rng.integers(seen)
        stream.append(last)
    return codes(*stream)


def learned(model, stream):
    state = model.start()
    state.absorb(stream)
    return state


def assert_same_forecast(state, other):
    ours, theirs = state.predict(), other.predict()
    assert ours.rows == pytest.approx(theirs.rows, abs=1e-9)
    assert ours.novel == pytest.approx(theirs.novel, abs=1e-9)
    assert state.components() == pytest.approx(other.components(), abs=1e-9)


@every_model
@every_rate
def test_advance_gives_what_predict_said(name, rate):
    model, stream = MODELS[name](), growing(1, 300, rate)
    logs, state, seen = model.start().advance(stream), model.start(), 0
    for position, code in enumerate(stream):
        forecast = state.predict()
        row, novel = forecast.probabilities, forecast.novel
        assert row.shape == (max(seen, 2),)
        assert row.sum() == pytest.approx(1)
        if seen < 2:
            assert row == pytest.approx([1 - novel, novel] if seen else [1, 0])
        if code < 0:
            chance = 1
        elif code == seen:
            chance, seen = novel, seen + 1
        else:
            chance = (1 - novel) * (row[code] if seen > 1 else 1)
        assert logs[position] == pytest.approx(np.log(chance), abs=1e-9)
        state.advance(stream[position : position + 1])


@every_model
@every_rate
@pytest.mark.parametrize("seed", range(2))
def test_the_state_depends_on_the_prefix_alone(name, rate, seed):
    model, stream = MODELS[name](), growing(seed, 900, rate)
    whole = model.start()
    logs = whole.advance(stream)
    assert_same_forecast(learned(model, stream), whole)
    rng, state = np.random.default_rng(seed), model.start()
    cuts = sorted([0, *rng.integers(0, 40, 5), *rng.integers(0, 900, 12), 900])
    for start, stop in pairwise(cuts):
        arrays = state.dump()
        stored = {key: array.copy() for key, array in arrays.items()}
        for array in stored.values():
            array.flags.writeable = False
        following = model.load(stored) if rng.random() < 0.5 else state.copy()
        state.advance(stream[start:])  # must touch neither its copy nor its dump
        assert all(np.array_equal(arrays[key], stored[key], equal_nan=True) for key in stored)
        state = following
        if rng.random() < 0.5:
            state.absorb(stream[start:stop])
        else:
            assert state.advance(stream[start:stop]) == pytest.approx(logs[start:stop], abs=1e-9)
    assert_same_forecast(state, whole)


@every_model
@pytest.mark.parametrize("prefix", [codes(), codes(0, 0, 0), growing(2, 200, 0.1)], ids=len)
def test_a_rollout_has_no_novelty(name, prefix):
    state = learned(MODELS[name](), prefix)
    future = codes(0, 0, 1, 0, 1, 1)
    logs, rollout = state.rollout_copy().advance(future), state.rollout_copy()
    assert rollout.predict().rows == pytest.approx(state.predict().rows, abs=1e-9)
    for position, code in enumerate(future):
        row = rollout.predict().probabilities
        assert len(row) == len(state.predict().probabilities)
        assert logs[position] == pytest.approx(np.log(row[code]))
        rollout = rollout.rollout_copy()
        rollout.absorb(future[position : position + 1])


@every_model
def test_a_late_label_is_learned(name):
    home, cart, paid, sale = range(4)
    stream = codes(*[home, cart, paid, BREAK] * 5, *[home, sale, paid, BREAK] * 100, home)
    forecast = learned(MODELS[name](), stream).predict()
    assert forecast.probabilities[sale] > 0.93
    assert forecast.novel < 0.01


@every_model
def test_the_chance_of_a_new_label_follows_its_rate(name):
    state, stream = MODELS[name]().start(), growing(3, 3000, 0.1)
    state.absorb(stream[:2700])
    chances = []
    for position in range(2700, 3000):
        chances.append(state.predict().novel)
        state.absorb(stream[position : position + 1])
    assert 0.1 / 1.5 < np.mean(chances) < 0.1 * 1.5


@pytest.mark.parametrize("size", [2, 3, 20])
def test_parts_have_the_names_of_a_declared_alphabet(size):
    stream = codes(*range(size), BREAK, *np.random.default_rng(0).integers(size, size=400))
    weights = learned(open_auto_model(0), stream).components()
    assert weights.keys() == auto_model(size, 0, False).start().components().keys()
    assert sum(weights.values()) == pytest.approx(1)


def rebuilds(*streams):
    """Those that the last stream brings."""
    counters = schedule.fresh_counters()
    return [schedule.scan(counters, stream, 4096) for stream in streams][-1]


def test_an_odd_run_after_many_brings_no_rebuild_until_it_ends():
    history = codes(*[0, 1, 2, BREAK] * 1000)
    assert rebuilds(history, codes(*[3] * 499)) == []
    assert rebuilds(history, codes(*[3] * 499, BREAK)) == [(500, 4, False)]
    assert rebuilds(history, codes(*[3] * 600)) == [(500, 4, False)]
    assert rebuilds(history, codes(3, BREAK)) == []  # too rare to matter


def test_costly_parts_join_once_the_labels_have_had_some_sightings():
    stream = np.arange(2000, dtype=np.int32) % 80
    *_, (_, _, was_sparse), last = rebuilds(stream)
    assert was_sparse
    assert last == (1280, 80, False)


def test_endless_new_labels_cost_a_bounded_share_in_rebuilds():
    positions = np.array([stop for stop, *_ in rebuilds(growing(0, 30_000, 0.1))])
    assert positions[-1] > 10_000
    assert positions.sum() <= 512 + 1.5 * positions[-1]


def assert_branches_like_the_loop(state, pieces, forecasts):
    stream, stops = np.concatenate(pieces), np.cumsum([len(piece) for piece in pieces])
    before, fractions = state.predict().rows, []
    found = state.branch(stream, stops, forecasts, fractions.append)
    expected = State.branch(state, stream, stops, forecasts)
    for field in ("log_probabilities", "charges", "rows", "shifts", "novel"):
        ours, theirs = getattr(found, field), getattr(expected, field)
        assert (ours is None) == (theirs is None), field
        if ours is not None:
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9, err_msg=field)
    assert np.array_equal(state.predict().rows, before)
    assert fractions[-1] == pytest.approx(1)


def pieces_of(rng, size, lengths):
    pieces = [(rng.integers(3, size=length).cumsum() % size).astype(np.int32) for length in lengths]
    return [np.where(rng.random(len(piece)) < 0.05, np.int32(MISSING), piece) for piece in pieces]


@pytest.mark.parametrize(
    "model",
    [
        FixedOrder(5, 0, 0.5),
        FixedOrder(5, 2, 0.5),
        ContextTree(5, 6, 0.5),
        Backoff(5, 24),
        Fading(5, 50),
        Fading(5, 2),  # rescales within a piece
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("length", [0, 450, 5000])
@pytest.mark.parametrize("forecasts", [False, True])
def test_count_models_branch_like_the_loop(model, length, forecasts):
    rng = np.random.default_rng(length)
    state = model.start()
    for piece in pieces_of(rng, 5, [length, length // 100]):  # fills both layers of a table
        state = state.copy()
        state.advance(piece)
    lengths = [0, *rng.integers(0, 30, 20), 1024, 3, 1100, 0, 5]
    assert_branches_like_the_loop(state, pieces_of(rng, 5, lengths), forecasts)


@every_model
@pytest.mark.parametrize("length", [1, 60, 700])
@pytest.mark.parametrize(("forecasts", "new"), [(False, None), (True, 0), (True, 2)])
def test_open_models_branch_like_the_loop(name, length, forecasts, new):
    rng, history = np.random.default_rng(length), growing(4, length, 0.03)
    state, seen = learned(MODELS[name](), np.append(history, codes(BREAK))), history.max() + 1
    pieces = []
    for known in pieces_of(rng, seen, [0, 1, 2, 3, 5, 120, 4, 20]):
        count = rng.integers(3) if new is None else new
        places = np.sort(rng.integers(len(known) + 1, size=count))
        pieces.append(np.insert(known, places, seen + np.arange(count)))
    assert_branches_like_the_loop(state, pieces, forecasts)
