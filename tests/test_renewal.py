"""The renewal models against their definitions, and the harmonic estimator's regret bound."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.special import betaln, xlogy

import nextsym
from nextsym.core.bounds import harmonic_regret
from nextsym.data.stream import BREAK, MISSING
from nextsym.errors import InvalidRequest
from nextsym.models.renewal import pooled_model, renewal_model, tree
from nextsym.models.renewal.harmonic import Harmonic


def from_gaps(gaps):
    codes = np.zeros(sum(gaps) + 1, np.int32)
    codes[np.cumsum([0, *gaps])] = 1
    return codes


def trials(bits):
    """For one run: how many gaps ended, and how many were at risk, at each age."""
    ended, at_risk, age = Counter(), Counter(), 0
    for bit in bits:
        if age:
            ended[age] += bit
            at_risk[age] += 1
        age = 1 if bit else age and age + 1
    return ended, at_risk


def best_log_likelihood(bits):
    ended, at_risk = trials(bits)
    return sum(
        count * math.log(count / total)
        for age, total in at_risk.items()
        for count in (ended[age], total - ended[age])
        if count
    )


def harmonic_hazards(codes):
    """The chance of an event before each entry and after the last, from the definition."""
    ended, at_risk, age, waited, wait_events, hazards = Counter(), Counter(), 0, 0, 0, []
    for code in [*codes, MISSING]:
        wait = (wait_events + 1) / (waited + 2)
        hazards.append((ended[age] + 1) / (at_risk[age] + age + 1) if age else wait)
        if code == BREAK:
            waited = wait_events = 0
        elif code >= 0 and age:
            ended[age] += code
            at_risk[age] += 1
        elif code >= 0:
            waited, wait_events = waited + 1, wait_events + code
        age = 1 if code == 1 else age + 1 if code == 0 and age else 0
    return np.array(hazards)


def ragged(seed):
    """Events at any rate, with runs, lone missing symbols and longer outages."""
    rng = np.random.default_rng(seed)
    codes = (rng.random(rng.integers(2, 120)) < rng.choice([0.03, 0.2, 0.6])).astype(int).tolist()
    for _ in range(rng.integers(0, 4)):
        at = rng.integers(len(codes))
        codes[at:at] = [MISSING] * rng.choice([1, 1, 2, 6])
    for at in sorted(set(rng.integers(1, len(codes) + 1, seed % 3).tolist()), reverse=True):
        codes.insert(at, BREAK)
    return np.array(codes, np.int32)


@pytest.mark.parametrize("seed", range(30))
def test_harmonic_follows_its_definition(seed):
    codes = ragged(seed)
    hazards = harmonic_hazards(codes.tolist())
    expected = np.log(np.select([codes == 1, codes == 0], [hazards[:-1], 1 - hazards[:-1]], 1.0))
    state = Harmonic(1).start()
    pieces = [state.advance(piece) for piece in np.array_split(codes, 7)]
    assert np.concatenate(pieces) == pytest.approx(expected, abs=1e-12)
    assert state.predict().probabilities[1] == pytest.approx(hazards[-1], abs=1e-12)


@pytest.mark.parametrize("method", ["harmonic", "adaptive"])
@pytest.mark.parametrize("seed", range(30))
def test_each_window_equals_a_fresh_pass_over_it(method, seed):
    codes, model = ragged(seed), renewal_model(method, seed % 2, 0)
    windows = model.windows(codes)
    if method == "adaptive" and BREAK in codes:
        model = pooled_model(seed % 2)  # the runs' multipliers are left out of windows
    for block in np.array_split(np.arange(len(codes))[::-1], min(4, len(codes))):
        evidences = windows.grow(int(block[-1]))[0]
        predictions = windows.blend(np.eye(len(block))).rows
        for start, evidence, prediction in zip(block, evidences, predictions, strict=True):
            state = model.start()
            assert evidence == pytest.approx(state.absorb(codes[start:]), abs=1e-10)
            assert prediction == pytest.approx(state.predict().probabilities, abs=1e-12)


def tree_log_evidence(bits):
    """The sum over all partitions, by recursion on the whole tree and in logarithms."""
    ended, at_risk = trials(bits)
    oldest = max(at_risk)

    def constant(low, high, events, quiet):
        ages = range(low + 1, min(high, oldest) + 1)
        hits, total = sum(ended[age] for age in ages), sum(at_risk[age] for age in ages)
        return betaln(events + hits, quiet + total - hits) - betaln(events, quiet)

    def either(stop, whole, parts):
        return np.logaddexp(math.log(stop) + whole, math.log(1 - stop) + parts)

    def halves(low, octave, depth):
        width = 2 ** (octave - depth)
        whole = constant(low, low + width, tree._OCTAVE_EVENTS, tree._OCTAVE_QUIET * width)
        if low >= oldest or depth == min(octave, tree._DEPTH):
            return whole
        parts = halves(low, octave, depth + 1) + halves(low + width // 2, octave, depth + 1)
        return either(tree._OCTAVE_STOP, whole, parts)

    evidence = constant(0, 1, tree._SPINE_EVENTS, tree._SPINE_QUIET)
    for octave in range(tree._OCTAVES):
        whole = constant(0, 2 << octave, tree._SPINE_EVENTS, tree._SPINE_QUIET)
        evidence = either(tree._SPINE_STOP, whole, evidence + halves(1 << octave, octave, 0))
    return evidence


@pytest.mark.parametrize(
    "gaps",
    [
        [3, 1, 4, 1, 5, 9, 2, 6],
        [700, 1500, 3, 1499],
        # The odds leave the range of float64 in one direction, and then come back.
        [2] * 3000 + [1] * 3000 + [3] * 1500 + [4, 5, 6, 7] * 400 + [1, 1, 1, 2] * 900 + [90],
        [1] * 2000 + [2] * 3 + [40],
    ],
)
def test_the_tree_sums_over_every_partition(gaps):
    codes, state = from_gaps(gaps), tree.HazardTree(1).start()
    evidence = sum(state.absorb(piece) for piece in np.array_split(codes, 9))
    assert evidence == pytest.approx(math.log(0.5) + tree_log_evidence(codes.tolist()), abs=1e-8)


def test_nml_marginalises_the_normalised_best_likelihood():
    strings = list(itertools.product((0, 1), repeat=10))
    best = np.exp([best_log_likelihood(bits) for bits in strings])
    model = renewal_model("nml", 1, 9)
    assert model.bound(10).redundancy == pytest.approx(math.log(best.sum()), abs=1e-12)
    for index in range(0, 1024, 31):
        masses = [best.reshape(2**size, -1)[index >> (10 - size)].sum() for size in range(11)]
        chain = model.start().advance(np.array(strings[index], np.int32))
        assert chain == pytest.approx(np.diff(np.log(masses)), abs=1e-12)


@pytest.mark.parametrize(
    "fields",
    [
        {"sequence": [0, 1], "history": [[1, 0]]},
        {"sequence": [0, None, 1]},
        {"sequence": [0, 1], "horizon": 3},
    ],
)
def test_nml_names_a_method_for_what_it_cannot_do(fields):
    with pytest.raises(InvalidRequest, match="harmonic"):
        nextsym.predict(model={"type": "renewal", "method": "nml"}, **fields)


def test_the_regret_bound_holds_on_every_string_up_to_length_16():
    # Each string's prefixes are all the shorter strings.
    strings = (np.arange(1 << 16)[:, None] >> np.arange(16) & 1).astype(np.int32)
    model = Harmonic(1)
    evidences = np.array([model.start().advance(bits) for bits in strings]).cumsum(axis=1)
    each, age = np.arange(len(strings)), np.zeros(len(strings), int)
    counts = np.zeros((2, len(strings), 17))
    for length, bits in enumerate(strings.T, start=1):
        counts[bits, each, age] += age > 0
        age = np.where(bits, 1, age + (age > 0))
        at_risk = counts.sum(axis=0)
        best = (xlogy(counts, counts).sum(axis=0) - xlogy(at_risk, at_risk)).sum(axis=1)
        regret = (best - evidences[:, length - 1]).max()
        assert math.log(length) < regret <= harmonic_regret(length)


ADVERSARIES = {
    "every length once": list(range(1, 400)),
    "longest first": list(range(400, 0, -1)),
    "one length √n times": [280] * 280,
    "one long gap": [80_000],
    "one long gap many times": [8000] * 10,
    "lengths falling as 1/rank": [10_000 // rank for rank in range(1, 2000)],
    "the proof's worst case": [400 - rank for rank in range(0, 400, 20) for _ in range(20)],
}


@pytest.mark.parametrize("name", ADVERSARIES)
@pytest.mark.parametrize("method", ["harmonic", "adaptive"])
def test_the_regret_bound_holds_on_long_adversarial_strings(name, method):
    codes = np.concatenate([np.zeros(500, np.int32), from_gaps(ADVERSARIES[name])])
    model = renewal_model(method, 1, 0)
    regret = best_log_likelihood(codes.tolist()) - model.start().absorb(codes)
    assert 0 < regret <= model.bound(len(codes)).redundancy


def chance_within(steps, codes):
    state = renewal_model("adaptive", 1, 0).start()
    state.absorb(np.array(codes, np.int32))
    return -math.expm1(state.advance(np.zeros(steps, np.int32)).sum())


def test_gaps_of_20_to_30_put_an_event_within_30_steps():
    codes = from_gaps(np.random.default_rng(0).integers(20, 31, 200))
    assert chance_within(30, codes) > 0.97
    assert chance_within(15, codes) < 0.02


def test_ten_yearly_events_do_not_overstate_the_next_month():
    rng = np.random.default_rng(0)
    chances = [chance_within(30, from_gaps(rng.geometric(1 / 365, 9))) for _ in range(50)]
    assert np.mean(chances) == pytest.approx(1 - (1 - 1 / 365) ** 30, abs=0.03)


def test_a_lone_missing_symbol_keeps_the_age_and_an_outage_loses_it():
    codes = from_gaps([20] * 100).tolist()
    assert chance_within(1, [*codes, *[0] * 9, MISSING, *[0] * 9]) > 0.95
    assert chance_within(1, [*codes, *[MISSING] * 1000]) == pytest.approx(1 / 20, abs=0.02)
    assert chance_within(1, [*codes, BREAK]) == pytest.approx(1 / 20, abs=0.02)


def test_the_state_stays_small_however_long_a_gap_is():
    state = renewal_model("adaptive", 1, 0).start()
    state.absorb(from_gaps([2_000_000, 1, 2]))
    assert sum(array.nbytes for array in state.dump().values()) < 300_000
