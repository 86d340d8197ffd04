"""`State.branch` for a model whose kernel learns a piece in a scratch table and then undoes it."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel
from nextsym.core.contract import Branches, State, Tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Codes, Floats, Integers

# A scratch table needs room for the worst that a piece could bring. A longer piece is learned by
# a copy of the state, whose cost is then small beside the learning.
_LONGEST = 1024
_SYMBOLS_PER_TICK = 1 << 15

# Takes rows of a piece's number, start and stop. Fills in the log probabilities and charges, and
# each piece's forecast unless there is no room for any.
Kernel: TypeAlias = Callable[[Integers, Floats, Floats], None]


def branch_by_kernel(
    state: State[Forecast],
    stream: Codes,
    stops: Integers,
    columns: int | None,
    tick: Tick,
    kernel_for: Callable[[int], Kernel],
) -> Branches:
    """`columns` is a forecast's, if wanted. `kernel_for` is told the longest piece it will get."""
    pieces = np.zeros((len(stops), 3), np.int64)
    pieces[:, 0], pieces[1:, 1], pieces[:, 2] = np.arange(len(stops)), stops[:-1], stops
    lengths = stops - pieces[:, 1]
    logs = np.zeros((2, len(stream)))
    rows = np.zeros((len(stops), 1, columns) if columns else (0, 1, 0))
    is_short, whole, done = lengths <= _LONGEST, len(stream) + len(stops), 0
    if is_short.any():
        longest, short = int(lengths[is_short].max()), pieces[is_short]
        learn, work = kernel_for(longest), (lengths[is_short] + 1).cumsum()
        first = 0
        while first < len(short):
            last = int(work.searchsorted(done + _SYMBOLS_PER_TICK, "right"))
            learn(short[first:last], logs, rows)
            first, done = last, int(work[last - 1])
            tick(done / whole)
    for piece, start, stop in pieces[~is_short].tolist():
        twin, begun, done = state.copy(), done, done + stop - start + 1
        piece_tick = portion(tick, begun / whole, done / whole)
        logs[:, start:stop] = twin.advance_charged(stream[start:stop], piece_tick)
        if columns:
            rows[piece] = twin.predict().rows
        piece_tick(1.0)
    if not columns or not len(stops):
        return Branches(logs[0], logs[1])
    return Branches(logs[0], logs[1], rows, np.zeros((len(stops), 1)))


@kernel
def room_after(recent: Codes, pieces: Integers) -> Codes:
    """The recent codes, and room for any of the pieces to follow them."""
    longest = 0
    for index in range(len(pieces)):
        longest = max(longest, pieces[index, 2] - pieces[index, 1])
    room = np.empty(len(recent) + longest, np.int32)
    for index in range(len(recent)):
        room[index] = recent[index]
    return room


@inlined
def joined(room: Codes, recent: int, stream: Codes, start: int, stop: int) -> Codes:
    """So many recent codes, followed by a piece."""
    for index in range(stop - start):
        room[recent + index] = stream[start + index]
    return room[: recent + stop - start]


@inlined
def copy_flat(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Assigning to a slice is slower, and takes seconds to compile."""
    flat_source, flat_target = source.reshape(-1), target.reshape(-1)
    for index in range(min(len(flat_source), len(flat_target))):
        flat_target[index] = flat_source[index]
