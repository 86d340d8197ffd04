"""Where the dense table's rows lie: in an array that holds them all, or in a ring."""

from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import kernel, uncounted
from nextsym.data.stream import Floats
from nextsym.models.hmm.exact.lanes import LANES
from nextsym.models.hmm.exact.reading import Counts, Indices

# Rows that pass through a ring together: few enough for the nearest cache.
BLOCK_ROWS = 8


class Layout(NamedTuple):
    """Row numbers read w as a mixed-radix number, so N − w is a subtraction."""

    digits: Counts  # (rows, slots): w
    level: Indices  # |w|
    born: Indices  # the first time at which w ≤ N
    even: Indices  # where even[w] begins, in vectors
    odd: Indices
    by_level: Indices  # w in order of level, which is the order of even[w] and odd[N − w] in memory
    corner: Indices  # the row number of N at each time
    stride: Indices  # of each slot
    vectors: int  # in the array


@kernel
def lay_out(slots: Indices) -> Layout:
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
    odd = np.empty(rows, np.int64)
    for row in range(rows):
        odd[row] = offset[rows] + offset[rows - 1 - row]
    return Layout(
        digits, level, born, offset[:rows], odd, by_level, corner, stride, 2 * offset[rows]
    )


def in_rings(layout: Layout, steps: int) -> Layout:
    """The same rows, with each taking the place of those that a sweep of so many steps has left.

    Such a sweep needs one block of even rows at a time, and the odd rows of `steps` + 1 levels.
    """
    counts = np.bincount(layout.level)
    levels = np.arange(len(counts))
    widths = np.minimum(levels, levels[::-1]) // LANES + 1
    widest = int(widths.max())
    even_ring = BLOCK_ROWS * widest
    odd_ring = even_ring + int(np.convolve(counts * widths, np.ones(steps + 1, np.int64)).max())
    # A row that begins near the end of its ring runs on past it.
    odd_start = even_ring + widest
    return layout._replace(
        even=layout.even % even_ring,
        odd=odd_start + layout.odd % odd_ring,
        vectors=odd_start + odd_ring + widest,
    )


def room_for(layout: Layout) -> Floats:
    """Cells that are not set yet. A vector that straddled two cache lines would cost double."""
    block = np.empty(LANES * (layout.vectors + 1))
    return block[-block.ctypes.data // 8 % LANES :][: LANES * layout.vectors]


@uncounted
def fetch(
    source: Floats, old: Layout, cells: Floats, new: Layout, rows: Indices, odd: bool
) -> None:
    """For each w, set even[w] or odd[N − w] from the table of a prefix."""
    digits, level, born, stride = new.digits, new.level, new.born, old.stride
    origins, destinations = (old.odd, new.odd) if odd else (old.even, new.even)
    known, length = len(old.corner) - 1, len(new.corner) - 1
    for listed in rows:
        row = new.corner[length] - listed if odd else listed
        size, destination, copied = level[row], np.uint64(LANES * destinations[row]), np.uint64(0)
        if born[row] <= known or row == 0:
            earlier = 0
            for slot in range(len(stride)):
                earlier += digits[row, slot] * stride[slot]
            origin = np.uint64(LANES * origins[earlier])
            copied = np.uint64(LANES * (min(size, known - size) // LANES + 1))
            for cell in range(copied):
                cells[destination + cell] = source[origin + cell]
        for cell in range(copied, np.uint64(LANES * (min(size, length - size) // LANES + 1))):
            cells[destination + cell] = 0.0
