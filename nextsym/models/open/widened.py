"""A model of a fixed number of labels, widened to those that came later and to a new one.

    P(new)     = ν, the rate of new labels, with recent symbols counting for more
    P(late y)  = (1 − ν) · N(y) / N
    P(other y) = (1 − ν) · (1 − N(late) / N) · P_inner(y)

The inner model is shown late labels as missing. A forecast has a column for each label seen and
a last one for a new label. With one label seen, the inner model's second symbol is the new one.
"""

from collections.abc import Callable

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import (
    MISSING,
    Arrays,
    Codes,
    Floats,
    Integers,
    Shape,
    arrays_under,
    filed_under,
)

# A tally holds these four, and then each late label's count.
_SYMBOLS, _SEEN, _LATE, _RATE, _COUNTS = range(5)


class Widened(Model[Forecast]):
    def __init__(self, inner: Model[Forecast], size: int) -> None:
        self.inner = inner
        self.size = size
        self.method = inner.method

    def start(self) -> State[Forecast]:
        return WidenedState(self.size, self.inner.start(), np.zeros(_COUNTS))

    def load(self, arrays: Arrays) -> State[Forecast]:
        inner = self.inner.load(arrays_under("inner/", arrays))
        return WidenedState(self.size, inner, arrays["tally"].copy())

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        own = Cost(2e-8 * shape.length, 16 * len(shape.counts), 6e-6)
        return self.inner.cost(shape, "score") + own

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        return self.inner.branch_cost(shape, pieces, length) + Cost(2e-8 * (length + pieces), 0, 0)


class WidenedState(State[Forecast]):
    def __init__(self, size: int, inner: State[Forecast], tally: Floats) -> None:
        self.size = size
        self.inner = inner
        self.tally = tally  # shared with copies, so replaced rather than changed

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        inner_logs = self.inner.advance(_masked(stream, self.size), tick)
        logs, self.tally = _advance(self.tally, self.size, stream, inner_logs)
        return logs

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        inner = self.inner.branch(_masked(stream, self.size), stops, forecasts, tick)
        inner_rows = np.empty((0, 0, 0)) if inner.rows is None else np.ascontiguousarray(inner.rows)
        logs, rows = _branch(
            self.tally, self.size, stream, stops, inner.log_probabilities, inner_rows
        )
        return (
            Branches(logs, logs) if inner.rows is None else Branches(logs, logs, rows, inner.shifts)
        )

    def predict(self) -> Forecast:
        inner_rows = self.inner.predict().rows
        rows = np.empty((len(inner_rows), int(self.tally[_SEEN]) + 1))
        _widen(self.tally, inner_rows, rows)
        return Forecast(rows)

    def evidence_shift(self) -> Floats:
        return self.inner.evidence_shift()

    def components(self) -> dict[str, float]:
        return self.inner.components()

    def _around(self, copy_inner: Callable[[], State[Forecast]]) -> "WidenedState":
        return WidenedState(self.size, copy_inner(), self.tally)

    def copy(self) -> "WidenedState":
        return self._around(self.inner.copy)

    def rollout_copy(self) -> "WidenedState":
        return self._around(self.inner.rollout_copy)

    def dump(self) -> Arrays:
        return filed_under("inner/", self.inner.dump()) | {"tally": self.tally}


@kernel
def _masked(codes: Codes, size: int) -> Codes:
    masked = np.empty(len(codes), np.int32)
    for index in range(len(codes)):
        masked[index] = codes[index] if codes[index] < size else MISSING
    return masked


@inlined
def _novel(tally: Floats) -> float:
    return float((tally[_RATE] * tally[_SYMBOLS] + 0.5) / (tally[_SYMBOLS] + 2))


@kernel
def _with_room(tally: Floats, size: int, codes: Codes) -> Floats:
    """A copy that has a count for every late label among the codes."""
    length = len(tally)
    for code in codes:
        length = max(length, _COUNTS + code - size + 1)
    longer = np.zeros(length)
    for index in range(len(tally)):
        longer[index] = tally[index]
    return longer


@kernel
def _learn(tally: Floats, size: int, codes: Codes, inner_logs: Floats, logs: Floats) -> None:
    for index, code in enumerate(codes):
        if code < 0:
            continue
        symbols, is_new, novel = tally[_SYMBOLS], code == tally[_SEEN], _novel(tally)
        if tally[_SEEN] < 2:
            logs[index] = inner_logs[index] if symbols else 0.0
        elif is_new:
            logs[index] = np.log(novel)
        else:
            count = symbols - tally[_LATE] if code < size else tally[_COUNTS + code - size]
            logs[index] = np.log((1 - novel) * count / symbols) + inner_logs[index]
        if code >= size:
            tally[_LATE] += 1
            tally[_COUNTS + code - size] += 1
        tally[_SYMBOLS] += 1
        tally[_SEEN] += is_new
        # A mean in which symbol t has the weight t(t + 1).
        tally[_RATE] += (is_new - tally[_RATE]) * 3 / (symbols + 3)


@kernel
def _widen(tally: Floats, inner_rows: Floats, rows: Floats) -> None:
    seen, size, novel = int(tally[_SEEN]), inner_rows.shape[1], _novel(tally)
    each = (1 - novel) / tally[_SYMBOLS]
    early = each * (tally[_SYMBOLS] - tally[_LATE])
    for row in range(len(rows)):
        if seen < 2:
            rows[row, 0] = inner_rows[row, 0]
            rows[row, seen] = inner_rows[row, 1] if seen else 1.0
            continue
        for code in range(size):
            rows[row, code] = early * inner_rows[row, code]
        for code in range(size, seen):
            rows[row, code] = each * tally[_COUNTS + code - size]
        rows[row, seen] = novel


@kernel
def _advance(tally: Floats, size: int, codes: Codes, inner_logs: Floats) -> tuple[Floats, Floats]:
    tally, logs = _with_room(tally, size, codes), np.zeros(len(codes))
    _learn(tally, size, codes, inner_logs, logs)
    return logs, tally


@kernel
def _branch(
    tally: Floats, size: int, codes: Codes, stops: Integers, inner_logs: Floats, inner_rows: Floats
) -> tuple[Floats, Floats]:
    own, logs = _with_room(tally, size, codes), np.zeros(len(codes))
    seen = int(tally[_SEEN])
    for code in codes:
        seen = max(seen, code + 1)
    rows = np.empty((len(inner_rows), inner_rows.shape[1], seen + 1))
    start = 0
    for piece, stop in enumerate(stops):
        _learn(own, size, codes[start:stop], inner_logs[start:stop], logs[start:stop])
        if len(rows):
            _widen(own, inner_rows[piece], rows[piece])
        for code in codes[start:stop]:
            if code >= size:
                own[_COUNTS + code - size] -= 1
        for index in range(_COUNTS):
            own[index] = tally[index]
        start = stop
    return logs, rows
