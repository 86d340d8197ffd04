"""Frequencies that drift: each sighting's weight fades as more symbols follow it.

    P(y) ∝ faded count(y) + a · long-run frequency(y)

The long-run frequencies are add-½ estimates. The result depends on the order of the data, so it
cannot visit windows in one pass.

Runs of two symbols are mostly the units of a fleet, whose order means nothing. There the faded
counts start again with each run, and so are a unit's own recent past.
"""

from functools import partial

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape
from nextsym.models.counts.branching import branch_by_kernel, copy_flat

_LONG_RUN_SHARE = 0.05  # of the prediction, once the memory is full
_LARGEST_UNIT = 1e100


class Fading(Model[Forecast]):
    """Weights fall by a factor e over `memory` symbols."""

    _branch_overhead = 0.02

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
        model, logs = self.model, np.zeros(len(stream))
        self.unit = _advance(
            self.counts, self.unit, model.growth, model.long_run_weight, stream, logs
        )
        return logs

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        model = self.model
        learn = partial(
            _branch, self.counts, self.unit, model.growth, model.long_run_weight, stream
        )
        columns = model.alphabet_size if forecasts else None
        return branch_by_kernel(self, stream, stops, columns, tick, lambda _longest: learn)

    def predict(self) -> Forecast:
        rows = np.empty((1, self.model.alphabet_size))
        _predict(self.counts, self.model.long_run_weight * self.unit, rows)
        return Forecast(rows)

    def copy(self) -> "_FadingState":
        return _FadingState(self.model, self.counts.copy(), self.unit)

    def dump(self) -> Arrays:
        return {"counts": self.counts.copy(), "unit": np.array([self.unit])}


@kernel
def _advance(
    counts: Floats, unit: float, growth: float, long_run_weight: float, codes: Codes, logs: Floats
) -> float:
    """Fills in the log probabilities, and returns the new unit."""
    faded, long_run = counts[0], counts[1]
    for position, code in enumerate(codes):
        if code == BREAK and len(faded) == 3:  # two symbols and their total
            faded[0] = faded[1] = faded[2] = 0.0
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
    return unit


@kernel
def _predict(counts: Floats, long_run_weight: float, rows: Floats) -> None:
    each, total = long_run_weight / counts[1, -1], counts[0, -1] + long_run_weight
    for code in range(rows.shape[1]):
        rows[0, code] = (counts[0, code] + each * counts[1, code]) / total


@kernel
def _branch(
    counts: Floats,
    unit: float,
    growth: float,
    long_run_weight: float,
    stream: Codes,
    pieces: Integers,
    logs: Floats,
    rows: Floats,
) -> None:
    """A `branching.Kernel` over a copy of the counts, which it puts back after each piece."""
    own = counts.copy()
    for index in range(len(pieces)):
        piece, start, stop = pieces[index, 0], pieces[index, 1], pieces[index, 2]
        own_logs = logs[0, start:stop]
        own_unit = _advance(own, unit, growth, long_run_weight, stream[start:stop], own_logs)
        if len(rows):
            _predict(own, long_run_weight * own_unit, rows[piece])
        if 2 * unit * growth ** (stop - start) > _LARGEST_UNIT:  # all may have been rescaled
            copy_flat(counts, own)
        for position in range(start, stop):
            logs[1, position] = logs[0, position]
            for column in (np.int64(max(stream[position], 0)), -1):
                own[0, column], own[1, column] = counts[0, column], counts[1, column]
