"""Each source's sampler and true predictor, against each other and against other derivations."""

import itertools

import numpy as np
import pytest
from scipy.stats import chi2, multivariate_normal

from nextsym.risk import named_source
from nextsym.risk.sources import GaussianHmm, Hmm, NoisyParity, Renewal

DISCRETE = [
    "iid:symbols=3",
    "markov:order=2",
    "markov:order=3,gap=0.2",
    "hmm:states=3",
    "symmetric_hmm",
    "lazy",
    "lazy_binary",
    "renewal:shape=negative_binomial,mean=3",
    "renewal:shape=heavy_tailed,mean=3",
    "hard_renewal:scale=2",
    "parity:bits=1,keys=2",
]


def process_of(description, length=4):
    return named_source(description).process(length, np.random.default_rng(3))


def probabilities(process, length):
    """Of every string, by the chain rule."""
    table = {(): 1.0}
    for _ in range(length):
        table = {
            (*string, symbol): mass * chance
            for string, mass in table.items()
            for symbol, chance in enumerate(process.predict(np.array(string, np.int32)))
            if chance > 1e-14
        }
    return table


@pytest.mark.parametrize("description", DISCRETE)
def test_weighted_trials_follow_the_true_predictor(description):
    process, rng, count = process_of(description), np.random.default_rng(0), 2500
    table = probabilities(process, 4)
    weights = {string: np.zeros(count) for string in table}
    for index in range(count):
        trial = process.trial(4, rng)
        weights[tuple(trial.sequence)][index] = trial.weight
    common = [string for string in table if table[string] * count > 20]
    scores = [(weights[s].mean() - table[s]) ** 2 / (weights[s].var() / count) for s in common]
    assert sum(scores) < chi2.isf(1e-4, len(common))


@pytest.mark.parametrize("description", DISCRETE)
def test_sources_are_stationary(description):
    process = process_of(description)
    shifted = dict.fromkeys(probabilities(process, 4), 0.0)
    for string, mass in probabilities(process, 5).items():
        shifted[string[1:]] += mass
    assert shifted == pytest.approx(probabilities(process, 4), abs=1e-10)


@pytest.mark.parametrize(("order", "symbols", "gap"), [(1, 2, 0.2), (1, 5, 0.1), (3, 2, 0.05)])
def test_the_spectral_gap_is_the_one_asked_for(order, symbols, gap):
    rows = process_of(f"markov:order={order},symbols={symbols},gap={gap}").rows
    lifted = np.zeros((len(rows), len(rows)))
    for context, symbol in np.ndindex(rows.shape):
        lifted[context, (context * symbols + symbol) % len(rows)] = rows[context, symbol]
    assert 1 - np.sort(np.abs(np.linalg.eigvals(lifted)))[-2] == pytest.approx(gap, abs=1e-9)


def assert_same_predictions(process, hmm, lengths):
    rng = np.random.default_rng(1)
    for length in lengths:
        codes = process.sample(length, rng)
        assert process.predict(codes) == pytest.approx(hmm.predict(codes), abs=1e-9)


def test_a_renewal_process_is_the_hmm_that_counts_down():
    law = np.array([0.1, 0.0, 0.5, 0.0, 0.0, 0.4])
    countdown = np.vstack([law, np.eye(6)[:-1]])
    hmm = Hmm(countdown, np.eye(2)[[1, 0, 0, 0, 0, 0]])
    assert_same_predictions(Renewal(law), hmm, [*range(8)] * 5 + [50])


def test_noisy_parity_is_the_hmm_that_keeps_running_parities():
    keys, noise = np.array([[1, 1], [1, 1], [0, 1]], np.int32), 0.1
    states = list(itertools.product(range(5), (0, 1), (0, 1), (0, 1)))
    transition, ones = np.zeros((len(states), len(states))), np.empty(len(states))
    for row, (place, bit, *sums) in enumerate(states):
        ones[row] = bit if place < 3 else abs(sums[place - 3] - noise)
        onward = (place + 1) % 5
        for drawn in (0, 1):
            added = keys[onward] * drawn if onward < 3 else 0
            new_sums = (np.array(sums) * (onward > 0) + added) % 2
            transition[row, states.index((onward, drawn, *new_sums))] += 0.5
    hmm = Hmm(transition, np.column_stack([1 - ones, ones]))
    assert_same_predictions(NoisyParity(keys, noise), hmm, [*range(14)] * 3 + [60])


def test_the_gaussian_filter_matches_enumeration():
    transition, means = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.0, 1.0], [1.5, -1.0]])
    process = GaussianHmm(transition, means)
    values = process.sample(5, np.random.default_rng(0))
    joint = np.zeros(2)
    for path in itertools.product((0, 1), repeat=6):
        densities = [multivariate_normal(means[path[t]]).pdf(values[t]) for t in range(5)]
        moves = transition[path[:-1], path[1:]]
        joint[path[-1]] += [0.75, 0.25][path[0]] * moves.prod() * np.prod(densities)
    assert process.predict(values) == pytest.approx(joint / joint.sum(), abs=1e-12)
