"""Gibbs sweeps over all the data: filter forward, sample the path backward, draw the rows.

Long data are cut into pieces. A first pass keeps the filter at the start of each, and the
backward pass filters each piece again, so memory is one piece's and ticks fall between pieces.
"""

from typing import TypeAlias

import numpy as np

from nextsym.core.contract import Tick, portion
from nextsym.data.stream import Stream, marks
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array, lane_zeros
from nextsym.models.hmm.sampled.paths import filter_piece, sample_piece
from nextsym.models.hmm.sampled.variates import Counter

PIECE = 2048

# The transition counts and the emissions' statistics.
Tallies: TypeAlias = tuple[LaneArray, LaneArray]


def uniform_ahead(blocks: int, states: int) -> LaneArray:
    return np.full((blocks, states, WIDTH), 1 / states)


def is_one_piece(length: int) -> bool:
    return length <= PIECE


def working_space(states: int, length: int) -> LaneArray:
    """A piece's beliefs, the state after it, one block's filter, and its transitions."""
    return lane_array(min(length, PIECE) + 2 + states, states, dtype=np.float32)


class Sweeper:
    """Passes over one stream for any particles, sharing the working space."""

    def __init__(self, states: int, stream: Stream) -> None:
        self._states = states
        marked = marks(stream)
        self._pieces = [
            (stream[start : start + PIECE], marked[start : start + PIECE])
            for start in range(0, len(stream), PIECE)
        ]
        self._space = working_space(states, len(stream))

    def filtered(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's `ahead` after the stream, good to single precision."""
        return self.checkpoints(transitions, emissions, tick)[-1]

    def next_state(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's distribution of the hidden state after the stream."""
        ahead = self.filtered(transitions, emissions, tick)
        ahead /= ahead.sum(axis=1, keepdims=True)
        return ahead

    def tallies(
        self, transitions: LaneArray, emissions: LaneArray, counter: Counter, tick: Tick
    ) -> Tallies:
        """Of a path drawn for each particle."""
        starts = self.checkpoints(transitions, emissions, portion(tick, 0, 0.25), stop=-1)
        following, rest = np.zeros(starts[0].shape), portion(tick, 0.25, 1)
        return self.drawn_back(transitions, emissions, starts, following, counter, rest)

    def drawn_back(
        self,
        transitions: LaneArray,
        emissions: LaneArray,
        starts: list[LaneArray],
        following: LaneArray,
        counter: Counter,
        tick: Tick,
    ) -> Tallies:
        """Uses up `starts`, which are `ahead` before each piece.

        `following` indicates the state after the stream, if any, and ends on the stream's first.
        """
        counts = lane_zeros(*transitions.shape[:-1])
        statistics = lane_zeros(*emissions.shape[:-1])
        for done, piece in enumerate(reversed(self._pieces), 1):
            given = (transitions, emissions, starts.pop(), self._space, following)
            sample_piece(*piece, *given, counts, statistics, counter)
            tick(done / len(self._pieces))
        return counts, statistics

    def checkpoints(
        self, transitions: LaneArray, emissions: LaneArray, tick: Tick, stop: int | None = None
    ) -> list[LaneArray]:
        """`ahead` at the start, and after each piece before `stop`."""
        checkpoints = [uniform_ahead(len(transitions), self._states)]
        for done, piece in enumerate(self._pieces[:stop], 1):
            checkpoints.append(checkpoints[-1].copy())
            filter_piece(*piece, transitions, emissions, checkpoints[-1], self._space)
            tick(done / len(self._pieces))
        return checkpoints
