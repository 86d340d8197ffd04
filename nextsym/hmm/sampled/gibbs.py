"""Gibbs sweeps over all the data: filter forward, sample the path backward, draw the rows.

Long data are cut into pieces. A first pass keeps the filter at the start of each, and the
backward pass filters each piece again, so memory is one piece's and ticks fall between pieces.
"""

from typing import Any

import numpy as np

from nextsym.contract import Tick, portion
from nextsym.hmm.sampled.dirichlet import draw_rows
from nextsym.hmm.sampled.emissions import Emissions
from nextsym.hmm.sampled.lanes import LaneArray, lane_array, lane_copy, lane_zeros
from nextsym.hmm.sampled.paths import filter_piece, sample_piece
from nextsym.hmm.sampled.variates import Counter
from nextsym.stream import Floats, Stream

PIECE = 2048


def uniform_ahead(blocks: int, states: int, dtype: type = np.float64) -> LaneArray:
    ahead = lane_array(blocks, states, dtype=dtype)
    ahead.fill(1 / states)
    return ahead


class Sweeper:
    """Passes over one stream for any particles, sharing the working space."""

    def __init__(self, family: Emissions[Any], states: int, stream: Stream) -> None:
        self._family = family
        self._states = states
        marks = family.marks(stream)
        self._pieces = [
            (stream[start : start + PIECE], marks[start : start + PIECE])
            for start in range(0, len(stream), PIECE)
        ]
        longest = min(len(stream), PIECE) + 1
        self._space = (
            lane_array(longest, states, dtype=np.float32),
            lane_array(longest, dtype=np.float32),
        )

    def filtered(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's `ahead` after the stream, good to single precision."""
        rounded = lane_copy(transitions, np.float32)
        return lane_copy(self._checkpoints(rounded, emissions, len(self._pieces), tick)[-1])

    def next_state(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's distribution of the hidden state after the stream."""
        ahead = self.filtered(transitions, emissions, tick)
        ahead /= ahead.sum(axis=1, keepdims=True)
        return ahead

    def sweep(
        self,
        transitions: LaneArray,
        emissions: LaneArray,
        priors: Floats,
        counter: Counter,
        centred: bool,
        tick: Tick,
    ) -> tuple[LaneArray, LaneArray]:
        """New transitions and emissions, given a path drawn under the old."""
        blocks, pieces = len(transitions), len(self._pieces)
        rounded = lane_copy(transitions, np.float32)
        checkpoints = self._checkpoints(rounded, emissions, pieces - 1, portion(tick, 0, 0.25))
        following = lane_zeros(blocks, self._states, dtype=np.float32)
        counts = lane_zeros(*transitions.shape[:-1])
        statistics = lane_zeros(*emissions.shape[:-1])
        for done, piece in enumerate(reversed(self._pieces), 1):
            found = lane_zeros(*transitions.shape[:-1], dtype=np.float32)
            given = (rounded, emissions, checkpoints.pop(), *self._space, following)
            sample_piece(*piece, *given, found, statistics, counter)
            counts += found
            tick(0.25 + 0.75 * done / pieces)
        draw_rows(counts, priors, counter, centred)
        self._family.draw(statistics, counter, centred)
        return counts, statistics

    def _checkpoints(
        self, transitions: LaneArray, emissions: LaneArray, pieces: int, tick: Tick
    ) -> list[LaneArray]:
        """`ahead` at the start, and after each of the first pieces."""
        checkpoints = [uniform_ahead(len(transitions), self._states, np.float32)]
        for index in range(pieces):
            checkpoints.append(lane_copy(checkpoints[-1], np.float32))
            filter_piece(
                *self._pieces[index], transitions, emissions, checkpoints[-1], *self._space
            )
            tick((index + 1) / pieces)
        return checkpoints
