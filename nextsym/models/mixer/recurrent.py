"""The network's memory of the run: a gated recurrent unit (Cho and others, 2014).

    z = σ(x_z + W_z h)    r = σ(x_r + W_r h)    n = τ(x_n + r · W_n h)    h' = h + z · (n − h)

The input x is a sum of rows. Here τ(a) = a / √(1 + a²) and σ = (1 + τ) / 2, which need no library
call. All weights are rows of `WIDTH` numbers in one array, so h is `SPAN` such rows.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import uncounted
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    Lanes,
    helper,
    if_less,
    load,
    single,
    sqrt,
    store,
    total,
)

Rows: TypeAlias = NDArray[np.float32]  # of shape (..., WIDTH)
Marks: TypeAlias = NDArray[np.uint8]  # the rows that have a gradient

SPAN = 2
UNITS = SPAN * WIDTH
INPUT = 3 * SPAN  # the rows of one input
ROWS = UNITS * INPUT  # of W, with which the weights begin
# A step's trace has these, each of `SPAN` rows. The third is W_n h.
_UPDATE, _RESET, _RECALLED, _NEW, BEFORE, AFTER, TRACE = range(7)


@helper
def add(rows: Rows, row: int, lanes: Lanes) -> None:
    store(rows, (row,), load(rows, (row,)) + lanes)


@helper
def add_gradient(gradients: Rows, marks: Marks, row: int, lanes: Lanes) -> None:
    add(gradients, row, lanes)
    marks[row] = 1


@helper
def _squashed(lanes: Lanes) -> Lanes:
    return lanes / sqrt(1 + lanes * lanes)


@helper
def _slope(squashed: Lanes) -> Lanes:
    room = 1 - squashed * squashed
    return if_less(room, 0, 0, room * sqrt(room))  # rounding may take it below 0


@uncounted
def step(weights: Rows, inputs: tuple[int, int, int], trace: Rows) -> None:
    """Fill in a trace, of shape (TRACE, SPAN, WIDTH), from its `BEFORE`."""
    for part in range(SPAN):
        update = reset = recalled = new = single(0)
        for first in inputs:
            update += load(weights, (first + 3 * part,))
            reset += load(weights, (first + 3 * part + 1,))
            new += load(weights, (first + 3 * part + 2,))
        for unit in range(UNITS):
            value, row = trace[BEFORE, unit // WIDTH, unit % WIDTH], unit * INPUT + 3 * part
            update += value * load(weights, (row,))
            reset += value * load(weights, (row + 1,))
            recalled += value * load(weights, (row + 2,))
        update, reset = 0.5 + 0.5 * _squashed(update), 0.5 + 0.5 * _squashed(reset)
        new, before = _squashed(new + reset * recalled), load(trace, (BEFORE, part))
        store(trace, (_UPDATE, part), update)
        store(trace, (_RESET, part), reset)
        store(trace, (_RECALLED, part), recalled)
        store(trace, (_NEW, part), new)
        store(trace, (AFTER, part), before + update * (new - before))


@uncounted
def step_back(
    weights: Rows,
    inputs: tuple[int, int, int],
    trace: Rows,
    errors: Rows,
    gradients: Rows,
    marks: Marks,
) -> None:
    """Turn the gradient by h', in the first `SPAN` rows of `errors`, into that by h.

    `errors` has `INPUT` more rows to work in.
    """
    for part in range(SPAN):
        error, new = load(errors, (part,)), load(trace, (_NEW, part))
        update, reset = load(trace, (_UPDATE, part)), load(trace, (_RESET, part))
        by_new = error * update * _slope(new)
        by_update = error * (new - load(trace, (BEFORE, part))) * 0.5 * _slope(2 * update - 1)
        by_reset = by_new * load(trace, (_RECALLED, part)) * 0.5 * _slope(2 * reset - 1)
        for first in inputs:
            add_gradient(gradients, marks, first + 3 * part, by_update)
            add_gradient(gradients, marks, first + 3 * part + 1, by_reset)
            add_gradient(gradients, marks, first + 3 * part + 2, by_new)
        store(errors, (part,), error * (1 - update))
        store(errors, (SPAN + 3 * part,), by_update)
        store(errors, (SPAN + 3 * part + 1,), by_reset)
        store(errors, (SPAN + 3 * part + 2,), by_new * reset)
    for unit in range(UNITS):
        value, through = trace[BEFORE, unit // WIDTH, unit % WIDTH], single(0)
        for gate in range(INPUT):
            error = load(errors, (SPAN + gate,))
            through += error * load(weights, (unit * INPUT + gate,))
            add_gradient(gradients, marks, unit * INPUT + gate, value * error)
        errors[unit // WIDTH, unit % WIDTH] += total(through)
