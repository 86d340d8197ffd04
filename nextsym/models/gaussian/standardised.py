"""A model of values in any units, made from one of standardised values.

The units come from the first few values. Until they settle, the inner model learns everything
again whenever they change, and a value that changes them has no density.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.contract import (
    Averageable,
    BadObservation,
    Cost,
    Model,
    Purpose,
    State,
    Tick,
    Windows,
    equal_portions,
    no_tick,
)
from nextsym.core.real_forecast import RealForecast
from nextsym.data.stream import Arrays, Floats, Shape, arrays_under, filed_under
from nextsym.data.units import Units, are_settled, settled_spans

# In scales from the location. Squares of more would overflow the sampler's single precision.
_FARTHEST = 1e12
_LEAST_SCALE = 1e-290


class Standardised(Averageable[RealForecast]):
    """With `natural`, the values are taken as they are."""

    method = "sampled"
    cheaper = "Setting `states` costs less, as do shorter horizons and fewer rollouts."

    def __init__(self, inner: Model[RealForecast], coordinates: int, natural: bool) -> None:
        self.inner = inner
        self.window_block = inner.window_block
        self._coordinates = coordinates
        self._natural = natural

    def start(self) -> "_State":
        unsettled = None if self._natural else np.empty((0, self._coordinates))
        return _State(self.inner, self.inner.start(), Units.natural(self._coordinates), unsettled)

    def load(self, arrays: Arrays) -> State[RealForecast]:
        inner = self.inner.load(arrays_under("inner/", arrays))
        return _State(self.inner, inner, Units(*arrays["units"]), arrays.get("unsettled"))

    def windows(self, stream: Floats) -> Windows[RealForecast]:
        """Every window keeps the units of the whole stream."""
        assert isinstance(self.inner, Averageable)
        units = self._units(stream)
        return _Windows(self.inner.windows(units.standardised(stream)), units)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return self.inner.cost(shape, purpose)

    def simulation_cost(self, shape: Shape, steps: int, count: int) -> Cost:
        hidden = Cost(2e-3 + 3e-8 * steps * count * (1 + self._coordinates), 0, 0)
        if isinstance(self.inner, Averageable):  # HMMs alone
            return hidden
        return hidden + self.inner.simulation_cost(shape, steps, count)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if isinstance(self.inner, Averageable):  # with HMMs alone, no upkeep waits
            return super().branch_cost(shape, pieces, length)
        return self.inner.branch_cost(shape, pieces, length)

    def check(self, stream: Floats, after: State[RealForecast] | None) -> None:
        units = after.units_with(stream) if isinstance(after, _State) else self._units(stream)
        tiny = (units.scale < _LEAST_SCALE) & np.isfinite(stream)
        if tiny.any():
            index, axis = divmod(int(tiny.argmax()), self._coordinates)
            cause = f"The first values vary by under {_LEAST_SCALE:g}, where floats lose digits."
            raise BadObservation(index, cause, "Multiply the data by a large number.", axis)
        far = (np.abs(units.standardised(stream)) > _FARTHEST) & np.isfinite(stream)
        if far.any():
            index, axis = divmod(int(far.argmax()), self._coordinates)
            cause = f"It lies over {_FARTHEST:g} standard deviations from the first values' centre."
            fix = "Send null if it stands for a missing value, or else take logarithms."
            raise BadObservation(index, cause, fix, axis)

    def passes(self, stream: Floats) -> int:
        return 1 if self._natural else max(len(settled_spans(stream)), 1)

    def _units(self, stream: Floats) -> Units:
        return Units.natural(self._coordinates) if self._natural else Units.of(stream)


@dataclass(slots=True)
class _State(State[RealForecast]):
    inner_model: Model[RealForecast]
    inner: State[RealForecast]
    units: Units
    unsettled: Floats | None  # all the rows so far, for as long as the units may change

    def units_with(self, stream: Floats) -> Units:
        if self.unsettled is None:
            return self.units
        return Units.of(np.concatenate((self.unsettled, stream)))

    def advance(self, stream: Floats, tick: Tick = no_tick) -> Floats:
        """NaN where a value was not predicted, because it helped to set the units."""
        if self.unsettled is None:
            return self._densities(stream, tick)
        first, rows = len(self.unsettled), np.concatenate((self.unsettled, stream))
        logs = np.where(np.isfinite(rows).any(axis=1), np.nan, 0.0)
        spans = [span for span in settled_spans(rows) if span.stop > first]
        # There is one span unless a coordinate starts flat. Each has its own units.
        for span, span_tick in zip(spans, equal_portions(tick, len(spans)), strict=True):
            start = max(span.start, first)
            self.absorb(rows[len(self.unsettled) : start])
            logs[start : span.stop] = self._densities(rows[start : span.stop], span_tick)
            self.unsettled = rows[: span.stop]
        self.absorb(rows[len(self.unsettled) :])
        return logs[first:]

    def absorb(self, stream: Floats, tick: Tick = no_tick) -> float:
        """The gain is in standardised units."""
        if self.unsettled is not None:
            rows = np.concatenate((self.unsettled, stream))
            units = Units.of(rows)
            if units != self.units:
                self.inner, self.units, stream = self.inner_model.start(), units, rows
            self.unsettled = None if are_settled(rows) else rows
        return self.inner.absorb(self.units.standardised(stream), tick)

    def _densities(self, rows: Floats, tick: Tick) -> Floats:
        logs = self.inner.advance(self.units.standardised(rows), tick)
        densities: Floats = logs - np.isfinite(rows) @ np.log(self.units.scale)
        return densities

    def predict(self) -> RealForecast:
        return replace(self.inner.predict(), units=self.units)

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        return self.inner.simulate(steps, count, generator, tick)

    def components(self) -> dict[str, float]:
        return self.inner.components()

    def copy(self) -> Self:
        return replace(self, inner=self.inner.copy())

    def dump(self) -> Arrays:
        arrays = filed_under("inner/", self.inner.dump())
        arrays["units"] = np.array([self.units.location, self.units.scale])
        return arrays if self.unsettled is None else arrays | {"unsettled": self.unsettled}


@dataclass(slots=True)
class _Windows(Windows[RealForecast]):
    inner: Windows[RealForecast]
    units: Units

    def room(self) -> int:
        return self.inner.room()

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        return self.inner.grow(start, tick)

    def blend(self, weights: Floats) -> RealForecast:
        return replace(self.inner.blend(weights), units=self.units)

    def components(self) -> dict[str, float]:
        return self.inner.components()
