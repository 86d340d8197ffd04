"""A step of EM, which adds a segment's expected counts to those that `filtering` reads."""

import numpy as np

from nextsym.core.compilation import kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Integers
from nextsym.models.hmm.large.filtering import (
    LEAK,
    Counts,
    Pairs,
    Trail,
    begin,
    context_after,
    normalise,
    step,
)
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    LaneArray,
    helper,
    if_less,
    load,
    single,
    store,
    total,
)

_UNLIKELY = 1e-4  # states with less of the belief are skipped
_FORGOTTEN = 1e-12  # a smaller count becomes zero, before it is so small that arithmetic slows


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
        normalise(trail.masses, at)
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
        if mass > _UNLIKELY:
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
        begin(counts, trail.beliefs, starts_run, unit)
        for at in range(stop - start):
            previous, code = codes[start + at - 1], codes[start + at]
            step(pairs, counts, trail, at, at + 1, previous, code, unit, _UNLIKELY)
        _smooth(pairs, counts, trail, stop - start, leak)
        if starts_run:
            _add(counts.first, 0, trail, 0, unit * weight)
        for at in range(stop - start):
            row, context = trail.rows[at], context_after(pairs, codes[start + at - 1])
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
