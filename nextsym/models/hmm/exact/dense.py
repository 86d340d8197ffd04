"""Path counts for two states and one run, in an array with no keys.

Name the states so that the first symbol fed is in state 0. A path is then summed up by its number
of switches s, whose parity is its current state, and by w, the emission counts of the state that
it is *not* in. Row even[w] holds s = 2r and row odd[w] holds s = 2r + 1. With N the counts of all
symbols so far, staying keeps w and switching turns it into N − w, so one step is

    even[w][r] += odd[N − w][r − 1]        odd[N − w][r] += even[w][r]

in place, for every w ≤ N. Row w has min(|w|, n − |w|) + 1 cells: about n³/6 in all for fair bits.

Each odd row meets the even rows in increasing order of |w|. So one sweep over w can take many steps
at each row, and the table crosses the memory bus once for all of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import kernel, uncounted
from nextsym.core.contract import Tick
from nextsym.data.stream import Arrays, Floats
from nextsym.models.hmm.exact.lanes import LANES, exchange, weigh
from nextsym.models.hmm.exact.reading import CELL, DIAGONAL, ROW, Counts, Indices, Priors, fold

_STEPS_PER_SWEEP = 32
# Work between ticks, in vectors visited.
_TICK_WORK = 2_000_000


class Layout(NamedTuple):
    """Where rows lie. Row numbers read w as a mixed-radix number, so N − w is a subtraction."""

    digits: Counts  # (rows, slots): w
    level: Indices  # |w|
    born: Indices  # the first time at which w ≤ N
    offset: Indices  # of even[w], in vectors; odd[w] lies offset[-1] further on
    by_level: Indices  # the rows in order of level, which is their order in memory
    corner: Indices  # the row number of N at each time
    stride: Indices  # of each slot


@dataclass(frozen=True, slots=True)
class DenseTable:
    """Never changed once returned: growing a table moves its rows anyway."""

    slots: Indices  # everything fed so far
    cells: Floats
    layout: Layout

    @classmethod
    def empty(cls) -> "DenseTable":
        # The first symbol is in either of two states, each with probability 1/2.
        cells = np.zeros(2 * LANES)
        cells[0] = 1.0
        return cls.load(np.empty(0, np.int64), {"cells": cells})

    @classmethod
    def load(cls, slots: Indices, arrays: Arrays) -> "DenseTable":
        return cls(slots, arrays["cells"], _lay_out(slots))

    def dump(self) -> Arrays:
        return {"cells": self.cells}

    def extended(self, slots: Indices, tick: Tick) -> "DenseTable":
        grown = self._with_room(slots)
        start, stop = len(self.slots), len(grown.slots)
        rows = len(grown.layout.level)
        pieces = 1 + len(grown.cells) // LANES * _STEPS_PER_SWEEP // (16 * _TICK_WORK)
        for time in range(start, stop, _STEPS_PER_SWEEP):
            until = min(time + _STEPS_PER_SWEEP, stop)
            for piece in range(pieces):
                tick(_finished(start, time + (until - time) * piece / pieces, stop))
                first, last = rows * piece // pieces, rows * (piece + 1) // pieces
                _sweep(grown.cells, grown.layout, time, until, grown.layout.by_level[first:last])
        return grown

    def traced(
        self, slots: Indices, priors: Priors, backward: bool, tick: Tick
    ) -> tuple["DenseTable", Floats]:
        """As `extended`, with a reading after every step."""
        grown = self._with_room(slots)
        start, stop = len(self.slots), len(grown.slots)
        steps = max(1, _TICK_WORK * LANES // (len(grown.cells) * len(priors.weight)))
        chain = _chain_probabilities(priors.transition, stop)
        readings = np.empty((len(slots), 1 + len(priors.weight) + len(grown.layout.stride)))
        for time in range(start, stop, steps):
            tick(_finished(start, time, stop))
            for_steps = readings[time - start : time - start + steps]
            _trace(grown.cells, grown.layout, time, chain, priors, backward, for_steps)
        return grown, readings

    def read(self, priors: Priors, backward: bool) -> Floats:
        time = len(self.slots)
        chain = _chain_probabilities(priors.transition, time)
        return _read(self.cells, self.layout, time, chain, priors, backward)

    def _with_room(self, slots: Indices) -> "DenseTable":
        slots = np.concatenate([self.slots, slots])
        layout = _lay_out(slots)
        size = 2 * LANES * layout.offset[-1]
        # A vector that straddles two cache lines costs double.
        block = np.zeros(size + LANES)
        cells = block[-block.ctypes.data // 8 % LANES :][:size]
        # One read-only view serves fresh and loaded tables, so the kernel is compiled once.
        source = self.cells.view()
        source.flags.writeable = False
        _move_rows(source, self.layout, cells, layout)
        return DenseTable(slots, cells, layout)


def _finished(start: int, time: float, stop: int) -> float:
    return (time**4 - start**4) / (stop**4 - start**4)


@kernel
def _lay_out(slots: Indices) -> Layout:
    length, width = len(slots), max(slots) + 1 if len(slots) else 1
    totals = np.zeros(width, np.int64)
    reached = np.zeros((width, length + 1), np.int64)  # when each slot reached each count
    for time in range(length):
        totals[slots[time]] += 1
        reached[slots[time], totals[slots[time]]] = time + 1
    stride = np.zeros(width, np.int64)
    rows = 1
    for slot in range(width):
        stride[slot] = rows
        rows *= totals[slot] + 1
    corner = np.zeros(length + 1, np.int64)
    for time in range(length):
        corner[time + 1] = corner[time] + stride[slots[time]]

    digits = np.zeros((rows, width), np.int16)
    level, born = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    offset, next_place = np.zeros(rows + 1, np.int64), np.zeros(length + 2, np.int64)
    for row in range(rows):
        carry = min(row, 1)
        for slot in range(width):
            digit = digits[max(row - 1, 0), slot] + carry
            carry = int(digit > totals[slot])
            digit *= 1 - carry
            digits[row, slot] = digit
            level[row] += digit
            born[row] = max(born[row], reached[slot, digit])
        next_place[level[row] + 1] += 1
    born[0] = 1  # nothing switches before the first symbol
    for size in range(length):
        next_place[size + 1] += next_place[size]
    by_level = np.zeros(rows, np.int64)
    for row in range(rows):
        by_level[next_place[level[row]]] = row
        next_place[level[row]] += 1
    for placed in by_level:
        offset[placed] = offset[rows]
        offset[rows] += min(level[placed], length - level[placed]) // LANES + 1
    return Layout(digits, level, born, offset, by_level, corner, stride)


@kernel
def _move_rows(source: Floats, old: Layout, target: Floats, new: Layout) -> None:
    digits, old_offset, new_offset, stride = old.digits, old.offset, new.offset, new.stride
    level, length = old.level, len(old.corner) - 1
    for parity in range(2):
        for row in old.by_level:
            moved = 0
            for slot in range(digits.shape[1]):
                moved += digits[row, slot] * stride[slot]
            origin = np.uint64(LANES * (parity * old_offset[-1] + old_offset[row]))
            destination = np.uint64(LANES * (parity * new_offset[-1] + new_offset[moved]))
            count = min(level[row], length - level[row]) // LANES + 1
            for cell in range(np.uint64(LANES * count)):
                target[destination + cell] = source[origin + cell]


@uncounted
def _sweep(cells: Floats, layout: Layout, start: int, stop: int, rows: Indices) -> None:
    """Take these rows from one time to another. Those of lower levels must have gone ahead."""
    level, born, offset, corner = layout.level, layout.born, layout.offset, layout.corner
    half = offset[-1]
    for row in rows:
        size, even = level[row], offset[row]
        for time in range(max(start, born[row]), stop):
            odd = half + offset[np.uint64(corner[time] - row)]
            exchange(cells, even, odd, min(size, time - size) // LANES + 1)


@kernel
def _chain_probabilities(pseudocounts: Floats, length: int) -> Floats:
    """The prior probability that a state stays and leaves so often, in one given order."""
    chain = np.empty((len(pseudocounts), length // 2 + 2, length + 2))
    for kind in range(len(pseudocounts)):
        leaving, staying = pseudocounts[kind, CELL], pseudocounts[kind, DIAGONAL]
        either, never_staying = pseudocounts[kind, ROW], 1.0
        for leaves in range(chain.shape[1]):
            probability = never_staying
            for stays in range(length + 2 - leaves):
                chain[kind, leaves, stays] = probability
                probability *= (staying + stays) / (either + stays + leaves)
            never_staying *= (leaving + leaves) / (either + leaves)
    return chain


@uncounted
def _level_weights(chain: Floats, in_0: int, in_1: int, backward: bool, weights: Floats) -> None:
    """For paths with these visits, the probability of each cell's path and then each next state.

    Fed backward, a path's switches point the other way and it is state 0 that moves next.
    """
    for kind in range(len(chain)):
        for parity in range(2):
            moving = 0 if backward else parity
            # Cells past these are zero, so whatever weights they were left with are harmless.
            for r in range(min(in_0, in_1 - parity + 1)):
                state_0 = (r if backward else r + parity, in_0 - r - 1)
                state_1 = (r + parity if backward else r, in_1 - r - parity)
                (leaves, stays), resting = (state_1, state_0) if moving else (state_0, state_1)
                other = chain[kind, resting[0], resting[1]]
                block, lane = r // LANES, r % LANES
                weights[kind, block, parity, moving, lane] = other * chain[kind, leaves, stays + 1]
                weights[kind, block, parity, 1 - moving, lane] = (
                    other * chain[kind, leaves + 1, stays]
                )


@kernel
def _read(
    cells: Floats, layout: Layout, time: int, chain: Floats, priors: Priors, backward: bool
) -> Floats:
    digits, level, born, offset = layout.digits, layout.level, layout.born, layout.offset
    corner, kinds, width = layout.corner[time], len(chain), digits.shape[1]
    emitted = np.empty((2, width, corner + 1), np.int16)
    reach = np.empty((kinds, 2, corner + 1))
    span = time // 2 // LANES + 1
    weights = np.zeros((kinds, span, 2, 2, LANES))
    groups, size = 0, -1
    for row in layout.by_level:
        if born[row] > time:
            continue
        if level[row] != size:
            size = level[row]
            _level_weights(chain, time - size, size, backward, weights)
        even, odd = offset[row], offset[-1] + offset[corner - row]
        count = min(size, time - size) // LANES + 1
        for kind in range(kinds):
            to_0, to_1 = weigh(cells, even, odd, count, weights, 4 * span * kind)
            reach[kind, 0, groups], reach[kind, 1, groups] = to_0, to_1
        for slot in range(width):
            emitted[0, slot, groups] = digits[corner - row, slot]
            emitted[1, slot, groups] = digits[row, slot]
        groups += 1
    return fold(emitted, reach, groups, priors)


@kernel
def _trace(
    cells: Floats,
    layout: Layout,
    start: int,
    chain: Floats,
    priors: Priors,
    backward: bool,
    readings: Floats,
) -> None:
    for step in range(len(readings)):
        time = start + step
        _sweep(cells, layout, time, time + 1, layout.by_level)
        reading = _read(cells, layout, time + 1, chain, priors, backward)
        for index in range(len(reading)):
            readings[step, index] = reading[index]
