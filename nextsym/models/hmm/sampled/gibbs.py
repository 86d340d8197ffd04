"""Gibbs sweeps over all the data: filter forward, sample the path backward, draw the rows.

Long data are cut into pieces. A first pass keeps the filter at the start of each, and the
backward pass filters each piece again, so memory is one piece's and ticks fall between pieces.

Longer data still are cut into a few segments, whose paths are drawn apart, as if each were a run.
That loses a handful of transitions in many thousands, and lets threads share one block's sweep.
"""

import numpy as np

from nextsym.core.contract import Tick, portion
from nextsym.core.threads import side_by_side
from nextsym.data.stream import Stream, marks
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array, lane_zeros
from nextsym.models.hmm.sampled.paths import filter_piece, sample_piece
from nextsym.models.hmm.sampled.variates import Counter, counter_for

PIECE = 2048
_LEAST_SEGMENT = 2 * PIECE
_MOST_SEGMENTS = 8


def uniform_ahead(blocks: int, states: int) -> LaneArray:
    return np.full((blocks, states, WIDTH), 1 / states)


def working_space(states: int, length: int) -> LaneArray:
    """A piece's beliefs, the state after it, one block's filter, and its transitions."""
    return lane_array(min(length, PIECE) + 2 + states, states, dtype=np.float32)


def even_cuts(length: int, least: float, most: int) -> list[slice]:
    """As many as have the least length, up to the most. A power of two, to divide among cores."""
    count = 1 << int(min(max(length // least, 1), most)).bit_length() - 1
    return [slice(length * cut // count, length * (cut + 1) // count) for cut in range(count)]


def segments(length: int) -> list[slice]:
    return even_cuts(length, _LEAST_SEGMENT, _MOST_SEGMENTS)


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
        return self._checkpoints(transitions, emissions, len(self._pieces), tick)[-1]

    def next_state(self, transitions: LaneArray, emissions: LaneArray, tick: Tick) -> LaneArray:
        """Each particle's distribution of the hidden state after the stream."""
        ahead = self.filtered(transitions, emissions, tick)
        ahead /= ahead.sum(axis=1, keepdims=True)
        return ahead

    def tallies(
        self, transitions: LaneArray, emissions: LaneArray, counter: Counter, tick: Tick
    ) -> tuple[LaneArray, LaneArray]:
        """The transition counts and the emissions' statistics of a path drawn for each particle."""
        pieces = len(self._pieces)
        checkpoints = self._checkpoints(transitions, emissions, pieces - 1, portion(tick, 0, 0.25))
        following = np.zeros(checkpoints[0].shape)
        counts = lane_zeros(*transitions.shape[:-1])
        statistics = lane_zeros(*emissions.shape[:-1])
        for done, piece in enumerate(reversed(self._pieces), 1):
            given = (transitions, emissions, checkpoints.pop(), self._space, following)
            sample_piece(*piece, *given, counts, statistics, counter)
            tick(0.25 + 0.75 * done / pieces)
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


def tallies_in_segments(
    stream: Stream, transitions: LaneArray, emissions: LaneArray, counter: Counter, tick: Tick
) -> tuple[LaneArray, LaneArray]:
    """As `Sweeper.tallies`. The segments' draws are keyed on the counter, which does not move."""

    def tallies(span: slice, span_tick: Tick) -> tuple[LaneArray, LaneArray]:
        own = counter_for(int(counter[0]), span.start)
        sweeper = Sweeper(transitions.shape[1], stream[span])
        return sweeper.tallies(transitions, emissions, own, span_tick)

    found = side_by_side(tallies, segments(len(stream)), tick, are_long=True)
    counts, statistics = found[0]
    for more_counts, more_statistics in found[1:]:
        counts += more_counts
        statistics += more_statistics
    return counts, statistics
