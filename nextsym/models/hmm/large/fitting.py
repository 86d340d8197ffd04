"""Fitting by stepwise EM (Liang and Klein, 2009): the counts change after every run.

A fit starts from noise with a memory of a few hundred symbols, which finds structure quickly, and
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
from nextsym.models.hmm.large.kernels import PULL, Counts, Pairs, learn, rescale, trail_for
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array

SEGMENT = 256  # a longer run is cut, and each later piece starts from an even belief
_FIRST_MEMORY = 500
_MEMORIES_AT_ONCE = 12  # the unit of the counts grows by e to this power before they are rescaled
_MOVES_AT_ONCE = 1 << 28  # between ticks
_MOST_MOVES = 1 << 23  # cells in all blocks, which go to the commonest pairs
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

    def steps(self, length: int) -> int:
        """Of a fresh fit. Fewer parameters settle sooner."""
        return min(_PASSES * length, _LEAST_PASSES * length + (1 << (21 if self.clones else 18)))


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
    steps, done, trail = layout.steps(length), 0, trail_for(SEGMENT, layout.states)
    first_memory = min(_FIRST_MEMORY, length)
    while done < steps:
        order = segments[generator.permutation(len(segments))]
        reached, start, passed = done + np.diff(order).cumsum(), 0, min(done + length, steps)
        while done < passed:
            memory = first_memory * (length / first_memory) ** (done / steps)
            most = min(_MEMORIES_AT_ONCE * memory, layout.steps_at_once, steps / 32, passed - done)
            stop = int(reached.searchsorted(done + most)) + 1
            unit = learn(pairs, counts, trail, data, order[start:stop], length / memory, memory)
            for array in counts:
                rescale(array.reshape(-1, WIDTH), 1 / unit)
            start, done = stop, int(reached[stop - 1])
            tick(min(done / steps, 1))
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
    """Counts that tell the states apart."""
    states, groups, blocks = layout.states, layout.states // WIDTH, int(pairs.blocks.max()) + 1
    rows = len(pairs.shares)
    emitted = generator.standard_exponential((rows, states), np.float32)
    moves = generator.random((blocks, states, states), np.float32)
    if layout.clones:
        emitted *= PULL * pairs.shares[:, None]
        shares = np.bincount(pairs.blocks, pairs.shares)
        moves *= (2 * PULL / states * shares[:, None, None]).astype(np.float32)
    else:
        # Near even moves EM is slow to find anything, so each state starts with a few likely ones.
        emitted *= 1000 * pairs.shares[:, None]
        moves[...] = 100 * (moves**30 * 31 / states + np.eye(states) / 10)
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
    np.add.at(counts.totals, owners, counts.emitted.astype(np.float64))
    counts.left[...] = counts.moves.sum(axis=(2, 3)).reshape(counts.left.shape)
    return Fit(pairs, counts)


def _aligned(array: LaneArray) -> LaneArray:
    copy = lane_array(*array.shape[:-1], dtype=array.dtype.type)
    copy[...] = array
    return copy
