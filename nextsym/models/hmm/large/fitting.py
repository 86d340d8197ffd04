"""Fitting by stepwise EM (Liang and Klein, 2009): the counts change after every run.

A fit starts from noise with a memory of a few runs, which finds structure quickly, and
lengthens it to all the data, which settles the counts. Nothing here depends on the order of the
codes: pairs are numbered as they first appear.

Data begin with one entry that is only the context of the next.
"""

from dataclasses import dataclass
from math import inf
from typing import Self

import numpy as np

from nextsym.core.contract import Tick
from nextsym.data.stream import BREAK, Arrays, Codes, Integers
from nextsym.models.hmm.large.filtering import Counts, Pairs, trail_for
from nextsym.models.hmm.large.learning import add_rows, learn, rescale
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array

SEGMENT = 256  # a longer run is cut, and each later piece starts from an even belief
_MEMORIES_AT_ONCE = 12  # the unit of the counts grows by e to this power before they are rescaled
_MOVES_AT_ONCE = 1 << 28  # between ticks
_MOST_MOVES = 1 << 22  # cells in all blocks, which go to the commonest pairs
_NOISE, _STAYING = 300, 0.15  # at the start of a fit: the counts of a state, and a share that stay
_PASSES, _LEAST_PASSES = 8, 2


