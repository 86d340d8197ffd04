"""A column's cells as labels or as numbers."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from nextsym_app.reading.options import ReadError, Reading, counted, shown

_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})(\.0+)?")
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£]?\s?[-−]?\d[\d.,\s']*\s?[%€)-]?")
_MANY_LEVELS = 20
# Only among numbers: as a label, NA may well be North America.
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}


@dataclass(frozen=True)
class Column:
    lines: list[int]
    cells: list[str]

    def error(self, cell: str, complaint: str) -> ReadError:
        return ReadError(f"Line {self.lines[self.cells.index(cell)]}, {shown(cell)}, {complaint}")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_blank(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE


def read_values(columns: list[Column], real: bool | None, how: str) -> Reading:
    counts = Counter(columns[0].cells)
    given = [cell for cell in counts if not is_blank(cell)]
    if not any(counts):
        raise ReadError("The column is empty.")
    if real is None and len(columns) == 1:
        _check_unmixed(columns[0], counts, given)
        fractional = any(re.search(r"[.,]\d*[1-9]|[eE]-", cell) for cell in given)
        real = fractional and all(map(is_number, given))
    if real is False and len(columns) > 1:
        raise ReadError("Labels take one --column. Several make real vectors.")
    values: list[Any]
    if real is False:
        labels = _labels(counts, given)
        values = list(map(labels.__getitem__, columns[0].cells))
        how += f", as {counted(len(set(labels.values()) - {None}), 'different symbol')}"
        how += _case_note(given)
        if len(given) > _MANY_LEVELS and all(map(is_number, given)):
            how += " (for measurements, pass --real)"
    else:
        numbers = [_numbers(column) for column in columns]
        values = numbers[0] if len(numbers) == 1 else list(map(list, zip(*numbers, strict=True)))
        how += ", as real values"
    if missing := values.count(None):
        how += f", {missing:,} of them missing"
    return Reading([values], how, is_real=real is not False)


def _check_unmixed(column: Column, counts: Counter[str], given: list[str]) -> None:
    """A stray word or a formatted number would otherwise turn every number into a label."""
    strays = [cell for cell in given if not is_number(cell)]
    if not strays:
        return
    few = 20 * sum(counts[cell] for cell in strays) <= len(column.cells)
    if (few and counts[strays[0]] == 1) or all(map(_DRESSED_NUMBER.fullmatch, strays)):
        raise column.error(
            strays[0], "is not a plain number. Correct it, or pass --labels to read all as labels."
        )


def _labels(counts: Counter[str], given: list[str]) -> dict[str, str | int | None]:
    if given and all(map(_WHOLE.fullmatch, given)):
        return {cell: None if is_blank(cell) else int(cell.split(".")[0]) for cell in counts}
    return {cell: cell or None for cell in counts}


def _case_note(labels: list[str]) -> str:
    first: dict[str, str] = {}
    for label in labels:
        if first.setdefault(label.casefold(), label) != label:
            return f" ({shown(first[label.casefold()])} and {shown(label)} differ)"
    return ""


def _numbers(column: Column) -> list[float | None]:
    given = [cell for cell in dict.fromkeys(column.cells) if not is_blank(cell)]
    for cell in given:
        if not is_number(cell):
            raise column.error(cell, "is not a number. Correct it, or leave the cell empty.")
    commas = [cell for cell in given if "," in cell]
    grouped = all(re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    if commas and (grouped or any("." in cell for cell in given)):
        raise column.error(
            commas[0], "may have a decimal comma or a thousands comma. Save plain numbers."
        )
    value = {cell: float(cell.replace(",", ".").replace("−", "-")) for cell in given}
    return list(map(value.get, column.cells))
