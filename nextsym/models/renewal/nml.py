"""Normalised maximum likelihood over renewal processes (Han, Jiang and Wu, section 3.4).

Q on n + 1 symbols is proportional to the best likelihood Π (m/N)^m (1 − m/N)^(N − m) over ages,
with the first wait free and the open last gap at risk. A conditional sums that over every way to
finish the sequence. The likelihood ignores the order of the gaps, so the sum runs over partitions
of what remains, each times its number of orders: about exp(π√(2n/3)) terms rather than 2ⁿ.
"""

from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf, lgamma, log, pi, sqrt
from typing import Self

import numpy as np

from nextsym.core.bounds import Bound, renewal_bound
from nextsym.core.compilation import kernel
from nextsym.core.contract import Averageable, Cost, Purpose, State, Tick, Windows, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Floats, Shape, Stream
from nextsym.errors import InvalidRequest
from nextsym.models.renewal.model import event_forecast

# Beyond this, one sum over partitions would run too long between ticks.
LONGEST = 50
_INSTEAD = 'Use the method "adaptive" or "harmonic".'


class Nml(Averageable[Forecast]):
    """Q on `length` + 1 symbols."""

    method = "exact"
    cannot_continue = '"nml"', _INSTEAD
    cheaper = f'"nml" ends at {LONGEST} symbols. "adaptive" and "harmonic" handle any length.'

    def __init__(self, event: int, length: int) -> None:
        self.event = event
        self.total = length + 1
        self.key = f"{event} {length}"

    def start(self) -> "NmlState":
        return NmlState(self, np.empty(0, np.int32))

    def load(self, arrays: Arrays) -> "NmlState":
        return NmlState(self, arrays["codes"])

    def windows(self, stream: Stream) -> "NmlWindows":
        return NmlWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        if shape.breaks:
            raise InvalidRequest("history", '"nml" is defined for one run only.', _INSTEAD)
        if shape.missing:
            raise InvalidRequest("sequence", '"nml" has no missing observations.', _INSTEAD)
        if self.total > LONGEST + 1:
            return Cost(inf, inf, inf)
        # Hardy and Ramanujan's count of partitions, summed over what can remain.
        terms = exp(pi * sqrt(2 * self.total / 3)) / 12
        seconds = 1e-9 * terms * (20 + self.total) * (1 if purpose == "predict" else 3)
        return Cost(1e-4 + 2e-6 * self.total**2 + seconds, 1e4, 1e-4)

    def bound(self, length: int) -> Bound | None:
        if length != self.total:
            return None
        return renewal_bound(length, log(self.mass(np.empty(0))), needs_averaging=True)

    def mass(self, prefix: Stream, tick: Tick = no_tick) -> float:
        """The sum of the best likelihoods of all sequences that begin with the prefix."""
        remaining = self.total - len(prefix)
        if remaining < 0:
            cause = '"nml" defines the next symbol and none after it.'
            raise InvalidRequest("model.method", cause, _INSTEAD)
        events = np.flatnonzero(prefix == self.event)
        ended = np.bincount(np.diff(events), minlength=self.total + 1)
        quiet = len(prefix) - 1 - int(events[-1]) if len(events) else 0
        mass = _best_likelihood(ended, quiet + remaining, _x_log_x(self.total), 0.0)
        for delay in range(1, remaining + 1):
            tick((delay - 1) / remaining)
            if len(events):
                ended[quiet + delay] += 1
                mass += _mass_after_event(ended, remaining - delay, _x_log_x(self.total))
                ended[quiet + delay] -= 1
            else:
                mass += _mass_after_first_event(remaining - delay)
        return mass

    def masses_onward(self, prefix: Stream, tick: Tick = no_tick) -> tuple[float, float]:
        """The mass of the prefix, and the chance of an event after it."""
        quiet = self.mass(np.append(prefix, 1 - self.event), portion(tick, 0, 0.5))
        event = self.mass(np.append(prefix, self.event), portion(tick, 0.5, 1))
        return quiet + event, event / (quiet + event)


@dataclass(slots=True)
class NmlState(State[Forecast]):
    model: Nml
    codes: Stream

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        known, self.codes = len(self.codes), np.concatenate([self.codes, stream])
        masses = [
            self.model.mass(self.codes[: known + done], _stage(tick, done))
            for done in range(len(stream) + 1)
        ]
        return np.diff(np.log(masses))

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        before = self.model.mass(self.codes, tick)
        self.codes = np.concatenate([self.codes, stream])
        return log(self.model.mass(self.codes, portion(tick, 1, 1)) / before)

    def predict(self) -> Forecast:
        hazard = self.model.masses_onward(self.codes)[1]
        return event_forecast(self.model.event, np.array([hazard]), np.ones((1, 1)))

    def copy(self) -> Self:
        return copy(self)

    def dump(self) -> Arrays:
        return {"codes": self.codes}


class NmlWindows(Windows[Forecast]):
    """Each window is taken as the beginning of the n + 1 symbols."""

    def __init__(self, model: Nml, stream: Stream) -> None:
        self._model = model
        self._stream = stream
        self._stop = len(stream)
        self._hazards = np.empty(0)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        whole = self._model.mass(self._stream[:0], portion(tick, 0, 0))
        onward = [
            self._model.masses_onward(self._stream[at:], _stage(tick, done))
            for done, at in enumerate(range(self._stop - 1, start - 1, -1))
        ]
        masses, self._hazards = np.array(onward).T
        self._stop = start
        log_evidences: Floats = np.log(masses / whole)
        return log_evidences[None]

    def blend(self, weights: Floats) -> Forecast:
        return event_forecast(self._model.event, self._hazards, weights)


def _stage(tick: Tick, done: int) -> Tick:
    """Each further symbol of a prefix leaves about a fifth less to sum."""
    return portion(tick, 1 - 0.8**done, 1 - 0.8 ** (done + 1))


@lru_cache
def _x_log_x(largest: int) -> Floats:
    counts = np.arange(largest + 2.0)
    table: Floats = counts * np.log(np.maximum(counts, 1))
    return table


@lru_cache
def _mass_after_first_event(remaining: int) -> float:
    return _mass_after_event(np.zeros(remaining + 2, np.int64), remaining, _x_log_x(remaining))


@kernel
def _best_likelihood(ended: Stream, open_length: int, x_log_x: Floats, log_orders: float) -> float:
    """Times exp(log_orders), for so many gaps of each length and an open one."""
    exponent, at_risk = log_orders, 0
    for age in range(len(ended) - 1, 0, -1):
        at_risk += ended[age] + (age == open_length)
        if ended[age]:
            exponent += x_log_x[ended[age]] + x_log_x[at_risk - ended[age]] - x_log_x[at_risk]
    return exp(exponent)


@kernel
def _mass_after_event(earlier: Stream, remaining: int, x_log_x: Floats) -> float:
    """Count through the multisets of further gaps that fit, as an odometer does."""
    ended, log_factorial = earlier.copy(), np.empty(remaining + 1)
    for count in range(remaining + 1):
        log_factorial[count] = lgamma(count + 1.0)
    mass, left = 0.0, remaining
    while True:
        gaps, log_orders = 0, 0.0
        for length in range(1, remaining + 1):
            gaps += ended[length] - earlier[length]
            log_orders -= log_factorial[ended[length] - earlier[length]]
        mass += _best_likelihood(ended, left, x_log_x, log_orders + log_factorial[gaps])
        length = 1
        while length <= remaining and length > left:
            left += length * (ended[length] - earlier[length])
            ended[length] = earlier[length]
            length += 1
        if length > remaining:
            return mass
        ended[length] += 1
        left -= length