@dataclass(frozen=True, slots=True)
class Layout:
    symbols: int
    states: int  # a multiple of `WIDTH`; with clones, for each symbol
    clones: bool

    @property
    def contexts(self) -> int:
        """With clones: a break, a gap and each symbol."""
        return self.symbols - BREAK if self.clones else 1

    @property
    def most_blocks(self) -> int:
        return max(_MOST_MOVES // self.states**2, 256) if self.clones else 1

    @property
    def steps_at_once(self) -> int:
        return _MOVES_AT_ONCE // max(self.states, 64) ** 2

    def work(self, length: int) -> int:
        """Of a fresh fit, in likely states. A step counts a quarter of all the states besides.

        So a fit whose states stay vague, which is of little use, makes fewer passes.
        """
        # Fewer parameters settle sooner.
        steps = min(_PASSES * length, _LEAST_PASSES * length + (1 << (21 if self.clones else 18)))
        return steps * self.states * 3 // 4

    def memory(self, length: int, progress: float) -> float:
        """In symbols. Noisy emissions say less in each step, so there it lingers near its start."""
        first, lingering = (500, 1) if self.clones else (2000, 3)
        return float(length * min(first / length, 1) ** (1 - progress**lingering))


@dataclass(frozen=True, slots=True)
class Fit:
    """Never changed once it is made, so states share it."""

    pairs: Pairs
    counts: Counts

    def dump(self) -> Arrays:
        return self.pairs._asdict() | self.counts._asdict()

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        pairs = Pairs(*(arrays[name].copy() for name in Pairs._fields))
        return cls(pairs, Counts(*(_aligned(arrays[name]) for name in Counts._fields)))


def fresh_fit(layout: Layout, data: Codes, generator: np.random.Generator, tick: Tick) -> Fit:
    pairs = _pairs_in(layout, data)
    counts, segments = _noise(layout, pairs, generator), _segments(data)
    length = int(np.diff(segments).sum())
    trail = trail_for(SEGMENT, layout.states)
    work, done, waiting = layout.work(length), 0, segments[:0]
    while done < work:
        if len(waiting) == 0:
            waiting = segments[generator.permutation(len(segments))]
        memory = layout.memory(length, done / work)
        most = min(_MEMORIES_AT_ONCE * memory, layout.steps_at_once, length / 4)
        reached = np.diff(waiting[: int(most) + 1]).cumsum()
        some, waiting = np.split(waiting, [reached.searchsorted(most) + 1])
        unit, likely = learn(pairs, counts, trail, data, some, length / memory, memory)
        for array in counts:
            rescale(array.reshape(-1, WIDTH), 1 / unit)
        done += likely + int(reached[len(some) - 1]) * layout.states // 4
        tick(min(done / work, 1))
    return _summed(layout, pairs, counts)


def extended_fit(layout: Layout, fit: Fit, data: Codes, tick: Tick) -> Fit:
    """With the expected counts of new data added. Pairs that the fit has not seen are left out."""
    counts, segments = Counts(*map(_aligned, fit.counts)), _segments(data)
    trail, reached = trail_for(SEGMENT, layout.states), np.diff(segments).cumsum()
    cuts = np.flatnonzero(np.diff(reached // layout.steps_at_once)) + 1
    for index, some in enumerate(np.split(segments, cuts)):
        learn(fit.pairs, counts, trail, data, some, 1.0, inf)
        tick((index + 1) / (len(cuts) + 1))
    return _summed(layout, fit.pairs, counts)


def _segments(data: Codes) -> Integers:
    """Rows of a start and a stop."""
    breaks = np.flatnonzero(data[1:] == BREAK) + 1
    starts, stops = np.append(1, breaks + 1), np.append(breaks, len(data))
    pieces = -((starts - stops) // SEGMENT)
    within = np.arange(pieces.sum()) - (pieces.cumsum() - pieces).repeat(pieces)
    starts = starts.repeat(pieces) + SEGMENT * within
    return np.column_stack((starts, np.minimum(starts + SEGMENT, stops.repeat(pieces))))


def _pairs_in(layout: Layout, data: Codes) -> Pairs:
    size, present = layout.symbols, data[1:] >= 0
    codes = data[1:][present]
    contexts = (data[:-1][present].astype(np.int64) - BREAK) * layout.clones
    keys, firsts, times = np.unique(contexts * size + codes, return_index=True, return_counts=True)
    order = firsts.argsort()
    rows, times, owners = order.argsort() + 1, times[order], keys[order] // size
    blocks = np.full(len(keys) + 1, int(not layout.clones))
    if layout.clones:
        commonest = np.argsort(-times, kind="stable")[: layout.most_blocks]
        commonest = commonest[times[commonest] > 1]
        blocks[commonest + 1] = np.arange(len(commonest)) + 1
    # Witten–Bell: a context escapes to the symbols' frequencies once for each kind of successor.
    kinds = np.bincount(owners, minlength=layout.contexts).clip(1)
    totals = np.bincount(owners, times, layout.contexts) + kinds
    return Pairs(
        np.append(keys, layout.contexts * size),
        np.append(rows, 0),
        blocks,
        np.append(0.0, times / totals[owners]),
        kinds / totals,
        (np.bincount(codes, minlength=size) + 0.5) / (len(codes) + size / 2),
    )


def _noise(layout: Layout, pairs: Pairs, generator: np.random.Generator) -> Counts:
    """Counts that tell the states apart.

    Even moves forget the past, and leave EM nothing to improve on. So each state starts with a few
    likely ones, and some chance of staying as it is.
    """
    states, groups, blocks = layout.states, layout.states // WIDTH, int(pairs.blocks.max()) + 1
    rows, weights = len(pairs.shares), _NOISE * np.bincount(pairs.blocks, pairs.shares)
    emitted = generator.standard_exponential((rows, states), np.float32)
    emitted *= _NOISE * pairs.shares[:, None]
    # Under a half, the power would be so small that arithmetic slows.
    moves = generator.random((blocks, states, states), np.float32).clip(0.5) ** 30
    moves *= 31 / states
    moves += np.eye(states, dtype=np.float32) * _STAYING
    moves *= weights[:, None, None].astype(np.float32)
    moves[0] = 0
    counts = Counts(
        _aligned(emitted.reshape(rows, groups, WIDTH)),
        lane_array(layout.contexts, groups),
        _aligned(moves.reshape(blocks, states, groups, WIDTH)),
        lane_array(blocks, groups, dtype=np.float32),
        _aligned(np.zeros((1, groups, WIDTH), np.float32)),
    )
    return _summed(layout, pairs, counts).counts


def _summed(layout: Layout, pairs: Pairs, counts: Counts) -> Fit:
    """With the sums made exact, so that a forecast adds up to 1."""
    owners = np.zeros(len(pairs.shares), np.int64)
    owners[pairs.rows[:-1]] = pairs.keys[:-1] // layout.symbols
    counts.totals.fill(0)
    if len(pairs.shares) > 1:  # so that short data, which are never fitted, compile nothing
        add_rows(counts.totals, owners, counts.emitted)
    counts.left[...] = counts.moves.sum(axis=(2, 3)).reshape(counts.left.shape)
    return Fit(pairs, counts)


def _aligned(array: LaneArray) -> LaneArray:
    copy = lane_array(*array.shape[:-1], dtype=array.dtype.type)
    copy[...] = array
    return copy
