"""Filtering, on counts that are never normalised.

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

from nextsym.core.compilation import uncounted
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    LaneArray,
    double,
    helper,
    lane_array,
    load,
    single,
    store,
    total,
)

PULL, LEAK = 3.0, 0.03  # in counts
_UNLIKELY = 1e-6  # states with less of the belief are skipped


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
def context_after(pairs: Pairs, previous: int) -> int:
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
def begin(counts: Counts, beliefs: LaneArray, starts_run: bool, unit: float) -> None:
    """Set the first belief: as runs start, or else even."""
    groups = beliefs.shape[1]
    for group in range(groups):
        seen = load(counts.first, (0, group)) * starts_run
        store(beliefs, (0, group), seen + unit * LEAK / (groups * WIDTH))
    normalise(beliefs, 0)


@helper
def normalise(array: LaneArray, at: int) -> None:
    mass = single(0)
    for group in range(array.shape[1]):
        mass += load(array, (at, group))
    scale = 1 / total(mass)
    for group in range(array.shape[1]):
        store(array, (at, group), load(array, (at, group)) * scale)


@helper
def step(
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
    groups, context, row, floor = trail.beliefs.shape[1], context_after(pairs, previous), 0, 0.0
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
    normalise(trail.beliefs, to)
    return chance


@helper
def _forecast(pairs: Pairs, counts: Counts, trail: Trail, previous: int, out: Floats) -> None:
    size, context, groups = len(out), context_after(pairs, previous), trail.beliefs.shape[1]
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
            begin(counts, trail.beliefs, True, 1.0)
        for index in range(start, stops[piece]):
            code, logs[index] = codes[index], 0.0
            if code == BREAK:
                begin(counts, trail.beliefs, True, 1.0)
            else:
                chance = step(pairs, counts, trail, 0, 0, previous, code, 1.0, _UNLIKELY)
                logs[index] = np.log(chance)
            previous = code
        if len(forecasts):
            _forecast(pairs, counts, trail, previous, forecasts[piece])
        start = stops[piece]
