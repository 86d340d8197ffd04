"""Horizons and generation, against sums over every future."""

import itertools
from collections import Counter

import numpy as np
import pytest

import nextsym
from tests.answers import in_alphabet_order
from tests.test_known_hmm import MODEL as KNOWN


def futures(sequence, steps, **fields):
    """Every future and its probability, by scoring it."""
    for future in itertools.product(fields["alphabet"], repeat=steps):
        bits = nextsym.score([*sequence, *future], per_symbol=True, **fields).surprise_bits
        yield future, 2 ** -sum(bits[len(sequence) :])


def by_enumeration(sequence, steps, **fields):
    alphabet = fields["alphabet"]
    marginal, occurred = np.zeros((2, steps, len(alphabet)))
    for future, probability in futures(sequence, steps, **fields):
        hits = np.array([[symbol == other for other in alphabet] for symbol in future])
        marginal += probability * hits
        occurred += probability * np.maximum.accumulate(hits)
    return marginal, occurred


def as_arrays(result, alphabet):
    occurred = [{e.symbol: e.probability for e in step.occurred} for step in result.horizon]
    return (
        np.array([in_alphabet_order(step, alphabet) for step in result.horizon]),
        np.array([[step[symbol] for symbol in alphabet] for step in occurred]),
    )


@pytest.mark.parametrize(
    ("model", "alphabet"),
    [
        ("markov", "abc"),
        ("context", "abc"),
        ({"type": "hmm", "states": 2, "method": "exact"}, "ab"),
        (KNOWN, "ab"),
    ],
)
def test_short_horizons_are_exact(model, alphabet):
    fields = {"model": model, "alphabet": alphabet}
    result = nextsym.predict("abbabaab", horizon=4, **fields)
    assert np.allclose(as_arrays(result, alphabet), by_enumeration("abbabaab", 4, **fields))
    assert [step.standard_error for step in result.horizon] == [None] * 4


@pytest.mark.parametrize("alphabet", ["ab", "abc"])
def test_rollouts_agree_within_their_standard_error(alphabet):
    steps = 10 if alphabet == "ab" else 7
    fields = {"model": {"type": "markov", "prior": 0.5}, "alphabet": alphabet}
    exact = np.array(by_enumeration("aaabbbaab", steps, **fields))
    result = nextsym.predict("aaabbbaab", horizon=steps, rollouts=100, **fields)
    errors = np.abs(as_arrays(result, alphabet) - exact)
    stated = np.array([step.standard_error for step in result.horizon])
    assert 0 < stated.max() < 0.06
    assert (errors.max(axis=(0, 2)) <= 4 * stated + 1e-9).all()
    if alphabet == "ab":
        assert errors[1].max() < 1e-12
    assert result == nextsym.predict("aaabbbaab", horizon=steps, rollouts=100, **fields)


def test_hand_worked_steps():
    result = nextsym.predict("a", alphabet="ab", model=KNOWN, horizon=3)
    steps = as_arrays(result, "ab")[0][:, 0]
    assert steps == pytest.approx([0.654545, 0.648182, 0.643727], abs=1e-6)


def test_an_event_is_nearly_sure_within_the_longest_gap():
    gaps = np.random.default_rng(0).integers(20, 31, 200)
    sequence = "1" + "".join("0" * (gap - 1) + "1" for gap in gaps)
    result = nextsym.predict(sequence, model="renewal", horizon=30)
    assert as_arrays(result, "01")[1][-1, 1] > 0.97


def test_continuations_follow_the_joint_distribution():
    fields = {"model": "markov", "alphabet": "ab"}
    drawn = nextsym.generate("aaabbbaa", length=3, count=20_000, **fields).continuations
    counts = Counter(map(tuple, drawn))
    for future, probability in futures("aaabbbaa", 3, **fields):
        assert counts[future] / 20_000 == pytest.approx(probability, abs=0.012)
    assert len(set(map(tuple, drawn[:50]))) > 3  # not sorted by branch


def test_the_seed_fixes_the_draws():
    def draw(seed):
        return nextsym.generate("abcabbca", model="context", length=40, seed=seed).continuations

    assert draw(1) == draw(1) != draw(2)
