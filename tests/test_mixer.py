"""The mixer: its gradients, its contexts, and the contract on data long enough for it to join."""

from itertools import pairwise

import numpy as np
import pytest

import nextsym
from nextsym.core.contract import State
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.counts import backoff_kernels, context
from nextsym.models.counts.backoff import Backoff
from nextsym.models.mixer import Mixer, corrector, network, trial, weights
from nextsym.models.mixer import state as states
from nextsym.models.mixer.contexts import SLOT
from nextsym.models.mixer.examples import CANDIDATES, EXAMPLE
from nextsym.models.open.recorded import RecordedState

declared_and_open = pytest.mark.parametrize("is_open", [False, True])


def visits(count, labels, seed=0, longest=12):
    """Runs that never hold a label twice, which no short context can tell."""
    rng = np.random.default_rng(seed)
    return [rng.permutation(labels)[: rng.integers(2, longest)].tolist() for _ in range(count)]


def stream_of(runs):
    """With codes in order of first appearance, as an open model needs them."""
    codes = {None: MISSING}
    numbered = ([codes.setdefault(label, len(codes) - 1) for label in run] for run in runs)
    return np.array([code for run in numbered for code in (*run, BREAK)], np.int32)


def varied(labels=70):
    """Short runs, gaps, a long run, and more labels than there are candidates."""
    runs = visits(60, labels)
    return stream_of([*runs, [3, None, 5, None], [*range(9), None] * 25, *runs[:20]])


def covered(_labels, _order):
    return True


def mixer(is_open, labels=70):
    return Mixer(Backoff(None if is_open else labels, 24), covered, joins_at=50)


def after(stream, is_open=False):
    state = mixer(is_open).start()
    state.advance(stream)
    return state


def test_the_gradient_is_that_of_the_log_loss():
    state = after(varied())
    state.advance(np.array([4, 8, MISSING, 4, 8, 1, 4, 8, 60, 2], np.int32))
    learned = state.awake
    examples = np.concatenate(learned.pending).view(EXAMPLE)[:, 0]
    stops, factors = np.array([len(examples)]), np.empty((len(examples), CANDIDATES))

    def one_step(change):
        """With huge squares, a step is the gradient times a constant. It starts from `change`."""
        own = weights.writable(learned.network, state.labels)
        own.weights[:] += change
        own.squares[:], own.tally[network.GAIN] = 1e6, 0
        own = own._replace(rates=np.full_like(own.rates, 1e3))
        before, work = own.weights.copy(), weights.work_to_learn(own)
        network.run(own, examples, stops, True, learned.block_memory, work, factors)
        return own.tally[network.GAIN], own.weights - before

    ascent = one_step(0)[1]
    kinds = [0, network.BY_TIMES, network.FROM_MEMORY, network.TERMS, network.BY_CHANCE]
    for start, stop in pairwise([*kinds, network.READOUT, network.LABELS, len(ascent)]):
        direction = np.zeros_like(ascent)
        direction[start:stop] = ascent[start:stop]
        length = np.linalg.norm(direction)
        assert length > 0
        direction *= 4e-4 / length
        slope = (one_step(direction)[0] - one_step(-direction)[0]) / 8e-4
        assert slope == pytest.approx(length, rel=0.03)


def test_contexts_count_their_successors_latest_first():
    state = Mixer(Backoff(4, 24), covered, joins_at=1).start()
    state.advance(np.array([MISSING, BREAK, 0, 1, 0, 1, 0, 2], np.int32))
    slots = state.awake.table.layers.own
    found = {
        tuple(divmod(int(entry), 1024) for entry in slot["entries"][: slot["distinct"]])
        for slot in slots[slots["key"] != 0]
    }
    assert ((2, 1), (0, 3), (1, 2)) in found  # the empty context
    assert ((2, 1), (1, 2)) in found  # after 0
    assert SLOT.itemsize == 64


@declared_and_open
def test_a_log_probability_is_what_predict_said(is_open):
    stream, state = varied(), mixer(is_open).start()
    whole = mixer(is_open).start().advance(stream)
    for position, code in enumerate(stream):
        forecast = state.predict().probabilities
        assert forecast.sum() == pytest.approx(1, abs=1e-9)
        assert forecast.min() > 0 or position == 0
        state = state.copy()
        assert state.advance(stream[position : position + 1]) == whole[position]
        assert whole[position] == pytest.approx(np.log(forecast[code]) if code >= 0 else 0)
    plain = mixer(is_open).backoff.start().advance(stream)
    assert np.abs(whole - plain).max() > 0.1


