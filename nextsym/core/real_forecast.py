"""A forecast of a real value: a mixture of Gaussians with independent coordinates.

Correlation that the terms do not express is carried beside them, as a covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import erfc, pi

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats
from nextsym.data.units import Units

# Sums that hold more means than the first number are merged down to the second number of terms.
_MOST_MEANS, _MERGED_TERMS = 50_000, 256
_MOST_STEPS = 120
_JOINED_TERMS = 16  # of each coordinate


@dataclass(frozen=True, slots=True)
class RealForecast:
    weights: Floats  # (terms,)
    means: Floats  # (terms, coordinates)
    deviations: Floats  # (terms, coordinates)
    row_means: Floats  # (rows, coordinates): the mean in each of the jackknife's rows
    units: Units | None = None  # what the figures are in, if not the data's own
    excess: Floats | float = 0.0  # the covariance, less that of the terms

    @classmethod
    def weighted_sum(cls, forecasts: Sequence["RealForecast"], weights: Floats) -> "RealForecast":
        pairs = list(zip(forecasts, weights.T, strict=True))
        total = cls(
            np.concatenate([forecast.weights * weight[0] for forecast, weight in pairs]),
            np.concatenate([forecast.means for forecast in forecasts]),
            np.concatenate([forecast.deviations for forecast in forecasts]),
            reduce(np.add, (forecast.row_means * weight[:, None] for forecast, weight in pairs)),
            forecasts[0].units,
            sum(forecast.excess * weight[0] for forecast, weight in pairs),
        )
        if total.means.size <= _MOST_MEANS:
            return total
        return total.merged(_MERGED_TERMS)._with_covariance(total.covariance())

    @classmethod
    def joined(cls, marginals: Sequence["RealForecast"], correlation: Floats) -> "RealForecast":
        """From a forecast of each coordinate. Their terms are paired off, narrowest first."""
        parts = [marginal.merged(_JOINED_TERMS) for marginal in marginals]
        orders = [part.deviations[:, 0].argsort() for part in parts]
        totals = [part.weights[order].cumsum() for part, order in zip(parts, orders, strict=True)]
        edges = np.unique(np.concatenate([total / total[-1] for total in totals]))
        picks = [
            (part, order[np.searchsorted(total / total[-1], edges)])
            for part, order, total in zip(parts, orders, totals, strict=True)
        ]
        paired = cls(
            np.diff(edges, prepend=0.0),
            np.hstack([part.means[terms] for part, terms in picks]),
            np.hstack([part.deviations[terms] for part, terms in picks]),
            np.hstack([part.row_means for part in parts]),
        )
        spread = np.sqrt(paired.covariance().diagonal())
        return paired._with_covariance(correlation * np.outer(spread, spread))

    def covariance(self) -> Floats:
        """Times the total weight, which is under 1 in part of a sum."""
        centred = self.means - self.weights @ self.means / self.weights.sum()
        within = np.diag(self.weights @ self.deviations**2)
        return np.asarray(centred.T * self.weights @ centred + within + self.excess)

    def _with_covariance(self, covariance: Floats) -> "RealForecast":
        """The variances stay as they are."""
        lacking = covariance - self.covariance()
        np.fill_diagonal(lacking, 0.0)
        return replace(self, excess=self.excess + lacking)

    def merged(self, most: int) -> "RealForecast":
        """At most so many terms, heaviest first, with the same mean and variance."""
        weights, means, deviations = _merge(
            self.weights,
            np.ascontiguousarray(self.means),
            np.ascontiguousarray(self.deviations),
            most,
        )
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        return replace(
            self, weights=weights[order], means=means[order], deviations=deviations[order]
        )

    def draw(self, generator: np.random.Generator) -> Floats:
        term = generator.choice(len(self.weights), p=self.weights / self.weights.sum())
        return np.asarray(generator.normal(self.means[term], self.deviations[term]))

    def quantile(self, probability: float) -> Floats:
        """Of each coordinate."""
        return _quantile(self.weights, self.means, self.deviations, probability)


@kernel
def _pool(
    members: NDArray[np.int64], weights: Floats, means: Floats, deviations: Floats, out: Floats
) -> tuple[float, float]:
    """Write a group's mean and deviation to `out`. Returns its weight, and what pooling loses.

    The loss is Runnalls's bound on the KL divergence from the group to the one Gaussian.
    """
    weight, loss = 0.0, 0.0
    for term in members:
        weight += weights[term]
    for axis in range(means.shape[1]):
        mean, variance, mean_log = 0.0, 0.0, 0.0
        for term in members:
            mean += weights[term] / weight * means[term, axis]
        for term in members:
            share, deviation = weights[term] / weight, deviations[term, axis]
            variance += share * (deviation**2 + (means[term, axis] - mean) ** 2)
            mean_log += share * np.log(deviation)
        out[0, axis], out[1, axis] = mean, np.sqrt(variance)
        loss += weight * (np.log(variance) / 2 - mean_log)
    return weight, loss


@kernel
def _split(
    members: NDArray[np.int64], weights: Floats, means: Floats, deviations: Floats, pooled: Floats
) -> int:
    """Reorder a group into two by the mean or deviation that varies most. Returns the cut."""
    values, sides = np.empty(len(members)), np.zeros(len(members), np.bool_)
    widest = 0.0
    for feature in range(2 * means.shape[1]):
        axis, source = feature // 2, deviations if feature % 2 else means
        weight, centre, spread = 0.0, 0.0, 0.0
        for index, term in enumerate(members):
            value = source[term, axis] / pooled[1, axis]
            values[index] = np.log(value) if feature % 2 else value
            weight += weights[term]
            centre += weights[term] * values[index]
        centre /= weight
        for index, term in enumerate(members):
            spread += weights[term] * (values[index] - centre) ** 2
        if spread > widest:
            widest = spread
            for index in range(len(members)):
                sides[index] = values[index] < centre
    middle = 0
    for index in range(len(members)):
        if sides[index]:
            members[index], members[middle] = members[middle], members[index]
            middle += 1
    return middle


@kernel
def _merge(
    weights: Floats, means: Floats, deviations: Floats, most: int
) -> tuple[Floats, Floats, Floats]:
    """Pool all the terms, then keep splitting the group whose pooling loses most."""
    order = np.flatnonzero(weights)
    starts, stops = np.zeros(most, np.int64), np.zeros(most, np.int64)
    totals, losses = np.zeros(most), np.zeros(most)
    pooled = np.ones((most, 2, means.shape[1]))
    stops[0] = len(order)
    totals[0], losses[0] = _pool(order, weights, means, deviations, pooled[0])
    for new in range(1, most):
        old = losses.argmax()
        members = order[starts[old] : stops[old]]
        middle = _split(members, weights, means, deviations, pooled[old])
        if middle == 0 or middle == len(members):
            losses[old] = 0.0
            continue
        starts[new], stops[new] = starts[old] + middle, stops[old]
        stops[old] = starts[new]
        for group in (old, new):
            members = order[starts[group] : stops[group]]
            totals[group], losses[group] = _pool(members, weights, means, deviations, pooled[group])
    return totals, pooled[:, 0], pooled[:, 1]


@kernel
def _quantile(weights: Floats, means: Floats, deviations: Floats, probability: float) -> Floats:
    """Newton's method, and bisection where that leaves the bracket."""
    quantile = np.empty(means.shape[1])
    for axis in range(len(quantile)):
        low, high = np.inf, -np.inf
        for term in range(len(weights)):
            reach = 10 * deviations[term, axis]
            low, high = min(low, means[term, axis] - reach), max(high, means[term, axis] + reach)
        point = (low + high) / 2
        for _ in range(_MOST_STEPS):
            surplus, density = -probability, 0.0
            for term in range(len(weights)):
                score = (means[term, axis] - point) / deviations[term, axis]
                surplus += weights[term] * erfc(score / 2**0.5) / 2
                density += weights[term] * np.exp(-score * score / 2) / deviations[term, axis]
            if abs(surplus) < 1e-14:
                break
            low, high = (point, high) if surplus < 0 else (low, point)
            point -= surplus / density * (2 * pi) ** 0.5
            if not low < point < high:
                point = (low + high) / 2
        quantile[axis] = point
    return quantile
