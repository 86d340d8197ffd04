"""Putting a table's rows into runs, and each run into time order."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym_app.reading import cells, times
from nextsym_app.reading.options import ReadError, Remark, counted, listed, shown
from nextsym_app.reading.table import Body, Column, Indices

_UNSORTED = "or set the time column to none to keep the file's order."


@dataclass
class Arrangement:
    rows: Indices  # run by run
    bounds: list[int]  # where in `rows` each run starts, and where the last stops
    ids: list[str] | None
    warnings: list[Remark] = field(default_factory=list)

    def split(self, by_row: NDArray[Any]) -> list[list[Any]]:
        values = by_row[self.rows].tolist()
        return [values[start:stop] for start, stop in pairwise(self.bounds)]


def arrange(rows: Indices, group: Column | None) -> Arrangement:
    """Runs keep the order of `rows`, and are themselves in the order in which they end."""
    size = len(rows)
    if group is None:
        return Arrangement(rows, [0, size], None)
    if "" in group.levels:
        cause = f"{group.line_of('')} has no value in the column of ids."
        raise ReadError(cause, "Fill it in, or choose another column for the runs.", "group")
    codes, places = group.codes[rows], np.arange(size)
    ends = np.zeros(len(group.levels), np.int64)
    np.maximum.at(ends, codes, places)
    runs = np.argsort(ends)
    bounds = np.cumsum(np.bincount(codes)[runs]).tolist()
    ids = [group.levels[run] for run in runs.tolist()]
    # With the place in the key, the far quicker unstable sort will do.
    return Arrangement(rows[np.sort(ends[codes] * size + places) % size], [0, *bounds], ids)


def in_time_order(
    body: Body, group: Column | None, names: dict[int, str], clock: int | None, form: str | None
) -> Arrangement:
    """By the columns of times with these `names`, and by a `clock` column within their days."""
    as_filed = arrange(np.arange(len(body.lines)), group)
    if not names:
        return as_filed
    if len(names) > 1:
        if not any(_is_in_order(body, index, as_filed, form) for index in names):
            cause = f"It has several columns of times, {listed(names.values())}."
            raise ReadError(cause, f"Choose the one to sort by, {_UNSORTED}", "time")
        fix = "To sort by one of them, choose it as the time column."
        cause = f"It has times in {listed(names.values())}, and the rows were left in their order."
        as_filed.warnings.append(Remark(cause, fix, "time"))
        return as_filed
    ((index, name),) = names.items()
    keys = _instants(body, index, as_filed, form)
    if clock is not None:
        keys = keys + _times_of_day(body.columns[clock])
    steps = _steps(keys, as_filed)
    trend = steps if steps.any() else np.diff(keys)
    is_newest_first = bool((trend < 0).any() and not (trend > 0).any())
    if is_newest_first:  # and so are rows of one time
        rows = len(keys) - 1 - np.argsort(keys[::-1], kind="stable")
    else:
        rows = np.argsort(keys, kind="stable")
    arrangement = arrange(rows, group)
    is_moved = is_newest_first or (steps < 0).any()
    if is_moved and (ties := int((_steps(keys, arrangement) == 0).sum())):
        order = "the reverse of the file's" if is_newest_first else "the file's"
        cause = (
            f"By {shown(name)}, {counted(ties, 'row')} tied with another, and took {order} order."
        )
        arrangement.warnings.append(Remark(cause))
    return arrangement


def _steps(keys: NDArray[Any], arrangement: Arrangement) -> NDArray[Any]:
    """From each row to the next of its run."""
    return np.delete(np.diff(keys[arrangement.rows]), np.array(arrangement.bounds[1:-1], int) - 1)


def _is_in_order(body: Body, index: int, as_filed: Arrangement, form: str | None) -> bool:
    try:
        steps = _steps(_instants(body, index, as_filed, form), as_filed)
    except ReadError:
        return False
    return bool(steps.any() and (steps >= 0).all())  # a run's own date says nothing of its order


def _instants(body: Body, index: int, as_filed: Arrangement, form: str | None) -> NDArray[Any]:
    """Numbers that sort as the column's times do. For dates they are microseconds."""
    if index in body.instants:
        return body.instants[index]
    column = body.columns[index]
    if "" in column.levels:
        raise ReadError(f"{column.line_of('')} has no time.", f"Fill it in, {_UNSORTED}", "time")
    if all(level.isdecimal() and len(level) < 19 for level in column.levels) and not form:
        return np.array(list(map(int, column.levels)))[column.codes]
    if all(map(cells.is_number, column.levels)) and not form:
        return np.array(cells.numbers(column), float)[column.codes]
    if times.time_of_day(column.levels[0]) is not None:
        return _times_of_day(column)
    try:
        found = times.readings(column, form)
    except ReadError as error:
        error.fix = f"{error.fix.removesuffix('.')}, {_UNSORTED}"
        raise
    keys = [np.array(list(map(_microseconds, each)))[column.codes] for each in found.values()]
    if len(keys) == 1 or len({np.argsort(each, kind="stable").tobytes() for each in keys}) == 1:
        return keys[0]
    for each in keys:  # rows that lie in order show which reading is meant
        if (_steps(each, as_filed) >= 0).all():
            return each
    raise times.ambiguity(column, found)


def _microseconds(time: datetime) -> int:
    elapsed = time.replace(tzinfo=None) - datetime(1970, 1, 1) - (time.utcoffset() or timedelta())
    return elapsed // timedelta(microseconds=1)


def _times_of_day(column: Column) -> Indices:
    seconds = list(map(times.time_of_day, column.levels))
    if None in seconds:
        cell = column.levels[seconds.index(None)]
        raise column.error(cell, "is not a time of day.", f"Correct it, {_UNSORTED}", "time")
    return np.array([round(1e6 * (each or 0)) for each in seconds])[column.codes]
