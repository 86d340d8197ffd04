"""A model of values whose scale drifts, as that of prices' returns does.

A stationary HMM expects the spread that it has seen, so its intervals run narrow while the spread
is growing. This model shows an inner one each value less the mean of those before it, over their
recent root mean square deviation. Both depend on the past alone, so it is a joint density.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Averageable, Cost, Purpose, State, Tick, Windows, no_tick
from nextsym.core.real_forecast import RealForecast
from nextsym.data.stream import Arrays, Floats, Shape, arrays_under, filed_under
from nextsym.data.units import LEADING_VALUES

MEMORY = 50  # values, in the exponentially weighted variance
_LEAST_VARIANCE = 1e-4  # where a flat stretch leaves it


@kernel
def _rescale(rows: Floats, moments: Floats) -> tuple[Floats, Floats]:
    """The inner model's rows and each one's log scale. Updates the counts, means and variances."""
    rescaled, log_scales = rows.copy(), np.zeros(len(rows))
    for axis in range(rows.shape[1]):
        count, mean, variance = moments[:, axis]
        for t in range(len(rows)):
            error = rows[t, axis] - mean
            if np.isfinite(error):
                rescaled[t, axis] = error / np.sqrt(variance)
                log_scales[t] += np.log(variance) / 2
                count += 1
                mean += error / count
                variance += (error**2 - variance) / min(count, MEMORY)
                variance = max(variance, _LEAST_VARIANCE)
        moments[0, axis], moments[1, axis], moments[2, axis] = count, mean, variance
    return rescaled, log_scales


def _restored(forecast: RealForecast, moments: Floats, row_totals: Floats) -> RealForecast:
    """In the outer units, for a forecast whose rows' weights add up to `row_totals`."""
    mean, scale = moments[1], np.sqrt(moments[2])
    row_means = row_totals[:, None] * mean + scale * forecast.row_means
    means, deviations = mean + scale * forecast.means, scale * forecast.deviations
    return RealForecast(forecast.weights, means, deviations, row_means)


class Drifting(Averageable[RealForecast]):
    """For standardised rows."""

    method = "sampled"

    def __init__(self, inner: Averageable[RealForecast], coordinates: int) -> None:
        self._inner = inner
        self._moments = np.repeat([[LEADING_VALUES], [0.0], [1.0]], coordinates, axis=1)
        self.window_block = inner.window_block

    def start(self) -> State[RealForecast]:
        return _State(self._inner.start(), self._moments.copy())

    def load(self, arrays: Arrays) -> State[RealForecast]:
        return _State(self._inner.load(arrays_under("inner/", arrays)), arrays["moments"].copy())

    def windows(self, stream: Floats) -> Windows[RealForecast]:
        """Every window keeps the scales that the whole stream gives, as it keeps its units."""
        moments = self._moments.copy()
        rescaled, log_scales = _rescale(stream, moments)
        return _Windows(self._inner.windows(rescaled), moments, log_scales[::-1].cumsum())

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return self._inner.cost(shape, purpose)


@dataclass(slots=True)
class _State(State[RealForecast]):
    inner: State[RealForecast]
    moments: Floats

    def advance(self, stream: Floats, tick: Tick = no_tick) -> Floats:
        rescaled, log_scales = _rescale(stream, self.moments)
        return self.inner.advance(rescaled, tick) - log_scales

    def predict(self) -> RealForecast:
        return _restored(self.inner.predict(), self.moments, np.ones(1))

    def evidence_shift(self) -> Floats:
        return self.inner.evidence_shift()

    def copy(self) -> Self:
        return replace(self, inner=self.inner.copy(), moments=self.moments.copy())

    def dump(self) -> Arrays:
        return {"moments": self.moments.copy(), **filed_under("inner/", self.inner.dump())}


@dataclass(slots=True)
class _Windows(Windows[RealForecast]):
    inner: Windows[RealForecast]
    moments: Floats
    log_scales: Floats  # summed over each window not yet visited, shortest first

    def room(self) -> int:
        return self.inner.room()

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        evidences = self.inner.grow(start, tick)
        visited, self.log_scales = np.split(self.log_scales, [evidences.shape[1]])
        return evidences - visited

    def blend(self, weights: Floats) -> RealForecast:
        return _restored(self.inner.blend(weights), self.moments, weights.sum(axis=1))
