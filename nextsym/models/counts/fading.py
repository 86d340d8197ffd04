"""Frequencies that drift: each sighting's weight fades as more symbols follow it.

    P(y) ∝ faded count(y) + a · long-run frequency(y)

The long-run frequencies are add-½ estimates. The result depends on the order of the data, so it
cannot visit windows in one pass.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Cost, Model, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Shape

_LONG_RUN_SHARE = 0.05  # of the prediction, once the memory is full
_LARGEST_UNIT = 1e100


class Fading(Model[Forecast]):
    """Weights fall by a factor e over `memory` symbols."""

    def __init__(self, alphabet_size: int, memory: int) -> None:
        self.alphabet_size = alphabet_size
        self.growth = float(np.exp(1 / memory))
        self.long_run_weight = _LONG_RUN_SHARE * memory

    def start(self) -> State[Forecast]:
        counts = np.zeros((2, self.alphabet_size + 1))
        counts[1] = 0.5
        counts[1, -1] = 0.5 * self.alphabet_size
        return _FadingState(self, counts, 1.0)

    def load(self, arrays: Arrays) -> State[Forecast]:
        return _FadingState(self, arrays["counts"].copy(), float(arrays["unit"][0]))

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        size = self.alphabet_size
        return Cost(1.2e-8 * shape.length, 48 * size, 6e-6 + 4e-9 * size)


class _FadingState(State[Forecast]):
    def __init__(self, model: Fading, counts: Floats, unit: float) -> None:
        self.model = model
        self.counts = counts  # rows of faded and of long-run counts, each ending in its total
        self.unit = unit  # a new sighting's weight: it grows, so that old ones need not shrink

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        model = self.model
        logs, self.unit = _advance(
            self.counts, self.unit, model.growth, model.long_run_weight, stream
        )
        return logs

    def predict(self) -> Forecast:
        faded, long_run = self.counts
        weights = faded + self.model.long_run_weight * self.unit / long_run[-1] * long_run
        return Forecast(weights[None, :-1] / weights[-1])

    def copy(self) -> "_FadingState":
        return _FadingState(self.model, self.counts.copy(), self.unit)

    def dump(self) -> Arrays:
        return {"counts": self.counts.copy(), "unit": np.array([self.unit])}


@kernel
def _advance(
    counts: Floats, unit: float, growth: float, long_run_weight: float, codes: Codes
) -> tuple[Floats, float]:
    faded, long_run = counts[0], counts[1]
    logs = np.zeros(len(codes))
    for position, code in enumerate(codes):
        if code < 0:
            continue
        weight = long_run_weight * unit
        share = faded[code] + weight * long_run[code] / long_run[-1]
        logs[position] = np.log(share / (faded[-1] + weight))
        for index in (np.int64(code), -1):
            faded[index] += unit
            long_run[index] += 1
        unit *= growth
        if unit > _LARGEST_UNIT:
            faded /= unit
            unit = 1.0
    return logs, unit
