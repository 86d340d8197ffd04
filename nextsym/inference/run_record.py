"""The largest surprise of each run so far, against which a new run is ranked.

A run's surprises were taken before it was learned, just as a new run's are. If the runs are alike,
the new one's rank among them is therefore uniform, and so is a p-value. Only the later half counts,
since the earlier half surprised a model that knew less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nextsym.data.stream import Arrays, Floats, Integers, Tape

LEAST_RUNS = 20
UNRANKED_RUNS = LEAST_RUNS // 2  # the first so many are never in the later half
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class RunRecord:
    """In nats. Each peak is a pair: with the runs taken as cut, and as finished."""

    peaks: Tape = Tape()  # noqa: RUF009 (a tape is immutable)
    current: tuple[float, float] = (0.0, 0.0)  # of the run that is open

    def extended(self, logs: Floats, ending: Floats | None, breaks: Integers) -> Self:
        """`ending` holds the log chances of going on, or at the `breaks` of stopping."""
        surprises = np.empty((len(logs) + 2, 2))
        surprises[0], surprises[-1] = self.current, 0.0
        surprises[1:-1, 0] = -logs
        surprises[1:-1, 1] = -logs if ending is None else -logs - ending
        peaks = np.maximum.reduceat(surprises, np.append(0, breaks + 2))
        closed = self.peaks.extended(peaks[:-1]) if len(breaks) else self.peaks
        return type(self)(closed, tuple(peaks[-1].tolist()))

    def p_values(self, peaks: Floats, finished: bool) -> Floats | None:
        """The new run counts as one of those ranked, which keeps false alarms under the level."""
        runs = UNRANKED_RUNS + len(self.peaks)
        if runs < LEAST_RUNS:
            return None
        normal = self.peaks.read()[runs // 2 - UNRANKED_RUNS :, int(finished)]
        least = peaks - _ROUNDING
        if len(peaks) == 1:  # no need to sort
            as_odd = np.count_nonzero(normal >= least, keepdims=True)
        else:
            as_odd = len(normal) - np.searchsorted(np.sort(normal), least)
        shares: Floats = (as_odd + 1) / (len(normal) + 1)
        return shares

    def dump(self) -> Arrays:
        return {"peaks": self.peaks.read(), "current": np.array(self.current)}

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        return cls(Tape.of(arrays["peaks"]), tuple(arrays["current"].tolist()))
