"""Filtering and stepwise EM, on counts that are never normalised.

In context c, state i gives symbol y and then moves to state j:

    P(y | c, i)    = (emitted[row, i] + PULL · q(y | c)) / (totals[c, i] + PULL)
    P(j | c, i, y) = (moves[block, i, j] + LEAK / M) / (left[block, i] + LEAK)

q ignores the state. The pair (c, y) picks the row, and the row picks the block. Row 0 and block 0
stay empty, for pairs that have none of their own. With *clones* the context is the last symbol, so
each symbol has M states to itself. Without, there is one context and one block: an ordinary HMM.

A step skips the unlikely states, and so costs M times the number of likely ones. An axis of states
is stored as (M / WIDTH, WIDTH).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    LaneArray,
    double,
    helper,
    if_less,
    lane_array,
    load,
    single,
    store,
    total,
)

PULL, LEAK = 3.0, 0.03  # in counts
# States with less of the belief than this are skipped.
_UNLIKELY, _UNLIKELY_IN_EM = 1e-6, 1e-4
_FORGOTTEN = 1e-12  # a smaller count becomes zero, before it is so small that arithmetic slows


class Pairs(NamedTuple):
    """The pairs of a context and a symbol that a fit has seen."""

    keys: Integers  # context · ℓ + symbol, ascending, and then one larger than any
    rows: Integers  # of each key
    blocks: Integers  # of each row
    # q(y | c) = shares[row] + escapes[c] · frequencies[y]
    shares: Floats
    escapes: Floats
    frequencies: Floats


class Counts(NamedTuple):
    """Expected counts, in single precision except for `totals`."""

    emitted: LaneArray  # (rows, states)
    totals: LaneArray  # (contexts, states): the sum of a context's rows
    moves: LaneArray  # (blocks, M, states)
    left: LaneArray  # (blocks, states): the sum of a state's moves
    first: LaneArray  # (1, states): at the start of a run


class Trail(NamedTuple):
    """Scratch space: what each step of a forward pass leaves for the backward one."""

    beliefs: LaneArray  # (steps + 1, states): P(state | the symbols before)
    flows: LaneArray  # (steps, states): P(state, symbol | those before) / (left + LEAK)
    masses: LaneArray  # (steps, states): that chance itself, and later P(state | all symbols)
    futures: LaneArray  # (steps + 1, states): P(state | all symbols) / belief
    likely: NDArray[np.int64]  # (steps, M + 1): the states not skipped, and last their number
    rows: Integers


def trail_for(steps: int, states: int) -> Trail:
    arrays = lane_array(4, steps + 1, states // WIDTH, dtype=np.float32)
    likely, rows = np.empty((steps, states + 1), np.int64), np.empty(steps, np.int64)
    return Trail(arrays[0], arrays[1], arrays[2], arrays[3], likely, rows)


@helper
def _context(pairs: Pairs, previous: int) -> int:
    return previous - BREAK if len(pairs.escapes) > 1 else 0


@helper
def _place(keys: Integers, key: int) -> int:
    """Of the first key that is no smaller."""
    low, size = 0, len(keys)
    while size > 1:
        half = size >> 1
        low += half * (keys[low + half - 1] < key)
        size -= half
    return low


@helper
def _begin(counts: Counts, beliefs: LaneArray, starts_run: bool, unit: float) -> None:
    """Set the first belief: as runs start, or else even."""
    groups = beliefs.shape[1]
    for group in range(groups):
        seen = load(counts.first, (0, group)) * starts_run
        store(beliefs, (0, group), seen + unit * LEAK / (groups * WIDTH))
    _normalise(beliefs, 0)


@helper
def _normalise(array: LaneArray, at: int) -> None:
    mass = single(0)
    for group in range(array.shape[1]):
        mass += load(array, (at, group))
    scale = 1 / total(mass)
    for group in range(array.shape[1]):
        store(array, (at, group), load(array, (at, group)) * scale)


@helper
def _step(
    pairs: Pairs,
    counts: Counts,
    trail: Trail,
    at: int,
    to: int,
    previous: int,
    code: int,
    unit: float,
    unlikely: float,
) -> float:
    """Take belief `at` over one entry to belief `to`. Returns its chance. A count is `unit`."""
    groups, context, row, floor = trail.beliefs.shape[1], _context(pairs, previous), 0, 0.0
    states, pull, leak = groups * WIDTH, unit * PULL, unit * LEAK
    if code >= 0:
        key = context * len(pairs.frequencies) + code
        place = _place(pairs.keys, key)
        row = pairs.rows[place] * (pairs.keys[place] == key)
        floor = pull * (pairs.shares[row] + pairs.escapes[context] * pairs.frequencies[code])
    block, trail.rows[at] = pairs.blocks[row], row
    before, after, flowing = double(0), double(0), single(0)
    for group in range(groups):
        mass = double(load(trail.beliefs, (at, group)))
        before += mass
        if code >= 0:
            seen = double(load(counts.emitted, (row, group))) + floor
            mass *= seen / (load(counts.totals, (context, group)) + pull)
        after += mass
        flow = single(mass) / (load(counts.left, (block, group)) + leak)
        flowing += flow
        store(trail.masses, (at, group), mass)
        store(trail.flows, (at, group), flow)
    chance: float = total(after) / total(before)
    count, least = 0, np.float32(unlikely * chance)
    for group in range(groups):
        for lane in range(WIDTH):
            trail.likely[at, count] = group * WIDTH + lane
            count += trail.masses[at, group, lane] > least
    trail.likely[at, states] = count
    leaked = total(flowing) * leak / states
    for group in range(groups):
        arrived = single(leaked)
        for index in range(count):
            state = trail.likely[at, index]
            flow = trail.flows[at, state // WIDTH, state % WIDTH]
            arrived += load(counts.moves, (block, state, group)) * flow
        store(trail.beliefs, (to, group), arrived)
    _normalise(trail.beliefs, to)
    return chance


@helper
def _forecast(pairs: Pairs, counts: Counts, trail: Trail, previous: int, out: Floats) -> None:
    size, context, groups = len(out), _context(pairs, previous), trail.beliefs.shape[1]
    mass = pulled = 0.0
    for group in range(groups):
        belief = double(load(trail.beliefs, (0, group)))
        mass += total(belief)
        pulled += PULL * total(belief / (load(counts.totals, (context, group)) + PULL))
    for code in range(size):
        out[code] = pulled / mass * pairs.escapes[context] * pairs.frequencies[code]
    for place in range(
        _place(pairs.keys, context * size), _place(pairs.keys, (context + 1) * size)
    ):
        row, own = pairs.rows[place], double(0)
        for group in range(groups):
            seen = double(load(trail.beliefs, (0, group))) * load(counts.emitted, (row, group))
            own += seen / (load(counts.totals, (context, group)) + PULL)
        out[pairs.keys[place] - context * size] += (total(own) + pulled * pairs.shares[row]) / mass


@uncounted
def filter_each(
    pairs: Pairs,
    counts: Counts,
    trail: Trail,
    belief: LaneArray,
    last: int,
    codes: Codes,
    stops: Integers,
    logs: Floats,
    forecasts: Floats,
) -> None:
    """Follow each piece from the belief that came after the entry `last`, which a break overrides.

    Fills the logs, and the forecasts if there are any. The trail's first belief is the final one.
    """
    start = 0
    for piece in range(len(stops)):
        previous = last
        for group in range(len(belief)):
            store(trail.beliefs, (0, group), load(belief, (group,)))
        if last == BREAK:
            _begin(counts, trail.beliefs, True, 1.0)
        for index in range(start, stops[piece]):
            code, logs[index] = codes[index], 0.0
            if code == BREAK:
                _begin(counts, trail.beliefs, True, 1.0)
            else:
                chance = _step(pairs, counts, trail, 0, 0, previous, code, 1.0, _UNLIKELY)
                logs[index] = np.log(chance)
            previous = code
        if len(forecasts):
            _forecast(pairs, counts, trail, previous, forecasts[piece])
        start = stops[piece]


@helper
def _reach(counts: Counts, trail: Trail, at: int, block: int, state: int, leak: float) -> float:
    """Σ_j (moves + leak) · future, over the state's moves at this step."""
    reached = single(0)
    for group in range(trail.futures.shape[1]):
        moves = load(counts.moves, (block, state, group)) + leak
        reached += moves * load(trail.futures, (at + 1, group))
    found: float = total(reached)
    return found


