"""Large HMMs against a plain forward filter and a plain step of EM, and on made-up sources."""

from math import inf

import numpy as np
import pytest

import nextsym
from nextsym.core.contract import State, no_tick
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.hmm.large import LargeHmm, fitting
from nextsym.models.hmm.large.filtering import LEAK, PULL, trail_for
from nextsym.models.hmm.large.learning import learn
from tests.test_branches import assert_same

SIZE, STATES = 5, 32
both_kinds = pytest.mark.parametrize("clones", [True, False])


def automaton_runs(count, seed=0, states=40, size=SIZE, length=30):
    """Walks of a random automaton, whose state the last few symbols seldom tell."""
    source, rng = np.random.default_rng(0), np.random.default_rng(seed)
    after = np.array([source.permutation(states) for _ in range(size)]).T
    ceilings = source.dirichlet(np.full(size, 0.4), states).cumsum(axis=1)
    runs, state = np.empty((count, length), np.int32), np.zeros(count, int)
    for step in range(length):
        runs[:, step] = (rng.random((count, 1)) > ceilings[state, :-1]).sum(axis=1)
        state = after[state, runs[:, step]]
    return runs


def stream_of(runs):
    stream = np.column_stack((runs, np.full(len(runs), BREAK))).ravel().astype(np.int32)
    stream[5::62] = MISSING
    return stream


class PlainHmm:
    """The probabilities that a fit stands for, with its back-off counted afresh from the data."""

    def __init__(self, fit, data, clones):
        self.clones = clones
        self.emitted, self.moves, self.first = (
            array.reshape(*array.shape[:-2], STATES).astype(float)
            for array in (fit.counts.emitted, fit.counts.moves, fit.counts.first)
        )
        self.blocks, self.successors, self.rows = fit.pairs.blocks, {}, {}
        for previous, symbol in zip(data[:-1].tolist(), data[1:].tolist(), strict=True):
            if symbol >= 0:
                self.successors.setdefault(self.context(previous), []).append(symbol)
                self.rows.setdefault((self.context(previous), symbol), len(self.rows) + 1)
        seen = np.bincount(data[data >= 0], minlength=SIZE)
        self.frequencies = (seen + 0.5) / (seen + 0.5).sum()

    def context(self, previous):
        return previous if self.clones else None

    def row(self, previous, symbol):
        return self.rows.get((self.context(previous), symbol), 0)

    def start(self):
        return (self.first[0] + LEAK / STATES) / (self.first.sum() + LEAK)

    def emission(self, previous):
        """Of shape (symbols, states)."""
        seen = np.bincount(self.successors.get(self.context(previous), []), minlength=SIZE)
        backoff = seen + max(np.count_nonzero(seen), 1) * self.frequencies
        counts = self.emitted[[self.row(previous, symbol) for symbol in range(SIZE)]]
        counts = counts + PULL * backoff[:, None] / backoff.sum()
        return counts / counts.sum(axis=0)

    def step(self, previous, symbol):
        """P(symbol, next state | state)."""
        moves = self.moves[self.blocks[self.row(previous, symbol)]] + LEAK / STATES
        moves /= moves.sum(axis=1, keepdims=True)
        return moves if symbol == MISSING else self.emission(previous)[symbol][:, None] * moves

    def steps(self, run):
        return [self.step(*pair) for pair in zip([BREAK, *run], run, strict=False)]


def fitted(clones):
    model = LargeHmm(SIZE, STATES, clones, 0)
    data = np.append(np.int32(BREAK), stream_of(automaton_runs(60) % 4))  # one symbol is unseen
    fit = model.fitted(data, 0, no_tick)
    return model, fit, PlainHmm(fit, data, clones)


@both_kinds
def test_filters_as_a_plain_forward_pass(clones):
    model, fit, plain = fitted(clones)
    state = model.start().rollout_copy()
    state.fit = fit
    for run in ([0, 1, MISSING, MISSING, 2, 4, 4, 0, 3], automaton_runs(1, 1)[0].tolist()):
        belief = plain.start()
        for previous, symbol, step in zip([BREAK, *run], run, plain.steps(run), strict=False):
            expected = plain.emission(previous) @ belief
            assert state.predict().probabilities == pytest.approx(expected, rel=2e-3)
            belief = belief @ step
            (log,) = state.advance(np.array([symbol], np.int32))
            assert log == pytest.approx(np.log(belief.sum()), abs=2e-3)
            belief /= belief.sum()
        state.advance(np.array([BREAK], np.int32))


