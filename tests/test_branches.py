"""The kernels behind `State.branch`, against advancing a copy over each piece."""

import numpy as np
import pytest

from nextsym.core.contract import BadObservation, State
from nextsym.data.stream import BREAK, MISSING, Shape
from nextsym.models.counts.tree import FixedOrder
from nextsym.models.gaussian import gaussian_hmm
from nextsym.models.hmm.known import KnownHmm
from nextsym.models.hmm.sampled import sampled_hmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.sleep import Sleep
from nextsym.models.mixture.switching import Switching
from nextsym.models.renewal import renewal_model

CHAIN = np.array([[0.9, 0.1], [0.3, 0.7]])


def switching(joins_at):
    sleep = None if joins_at is None else Sleep(joins_at)
    parts = [
        Part("markov", 1.0, FixedOrder(2, 2, 0.5)),
        Part("renewal", 1.0, renewal_model("adaptive", 1, 0)),
        Part("hmm", 1.0, sampled_hmm(None, 2, "adaptive", 0, light=True), sleep),
    ]
    return Switching(parts)


EXACT = {
    "known": KnownHmm(np.array([0.4, 0.6]), CHAIN, CHAIN),
    "harmonic": renewal_model("harmonic", 0, 0),
    "adaptive": renewal_model("adaptive", 1, 0),
    "mixture": Mixture([Part(str(order), 1.0, FixedOrder(2, order, 0.5)) for order in (0, 3)]),
    "switching": switching(0),
    "switching, about to wake": switching(500),
    "switching, never asleep": switching(None),
}


def symbols(length, seed):
    rng = np.random.default_rng(seed)
    codes = ((rng.random(length) < 0.2).cumsum() % 2).astype(np.int32)
    codes[rng.random(length) < 0.05] = MISSING
    return codes


def after_runs(model, length):
    history, state = symbols(length, 0), model.start()
    history[49::50] = BREAK
    state.absorb(history)
    return state


def assert_same(found, expected):
    for field in ("log_probabilities", "charges", "rows", "shifts"):
        ours, theirs = getattr(found, field), getattr(expected, field)
        assert (ours is None) == (theirs is None)
        if ours is not None:
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9, err_msg=field)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("history", [0, 30, 500, 520])
@pytest.mark.parametrize("forecasts", [False, True])
def test_a_batch_equals_single_calls(name, history, forecasts):
    state = after_runs(EXACT[name], history)
    stops = np.cumsum([0, 3, 1, 0, 20, 61, 62, 63, 300, 7, 0])
    stream, before = symbols(stops[-1], 1), state.dump()
    assert_same(
        state.branch(stream, stops, forecasts), State.branch(state, stream, stops, forecasts)
    )
    np.testing.assert_equal(state.dump(), before)


def test_groups_join_up():
    state, stops = after_runs(EXACT["adaptive"], 500), np.arange(1, 80) * 1000
    stream, fractions = symbols(stops[-1], 1), []
    found = state.branch(stream, stops, True, fractions.append)
    assert_same(found, State.branch(state, stream, stops, True))
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
    assert len(state.branch(stream[:0], stops[:0], True).charges) == 0


@pytest.mark.parametrize("states", [3, None])
def test_a_named_hmm_skips_upkeep_on_short_pieces_only(states):
    state = after_runs(sampled_hmm(states, 2, "adaptive", 0), 500)
    short, long = np.cumsum([0, 5, 62, 30]), np.cumsum([70, 200])
    stream = symbols(short[-1], 1)
    assert_same(
        state.branch(stream, short, True), State.branch(state.rollout_copy(), stream, short, True)
    )
    stream = symbols(long[-1], 1)
    assert_same(state.branch(stream, long, True), State.branch(state, stream, long, True))


def test_real_values_give_log_densities():
    rows = np.random.default_rng(0).normal(size=(240, 1))
    rows[205] = np.nan
    state, stops = gaussian_hmm(None, 1, True, 0).start(), np.array([0, 20, 23, 40])
    state.absorb(rows[:200])
    expected = State.branch(state.rollout_copy(), rows[200:], stops, False)
    assert_same(state.branch(rows[200:], stops, False), expected)


def test_short_runs_make_no_refresh_until_they_end(monkeypatch):
    state, positions, refreshed = after_runs(switching(0), 500), [], Sampler.refreshed

    def watched(self, particles, stream, *rest):
        positions.append(len(stream))
        return refreshed(self, particles, stream, *rest)

    monkeypatch.setattr(Sampler, "refreshed", watched)
    for seed in range(8):
        state.advance(symbols(60, seed))
        assert not positions
        state.advance(np.array([BREAK], np.int32))
        if positions:
            return
    pytest.fail("The refresh was never made.")


def test_an_impossible_symbol_is_found_in_the_whole_stream():
    state = KnownHmm(np.array([1.0, 0.0]), np.eye(2), np.eye(2)).start()
    for stops in ([5, 5, 70_000], range(10, 70_001, 10)):
        stream = np.zeros(70_000, np.int32)
        stream[[60_003, 69_000]] = 1
        with pytest.raises(BadObservation) as raised:
            state.branch(stream, np.array(stops), False)
        assert raised.value.index == 60_003


def test_pieces_that_need_upkeep_are_estimated_to_cost_more():
    model, shape = switching(0), Shape.of(symbols(800, 0), 2)
    short, long = (model.branch_cost(shape, n, 100_000).seconds for n in (1100, 900))
    assert 0 < short < long
