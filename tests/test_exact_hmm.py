"""The exact HMM program against the enumeration of every hidden path."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import betaln, gammaln, logsumexp

from nextsym.data.stream import BREAK, MISSING, Shape
from nextsym.errors import OverLimit
from nextsym.models.hmm.exact import ExactHmm, sparse
from nextsym.models.hmm.priors import RowPrior

LAPLACE = (RowPrior("laplace", 1.0, 1.0, 0.0, 1.0),)
MIXED = (
    RowPrior("laplace", 0.4, 1.0, 0.0, 1.0),
    RowPrior("sparse", 0.3, 0.1, 0.0, 0.3),
    RowPrior("sticky", 0.2, 0.1, 5.0, 0.3),
    RowPrior("sharp", 0.1, 0.1, 5.0, 0.02),
)


def enumerate_paths(codes, states, alphabet_size, prior):
    """Q(codes) and Q(codes, next), walking every path at once with add-β estimates."""
    steps = [*codes, None]
    positions = sum(code != BREAK for code in steps)
    paths = np.array(list(itertools.product(range(states), repeat=positions)))
    each = np.arange(len(paths))
    moves = np.tile(prior.transition + prior.stickiness * np.eye(states), (len(paths), 1, 1))
    emits = np.full((len(paths), states, alphabet_size), prior.emission)
    probability, previous, columns = np.ones(len(paths)), None, iter(paths.T)
    for code in steps:
        if code == BREAK:
            previous = None
            continue
        state = next(columns)
        if previous is None:
            probability /= states
        else:
            probability *= moves[each, previous, state] / moves[each, previous].sum(axis=1)
            moves[each, previous, state] += 1
        emission = emits[each, state] / emits[each, state].sum(axis=1, keepdims=True)
        if code is not None and code != MISSING:
            probability *= emission[:, code]
            emits[each, state, code] += 1
        previous = state
    return probability.sum(), probability @ emission


def truth(codes, model):
    """The log evidence, the prediction and the posterior over priors."""
    parts = [enumerate_paths(codes, model.states, model.alphabet_size, p) for p in model.priors]
    weights = np.array([prior.weight for prior in model.priors])
    evidences = weights * [evidence for evidence, _ in parts]
    joint = weights @ np.array([onward for _, onward in parts])
    return math.log(evidences.sum()), joint / evidences.sum(), evidences / evidences.sum()


def random_case(seed):
    rng = np.random.default_rng(seed)
    states, longest = [(2, 10), (3, 6), (2, 9), (4, 5), (1, 12), (6, 3)][seed % 6]
    alphabet_size = int(rng.integers(2, 6))
    codes = rng.integers(0, alphabet_size, rng.integers(longest - 2, longest + 1)).tolist()
    if rng.random() < 0.4:
        codes[rng.integers(len(codes))] = MISSING
    if rng.random() < 0.5:
        for place in sorted(set(rng.integers(1, len(codes) + 1, 2).tolist()), reverse=True):
            codes.insert(place, BREAK)
    model = ExactHmm(states, alphabet_size, MIXED if rng.random() < 0.5 else LAPLACE)
    return model, np.array(codes, np.int32), rng


def frozen(arrays):
    copies = {name: array.copy() for name, array in arrays.items()}
    for array in copies.values():
        array.flags.writeable = False
    return copies


@pytest.mark.parametrize("seed", range(48))
def test_every_prefix_matches_enumeration(seed):
    model, codes, _ = random_case(seed)
    expected = [truth(codes[:end].tolist(), model) for end in range(len(codes) + 1)]
    state = model.start()
    for end, (_, prediction, posterior) in enumerate(expected):
        assert state.predict().probabilities == pytest.approx(prediction, abs=1e-12)
        if len(model.priors) > 1:
            assert list(state.components().values()) == pytest.approx(posterior, abs=1e-12)
        state.absorb(codes[end : end + 1])
        state = model.load(frozen(state.dump()))
    gains = np.diff([evidence for evidence, _, _ in expected])
    assert model.start().advance(codes) == pytest.approx(gains, abs=1e-12)
    assert model.start().absorb(codes) == pytest.approx(gains.sum(), abs=1e-12)


@pytest.mark.parametrize("seed", range(48, 96))
def test_every_window_matches_enumeration(seed):
    model, codes, rng = random_case(seed)
    windows, stop = model.windows(codes), len(codes)
    for start in sorted({int(rng.integers(len(codes))), 0}, reverse=True):
        expected = [truth(codes[at:].tolist(), model) for at in range(stop - 1, start - 1, -1)]
        evidences, predictions, posteriors = map(np.array, zip(*expected, strict=True))
        assert windows.grow(start)[0] == pytest.approx(evidences, abs=1e-12)
        assert windows.blend(np.eye(stop - start)).rows == pytest.approx(predictions, abs=1e-12)
        if len(model.priors) > 1:
            assert list(windows.components().values()) == pytest.approx(posteriors[-1], abs=1e-12)
        stop = start


@pytest.mark.parametrize(("alphabet_size", "length"), [(2, 110), (3, 45)])
def test_the_two_tables_agree_beyond_enumeration(alphabet_size, length):
    # A run of one missing symbol carries no information, but its break calls for the sparse table.
    codes = np.random.default_rng(0).integers(0, alphabet_size, length).astype(np.int32)
    model = ExactHmm(2, alphabet_size, MIXED)
    dense, other = model.start(), model.start()
    evidence = dense.absorb(codes[:7]) + dense.absorb(codes[7:])
    prefixed = np.concatenate([np.array([MISSING, BREAK], np.int32), codes])
    assert other.absorb(prefixed) == pytest.approx(evidence, abs=1e-10)
    assert other.predict().rows == pytest.approx(dense.predict().rows, abs=1e-12)
    assert model.windows(codes).grow(0)[0, -1] == pytest.approx(evidence, abs=1e-10)


def log_evidence_of_zeros(length, pseudocount):
    """In closed form and in logarithms: paths with given runs are counted by binomials."""

    def log_compositions(total, parts):
        return gammaln(total) - gammaln(parts) - gammaln(total - parts + 1)

    def log_row(one, other):
        return betaln(one + pseudocount, other + pseudocount) - betaln(pseudocount, pseudocount)

    terms = [log_row(length - 1, 0) + log_row(length, 0)]
    for first in range(1, length):
        second = length - first
        for extra in (0, 1):
            runs = np.arange(1, min(first - extra, second) + 1)
            paths = log_compositions(first, runs + extra) + log_compositions(second, runs)
            moves = log_row(first - runs - extra, runs) + log_row(second - runs, runs - 1 + extra)
            terms.append(paths + moves + log_row(first, 0) + log_row(second, 0))
    return logsumexp(np.hstack(terms))


@pytest.mark.parametrize("pseudocount", [1e-6, 1.0, 1000.0])
def test_the_longest_run_of_zeros_allowed_is_still_right(pseudocount):
    model = ExactHmm(2, 2, (RowPrior("fixed", 1.0, pseudocount, 0.0, pseudocount),))
    state = model.start()
    evidence = state.absorb(np.zeros(model.longest, np.int32))
    assert evidence == pytest.approx(log_evidence_of_zeros(model.longest, pseudocount), abs=1e-9)
    expected = math.exp(log_evidence_of_zeros(model.longest + 1, pseudocount) - evidence)
    assert state.predict().probabilities[0] == pytest.approx(expected, abs=1e-9)


def test_counts_past_float64_are_refused():
    model, zeros = ExactHmm(2, 2, LAPLACE), np.zeros(1100, np.int32)
    assert model.cost(Shape.of(zeros, 2), "predict").seconds == math.inf
    with pytest.raises(OverLimit, match="sampled"):
        model.start().absorb(zeros)


def test_unseen_symbols_of_a_large_alphabet_share_what_is_left():
    model = ExactHmm(2, 5000, LAPLACE)
    codes = np.array([4999, 17, 4999, 17], np.int32)
    state = model.start()
    state.absorb(codes)
    assert state.predict().probabilities == pytest.approx(truth(codes, model)[1], rel=1e-12)


@pytest.mark.parametrize(("states", "length"), [(2, 150), (3, 12)])
def test_progress_only_moves_forward(states, length):
    codes = np.random.default_rng(1).integers(0, 2, length).astype(np.int32)
    for work in ("absorb", "advance"):
        fractions = []
        getattr(ExactHmm(states, 2, LAPLACE).start(), work)(codes, fractions.append)
        assert len(fractions) > 3
        assert 0 <= fractions[0] < fractions[-1] <= 1
        assert np.diff(fractions).min() >= -1e-12


@pytest.mark.parametrize(
    ("chances", "length"), [([0.5, 0.5], 170), ([0.9, 0.1], 330), ([0.5, 0.4, 0.05, 0.05], 66)]
)
def test_steps_from_a_shared_table_equal_learning_at_once(chances, length):
    codes = np.random.default_rng(2).choice(len(chances), length + 30, p=chances).astype(np.int32)
    codes[length + 3], codes[length + 9] = MISSING, len(chances)  # each opens a slot
    model = ExactHmm(2, len(chances) + 1, MIXED)
    state, steps_in_a_tail = model.start(), 0
    state.absorb(codes[:length])
    for end in range(length + 1, len(codes) + 1):
        arrays = frozen(state.dump())
        state, cold = model.load(arrays), model.start()
        (state.absorb if end % 2 else state.advance)(codes[end - 1 : end])
        steps_in_a_tail += state.dump()["cells"] is arrays["cells"]
        cold.absorb(codes[:end])
        assert state.reading.tolist() == cold.reading.tolist()
    assert 20 <= steps_in_a_tail < 30


def test_a_sparse_table_is_read_in_pieces_between_ticks(monkeypatch):
    model, codes = ExactHmm(3, 2, MIXED), np.array([0, 1, 1, 0, BREAK, 1, 0, 0], np.int32)
    state, fractions = model.start(), []
    state.absorb(codes)
    monkeypatch.setattr(sparse, "_TICK_WORK", 100)
    reading = state.table.read(model.tabulated, False, fractions.append)
    assert sum(f < 0.5 for f in fractions) > 3 and sum(f > 0.5 for f in fractions) > 3
    assert reading == pytest.approx(state.reading, abs=1e-12)
    assert reading[0] == pytest.approx(truth(codes.tolist(), model)[0], abs=1e-12)
