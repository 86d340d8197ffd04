"""Path counts for two states and one run, in an array with no keys.

Name the states so that the first symbol fed is in state 0. A path is then summed up by its number
of switches s, whose parity is its current state, and by w, the emission counts of the state that
it is *not* in. Row even[w] holds s = 2r and row odd[w] holds s = 2r + 1. With N the counts of all
symbols so far, staying keeps w and switching turns it into N − w, so one step is

    even[w][r] += odd[N − w][r − 1]        odd[N − w][r] += even[w][r]

in place, for every w ≤ N. Row w has min(|w|, n − |w|) + 1 cells: about n³/6 in all for fair bits.

Each odd row meets the even rows in increasing order of |w|. So one sweep over w can take many steps
at each row, and the table crosses the memory bus once for all of them.

Growing a table moves its rows, and first touching that much memory costs as much as dozens of
steps. So a table keeps a few new symbols as a *tail*, and is read as if they had been fed: a
sweep takes its rows through a small ring. The cells are never written, so any number of longer
tables share them, and the sums are the very same as if they had been moved.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nextsym.core.contract import Tick, no_tick, portion
from nextsym.data.stream import Arrays, Floats
from nextsym.models.hmm.exact import sweeps
from nextsym.models.hmm.exact.lanes import LANES
from nextsym.models.hmm.exact.layout import Layout, fetch, in_rings, lay_out, room_for
from nextsym.models.hmm.exact.reading import Indices, Priors

_STEPS_PER_SWEEP = 32
# Work between ticks, in vectors visited.
_TICK_WORK = 2_000_000
# Each reading repeats the tail's steps, so √(2m) of them balance a move that costs m steps. Into
# fresh memory m is up to 250, but a small table moves into what the allocator has at hand.
_LARGE_BYTES, _LARGE_TAIL, _SMALL_TAIL = 4 << 20, 22, 2
# Over many distinct symbols a few steps multiply the table, and would be too much to repeat.
_TAIL_GROWTH = 1.5


@dataclass(frozen=True, slots=True)
class DenseTable:
    """Never changed once returned."""

    slots: Indices  # everything fed so far
    cells: Floats  # before the tail
    layout: Layout  # of the cells
    ahead: Layout | None = None  # of the table after the tail, where that is known already

    @classmethod
    def empty(cls) -> "DenseTable":
        # The first symbol is in either of two states, each with probability 1/2.
        cells, slots = np.zeros(2 * LANES), np.empty(0, np.int64)
        cells[0] = 1.0
        return cls(slots, cells, lay_out(slots))

    @classmethod
    def load(cls, slots: Indices, arrays: Arrays) -> "DenseTable":
        return cls(slots, arrays["cells"], lay_out(slots[: arrays["swept"][0]]))

    def dump(self) -> Arrays:
        return {"cells": self.cells, "swept": np.array([self._swept])}

    def extended(self, slots: Indices, tick: Tick) -> "DenseTable":
        slots = np.concatenate([self.slots, slots])
        layout = lay_out(slots)
        if self._keeps_tail(layout):
            return DenseTable(slots, self.cells, self.layout, layout)
        return DenseTable(slots, self._moved(layout, len(slots), tick), layout)

    def traced(
        self, slots: Indices, priors: Priors, backward: bool, tick: Tick
    ) -> tuple["DenseTable", Floats]:
        """As `extended`, with a reading after every step."""
        slots = np.concatenate([self.slots, slots])
        start, stop, layout = len(self.slots), len(slots), lay_out(slots)
        if stop == start + 1 and self._keeps_tail(layout):
            grown = DenseTable(slots, self.cells, self.layout, layout)
            return grown, grown.read(priors, backward, tick)[None]
        cells = self._moved(layout, start, portion(tick, 0, 0))
        steps = max(1, _TICK_WORK * LANES // (len(cells) * len(priors.weight)))
        chain = sweeps.chain_probabilities(priors.transition, stop)
        readings = np.empty((stop - start, 1 + len(priors.weight) + len(layout.stride)))
        for time in range(start, stop, steps):
            tick(_finished(start, time, stop))
            for_steps = readings[time - start : time - start + steps]
            sweeps.trace(cells, layout, time, chain, priors, backward, for_steps)
        return DenseTable(slots, cells, layout), readings

    def read(self, priors: Priors, backward: bool, tick: Tick = no_tick) -> Floats:
        time = len(self.slots)
        chain = sweeps.chain_probabilities(priors.transition, time)
        if time == self._swept:
            return sweeps.read(self.cells, self.layout, time, chain, priors, backward)
        ahead = self.ahead or lay_out(self.slots)
        layout = in_rings(ahead, time - self._swept)
        rings, tally = room_for(layout), sweeps.empty_tally(layout, time, len(chain))
        for finished, rows in _pieces(ahead):
            tick(finished)
            sweeps.read_ahead(*self._source, rings, layout, chain, backward, rows, tally)
        return sweeps.folded(tally, priors)

    @property
    def _swept(self) -> int:
        return len(self.layout.corner) - 1

    @property
    def _source(self) -> tuple[Floats, Layout]:
        """One read-only view serves fresh and loaded cells, so kernels are compiled once."""
        source = self.cells.view()
        source.flags.writeable = False
        return source, self.layout

    def _keeps_tail(self, longer: Layout) -> bool:
        tail = len(longer.corner) - len(self.layout.corner)
        longest = _LARGE_TAIL if self.cells.nbytes >= _LARGE_BYTES else _SMALL_TAIL
        return tail <= longest and longer.vectors <= _TAIL_GROWTH * self.layout.vectors

    def _moved(self, layout: Layout, stop: int, tick: Tick) -> Floats:
        """New cells in that layout, swept up to a time."""
        cells, start = room_for(layout), self._swept
        for _, rows in _pieces(layout):
            tick(0.0)
            for odd in (False, True):
                fetch(*self._source, cells, layout, rows, odd)
        for time in range(start, stop, _STEPS_PER_SWEEP):
            until = min(time + _STEPS_PER_SWEEP, stop)
            for finished, rows in _pieces(layout):
                tick(_finished(start, time + (until - time) * finished, stop))
                sweeps.sweep(cells, layout, time, until, rows)
        return cells


def _pieces(layout: Layout) -> Iterator[tuple[float, Indices]]:
    """The rows to sweep between ticks, each after the share that came before."""
    rows, count = layout.by_level, 1 + layout.vectors * _STEPS_PER_SWEEP // (16 * _TICK_WORK)
    for piece in range(count):
        yield piece / count, rows[len(rows) * piece // count : len(rows) * (piece + 1) // count]


def _finished(start: int, time: float, stop: int) -> float:
    return (time**4 - start**4) / (stop**4 - start**4)
