"""Markov chains, context trees and back-off, against plain recursions over dictionaries."""

import math
from collections import Counter

import numpy as np
import pytest

import nextsym
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.tree import ContextTree, FixedOrder
from tests.answers import in_alphabet_order


def markov_by_counting(runs, size, order, prior):
    context = runs[-1][len(runs[-1]) - order :] if len(runs[-1]) >= order else [None]
    counts = np.zeros(size)
    for run in runs if None not in context else []:
        for position in range(order, len(run)):
            if run[position - order : position] == context and run[position] is not None:
                counts[run[position]] += 1
    return (counts + prior) / (counts.sum() + prior * size)


@pytest.mark.parametrize("seed", range(40))
def test_markov_counts_within_runs_and_between_nulls(seed):
    rng = np.random.default_rng(seed)
    size, order, prior = int(rng.integers(2, 4)), int(rng.integers(4)), float(rng.uniform(0.1, 2))
    choices = [*range(size)] * 6 + [None]
    runs = [list(rng.choice(choices, rng.integers(60))) for _ in range(rng.integers(1, 4))]
    model = {"type": "markov", "order": order, "prior": prior}
    result = nextsym.predict(runs[-1], history=runs[:-1], alphabet=range(size), model=model)
    expected = markov_by_counting(runs, size, order, prior)
    assert in_alphabet_order(result, range(size)) == pytest.approx(expected, abs=1e-12)


def tree_evidence(pairs, depth, size, prior):
    """Context-tree weighting by its definition, over (context, symbol) pairs."""
    stop = math.gamma(size * prior) / math.gamma(len(pairs) + size * prior)
    for count in Counter(symbol for _, symbol in pairs).values():
        stop *= math.gamma(count + prior) / math.gamma(prior)
    if depth == 0:
        return stop
    split = 1.0
    for earlier in {context[-1:] for context, _ in pairs}:
        below = [(context[:-1], symbol) for context, symbol in pairs if context[-1:] == earlier]
        split *= tree_evidence(below, depth - 1 if earlier else 0, size, prior)
    return (stop + split) / 2


@pytest.mark.parametrize("seed", range(10))
def test_the_tree_has_the_evidence_of_its_definition_in_both_directions(seed):
    codes = np.random.default_rng(seed).choice(3, 70, p=[0.6, 0.3, 0.1]).astype(np.int32)
    model = ContextTree(3, 4, 0.5)

    def expected(window):
        pairs = [(tuple(window[:i]), symbol) for i, symbol in enumerate(window)]
        return math.log(tree_evidence(pairs, 4, 3, 0.5))

    assert model.start().absorb(codes) == pytest.approx(expected(codes), abs=1e-9)
    backward = model.windows(codes).grow(0)[0]
    assert backward == pytest.approx([expected(codes[-t:]) for t in range(1, 71)], abs=1e-9)


@pytest.mark.parametrize(
    "model",
    [FixedOrder(3, 0, 1), FixedOrder(3, 2, 0.3), ContextTree(3, 3, 0.5), ContextTree(3, 2, 1, 1)],
)
def test_batches_equal_one_symbol_at_a_time(model):
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 6_000, p=[0.6, 0.3, 0.1]).cumsum() % 3
    codes[rng.choice(3_000, 60) * 2 + 1] = rng.choice([MISSING, BREAK], 60)
    batched, single = model.start(), model.start()
    for piece in np.split(codes.astype(np.int32), [2, 2_000]):
        gain = single.advance_charged(piece)[1].sum()
        assert batched.absorb(piece) == pytest.approx(gain, abs=1e-8)
        assert batched.predict().rows == pytest.approx(single.predict().rows, abs=1e-10)


def test_averages_hold_across_blocks():
    sequence = np.random.default_rng(0).choice(3, 150_000, p=[0.5, 0.3, 0.2])
    follows = np.eye(3)[sequence[1:]] * (sequence[:-1] == sequence[-1])[:, None]
    counts = np.vstack([np.zeros(3), follows[::-1].cumsum(axis=0)])
    expected = ((counts + 1) / (counts.sum(axis=1, keepdims=True) + 3)).mean(axis=0)
    result = nextsym.predict(sequence, model={"type": "markov", "prior": 1}, averaging="cesaro")
    assert in_alphabet_order(result, range(3)) == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("ending", [["c", "b"], [None, "b"]], ids=["unseen", "incomplete"])
def test_adaptive_backs_off_where_a_pseudocount_is_uniform(ending):
    sequence = [*"abc" * 200, *ending]
    plain = nextsym.predict(sequence, model={"type": "markov", "order": 2, "prior": 1})
    assert in_alphabet_order(plain, "abc") == pytest.approx([1 / 3] * 3)
    adaptive = nextsym.predict(sequence, model={"type": "markov", "order": 2})
    assert in_alphabet_order(adaptive, "abc")[2] > 0.95


@pytest.mark.parametrize(("length", "order"), [(3, 0), (4, 1), (15, 1), (16, 2), (64, 3)])
def test_the_approximation_takes_the_largest_order_that_fits(length, order):
    sequence = ("aab" * 30)[:length]
    model = {"type": "hmm", "prior": 1, "method": "markov_approximation"}
    result = nextsym.predict(sequence, model=model, averaging="cesaro")
    chain = {"type": "markov", "order": order, "prior": 1}
    assert result.model.order == order
    assert (
        result.distribution
        == nextsym.predict(sequence, model=chain, averaging="cesaro").distribution
    )


def test_copies_of_a_large_table_go_their_own_ways():
    """Long enough for the table's layers to be merged several times."""
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.5, 30_000).clip(max=49).astype(np.int32)
    model = Backoff(50, 8)
    state, stopped = model.start(), {}
    for start in range(0, len(codes), 500):
        stopped[start] = state
        state = state.copy()
        state.advance(codes[start : start + 500])
    for length in (500, 7_000, 29_500):
        cold = model.start()
        cold.advance(codes[:length])
        assert np.array_equal(stopped[length].predict().rows, cold.predict().rows)


def test_context_learns_how_runs_begin():
    history = [["home", "search", "item", "item", "item"]] * 30
    result = nextsym.predict([], history=history, model="context")
    assert result.distribution[0].symbol == "home"
    assert result.distribution[0].probability > 0.9


@pytest.mark.parametrize("averaging", ["none", "tail"])
@pytest.mark.parametrize("model", ["context", "auto"])
def test_a_hundred_thousand_labels(model, averaging):
    sequence = [*range(100_000), *[7, 8, 9] * 50, 7]
    result = nextsym.predict(sequence, model=model, top_k=1, averaging=averaging)
    assert result.alphabet_size == 100_000
    assert result.distribution[0].symbol == 8
    assert result.distribution[0].probability + result.other_probability == pytest.approx(1)
