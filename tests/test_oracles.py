"""The parts that drive the default model, against the plain programs in tests/oracles.py."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nextsym.data.stream import BREAK, MISSING
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.fading import Fading
from nextsym.models.counts.tree import FixedOrder
from nextsym.models.mixture import Part
from nextsym.models.mixture.sleep import Sleep
from nextsym.models.mixture.switching import Switching
from tests import oracles
from tests.oracles import GAP, MARKS, NEW_RUN


def phrases(size, length):
    """Repeats of a few phrases, with slips and marks, so that contexts of every length recur."""
    rng = random.Random(size)
    stock = [rng.choices(range(size), k=k) for k in (2, 3, 7, 30, 70)]
    entries = []
    while len(entries) < length:
        entries += rng.choice([*stock, [rng.randrange(size)], [GAP], [NEW_RUN]])
    return entries[:length]


def assert_follows(model, oracle, entries, size, tolerance, piece=97):
    """Every symbol's probability agrees, and so does the whole forecast after each piece."""
    state = model.start()
    for start in range(0, len(entries), piece):
        part = entries[start : start + piece]
        codes = np.array([{GAP: MISSING, NEW_RUN: BREAK}.get(e, e) for e in part], np.int32)
        expected = oracles.log_chances(oracle, part)
        assert state.advance(codes) == pytest.approx(expected, abs=tolerance), start
        forecast = [oracle.chance(symbol) for symbol in range(size)]
        assert state.predict().probabilities == pytest.approx(forecast, rel=tolerance), start
        state = model.load(state.dump())
    return state


@pytest.mark.parametrize(("size", "max_order"), [(2, 0), (2, 7), (4, 24), (40, 3), (6, 60)])
def test_backoff(size, max_order):
    model, oracle = Backoff(size, max_order), oracles.Backoff(size, max_order)
    # The model's gates are in single precision.
    assert_follows(model, oracle, phrases(size, 900), size, tolerance=2e-5)


@pytest.mark.parametrize(("size", "max_order"), [(2, 24), (40, 5)])
def test_open_backoff(size, max_order):
    state, oracle = Backoff(None, max_order).start(), oracles.Backoff(None, max_order)
    code_of = {}
    for position, entry in enumerate(phrases(size, 700)):
        if position % 50 == 0:
            expected = [oracle.chance(code) for code in range(len(code_of) + 1)]
            assert state.predict().probabilities == pytest.approx(expected, rel=1e-4)
        code = entry if entry in MARKS else code_of.setdefault(entry, len(code_of))
        state.advance(np.array([{GAP: MISSING, NEW_RUN: BREAK}.get(code, code)], np.int32))
        oracle.learn(code)


# With a memory of 2, a new sighting's weight would overflow if it were not rescaled.
@pytest.mark.parametrize(("size", "memory", "length"), [(3, 2, 1600), (5, 50, 400), (2, 1250, 200)])
def test_fading(size, memory, length):
    model, oracle = Fading(size, memory), oracles.Fading(size, memory)
    assert_follows(model, oracle, phrases(size, length), size, tolerance=1e-10)


class AddHalf:
    """A Markov chain over three symbols, to be mixed."""

    def __init__(self, order):
        self.order, self.run, self.counts = order, (), Counter()

    def chance(self, symbol):
        if len(self.run) < self.order:
            return 1 / 3
        counts = [self.counts[self.run, y] + 0.5 for y in range(3)]
        return counts[symbol] / sum(counts)

    def learn(self, entry):
        self.counts[self.run, entry] += 1
        self.run = () if entry in MARKS or not self.order else (*self.run, entry)[-self.order :]


def regimes(*stretches):
    """In each (lag, length), a symbol is mostly one more than the symbol `lag` before it."""
    rng, symbols = random.Random(1), [0, 0]
    for lag, length in stretches:
        for _ in range(length):
            symbols.append((symbols[-lag] + 1) % 3 if rng.random() < 0.9 else rng.randrange(3))
    return [MARKS[t % 2] if t % 151 == 150 else symbol for t, symbol in enumerate(symbols)]


@pytest.mark.parametrize(
    ("weight", "joins_at", "stretches", "changes"),
    [
        (1.0, None, [(1, 300), (2, 300), (1, 300)], []),
        (1.0, 0, [(2, 400), (1, 900)], ["sleeps", "wakes"]),
        (1.0, 0, [(1, 700), (2, 1700)], ["sleeps", "wakes", "sleeps"]),
        (1.0, 0, [(1, 930), (2, 500)], ["sleeps"]),
        (1.0, 600, [(1, 1200)], ["wakes"]),
        (1e-9, 0, [(1, 704), (2, 96)], ["sleeps"]),  # an earlier lead buys no patience
    ],
)
def test_switching(weight, joins_at, stretches, changes):
    orders = {"iid": 0, "second": 2, "first": 1}
    prior = {"iid": 3.0, "second": 0.5, "first": weight}
    parts = [Part(name, prior[name], FixedOrder(3, order, 0.5)) for name, order in orders.items()]
    if joins_at is not None:
        parts[-1] = replace(parts[-1], sleep=Sleep(joins_at))
    plain = {name: AddHalf(order) for name, order in orders.items()}
    oracle = oracles.Switching(plain, prior, None if joins_at is None else "first", joins_at)
    state = assert_follows(Switching(parts), oracle, regimes(*stretches), 3, 1e-9)
    assert [change for change, _ in oracle.changes] == changes
    weights = {name: oracle.weights.get(name, 0.0) for name in orders}
    assert state.components() == pytest.approx(weights, rel=1e-9, abs=0)
