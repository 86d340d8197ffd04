"""Which forecasters there are, and their priors. Variances are in units of one step's error."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nextsym.data.stream import Floats
from nextsym.models.series.filters import (
    DESIGN,
    DISTANCE,
    ERROR,
    HEAD,
    LAG,
    PACE,
    PROFILE,
    TERM,
    Layout,
)
from nextsym.models.series.noise import KINDS

_GAINS, _SEASONAL_GAINS = (0.03, 0.15, 0.35, 0.65, 0.95), (0.1, 0.35, 0.8)
# A season's variance, what a step adds to it, how it grows with the standardised level, and the
# power by which its harmonics fade.
_SEASONS = (
    (0.5, 1e-4, 0.0, 0.7),
    (8.0, 1e-4, 0.0, 3.0),
    (200.0, 1e-3, 0.0, 0.7),
    (8.0, 1e-3, 0.2, 0.7),
    (8.0, 0.02, 0.1, 0.7),
)
_DRIFT, _SLOPE = 0.05, 0.02
_COEFFICIENT_WANDER = 1.5e-4  # a step, as a share of the prior variance

# A term: its feature, setting, prior mean and variance, and the variance that a step adds.
Term = tuple[int, float, float, float, float]


@dataclass(frozen=True, slots=True)
class _Forecaster:
    name: str
    terms: list[Term]
    period: int = 1
    lags: int = 0
    noise: float = 1.0
    growth: float = 0.0
    profile_rate: float = 0.0
    first_variance: float = 0.5


def harmonics(period: int) -> list[int]:
    """Those that a tracker has. A multiple of 168 is taken for a week, whose days repeat too."""
    if period % 168 == 0:
        return [*range(1, 10), 13, 14, 15, 21, 28, 35, 42]
    return list(range(1, min(period // 2, 15) + 1))


def _waves(period: int) -> tuple[Floats, Floats]:
    """Their values, (phases, waves), and each one's rank among the harmonics."""
    cosines = harmonics(period)
    sines = [harmonic for harmonic in cosines if 2 * harmonic < period]
    angles = 2 * np.pi * np.arange(period)[:, None] / period
    ranks = np.array([cosines.index(harmonic) + 1.0 for harmonic in cosines + sines])
    return np.c_[np.cos(angles * cosines), np.sin(angles * sines)], ranks


def _motion(
    gain: float, drift: float = 0.0, slope: float = 0.0, swing: float = 0.0, damping: float = 0.8
) -> list[Term]:
    """A level that takes up about `gain` of each error, given noise of variance 1 − `gain`."""
    return [
        (0, 1.0, 0.0, 0.0, gain**2),
        (0, damping, 0.0, 5 * slope, slope),
        (0, 0.997 if drift < 1 else 1.0, 0.0, drift, 0.0),  # a faint drift fades
        (0, 0.8, 0.0, 2 * swing, swing),
    ]


def _trackers() -> Iterator[_Forecaster]:
    yield _Forecaster("level", _motion(0.0))
    yield _Forecaster("level", _motion(0.05, swing=0.3), noise=0.6)
    for gain in _GAINS:
        yield _Forecaster("level", _motion(gain), noise=1 - gain)
        yield _Forecaster("trend", _motion(gain, _DRIFT), noise=1 - gain)
        yield _Forecaster("trend", _motion(gain, _DRIFT, _SLOPE * gain), noise=1 - gain)
    yield _Forecaster("trend", _motion(0.1, _DRIFT, swing=0.7), noise=0.2)
    # Steep trends, and smooth ones that bend.
    yield _Forecaster("trend", _motion(0.03, 100.0), first_variance=0.05)
    yield _Forecaster("trend", _motion(0.5, 10.0, 0.3), noise=0.1, first_variance=0.1)
    yield _Forecaster("trend", _motion(0.0, 1.0, 0.5), noise=0.05, first_variance=0.1)
    for slope in (0.0002, 0.005, 0.05):
        yield _Forecaster("trend", _motion(0.1, 1.0, slope, damping=0.98), noise=0.7)


