"""When costly upkeep, such as resampling, may be done.

Upkeep happens at *reviews*, which fall due at fixed positions. Every run of a batch starts from the
same position, so each would meet the same review and pay for it. A `Switching` mixture therefore
keeps a *gate* shut early in a run, and its own reviews and its parts' wait for that to open.
"""

from abc import abstractmethod
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel
from nextsym.core.contract import F, State, Tick, no_tick
from nextsym.data.stream import BREAK, Codes, Floats, Shape, Stream

# For each entry of a stream, whether a review may be held after it. None is always open.
Gate: TypeAlias = NDArray[np.bool_] | None

# A run is short while it has under this fraction of the data before it: one over the number.
SHORT_RUN = 8


class Reviewing(State[F]):
    """A state that does upkeep. Its `rollout_copy` does none."""

    @abstractmethod
    def advance_gated(self, stream: Stream, gate: Gate, tick: Tick) -> tuple[Floats, Floats]:
        """As `advance_charged`, with each review put off until the gate is open."""

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Stream, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        return self.advance_gated(stream, None, tick)


def is_long(shape: Shape, pieces: int, length: int) -> bool:
    """Whether the average piece of a batch after such data is too long to go without upkeep."""
    return length * SHORT_RUN > pieces * (shape.length + shape.breaks)


def review_after(due: int, done: int, gate: Gate) -> int:
    """After how many entries to hold a review due after so many. It may be beyond the stream."""
    due = max(due, done + 1)
    return due if gate is None or due > len(gate) else _first_open(gate, due - 1) + 1


@kernel
def _first_open(gate: NDArray[np.bool_], index: int) -> int:
    while index < len(gate) and not gate[index]:
        index += 1
    return index


@kernel
def gate_for(codes: Codes, position: int, run_began: int) -> tuple[NDArray[np.bool_], int]:
    """Open between runs, and once a run is no longer short. Also where the last run began."""
    gate = np.empty(len(codes), np.bool_)
    for index, code in enumerate(codes):
        position += 1
        if code == BREAK:
            run_began = position
        gate[index] = code == BREAK or position - run_began >= run_began // SHORT_RUN
    return gate, run_began
