"""A table of any format as rows of text, and the columns that are taken from it."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from nextsym_app.reading.options import ReadError, Remark, shown

Row = tuple[int, list[str]]  # the line number and the cells
Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Column:
    """Each different cell is held once, so that the work on text is not done for each row."""

    levels: list[str]  # in the order of their first rows
    codes: Indices  # each row's place in `levels`
    lines: Indices
    place: str = "Line"

    @classmethod
    def of(cls, levels: Iterable[str], codes: Indices, lines: Indices, place: str) -> Self:
        merged: defaultdict[str, int] = defaultdict(count().__next__)
        recoded = np.array([merged[tidy(level)] for level in levels], np.int32)
        return cls(list(merged), recoded[codes], lines, place)

    def counts(self) -> list[int]:
        return list(np.bincount(self.codes, minlength=len(self.levels)).tolist())

    def line_of(self, cell: str) -> str:
        return f"{self.place} {self.lines[np.argmax(self.codes == self.levels.index(cell))]}"

    def error(self, cell: str, complaint: str, fix: str, *option: str) -> ReadError:
        return ReadError(f"{self.line_of(cell)}, {shown(cell)}, {complaint}", fix, *option)


@dataclass(frozen=True)
class Wanted:
    """What to take from the rows below the header."""

    header: list[str]  # empty if there is none
    width: int
    first_line: int
    columns: list[int]
    times: list[int]  # those of the columns that serve only to sort
    keeps_gaps: bool  # whether an empty row is a gap, or only a space between rows
    is_full: bool  # whether rows write out their empty cells, so that a lone cell is a note


@dataclass
class Body:
    lines: Indices
    columns: dict[int, Column]
    instants: dict[int, Indices] = field(default_factory=dict)  # times that came ready parsed
    blank_rows: int = 0  # that were left out


@dataclass
class Table:
    rows: Callable[[], Iterator[Row]]  # from the top, blank ones too
    unit: str = "row"
    place: str = "Line"  # what the rows' numbers count
    is_named: bool = False  # whether the format itself makes the first row a header
    delimiter: str | None = None
    # Gives what the rows would, far faster, or None if they need to be looked at one by one.
    in_bulk: Callable[[Wanted], Body | None] = lambda wanted: None
    warnings: list[Remark] = field(default_factory=list)

    def filled_rows(self) -> Iterator[Row]:
        return ((line, cells) for line, row in self.rows() if any(cells := list(map(tidy, row))))

    def top(self, rows: int) -> list[Row]:
        return list(islice(self.filled_rows(), rows))


def tidy(cell: str) -> str:
    return normalize("NFC", cell.strip())  # so that é is one label however it was typed


def cell_at(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""


def as_cell(value: object) -> str:
    """A typed value as a CSV file would hold it."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, default=str)
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def gather(rows: Iterable[Row], indices: list[int], place: str) -> Body:
    lines = array("q")
    kept: list[tuple[int, defaultdict[str, int], array[int]]] = [
        (index, defaultdict(count().__next__), array("i")) for index in indices
    ]
    for line, row in rows:
        lines.append(line)
        for index, levels, codes in kept:
            codes.append(levels[row[index] if index < len(row) else ""])
    numbers = np.asarray(lines)
    columns = {i: Column.of(levels, np.asarray(codes), numbers, place) for i, levels, codes in kept}
    return Body(numbers, columns)