def _seasonal_trackers(period: int) -> Iterator[_Forecaster]:
    name, ranks = f"season of {period}", _waves(period)[1]
    motions = [(_motion(gain, _DRIFT), 1 - gain) for gain in _SEASONAL_GAINS]
    motions += [(_motion(0.05, swing=0.3), 0.6), (_motion(0.5, _DRIFT, _SLOPE), 0.3)]
    for size, wander, growth, fading in _SEASONS:
        shares = 2 * ranks**-fading / (ranks**-fading).sum()
        step = wander * min(12 / period, 1)
        waves = [(0, 1.0, 0.0, size * share, step * share) for share in shares]
        for motion, noise in motions:
            yield _Forecaster(
                name, motion + waves, period, 0, noise, growth, first_variance=1 / (1 + size)
            )


def _term(feature: int, setting: float, mean: float, variance: float) -> Term:
    return feature, setting, mean, variance, _COEFFICIENT_WANDER * variance


def _lags(count: int) -> list[Term]:
    return [_term(LAG, lag, 0.0, 0.25 / lag) for lag in range(1, count + 1)]


def _regressions() -> Iterator[_Forecaster]:
    # The distance from the mean can be vast, so its coefficient must wander less than others.
    to_mean, error = (DISTANCE, 0.002, -0.3, 0.2, 3e-6), _term(ERROR, 0, 0.0, 0.2)
    options = [[to_mean, *_lags(count)] for count in (0, 1, 3, 9)]
    options += [_lags(1), _lags(3), [error, *_lags(1)], [to_mean, error, *_lags(1)]]
    for terms in options:
        yield _Forecaster("autoregression", terms, lags=len(terms))
    smoothed = [_term(DISTANCE, 0.3, 0.0, 0.1), _term(PACE, 0.02, 0.7, 0.1)]
    yield _Forecaster("trend", smoothed + _lags(2), lags=2)


def _seasonal_regressions(period: int) -> Iterator[_Forecaster]:
    terms = [_term(PROFILE, 0, 1.0, 0.02), *_lags(2), _term(LAG, period, 0.0, 0.05)]
    terms += [_term(DISTANCE, 0.3, -0.3, 0.1), _term(DISTANCE, 0.05, 0.0, 0.02)]
    for rate in (0.05, 0.3, 0.7):
        yield _Forecaster(f"season of {period}", terms, period, period, profile_rate=rate)


@dataclass(frozen=True, slots=True)
class Forecasters:
    layout: Layout
    names: list[str]
    first_variances: Floats
    cells: int


@lru_cache(maxsize=64)
def forecasters(periods: tuple[int, ...]) -> Forecasters:
    groups = [(1.0, [*_trackers()]), (1.0, [*_regressions()])]
    for period in periods:
        groups += [(0.5, [*_seasonal_trackers(period)])]
        groups += [(0.25, [*_seasonal_regressions(period)])]
    every = [each for _, group in groups for each in group]
    tables = [_waves(period)[0].ravel() for period in periods]
    firsts = dict(zip(periods, np.cumsum([0, *map(len, tables)]), strict=False))
    designs, cells, terms = [], 0, list[Term]()
    for each in every:
        size = len(each.terms)
        stop = cells + HEAD + size + size**2 + (size + each.lags + each.period) * (each.lags > 0)
        places = cells, stop, len(terms), size, each.period, firsts.get(each.period, 0)
        designs.append((*places, each.lags, each.noise, each.growth, each.profile_rate))
        cells, terms = stop, terms + each.terms
    prior = np.outer([weight / len(group) for weight, group in groups for _ in group], [1] * KINDS)
    waves = np.concatenate([np.empty(0), *tables])
    layout = Layout(np.array(designs, DESIGN), np.array(terms, TERM), waves, prior / prior.sum())
    variances = np.array([each.first_variance for each in every])
    return Forecasters(layout, [each.name for each in every], variances, cells)
