"""Gaussian emissions with independent coordinates, for the sampler.

In each coordinate a state has variance σ² ~ InverseGamma(2, s) and mean μ ~ N(0, σ²/κ), which is
conjugate. The states share one pair (s, κ), drawn from a grid given their statistics, so a poor
guess of location or scale costs a few nats. In the paper's case σ² = 1 and only κ is drawn.

A coordinate has three cells: the count, sum and sum of squares as statistics, and the mean,
1/σ and the logarithm of the density's peak as parameters.
"""

from math import log as scalar_log
from math import pi

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Tick
from nextsym.core.real_forecast import RealForecast
from nextsym.data.stream import Floats
from nextsym.models.gaussian.simulation import simulate
from nextsym.models.hmm.sampled.dirichlet import LOG_SMALLEST_SHARE
from nextsym.models.hmm.sampled.emissions import Emissions, implements, tally, weigh
from nextsym.models.hmm.sampled.lanes import (
    LaneArray,
    Lanes,
    double,
    helper,
    if_less,
    load,
    single,
    sqrt,
    store,
)
from nextsym.models.hmm.sampled.particles import Particles
from nextsym.models.hmm.sampled.variates import (
    Counter,
    exp,
    gumbel,
    larger,
    log,
    log_of_gamma_draw,
    normal,
)

_SHAPE = 2.0
_HALF_LOG_2_PI = scalar_log(2 * pi) / 2
# Each value of s and of κ, with its weight.
_SCALES = {1e-2: 0.1, 0.1: 0.3, 1.0: 0.5, 10.0: 0.09, 1e3: 0.01}
_STRENGTHS = {1.0: 0.45, 0.1: 0.4, 1e-2: 0.14, 1e-5: 0.01}
# Sums of squares lose about this share to rounding, which must not leave a spread of 0 or less.
_ROUNDING = 1e-13
_LOG_OUTLIER_SHARE = scalar_log(1e-9)
_LEAST_LOG_DENSITY = -1e37  # within single precision


class Gaussian(Emissions[RealForecast]):
    def __init__(self, dimensions: int, unit_variance: bool) -> None:
        self.cells = 3 * dimensions
        self.free_parameters = dimensions * (1 if unit_variance else 2)
        self.observation_bytes = 8 * dimensions
        self.weigh_seconds = (0.3 + 0.3 * dimensions) * 1e-9
        self._unit_variance = unit_variance
        self._priors = np.array(
            [
                (scalar_log(scale_weight * strength_weight), scale, strength)
                for scale, scale_weight in ({1.0: 1.0} if unit_variance else _SCALES).items()
                for strength, strength_weight in _STRENGTHS.items()
            ]
        )

    def draw(self, statistics: LaneArray, counter: Counter, centred: bool) -> None:
        _draw(statistics, self._priors, self._unit_variance, counter, centred)

    def forecast(self, parameters: LaneArray, masses: Floats) -> RealForecast:
        terms = np.moveaxis(parameters, 1, -1).reshape(-1, self.cells)
        means, weights = terms[:, 0::3], masses.reshape(len(masses), -1)
        return RealForecast(weights[0], means, 1 / terms[:, 1::3], weights @ means)

    def simulate(
        self,
        particles: Particles,
        steps: int,
        count: int,
        generator: np.random.Generator,
        tick: Tick,
    ) -> Floats:
        return simulate(particles, steps, count, generator, tick)