@both_kinds
def test_a_step_adds_the_expected_counts_of_baum_and_welch(clones):
    _, fit, plain = fitted(clones)
    # A block that a run uses twice has changed by its second use, so the noisy run is one step.
    run = [1, 0, MISSING, 2, 2, 3] if clones else [2]
    steps, forward, backward = plain.steps(run), [plain.start()], [np.ones(STATES)]
    for step, reverse in zip(steps, steps[::-1], strict=True):
        forward, backward = [*forward, forward[-1] @ step], [reverse @ backward[0], *backward]
    emitted, moves = np.zeros_like(plain.emitted), np.zeros_like(plain.moves)
    for at, pair in enumerate(zip([BREAK, *run], run, strict=False)):
        joint = forward[at][:, None] * steps[at] * backward[at + 1] / forward[-1].sum()
        emitted[plain.row(*pair)] += joint.sum(axis=1)
        moves[plain.blocks[plain.row(*pair)]] += joint
    emitted[0] = moves[0] = 0
    data, whole = np.array([BREAK, *run], np.int32), np.array([[1, len(run) + 1]])
    learn(fit.pairs, fit.counts, trail_for(len(run), STATES), data, whole, 1.0, inf)
    assert moves.sum() >= 1 - 1e-9
    for found, before, expected in (
        (fit.counts.emitted, plain.emitted, emitted),
        (fit.counts.moves, plain.moves, moves),
        (fit.counts.first, plain.first, forward[0] * backward[0] / forward[-1].sum()),
    ):
        assert np.abs(found.reshape(before.shape) - before - expected).max() < 2e-3


@both_kinds
def test_the_state_depends_on_the_prefix_alone(clones, monkeypatch):
    monkeypatch.setattr("nextsym.models.hmm.large.model._WINDOW", 1500)
    model, stream = LargeHmm(SIZE, STATES, clones, 0, phase=3), stream_of(automaton_runs(130))[:-9]
    whole, absorbed, cut = model.start(), model.start(), model.start()
    logs, pieces = whole.advance(stream), []
    absorbed.absorb(stream)
    for piece in np.array_split(stream, 17):
        pieces.append(cut.advance(piece))
        cut = model.load(cut.dump())
    np.testing.assert_array_equal(np.concatenate(pieces), logs)
    np.testing.assert_equal(absorbed.dump(), whole.dump())
    np.testing.assert_equal(cut.dump(), whole.dump())


@both_kinds
def test_the_order_of_the_codes_does_not_matter(clones):
    runs, model = automaton_runs(100), LargeHmm(SIZE, STATES, clones, 0)
    logs, others = (
        model.start().advance(stream_of(each)) for each in (runs, (3 * runs + 1) % SIZE)
    )
    np.testing.assert_array_equal(logs, others)


@pytest.mark.parametrize("history", [0, 620, 1000])
@pytest.mark.parametrize("forecasts", [False, True])
def test_a_batch_equals_single_calls(history, forecasts):
    state = LargeHmm(SIZE, STATES, True, 0).start()
    state.absorb(stream_of(automaton_runs(40))[:history])
    stops = np.cumsum([0, 3, 1, 0, 20, 76, 77, 200])
    stream = automaton_runs(13, 1).ravel()[: stops[-1]]
    assert_same(
        state.branch(stream, stops, forecasts), State.branch(state, stream, stops, forecasts)
    )


def test_pairs_with_no_block_still_give_a_distribution(monkeypatch):
    monkeypatch.setattr(fitting.Layout, "most_blocks", 3)
    state = LargeHmm(SIZE, STATES, True, 0).start()
    state.absorb(stream_of(automaton_runs(40))[:-4])
    assert len(state.fit.counts.moves) == 4
    assert state.predict().probabilities.sum() == pytest.approx(1, abs=1e-12)


def bits(runs, held_out, **fields):
    scores = nextsym.score_batch(held_out.tolist(), history=runs.tolist(), ends=False, **fields)
    return sum(score.total_bits for score in scores.results), scores


def test_learns_an_automaton_that_contexts_cannot_follow():
    runs, held_out = automaton_runs(2200), automaton_runs(100, 1)
    named, _ = bits(runs, held_out, model="large_hmm")
    assert named < 0.92 * bits(runs, held_out, model={"type": "context", "max_order": 8})[0]
    for alphabet in (None, range(SIZE)):
        auto, scores = bits(runs, held_out, alphabet=alphabet)
        assert auto < 1.01 * named
        assert scores.components[0].name == "large hmm"


def test_noisy_emissions_find_more_regimes_than_the_small_hmm_has():
    rng = np.random.default_rng(0)
    ceilings = rng.dirichlet(np.full(12, 0.5), 24).cumsum(axis=1)[rng.integers(0, 24, 900)]
    runs = (rng.random((900, 40, 1)) > ceilings[:, None, :-1]).sum(axis=2)
    chances = np.take_along_axis(np.diff(ceilings, prepend=0), runs, axis=1)
    found, _ = bits(runs[:800], runs[800:], model=nextsym.LargeHmmSpec(emissions="noisy"))
    # Told each run's regime, a predictor would save at most log₂ 24 bits on the best possible.
    assert found < 1.04 * (-np.log2(chances[800:]).sum() + 100 * np.log2(24))


@pytest.mark.parametrize("states", [0, 40, 288])
def test_refuses_a_number_of_states_that_it_cannot_have(states):
    with pytest.raises(nextsym.InvalidRequest) as refusal:
        nextsym.predict("abab", model={"type": "large_hmm", "states": states})
    assert refusal.value.field == "model.states"
