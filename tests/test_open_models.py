"""The contract of open models, on codes in order of first appearance."""

from itertools import pairwise

import numpy as np
import pytest

from nextsym.data.stream import BREAK, MISSING
from nextsym.models.auto import auto_model, open_auto_model
from nextsym.models.counts.context import open_context_model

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
    assert_same_forecast(rollout, state)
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
