"""The forecasters' kernels, against their definitions worked out another way."""

import numpy as np
import pytest
from scipy import stats

from nextsym.models.series import bank, copula, filters, noise
from nextsym.models.series.designs import forecasters
from nextsym.models.series.model import Series
from nextsym.models.series.periods import found_periods

PERIOD = 4
EVERY = forecasters((PERIOD,))
DESIGNS = EVERY.layout.designs


def terms_of(design):
    return EVERY.layout.terms[design["first_term"] :][: design["size"]].tolist()


def after(values):
    """Each term's mean and scale."""
    state = Series(1, PERIOD).start()
    state.advance(np.array(values)[:, None])
    return bank.next_terms(EVERY.layout, state.learning.cells[0], state.learning.facts[0])


def tame(length):
    """No error is wild or tiny, so the filters are the textbook's."""
    time = np.arange(length)
    return 0.03 * time + 0.3 * np.cos(np.pi * time / 2) + 0.4 * np.sin(1.3 * time**2)


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def regression(values, terms, profile_rate):
    """The next mean and steady scale, in plain Python."""
    coefficients, variance = [term[2] for term in terms], 0.5
    doubt = [[term[3] + term[4] if term is other else 0.0 for other in terms] for term in terms]
    rests, profile, error = [], {}, 0.0

    def feature(kind, setting, time):
        if kind == filters.LAG:
            return rests[-int(setting)] if setting <= len(rests) else 0.0
        if kind == filters.PROFILE:
            return profile.get(time % PERIOD, 0.0)
        level = average = pace = 0.0
        for count, rest in enumerate(rests, 2):
            level += rest
            average += max(setting, 1 / count) * (level - average)
            pace += max(setting, 1 / count) * (rest - pace)
        return {filters.DISTANCE: level - average, filters.PACE: pace, filters.ERROR: error}[kind]

    for time in range(1, len(values) + 1):
        row = [feature(*term[:2], time) for term in terms]
        gains = [dot(line, row) for line in doubt]
        mean, total = values[time - 1] + dot(row, coefficients), variance + dot(row, gains)
        if time == len(values):
            return mean, total**0.5
        error, change = values[time] - mean, values[time] - values[time - 1]
        for i, gain in enumerate(gains):
            coefficients[i] += gain * error / total
            doubt[i] = [cell - gain * gains[j] / total for j, cell in enumerate(doubt[i])]
            doubt[i][i] += terms[i][4]
        square = error**2 / total
        variance *= 1 + max(2 / (time + 2), 1 / 25) * (11 * square / (10 + square) - 1)
        usual = profile.get(time % PERIOD, change) if profile_rate else 0.0
        rate = max(profile_rate, 1 / ((time - 1) // PERIOD + 1))
        profile[time % PERIOD] = usual + rate * (change - usual)
        rests.append(change - usual)


@pytest.mark.parametrize("index", np.flatnonzero(DESIGNS["lags"]))
def test_a_regression_equals_its_definition(index):
    values, design = tame(30).tolist(), DESIGNS[index]
    means, scales = after(values)
    expected = regression(values, terms_of(design), design["profile_rate"])
    found = means[index, noise.STEADY], scales[index, noise.STEADY]
    assert found == pytest.approx(expected, abs=1e-9)


def test_a_tracker_gives_the_conditional_mean_of_its_joint_gaussian():
    values = tame(14)
    values[[3, 9, 10]] = np.nan
    means, seen = after(values)[0][:, 0], np.flatnonzero(np.isfinite(values))
    for index in np.flatnonzero((DESIGNS["lags"] == 0) & (DESIGNS["growth"] == 0)):
        _, kept, _, first, wander = np.array(terms_of(DESIGNS[index])).T
        move, first[0] = np.diag(kept), 1e7
        move[0, 1:3] = 1
        # Each value, as a combination of the first state and each later step's innovation.
        loadings = np.zeros((15, 15, len(kept)))
        for time in range(15):
            angle = 2 * np.pi * time / PERIOD
            row = np.array([1, 0, 0, 1, np.cos(angle), np.cos(2 * angle), np.sin(angle)])
            for origin in range(time + 1):
                power = np.linalg.matrix_power(move, time - origin)
                loadings[time, origin] = row[: len(kept)] @ power
        joint = np.einsum("aok,ok,bok->ab", loadings, np.vstack([first, *[wander] * 14]), loadings)
        joint += DESIGNS["noise"][index] * np.eye(15)
        expected = joint[-1, seen] @ np.linalg.solve(joint[np.ix_(seen, seen)], values[seen])
        assert means[index] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("kind", range(noise.KINDS))
def test_the_noise_is_students(kind):
    student = stats.t(noise.FREEDOMS[kind], scale=2)
    weights, deviations = noise.GAUSSIAN_WEIGHTS[kind], 2 * noise.GAUSSIAN_DEVIATIONS[kind]
    for error in (-9.0, -0.5, 3.0):
        assert noise.density(kind, error, 4.0) == pytest.approx(student.pdf(error))
        assert noise.below(kind, error, 4.0) == pytest.approx(student.cdf(error))
        as_gaussians = weights @ stats.norm.cdf(error / deviations)
        assert as_gaussians == pytest.approx(student.cdf(error), abs=1e-3)
        same_rank = student.ppf(stats.norm.cdf(error / 3)) / 2
        assert noise.from_normal(kind, error / 3) == pytest.approx(same_rank, rel=1e-3)


@pytest.mark.parametrize("seen", [[0, 1, 2], [0, 2]])
def test_the_copula_is_gaussian(seen):
    products = np.array([[10.0, 6, -3], [6, 9, 1], [-3, 1, 12]])
    matrix, ranks = copula.correlation(products)[np.ix_(seen, seen)], np.full((1, 3), np.nan)
    ranks[0, seen] = np.array([0.03, 0.4, 0.999])[seen]
    scores = stats.norm.ppf(ranks[0, seen])
    joint = stats.multivariate_normal(cov=matrix).logpdf(scores)
    found = copula.couple(products, np.array([1.0, 0.0]), ranks)[0]
    assert found == pytest.approx(joint - stats.norm.logpdf(scores).sum())


@pytest.mark.parametrize("period", [2, 9, 24, 52, 168])
def test_periods_are_found_and_not_invented(period):
    rng = np.random.default_rng(period)
    walk = rng.normal(size=(4 * period + 40, 1)).cumsum(axis=0)
    season = np.resize(rng.normal(size=period), len(walk)) + np.cos(
        2 * np.pi * np.arange(len(walk)) / period
    )
    assert found_periods(walk + 6 * season[:, None])[0] == period
    assert found_periods(walk) == []
