"""What a state emits: symbols, or Gaussians with independent coordinates.

An `emission` has one row of parameters a state. Each observation has a row in a *table* of
likelihoods, named by its code: symbols share rows, and each real value has its own. `weights` has
the table's shape, and holds how often each state is expected to have emitted each row.
"""

from abc import ABC, abstractmethod
from copy import copy
from statistics import NormalDist
from typing import Self

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Codes, Floats, Integers, marks
from nextsym.data.units import Units
from nextsym.models.regimes.rows import (
    DEVIATIONS,
    log_marginal,
    normalised,
    row_covariance,
    row_intervals,
)

_MOST_PSEUDOCOUNTS = 16.0  # in a row: half a count a symbol, until that would drown the data
_NOISE_WEIGHT = 0.25  # how many values the prior on a variance is worth
_LOG_DEVIATION_SPREAD = 1.5  # of the prior on a standard deviation's logarithm
_LEAST_DEVIATION = 1e-100  # as a share of the range, so that squares stay finite
# The lower quartile of |x − y|, for independent standard normals.
_QUARTILE_STEP = NormalDist(0, 2**0.5).inv_cdf(0.625)


class Emissions(ABC):
    """The data, and the prior on what emits them."""

    codes: Codes
    rows: int  # of the table

    @abstractmethod
    def log_table(self, emission: Floats) -> Floats:
        """Each row's log likelihood under each state, up to a term."""

    @abstractmethod
    def table(self, emission: Floats) -> tuple[Floats, float]:
        """The likelihoods, and what to add to the logarithm of their product, prior included."""

    @abstractmethod
    def estimate(self, weights: Floats) -> Floats:
        """The most probable emission."""

    @abstractmethod
    def repaired(self, leap: Floats, safe: Floats) -> Floats:
        """A valid emission near an extrapolated one."""

    @abstractmethod
    def charge(self, emission: Floats, weights: Floats) -> float:
        """What to take from `table`'s figure for the parameters to be integrated out."""

    @abstractmethod
    def covariance(self, emission: Floats, totals: Floats, cells: Integers) -> Floats:
        """Among these parameters, were the states seen, each `totals` times."""

    @abstractmethod
    def intervals(self, emission: Floats, weights: Floats, inflation: Floats) -> Floats:
        """(…, 2), where hiding the states multiplies the variances by `inflation`."""

    def log_factors(self, emission: Floats) -> Floats:
        """What was taken from each row of the table."""
        return np.zeros(self.rows)

    def excerpt(self, codes: Codes) -> Self:
        """The same prior, for some of the codes."""
        twin = copy(self)
        twin.codes = codes
        return twin