@helper
def _smooth(pairs: Pairs, counts: Counts, trail: Trail, steps: int, leak: float) -> None:
    """The backward pass, which turns the masses into P(state | all symbols)."""
    groups = trail.beliefs.shape[1]
    for group in range(groups):
        store(trail.futures, (steps, group), 1.0)
    for at in range(steps - 1, -1, -1):
        block = pairs.blocks[trail.rows[at]]
        for group in range(groups):
            store(trail.masses, (at, group), 0.0)
        for index in range(trail.likely[at, groups * WIDTH]):
            state = trail.likely[at, index]
            cell = at, state // WIDTH, state % WIDTH
            trail.masses[cell] = trail.flows[cell] * _reach(counts, trail, at, block, state, leak)
        _normalise(trail.masses, at)
        for group in range(groups):
            future = load(trail.masses, (at, group)) / load(trail.beliefs, (at, group))
            store(trail.futures, (at, group), future)


@helper
def _add(array: LaneArray, row: int, trail: Trail, at: int, weight: float) -> None:
    for group in range(array.shape[1]):
        gained = load(trail.masses, (at, group)) * weight
        store(array, (row, group), load(array, (row, group)) + gained)


@helper
def _count_moves(
    counts: Counts, trail: Trail, at: int, block: int, leak: float, weight: float
) -> None:
    groups = trail.beliefs.shape[1]
    for index in range(trail.likely[at, groups * WIDTH]):
        state = trail.likely[at, index]
        mass = trail.masses[at, state // WIDTH, state % WIDTH]
        if mass > _UNLIKELY_IN_EM:
            counts.left[block, state // WIDTH, state % WIDTH] += weight * mass
            # An earlier step may have added to these moves, so their reach is found again.
            scale = weight * mass / _reach(counts, trail, at, block, state, leak)
            for group in range(groups):
                moves = load(counts.moves, (block, state, group))
                gained = (moves + leak) * load(trail.futures, (at + 1, group)) * scale
                store(counts.moves, (block, state, group), moves + gained)


@uncounted
def learn(
    pairs: Pairs,
    counts: Counts,
    trail: Trail,
    codes: Codes,
    segments: Integers,
    weight: float,
    memory: float,
) -> tuple[float, int]:
    """A step of EM for each (start, stop), which holds no break and has an entry before it.

    A segment's expected counts are added with this weight, and older ones fade by a factor e over
    `memory` symbols. In fact newer ones grow: returns the unit in which the counts are left,
    and how many states were likely over all the steps, which measures the work.
    """
    unit, likely = 1.0, 0
    for segment in range(len(segments)):
        start, stop = segments[segment, 0], segments[segment, 1]
        starts_run, leak = codes[start - 1] == BREAK, unit * LEAK / counts.moves.shape[1]
        _begin(counts, trail.beliefs, starts_run, unit)
        for at in range(stop - start):
            previous, code = codes[start + at - 1], codes[start + at]
            _step(pairs, counts, trail, at, at + 1, previous, code, unit, _UNLIKELY_IN_EM)
        _smooth(pairs, counts, trail, stop - start, leak)
        if starts_run:
            _add(counts.first, 0, trail, 0, unit * weight)
        for at in range(stop - start):
            row, context = trail.rows[at], _context(pairs, codes[start + at - 1])
            likely += trail.likely[at, counts.moves.shape[1]]
            if row > 0:
                _add(counts.emitted, row, trail, at, unit * weight)
                _add(counts.totals, context, trail, at, unit * weight)
            if pairs.blocks[row] > 0:
                _count_moves(counts, trail, at, pairs.blocks[row], leak, unit * weight)
        unit *= np.exp((stop - start) / memory)
    return unit, likely


@kernel
def rescale(lanes: LaneArray, factor: float) -> None:
    for index in range(len(lanes)):
        scaled = load(lanes, (index,)) * factor
        store(lanes, (index,), if_less(scaled, _FORGOTTEN, 0.0, scaled))


@kernel
def add_rows(sums: LaneArray, owners: Integers, rows: LaneArray) -> None:
    for row, owner in enumerate(owners):
        for group in range(rows.shape[1]):
            store(sums, (owner, group), load(sums, (owner, group)) + load(rows, (row, group)))