@declared_and_open
def test_cuts_copies_and_dumps_change_nothing_through_pruning_and_sleep(is_open, monkeypatch):
    monkeypatch.setattr(corrector, "MOST_CONTEXTS", 2000)
    monkeypatch.setattr(states, "_TRIAL", 200)
    monkeypatch.setattr(states, "REHEARSES_UNTIL", 1000)
    stream = np.concatenate((varied(), np.zeros(1500, np.int32), *[varied()] * 14))
    whole, state, slept = mixer(is_open).start().advance(stream), mixer(is_open).start(), []
    cuts = np.sort(np.random.default_rng(1).integers(0, len(stream), 50))
    for start, stop in pairwise([0, *cuts, len(stream)]):
        arrays = state.dump()
        stored = {name: array.copy() for name, array in arrays.items()}
        state.copy().advance(np.zeros(40, np.int32))
        assert np.array_equal(state.advance(stream[start:stop]), whole[start:stop])
        assert all(np.array_equal(arrays[name], stored[name]) for name in stored)
        state = mixer(is_open).load(stored)
        assert np.array_equal(state.advance(stream[start:stop]), whole[start:stop])
        slept.append(not state.is_awake and state.position > 1000)
    assert (True, False) in pairwise(slept)


def test_the_table_stays_bounded(monkeypatch):
    monkeypatch.setattr(corrector, "MOST_CONTEXTS", 2000)
    learned = after(varied()).awake
    assert learned.table.layers.filled.sum() > 2000
    learned.prune()
    assert 100 < learned.table.layers.filled.sum() <= 1000


def test_a_full_back_off_table_stops_growing_and_still_agrees_with_predict():
    stream, state = np.random.default_rng(6).integers(0, 8, 900, np.int32), Backoff(8, 24).start()
    state.advance(stream[:600])
    _, own, filled = state.table.layers
    (tally,) = np.flatnonzero(own["key"] == backoff_kernels.TALLY)
    keys = filled[0]
    assert own["count"][tally] == keys - 1
    own["count"][tally] = backoff_kernels.MOST_KEYS
    for position in range(600, 900):
        expected = np.log(state.predict().probabilities[stream[position]])
        assert state.advance(stream[position : position + 1]) == pytest.approx(expected)
    assert state.table.layers.filled[0] == keys


@declared_and_open
@pytest.mark.parametrize("prefix", [30, 300, 560, None])
def test_branches_equal_single_calls(is_open, prefix):
    state, rng = after(varied()[:prefix], is_open), np.random.default_rng(2)
    stops = np.cumsum([3, 0, 40, 1, 128, 129, 200, 7, 0])
    stream = rng.integers(MISSING, 12, stops[-1]).astype(np.int32)
    found, expected = state.branch(stream, stops, True), State.branch(state, stream, stops, True)
    assert found.log_probabilities == pytest.approx(expected.log_probabilities, abs=1e-12)
    assert found.rows == pytest.approx(expected.rows, abs=1e-12)


def test_which_code_a_label_has_does_not_matter():
    stream = varied()
    codes = np.append(np.random.default_rng(3).permutation(70), [BREAK, MISSING]).astype(np.int32)
    assert np.array_equal(
        mixer(False).start().advance(codes[stream]), mixer(False).start().advance(stream)
    )


@pytest.mark.parametrize("name", ["context", "auto"])
@pytest.mark.parametrize("alphabet", [None, range(20)])
def test_it_learns_what_a_run_has_already_held(name, alphabet):
    run = [4, 9, 0, 17, 2, 11, 6, 13]
    result = nextsym.predict(run, history=visits(700, 20), alphabet=alphabet, model=name)
    held = sum(each.probability for each in result.distribution if each.symbol in run)
    assert held < 0.08  # it would be 0.4 by the labels' frequencies


@pytest.mark.parametrize(("has_chains", "is_awake"), [(True, False), (False, True)])
def test_it_sleeps_on_a_chain_if_another_part_has_that(has_chains, is_awake):
    chain = np.random.default_rng(5).choice(3, 17_000, p=[0.6, 0.3, 0.1]).cumsum() % 5
    state = Mixer(Backoff(5, 24), lambda *_: has_chains).start()
    state.advance(chain.astype(np.int32))
    assert state.corrector is not None
    assert state.is_awake == is_awake


def test_it_sleeps_where_back_off_is_enough(monkeypatch):
    monkeypatch.setattr(trial, "_PATIENCE", 0)
    state = Mixer(Backoff(4, 24), lambda *_: False).start()
    state.advance(np.tile(np.arange(4, dtype=np.int32), 2500))
    assert state.corrector is not None
    assert not state.is_awake


def test_short_runs_are_rehearsed_and_a_long_one_is_not():
    stream = stream_of(visits(60, 20))
    assert after(stream).awake.clock == len(stream)  # it has counted what came before it joined
    assert after(stream[stream >= 0]).awake.clock == (stream >= 0).sum() - 129


def test_an_open_model_learns_nothing_twice_in_its_mixer(monkeypatch):
    rng = np.random.default_rng(4)
    sequence = (rng.random(6000) * (3 + np.arange(6000) // 700)).astype(int)
    learned, advance = [], states.MixerState.advance

    def counted(state, stream, *rest):
        learned.append(len(stream))
        return advance(state, stream, *rest)

    monkeypatch.setattr(states.MixerState, "advance", counted)
    kept = nextsym.score(sequence, model="context").total_bits
    assert sum(learned) < 6100
    fresh = context.backoff_part(None, 24).model
    monkeypatch.setattr(
        RecordedState, "rewound", lambda state: RecordedState(fresh.start(), type(state.logs)())
    )
    assert nextsym.score(sequence, model="context").total_bits == kept
    assert sum(learned) > 14000
