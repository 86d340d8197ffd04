"""Averaging a model's predictions over windows, the last t symbols taken as all the data.

`cesaro` is the mean over t = 1 … n (Han, Jiang and Wu, eq. 8) and `tail` over t = ⌈n/2⌉ … n.
"""

import numpy as np

from nextsym.core.contract import Averageable, F, Tick, portion
from nextsym.data.stream import BREAK, Stream, marks
from nextsym.schemas.specs import Averaging


def shortest_window(averaging: Averaging, length: int) -> int:
    return {"none": length, "tail": (length + 1) // 2, "cesaro": 1}[averaging]


def average(
    model: Averageable[F], stream: Stream, averaging: Averaging, tick: Tick
) -> tuple[F, dict[str, float]]:
    """The averaged forecast and the model's components."""
    is_symbol = marks(stream) != BREAK
    symbols = int(is_symbol.sum())
    shortest = shortest_window(averaging, symbols)
    windows = model.windows(stream)
    total: F | None = None
    stop, visited = len(stream), 0
    while stop:
        start = max(stop - min(model.window_block, windows.room()), 0)
        windows.grow(start, portion(tick, 1 - stop / len(stream), 1 - start / len(stream)))
        begins_window = is_symbol[start:stop][::-1]
        sizes = visited + begins_window.cumsum()
        stop, visited = start, int(sizes[-1])
        if visited >= shortest:
            weights = (begins_window & (sizes >= shortest)) / (symbols - shortest + 1)
            block = windows.blend(weights[None])
            total = block if total is None else block.weighted_sum([total, block], np.ones((1, 2)))
        tick(1 - stop / len(stream))
    assert total is not None
    return total, windows.components()
