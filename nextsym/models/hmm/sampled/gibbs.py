"""Gibbs sweeps over all the data: filter forward, sample the path backward, draw the rows.

Long data are cut into pieces. A first pass keeps the filter at the start of each, and the
backward pass filters each piece again, so memory is one piece's and ticks fall between pieces.
"""

from typing import Any

import numpy as np

from nextsym.core.contract import Tick, portion
from nextsym.data.stream import Floats, Stream, marks
from nextsym.models.hmm.sampled.dirichlet import draw_rows
from nextsym.models.hmm.sampled.emissions import Emissions
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array, lane_zeros
from nextsym.models.hmm.sampled.paths import filter_piece, sample_piece
from nextsym.models.hmm.sampled.variates import Counter

PIECE = 2048


def uniform_ahead(blocks: int, states: int) -> LaneArray:
    return np.full((blocks, states, WIDTH), 1 / states)


class Sweeper:
    """Passes over one stream for any particles, sharing the working space."""

    def __init__(self, family: Emissions[Any], states: int, stream: Stream) -> None:
        self._family = family
        self._states = states
        marked = marks(stream)
        self._pieces = [
            (stream[start : start + PIECE], marked[start : start + PIECE])
            for start in range(0, len(stream), PIECE)
        ]
        # A piece's beliefs, the state after it, one block's filter, and its transitions.
        self._space = lane_array(min(len(stream), PIECE) + 2 + states, states, dtype=np.float32)

    def filtered(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's `ahead` after the stream, good to single precision."""
        return self._checkpoints(transitions, emissions, len(self._pieces), tick)[-1]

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
        pieces = len(self._pieces)
        checkpoints = self._checkpoints(transitions, emissions, pieces - 1, portion(tick, 0, 0.25))
        following = np.zeros(checkpoints[0].shape)
        counts = lane_zeros(*transitions.shape[:-1])
        statistics = lane_zeros(*emissions.shape[:-1])
        for done, piece in enumerate(reversed(self._pieces), 1):
            given = (transitions, emissions, checkpoints.pop(), self._space, following)
            sample_piece(*piece, *given, counts, statistics, counter)
            tick(0.25 + 0.75 * done / pieces)
        draw_rows(counts, priors, counter, centred)
        self._family.draw(statistics, counter, centred)
        return counts, statistics

    def _checkpoints(
        self, transitions: LaneArray, emissions: LaneArray, pieces: int, tick: Tick
    ) -> list[LaneArray]:
        """`ahead` at the start, and after each of the first pieces."""
        checkpoints = [uniform_ahead(len(transitions), self._states)]
        for index in range(pieces):
            checkpoints.append(checkpoints[-1].copy())
            filter_piece(*self._pieces[index], transitions, emissions, checkpoints[-1], self._space)
            tick((index + 1) / pieces)
        return checkpoints