class Categorical(Emissions):
    """A state's parameters are its probabilities of the symbols."""

    def __init__(self, codes: Codes, size: int) -> None:
        self.codes, self.rows = codes, size
        shares = normalised(np.bincount(codes[codes >= 0], minlength=size).astype(float) + 1)
        self.prior = min(size / 2, _MOST_PSEUDOCOUNTS) * (shares + 1 / size) / 2

    def log_table(self, emission: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(emission.T.copy())

    def table(self, emission: Floats) -> tuple[Floats, float]:
        return emission.T.copy(), float((np.log(emission) * self.prior).sum())

    def estimate(self, weights: Floats) -> Floats:
        return normalised(weights.T + self.prior)

    def repaired(self, leap: Floats, safe: Floats) -> Floats:
        return normalised(np.maximum(leap, safe / 10))

    def charge(self, emission: Floats, weights: Floats) -> float:
        counts, prior = weights.T.copy(), np.tile(self.prior, (len(emission), 1))
        # With one strength, a second state would pay merely by making room for more rare symbols.
        strongest = self.rows * max(3, self.rows / 4)
        factors = 2.0 ** np.arange(-1, np.log2(strongest / self.prior.sum()))
        marginal = np.logaddexp.reduce([log_marginal(counts, prior * each) for each in factors])
        return float(((counts + prior) * np.log(emission)).sum() - marginal + np.log(len(factors)))

    def covariance(self, emission: Floats, totals: Floats, cells: Integers) -> Floats:
        return row_covariance(emission, totals + self.prior.sum(), cells)

    def intervals(self, emission: Floats, weights: Floats, inflation: Floats) -> Floats:
        totals = weights.sum(axis=0) + self.prior.sum()
        return row_intervals(emission, totals[:, None] / inflation)


class Gaussian(Emissions):
    """A state's parameters are its means and then its standard deviations, in `units`."""

    def __init__(self, stream: Floats, units: Units) -> None:
        self.codes = marks(stream)
        seen = self.codes >= 0
        self.values = units.standardised(stream[seen])
        self.rows, self.size = self.values.shape
        self.codes[seen] = np.arange(self.rows)

    def with_prior(self) -> Self:
        """For fitting. The values must lie within ±1."""
        columns = (column[~np.isnan(column)] for column in self.values.T)
        self.spread, self.noise, self.floor = np.array([_scales(each) for each in columns]).T.copy()
        return self

    def excerpt(self, codes: Codes) -> Self:
        twin, seen = super().excerpt(codes.copy()), codes >= 0
        twin.values, twin.rows = self.values[codes[seen]], int(seen.sum())
        twin.codes[seen] = np.arange(twin.rows)
        return twin

    def log_table(self, emission: Floats) -> Floats:
        return _log_densities(self.values, np.ascontiguousarray(emission))[0]

    def table(self, emission: Floats) -> tuple[Floats, float]:
        logs, peaks = _log_densities(self.values, emission)
        return np.exp(logs, out=logs), float(peaks.sum()) + self._log_prior(emission)

    def log_factors(self, emission: Floats) -> Floats:
        return _log_densities(self.values, emission)[1]

    def estimate(self, weights: Floats) -> Floats:
        return _moments(self.values, weights, self.noise, self.floor)

    def repaired(self, leap: Floats, safe: Floats) -> Floats:
        deviations = np.maximum(leap[:, self.size :], safe[:, self.size :] / 2)
        return np.hstack([leap[:, : self.size].clip(-1, 1), deviations])

    def charge(self, emission: Floats, weights: Floats) -> float:
        counts, deviations = self._counts(weights), emission[:, self.size :]
        means = np.log1p(counts * np.maximum(self.spread / deviations, 1) ** 2)
        spreads = np.log1p(2 * counts * _LOG_DEVIATION_SPREAD**2)
        return float((means + spreads).sum()) / 2 + self._log_prior(emission)

    def covariance(self, emission: Floats, totals: Floats, cells: Integers) -> Floats:
        variances = emission[:, self.size :] ** 2 / (totals[:, None] + _NOISE_WEIGHT)
        return np.diag(np.hstack([variances, variances / 2]).ravel()[cells])

    def intervals(self, emission: Floats, weights: Floats, inflation: Floats) -> Floats:
        means, deviations = (part[..., None] for part in np.hsplit(emission, 2))
        counts = np.tile(np.maximum(self._counts(weights) - 1, 0.5), 2)
        reach = DEVIATIONS * np.sqrt(inflation / counts)[..., None] * [-1, 1]
        of_means, of_deviations = np.hsplit(reach, 2)
        factors = np.exp((of_deviations / 2**0.5).clip(-10, 10))
        return np.hstack([means + deviations * of_means, deviations * factors])

    def _counts(self, weights: Floats) -> Floats:
        counts: Floats = np.einsum("ns,nc->sc", weights, ~np.isnan(self.values))
        return counts

    def _log_prior(self, emission: Floats) -> float:
        ratios = self.noise / emission[:, self.size :]
        return _NOISE_WEIGHT * float((np.log(ratios) - ratios**2 / 2).sum())


def range_units(stream: Floats) -> Units:
    """Those in which every value lies within ±1."""
    values = stream[marks(stream) >= 0]
    location = np.nanmedian(values, axis=0)
    reach = np.nanmax(np.abs(values - location), axis=0)
    return Units(location, np.where(reach > 0, reach, np.where(location, np.abs(location), 1.0)))


def _scales(values: Floats) -> tuple[float, float, float]:
    """The values' spread, a guess at the noise within a state, and the least noise there can be.

    The guess comes from small steps, which no change of level inflates. The least is what rounding
    leaves, so that no state collapses onto one repeated value.
    """
    steps = np.abs(np.diff(values))
    if not steps.any():
        return 1e-12, 1e-12, 1e-12
    levels = np.unique(values)
    # Fewer levels than this are no evidence of a grid: they may be all that the states emit.
    grid = np.diff(levels).min() / (12**0.5 if len(levels) > 4 else 100)
    floor = max(float(grid), _LEAST_DEVIATION)
    return float(values.std()), max(float(np.quantile(steps, 0.25)) / _QUARTILE_STEP, floor), floor


@kernel
def _log_densities(values: Floats, emission: Floats) -> tuple[Floats, Floats]:
    """Each row less its largest, and those."""
    size, peaks = values.shape[1], np.empty(len(values))
    logs, log_deviations = np.empty((len(values), len(emission))), np.log(emission[:, size:])
    for row in range(len(values)):
        peak = -1e300
        for state in range(len(emission)):
            total = 0.0
            for axis in range(size):
                if not np.isnan(values[row, axis]):
                    distance = values[row, axis] - emission[state, axis]
                    distance /= emission[state, size + axis]
                    total -= distance * distance / 2 + log_deviations[state, axis]
            logs[row, state], peak = total, max(peak, total)
        for state in range(len(emission)):
            logs[row, state] -= peak
        peaks[row] = peak
    return logs, peaks


@kernel
def _moments(values: Floats, weights: Floats, noise: Floats, floor: Floats) -> Floats:
    size, states = values.shape[1], weights.shape[1]
    emission = np.empty((states, 2 * size))
    for axis in range(size):
        counts, means, squares = np.full(states, 1e-300), np.zeros(states), np.zeros(states)
        for row in range(len(values)):
            value = values[row, axis]
            if not np.isnan(value):
                for state in range(states):
                    counts[state] += weights[row, state]
                    means[state] += weights[row, state] * value
        for state in range(states):
            means[state] /= counts[state]
        for row in range(len(values)):
            value = values[row, axis]
            if not np.isnan(value):
                for state in range(states):
                    squares[state] += weights[row, state] * (value - means[state]) ** 2
        for state in range(states):
            total = squares[state] + _NOISE_WEIGHT * noise[axis] ** 2
            deviation = np.sqrt(total / (counts[state] + _NOISE_WEIGHT))
            emission[state, axis] = means[state]
            emission[state, size + axis] = max(deviation, floor[axis])
    return emission
