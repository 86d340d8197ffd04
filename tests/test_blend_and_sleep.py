"""A switching mixture on long data: its learned blend, and its parts that sleep when idle."""

from dataclasses import replace

import numpy as np
import pytest

from nextsym.core.contract import State
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.counts.tree import FixedOrder
from nextsym.models.hmm.known import KnownHmm
from nextsym.models.mixture import Part
from nextsym.models.mixture.sleep import Sleep
from nextsym.models.mixture.switching import Switching
from tests.test_branches import assert_same

COINS = np.array([[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]])
CATCHING_UP = Sleep(joins_at=4352, catches_up=True, worth=1e-3, judged_from=0)


def coin(index, sleep=None):
    model = KnownHmm(np.ones(1), np.ones((1, 1)), COINS[index : index + 1])
    return Part(f"coin {index}", 1.0, model, sleep)


def markov(order, sleep=None):
    return Part(f"order {order}", 1.0, FixedOrder(3, order, 0.5), sleep)


def chain(length, lag=1, seed=0):
    """A symbol is mostly one more than the symbol `lag` before it."""
    steps = np.random.default_rng(seed).choice(3, (length // lag, lag), p=COINS[1])
    return (steps.cumsum(axis=0) % 3).ravel().astype(np.int32)


def awake(state):
    return [state.mixture.parts[index].name for index in state.running]


def test_the_blend_learns_which_part_to_trust_after_each_symbol():
    logs = Switching([coin(index) for index in range(3)]).start().advance(chain(12_000))
    entropy = -COINS[0] @ np.log(COINS[0])
    assert -logs[:4000].mean() > 1
    assert -logs[8000:].mean() == pytest.approx(entropy, abs=0.04)


def test_the_blend_costs_next_to_nothing_where_one_part_is_right():
    stream = chain(20_000)
    mixed = Switching([markov(order) for order in range(4)]).start().advance(stream)
    assert mixed.sum() > FixedOrder(3, 1, 0.5).start().advance(stream).sum() - 4


def test_a_fleet_gets_no_blend_and_no_part_that_needs_one():
    stream, parts = chain(9000), [coin(0), coin(1), coin(2), markov(1, CATCHING_UP)]
    stream[99::100] = BREAK
    fleet, runs = (Switching(parts, flag).start().advance(stream) for flag in (True, False))
    assert fleet[6000:].sum() < 2 * runs[6000:].sum()


def test_an_idle_part_sleeps_and_catches_up_when_it_is_of_use():
    state = Switching([markov(1), markov(3, CATCHING_UP)]).start()
    stream = np.concatenate([chain(7000), chain(21_000, lag=3)])
    state.absorb(stream[:4000])
    assert list(state.components()) == ["order 1"]
    state.absorb(stream[4000:7000])
    assert state.components() == {"order 1": pytest.approx(1), "order 3": 0}
    state.absorb(stream[7000:])
    alone = FixedOrder(3, 3, 0.5).start()
    alone.absorb(stream)
    assert state.predict().probabilities == pytest.approx(alone.predict().probabilities, abs=0.05)
    assert state.states[1].predict().probabilities == pytest.approx(alone.predict().probabilities)


def test_of_two_useful_parts_that_are_alike_one_stays_awake():
    twin = replace(markov(1, CATCHING_UP), name="twin")
    state = Switching([markov(0), markov(1, CATCHING_UP), twin]).start()
    state.absorb(chain(25_000))
    assert awake(state) == ["order 0", "order 1"]


def test_a_part_that_keeps_up_but_gains_nothing_sleeps():
    state = Switching([markov(1), replace(markov(1, Sleep()), name="twin")]).start()
    stream = chain(50_000)
    state.absorb(stream[:49_000])
    assert awake(state) == ["order 1", "twin"]
    state.absorb(stream[49_000:])
    assert awake(state) == ["order 1"]


@pytest.mark.parametrize(("lag", "joins"), [(1, False), (2, True)])
def test_a_follower_joins_only_behind_a_leader(lag, joins):
    follower = markov(3, replace(CATCHING_UP, follows="order 2"))
    state = Switching([markov(1), markov(2, CATCHING_UP), follower]).start()
    state.absorb(chain(7000, lag))
    assert ("order 3" in awake(state)) == joins


def test_cuts_dumps_batches_and_forecasts_agree():
    model = Switching([coin(0), coin(1), markov(1, Sleep()), markov(2, CATCHING_UP)])
    stream = np.concatenate([chain(7000), chain(6000, lag=2)])
    stream[49::50], stream[7::90] = BREAK, MISSING
    logs, state, pieces = model.start().advance(stream), model.start(), []
    for piece in np.array_split(stream, 41):
        forecast = state.predict().probabilities
        state.copy().advance(piece[piece >= 0])  # which must leave the original alone
        pieces.append(state.advance(piece))
        assert piece[0] < 0 or pieces[-1][0] == pytest.approx(np.log(forecast[piece[0]]))
        state = model.load(state.dump())
    assert np.concatenate(pieces) == pytest.approx(logs, abs=1e-9)
    batch, stops = chain(2100, seed=1), np.array([0, 1, 40, 40, 100, 2100])
    assert_same(state.branch(batch, stops, True), State.branch(state, batch, stops, True))
