"""How odd each run so far was, against which a new run is ranked.

A run's oddness is the largest, over two surprises in a row, of the greater plus a third of the
lesser: a stray symbol surprises twice, and a rare but proper one once. Nothing follows an end, so
it is also paired with itself. An open model's surprise at a new label says only that some label
was new, so the logarithm of the number of labels is added for which one it was.

A run's surprises were taken before it was learned, just as a new run's are. If the runs are alike,
the new one's rank among them is therefore uniform, and so is a p-value. Only the later half counts,
since the earlier half surprised a model that knew less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Tape

LEAST_RUNS = 20
UNRANKED_RUNS = LEAST_RUNS // 2  # the first so many are never in the later half
_ROUNDING = 1e-9
_LESSER_WEIGHT = 1 / 3
_CLOSED = 1 << 31  # as a number of labels, it makes no code new


@inlined
def _paired(one: float, other: float) -> float:
    return max(one, other) + _LESSER_WEIGHT * min(one, other)


@kernel
def _followed(
    logs: Floats, codes: Codes, end_log: float, labels: int, oddness: float, last: float
) -> tuple[int, float, float]:
    """The last three after more of one run. `end_log` is NaN if no end is scored."""
    for position, code in enumerate(codes):
        if code >= 0:
            surprise = -logs[position]
            if code >= labels:
                labels = code + 1
                surprise += np.log(labels)
            oddness, last = max(oddness, _paired(last, surprise)), surprise
    if not np.isnan(end_log):
        oddness = max(oddness, _paired(max(last, -end_log), -end_log))
    return labels, oddness, last


@kernel
def _in_turn(
    logs: Floats, codes: Codes, breaks: Integers, labels: int, oddness: float, last: float
) -> tuple[Floats, int, float, float]:
    """The oddness of each run that a break closes, and how the one after them stands."""
    closed, start = np.empty(len(breaks)), 0
    for index, stop in enumerate(breaks):
        run = slice(start, stop)
        labels, closed[index], _ = _followed(
            logs[run], codes[run], logs[stop], labels, oddness, last
        )
        start, oddness, last = stop + 1, 0.0, 0.0
    labels, oddness, last = _followed(logs[start:], codes[start:], np.nan, labels, oddness, last)
    return closed, labels, oddness, last


@kernel
def _apart(logs: Floats, codes: Codes, stops: Integers, end_logs: Floats, labels: int) -> Floats:
    """The oddness of sequences that learn nothing from each other."""
    oddness, start = np.empty(len(stops)), 0
    for index, stop in enumerate(stops):
        run, start = slice(start, stop), stop
        oddness[index] = _followed(logs[run], codes[run], end_logs[index], labels, 0.0, 0.0)[1]
    return oddness


@dataclass(frozen=True, slots=True)
class RunRecord:
    """In nats. Each run is measured twice: with the runs taken as cut, and as finished."""

    oddness: Tape = Tape()  # noqa: RUF009 (a tape is immutable)
    # For each measure, the open run's oddness and its last surprise.
    current: tuple[tuple[float, ...], ...] = ((0.0, 0.0), (0.0, 0.0))
    labels: int = 0  # the least code that is new, or 0 until the record has begun

    @classmethod
    def after(cls, unranked: Codes, is_open: bool) -> Self:
        return cls(labels=max(int(unranked.max()) + 1, 1) if is_open else _CLOSED)

    def extended(self, logs: Floats, ending: Floats | None, codes: Codes, breaks: Integers) -> Self:
        """`ending` holds the log chances of going on, or at the `breaks` of stopping."""
        cut = _in_turn(logs, codes, breaks, self.labels, *self.current[0])
        logs = logs if ending is None else logs + ending
        finished = _in_turn(logs, codes, breaks, self.labels, *self.current[1])
        oddness = self.oddness
        if len(breaks):
            oddness = oddness.extended(np.column_stack((cut[0], finished[0])))
        return type(self)(oddness, (cut[2:], finished[2:]), cut[1])

    def p_values(
        self, logs: Floats, codes: Codes, stops: Integers, end_logs: Floats, finished: bool
    ) -> Floats | None:
        """The new run counts as one of those ranked, which keeps false alarms under the level."""
        runs = UNRANKED_RUNS + len(self.oddness)
        if runs < LEAST_RUNS:
            return None
        normal = self.oddness.read()[runs // 2 - UNRANKED_RUNS :, int(finished)]
        least = _apart(logs, codes, stops, end_logs, self.labels) - _ROUNDING
        if len(least) == 1:  # no need to sort
            as_odd = np.count_nonzero(normal >= least, keepdims=True)
        else:
            as_odd = len(normal) - np.searchsorted(np.sort(normal), least)
        shares: Floats = (as_odd + 1) / (len(normal) + 1)
        return shares

    def dump(self) -> Arrays:
        current, labels = np.array(self.current), np.array([self.labels])
        return {"oddness": self.oddness.read(), "current": current, "labels": labels}

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        current = tuple(map(tuple, arrays["current"].tolist()))
        return cls(Tape.of(arrays["oddness"]), current, int(arrays["labels"][0]))
