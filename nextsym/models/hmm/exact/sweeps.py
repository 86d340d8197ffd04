"""Passes over the dense table's rows in order of level: to step them, to read them, or both."""

from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import kernel, uncounted
from nextsym.data.stream import Floats
from nextsym.models.hmm.exact.lanes import LANES, exchange, weigh
from nextsym.models.hmm.exact.layout import BLOCK_ROWS, Layout, fetch
from nextsym.models.hmm.exact.reading import CELL, DIAGONAL, ROW, Counts, Indices, Priors, fold

_GROUPS, _LEVEL, _FETCHED = range(3)


class Tally(NamedTuple):
    """A reading under way."""

    emitted: Counts  # as `fold` takes them
    reach: Floats
    weights: Floats  # of the level last met
    reached: Indices  # how many _GROUPS, which _LEVEL, and how many odd rows were _FETCHED


@uncounted
def sweep(cells: Floats, layout: Layout, start: int, stop: int, rows: Indices) -> None:
    """Take these rows from one time to another. Those of lower levels must have gone ahead."""
    level, born, evens, odds = layout.level, layout.born, layout.even, layout.odd
    corner = layout.corner
    for row in rows:
        size, even = level[row], evens[row]
        for time in range(max(start, born[row]), stop):
            odd = odds[np.uint64(corner[time] - row)]
            exchange(cells, even, odd, min(size, time - size) // LANES + 1)


@kernel
def chain_probabilities(pseudocounts: Floats, length: int) -> Floats:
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
def empty_tally(layout: Layout, time: int, kinds: int) -> Tally:
    rows = layout.corner[time] + 1
    emitted = np.empty((2, layout.digits.shape[1], rows), np.int16)
    weights = np.zeros((kinds, time // 2 // LANES + 1, 2, 2, LANES))
    reached = np.zeros(3, np.int64)
    reached[_LEVEL] = -1
    return Tally(emitted, np.empty((kinds, 2, rows)), weights, reached)


@uncounted
def _add_rows(
    cells: Floats,
    layout: Layout,
    time: int,
    chain: Floats,
    backward: bool,
    rows: Indices,
    tally: Tally,
) -> None:
    """Add the group of each w, which is even[w] and odd[N − w]."""
    digits, level, born, corner = layout.digits, layout.level, layout.born, layout.corner[time]
    emitted, reach, weights, reached = tally
    groups, size, span = reached[_GROUPS], reached[_LEVEL], weights.shape[1]
    for row in rows:
        if born[row] > time:
            continue
        if level[row] != size:
            size = level[row]
            _level_weights(chain, time - size, size, backward, weights)
        even, odd = layout.even[row], layout.odd[corner - row]
        count = min(size, time - size) // LANES + 1
        for kind in range(len(chain)):
            to_0, to_1 = weigh(cells, even, odd, count, weights, 4 * span * kind)
            reach[kind, 0, groups], reach[kind, 1, groups] = to_0, to_1
        for slot in range(digits.shape[1]):
            emitted[0, slot, groups] = digits[corner - row, slot]
            emitted[1, slot, groups] = digits[row, slot]
        groups += 1
    reached[_GROUPS], reached[_LEVEL] = groups, size


@kernel
def folded(tally: Tally, priors: Priors) -> Floats:
    return fold(tally.emitted, tally.reach, tally.reached[_GROUPS], priors)


@kernel
def read(
    cells: Floats, layout: Layout, time: int, chain: Floats, priors: Priors, backward: bool
) -> Floats:
    tally = empty_tally(layout, time, len(chain))
    _add_rows(cells, layout, time, chain, backward, layout.by_level, tally)
    return folded(tally, priors)


@uncounted
def read_ahead(
    source: Floats,
    old: Layout,
    rings: Floats,
    new: Layout,
    chain: Floats,
    backward: bool,
    rows: Indices,
    tally: Tally,
) -> None:
    """Fetch these rows of a longer table into rings, step them to its end and add them up.

    Once even[w] is swept, neither it nor odd[N − w] changes again, so both can be forgotten.
    """
    start, stop, level, order = len(old.corner) - 1, len(new.corner) - 1, new.level, new.by_level
    shift = new.corner[stop] - new.corner[start]
    for first in range(0, len(rows), BLOCK_ROWS):
        block = rows[first : first + BLOCK_ROWS]
        # The first step of the block's last row meets the odd row that lies furthest on.
        furthest = (level[block[-1]] + stop - start, block[-1] + shift)
        fetched = needed = tally.reached[_FETCHED]
        while needed < len(order) and (level[order[needed]], order[needed]) <= furthest:
            needed += 1
        tally.reached[_FETCHED] = needed
        for odd in range(2):
            fetch(source, old, rings, new, order[fetched:needed] if odd else block, odd == 1)
        sweep(rings, new, start, stop, block)
        _add_rows(rings, new, stop, chain, backward, block, tally)


@kernel
def trace(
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
        sweep(cells, layout, time, time + 1, layout.by_level)
        reading = read(cells, layout, time + 1, chain, priors, backward)
        for index in range(len(reading)):
            readings[step, index] = reading[index]
