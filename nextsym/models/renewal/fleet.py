"""One run, or a fleet of them: a pooled model, which `Units` joins once a run has finished."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.bounds import Bound
from nextsym.core.contract import (
    Averageable,
    Branches,
    Cost,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    portion,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.forward import MixtureState
from nextsym.models.renewal.units import Units

POOLED, _UNITS = "one hazard for all runs", "a multiplier for each run"


class Fleet(Averageable[Forecast]):
    """Its windows are the pooled model's, since a fit cannot be made again for every window."""

    def __init__(self, pooled: Averageable[Forecast], units: Units) -> None:
        self._pooled = pooled
        self._mixture = Mixture([Part(POOLED, 1.0, pooled), Part(_UNITS, 1.0, units)])
        self.key = pooled.key

    def start(self) -> State[Forecast]:
        return _FleetState(self._mixture.start(), is_first_run=True)

    def load(self, arrays: Arrays) -> State[Forecast]:
        return _FleetState(self._mixture.load(arrays), bool(arrays["is_first_run"][0]))

    def windows(self, stream: Codes) -> Windows[Forecast]:
        return self._pooled.windows(stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return (self._pooled if purpose == "average" else self._mixture).cost(shape, purpose)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        return self._mixture.branch_cost(shape, pieces, length)

    def bound(self, length: int) -> Bound | None:
        return self._pooled.bound(length)


@dataclass(slots=True)
class _FleetState(State[Forecast]):
    mixed: MixtureState[Forecast]  # whose parts are advanced apart during the first run
    is_first_run: bool

    @property
    def _answering(self) -> State[Forecast]:
        return self.mixed.states[0] if self.is_first_run else self.mixed

    def _first_run_of(self, stream: Codes, tick: Tick) -> tuple[int, Tick, Tick]:
        """Show the units the rest of the first run. Returns its length, and each side's tick."""
        if not self.is_first_run or not len(stream):
            return 0, tick, tick
        breaks = np.flatnonzero(stream == BREAK)
        length = int(breaks[0]) if len(breaks) else len(stream)
        self.is_first_run, share = not len(breaks), length / len(stream)
        self.mixed.log_weights[1] += self.mixed.states[1].absorb(
            stream[:length], portion(tick, 0, share / 3)
        )
        return length, portion(tick, share / 3, share), portion(tick, share, 1)

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Codes, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        length, first, later = self._first_run_of(stream, tick)
        logs = np.empty((2, len(stream)))
        if length:
            logs[:, :length] = self.mixed.states[0].advance_charged(stream[:length], first)
            self.mixed.log_weights[0] += logs[1, :length].sum()
        if length < len(stream):
            logs[:, length:] = self.mixed.advance_charged(stream[length:], later)
        return logs[0], logs[1]

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        length, first, later = self._first_run_of(stream, tick)
        gain = self.mixed.states[0].absorb(stream[:length], first)
        self.mixed.log_weights[0] += gain
        return gain + self.mixed.absorb(stream[length:], later)

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        return self._answering.branch(stream, stops, forecasts, tick)

    def predict(self) -> Forecast:
        return self._answering.predict()

    def components(self) -> dict[str, float]:
        pooled = self.mixed.states[0].components()
        if self.is_first_run:
            return pooled
        weights = self.mixed.components()
        share = weights.pop(POOLED)
        return {name: share * weight for name, weight in pooled.items()} | weights

    def copy(self) -> Self:
        return replace(self, mixed=self.mixed.copy())

    def dump(self) -> Arrays:
        return self.mixed.dump() | {"is_first_run": np.array([int(self.is_first_run)])}
