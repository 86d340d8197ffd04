"""A batch of pieces, cut into groups that a kernel takes at once."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from nextsym.core.contract import BadObservation, Branches, State, Tick, portion
from nextsym.data.stream import Floats, Integers, Stream

# The symbols and pieces of one group, which bounds its memory and the time between ticks.
GROUP = 1 << 15


def branch_in_groups(
    state: State[Any],
    stream: Stream,
    stops: Integers,
    forecasts: bool,
    tick: Tick,
    at_once: Callable[[Stream, Integers, bool, Tick], Branches],
    *,
    longest: int = GROUP,
    group: int = GROUP,
) -> Branches:
    """`State.branch`, by `at_once`. A piece over `longest` symbols advances a copy instead."""
    found, work = [], len(stream) + len(stops)
    for pieces, is_long in _groups(stops, min(longest, group), group):
        start, stop = int(stops[pieces.start - 1]) if pieces.start else 0, stops[pieces.stop - 1]
        group_tick = portion(tick, (start + pieces.start) / work, (stop + pieces.stop) / work)
        given = (np.array(stream[start:stop]), stops[pieces] - start, forecasts, group_tick)
        try:
            found.append(State.branch(state, *given) if is_long else at_once(*given))
        except BadObservation as error:
            error.index += start
            raise
        group_tick(1.0)
    return _joined(found)


def _groups(stops: Integers, longest: int, group: int) -> Iterator[tuple[slice, bool]]:
    """Each long piece alone, and the short ones between them together."""
    is_long = np.diff(stops, prepend=0) > longest
    bucket = (stops + np.arange(len(stops))) // group
    begins = np.ones(len(stops), bool)
    begins[1:] = is_long[1:] | is_long[:-1] | (bucket[1:] > bucket[:-1])
    firsts = np.flatnonzero(begins).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(stops)], strict=False):
        yield slice(first, end), bool(is_long[first])


def _joined(found: list[Branches]) -> Branches:
    if len(found) < 2:
        return found[0] if found else Branches(np.empty(0), np.empty(0))
    return Branches(
        np.concatenate([each.log_probabilities for each in found]),
        np.concatenate([each.charges for each in found]),
        _stacked([each.rows for each in found]),
        _stacked([each.shifts for each in found]),
    )


def _stacked(arrays: list[Floats | None]) -> Floats | None:
    """Along the pieces. A single row stands for all the rows."""
    given = [array for array in arrays if array is not None]
    if not given:
        return None
    shape = max(array.shape[1:] for array in given)
    return np.concatenate([np.broadcast_to(array, (len(array), *shape)) for array in given])