@helper
def _posterior(cells: LaneArray, state: int, strength: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The count, and the posterior's κ, centre and half sum of squares about that centre."""
    count, summed = load(cells, (0, state)), load(cells, (1, state))
    squares = load(cells, (2, state))
    updated = count + strength
    centre = summed / updated
    return count, updated, centre, 0.5 * larger(squares - centre * summed, squares * _ROUNDING)


@helper
def _log_evidence(cells: LaneArray, prior: Floats, unit_variance: bool) -> Lanes:
    """Up to terms that are the same for every prior."""
    scale, strength = prior[1], prior[2]
    evidence = double(prior[0])
    for state in range(cells.shape[1]):
        count, updated, _, spread = _posterior(cells, state, strength)
        evidence += 0.5 * log(single(strength / updated))
        if unit_variance:
            evidence -= spread
        else:
            evidence += _SHAPE * np.log(scale)
            evidence -= (_SHAPE + 0.5 * count) * log(single(scale + spread))
    return evidence


@helper
def _draw_prior(
    cells: LaneArray, priors: Floats, unit_variance: bool, counter: Counter
) -> tuple[Lanes, Lanes]:
    scale, strength, best = double(priors[0, 1]), double(priors[0, 2]), double(-np.inf)
    for prior in priors:
        score = _log_evidence(cells, prior, unit_variance) + gumbel(counter)
        scale = if_less(best, score, prior[1], scale)
        strength = if_less(best, score, prior[2], strength)
        best = if_less(best, score, score, best)
    return scale, strength


@kernel
def _draw(
    statistics: LaneArray, priors: Floats, unit_variance: bool, counter: Counter, centred: bool
) -> None:
    """If `centred`, each state gets the mean and variance of its posterior predictive."""
    for block in statistics:
        for first in range(0, len(block), 3):
            cells = block[first : first + 3]
            scale, strength = _draw_prior(cells, priors, unit_variance, counter)
            for state in range(cells.shape[1]):
                count, updated, mean, spread = _posterior(cells, state, strength)
                shape, variance = single(_SHAPE + 0.5 * count), double(1.0)
                if not unit_variance:
                    divisor = shape - 1.0 if centred else exp(log_of_gamma_draw(shape, counter))
                    variance = (scale + spread) / divisor
                if centred:
                    variance += variance / updated
                else:
                    mean += sqrt(variance / updated) * normal(counter)
                precision = 1.0 / sqrt(variance)
                store(cells, (0, state), mean)
                store(cells, (1, state), precision)
                store(cells, (2, state), log(single(precision)) - _HALF_LOG_2_PI)


@helper
def _log_density(values: Floats, t: int, parameters: LaneArray, state: int) -> Lanes:
    log_density = double(0.0)
    for axis in range(values.shape[1]):
        value = values[t, axis]
        if np.isfinite(value):
            error = value - load(parameters, (3 * axis, state))
            error *= load(parameters, (3 * axis + 1, state))
            log_density += load(parameters, (3 * axis + 2, state)) - 0.5 * error * error
    return larger(single(log_density), single(_LEAST_LOG_DENSITY))


@helper
def _log_outlier_density(values: Floats, t: int) -> float:
    """A floor under the densities that weigh particles: a tiny share of a Cauchy density.

    The exact predictive has polynomial tails, which finitely many Gaussians cannot follow. Without
    the floor one wild value would settle every weight for good, by the luck of the widest draw.
    """
    log_density = _LOG_OUTLIER_SHARE
    for axis in range(values.shape[1]):
        if np.isfinite(values[t, axis]):
            log_density -= np.log(pi * (1 + values[t, axis] ** 2))
    return log_density


@implements(weigh, stream_axes=2)
def _weigh(
    stream: Floats, parameters: LaneArray, likelihoods: LaneArray, scales: LaneArray | None
) -> None:
    states = parameters.shape[1]
    for t in range(len(stream)):
        floor = single(-np.inf if scales is None else _log_outlier_density(stream, t))
        peak = floor
        for state in range(states):
            log_density = larger(_log_density(stream, t, parameters, state), floor)
            store(likelihoods, (t, state), log_density)
            peak = larger(peak, log_density)
        for state in range(states):
            relative = single(load(likelihoods, (t, state))) - peak
            store(likelihoods, (t, state), exp(larger(relative, single(LOG_SMALLEST_SHARE))))
        if scales is not None:
            store(scales, (t,), peak)


@implements(tally, stream_axes=2)
def _tally(stream: Floats, path: LaneArray, statistics: LaneArray) -> None:
    for t in range(len(stream)):
        for axis in range(stream.shape[1]):
            value = stream[t, axis]
            if not np.isfinite(value):
                continue
            for state in range(statistics.shape[1]):
                power = double(load(path, (t, state)))
                for cell in range(3 * axis, 3 * axis + 3):
                    store(statistics, (cell, state), load(statistics, (cell, state)) + power)
                    power *= value
