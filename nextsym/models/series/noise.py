"""A forecaster's errors: Student's t, with a scale that follows the recent ones.

Each forecaster has one term for each kind of noise. The degrees of freedom are even, which makes
the distribution function algebraic.
"""

from math import erfc, lgamma, pi, sqrt

import numpy as np

from nextsym.core.compilation import inlined
from nextsym.data.stream import Floats

# For each kind: its degrees of freedom; how many errors its scale remembers; how much more a fall
# raises it than a rise; and how strongly it returns to the scale with the longest memory.
FREEDOMS = np.array([6, 4, 10, 30, 8, 8])
_MEMORIES = np.array([8.0, 60.0, 25.0, 200.0, 12.0, 12.0])
_LEANS = np.array([0.0, 0.0, 0.0, 0.0, 0.6, -0.6])
_PULLS = np.array([0.0, 0.0, 0.0, 0.0, 0.3, 0.3])
QUICK, STEADY, _SLOW = 0, 2, 3
KINDS = len(FREEDOMS)
_PEAKS = np.exp([lgamma((n + 1) / 2) - lgamma(n / 2) for n in FREEDOMS]) / np.sqrt(pi * FREEDOMS)


@inlined
def density(kind: int, error: float, variance: float) -> float:
    """`variance` is the squared scale, here and throughout the package."""
    freedom = FREEDOMS[kind]
    base = variance / (variance + error * error / freedom)
    return float(_PEAKS[kind] * base ** (freedom // 2) * sqrt(base / variance))


@inlined
def below(kind: int, error: float, variance: float) -> float:
    """The distribution function (Abramowitz and Stegun, 26.7.4)."""
    total = FREEDOMS[kind] * variance + error * error
    term, series = 1.0, 0.0
    for index in range(1, FREEDOMS[kind] // 2 + 1):
        series += term
        term *= (1 - 0.5 / index) * FREEDOMS[kind] * variance / total
    return 0.5 + 0.5 * series * error / sqrt(total)


@inlined
def followed(kind: int, variances: Floats, error: float, seen: float) -> float:
    """The variance after an error: a step along the score, so no one error moves it far."""
    rate, variance, square = max(2 / (seen + 3), 1 / _MEMORIES[kind]), variances[kind], error**2
    weight = (FREEDOMS[kind] + 1) * variance / (FREEDOMS[kind] * variance + square)
    weight *= 1 - _LEANS[kind] * np.sign(error)
    pull = _PULLS[kind] * (variances[_SLOW] - variance)
    return float(variance + rate * (weight * square - variance + pull))


def _as_gaussians(freedom: int) -> tuple[Floats, Floats]:
    """Weights and deviations, by the trapezoid rule over the logarithm of the precision."""
    logs = np.arange(-6, 3) * 1.15 * sqrt(2 / freedom)
    weights = np.exp(freedom / 2 * (logs - np.exp(logs)))
    return weights / weights.sum(), np.exp(-logs / 2)


# Each is (kinds, Gaussians).
GAUSSIAN_WEIGHTS, GAUSSIAN_DEVIATIONS = np.stack([_as_gaussians(n) for n in FREEDOMS], axis=1)

_FARTHEST_SCORE, _PER_UNIT = 5, 32


def _quantiles(kind: int) -> Floats:
    """At the probabilities of evenly spaced normal scores from 0 on."""
    errors = np.sinh(np.linspace(0, 6, 3000))
    heights = (1 + errors**2 / FREEDOMS[kind]) ** (-(FREEDOMS[kind] + 1) / 2) * _PEAKS[kind]
    areas = np.diff(errors) * (heights[1:] + heights[:-1]) / 2
    tails = areas[::-1].cumsum()[::-1]
    scores = np.arange(_FARTHEST_SCORE * _PER_UNIT + 2) / _PER_UNIT
    wanted = [erfc(score / sqrt(2)) / 2 for score in scores]
    return np.asarray(np.interp(-np.log(wanted), -np.log(tails), errors[:-1]))


_QUANTILES = np.array([_quantiles(kind) for kind in range(KINDS)])


@inlined
def from_normal(kind: int, score: float) -> float:
    """The error, at unit scale, with the same rank as a standard normal score."""
    place = min(abs(score), _FARTHEST_SCORE) * _PER_UNIT
    index = int(place)
    low, high = _QUANTILES[kind, index], _QUANTILES[kind, index + 1]
    return float(np.sign(score) * (low + (place - index) * (high - low)))
