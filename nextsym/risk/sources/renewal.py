"""Stationary renewal processes."""

import numpy as np
from numpy.random import Generator

from nextsym.data.stream import Codes, Floats
from nextsym.risk.sources.process import Process


class Renewal(Process):
    """Gaps have length τ with probability in proportion to `law[τ − 1]`. The event is 1."""

    alphabet_size = 2

    def __init__(self, law: Floats) -> None:
        self.law = law / law.sum()
        self.survival = self.law[::-1].cumsum()[::-1]  # P(gap ≥ τ), as is the first wait's law
        self.waiting = self.survival[::-1].cumsum()[::-1]
        self.mean_gap = float(self.waiting[0])

    def sample(self, length: int, generator: Generator) -> Codes:
        codes = np.zeros(length, np.int32)
        times = _draw(self.waiting, 1, generator)
        while times[-1] <= length:
            gaps = _draw(self.survival, int(length / self.mean_gap) + 1, generator)
            times = np.concatenate([times, times[-1] + gaps.cumsum()])
        codes[times[times <= length] - 1] = 1
        return codes

    def hazards(self, sequence: Codes) -> Floats:
        """The chance of an event after each prefix, from the empty one to the whole."""
        lengths = np.arange(len(sequence) + 1)
        last_event = np.maximum.accumulate(lengths * np.append(0, sequence))
        quiet = lengths - last_event
        hazards: Floats = self.law[quiet] / self.survival[quiet]
        first_wait = quiet[last_event == 0]
        hazards[: len(first_wait)] = self.survival[first_wait] / self.waiting[first_wait]
        return hazards

    def predict(self, sequence: Codes) -> Floats:
        hazard = self.hazards(sequence)[-1]
        return np.array([1 - hazard, hazard])


def _draw(tail: Floats, count: int, generator: Generator) -> Codes:
    """Lengths from 1 up, given the chance of each length or more, in any unit."""
    below = np.searchsorted(tail[::-1], tail[0] * generator.random(count), side="right")
    lengths: Codes = (len(tail) - below).astype(np.int32)
    return lengths
