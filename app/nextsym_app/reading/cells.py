"""A column's cells as labels or as numbers."""

import re
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym_app.reading.options import ReadError, Remark, counted, shown
from nextsym_app.reading.table import Column

_NUMBER = re.compile(r"[-+−]?(\d++[.,]?\d*+|\.\d++)([eE][-+]?\d++)?")
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.0+)?")
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£]?\s?[-−]?\d[\d.,\s']*+[%€)-]?")
_MANY_LEVELS = 20
# Only among numbers: as a label, NA may well be North America.
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
GAP_MARKS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")


@dataclass(frozen=True)
class Values:
    by_row: NDArray[np.object_]  # with a second axis for vectors
    how: str
    is_real: bool
    warnings: list[Remark]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_blank(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE


def without(column: Column, marks: list[str] | None) -> Column:
    """With the cells that hold these marks of a gap made empty."""
    if not marks:
        return column
    levels = ("" if level in marks else level for level in column.levels)
    return Column.of(levels, column.codes, column.lines, column.place)


def read_values(columns: list[Column], real: bool | None) -> Values:
    if not any(any(column.levels) for column in columns):
        raise ReadError("The column is empty.", "Choose another.", "column")
    if real is None:
        real = _are_real(columns)
    if real:
        parts = [np.array(numbers(column), object)[column.codes] for column in columns]
        by_row = parts[0] if len(parts) == 1 else np.stack(parts, axis=1)
        missing = sum(int(_gaps(column).sum()) for column in columns)
        return Values(by_row, "as real values" + _missing_note(missing), True, [])
    column = columns[0] if len(columns) == 1 else _joined(columns)
    labels = _labels(column)
    missing = sum(n for label, n in zip(labels, column.counts(), strict=True) if label is None)
    given = [str(label) for label in dict.fromkeys(labels) if label is not None]
    how = f"as {counted(len(given), 'different symbol')}{_case_note(given)}{_missing_note(missing)}"
    return Values(np.array(labels, object)[column.codes], how, False, _doubts(given))


def joint(parts: list[str]) -> str:
    """Several labels as one."""
    return "|".join(part.replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def _are_real(columns: list[Column]) -> bool:
    given = [cell for column in columns for cell in column.levels if not is_blank(cell)]
    if len(columns) > 1:  # where words are stray ones, the refusal will name them
        return all(2 * _count_strays(column) < len(column.codes) for column in columns)
    _check_unmixed(columns[0], [cell for cell in given if not is_number(cell)])
    return all(map(is_number, given)) and any(re.search(r"[.,]\d*[1-9]|[eE]-", x) for x in given)


def _count_strays(column: Column) -> int:
    counts = zip(column.levels, column.counts(), strict=True)
    return sum(count for cell, count in counts if not (is_blank(cell) or is_number(cell)))


def _check_unmixed(column: Column, strays: list[str]) -> None:
    """A stray word or a formatted number would otherwise turn every number into a label."""
    if not strays:
        return
    few = 20 * _count_strays(column) <= len(column.codes) and any(map(is_number, column.levels))
    is_lone = column.counts()[column.levels.index(strays[0])] == 1
    if (few and is_lone) or all(map(_DRESSED_NUMBER.fullmatch, strays)):
        fix = "Correct it, or read all the values as labels."
        raise column.error(strays[0], "is not a plain number.", fix, "real", "false")


def _labels(column: Column) -> list[Any]:
    given = [cell for cell in column.levels if not is_blank(cell)]
    if given and all(map(_WHOLE.fullmatch, given)):
        return [None if is_blank(cell) else int(cell.split(".")[0]) for cell in column.levels]
    return [cell or None for cell in column.levels]


def _gaps(column: Column) -> NDArray[np.bool_]:
    return np.array([is_blank(cell) for cell in column.levels])[column.codes]


def _joined(columns: list[Column]) -> Column:
    """A symbol for each combination, which is missing if any part is."""
    stacked = np.stack([column.codes for column in columns], axis=1)
    combinations, codes = np.unique(stacked, axis=0, return_inverse=True)
    labels = list(map(_labels, columns))
    rows = ([each[code] for each, code in zip(labels, row, strict=True)] for row in combinations)
    levels = ["" if None in row else joint(list(map(str, row))) for row in rows]
    return replace(columns[0], levels=levels, codes=codes.ravel())


def _missing_note(missing: int) -> str:
    return f", {missing:,} of them missing" if missing else ""


def _case_note(labels: list[str]) -> str:
    first: dict[str, str] = {}
    for label in labels:
        if first.setdefault(label.casefold(), label) != label:
            return f" ({shown(first[label.casefold()])} and {shown(label)} differ)"
    return ""


def _doubts(labels: list[str]) -> list[Remark]:
    if len(labels) > _MANY_LEVELS and all(map(is_number, labels)):
        fix = "If they are measurements, read them as real values."
        return [Remark("The numbers were taken as labels.", fix, "real", "true")]
    fix = "If it marks a gap, name it as missing."
    marks = (mark for mark in GAP_MARKS if mark in labels)
    return [Remark(f"{mark!r} was taken as a symbol.", fix, "missing", mark) for mark in marks]


def numbers(column: Column) -> list[float | None]:
    """One for each level."""
    given = [cell for cell in column.levels if not is_blank(cell)]
    value = {c: float(c.replace(",", ".").replace("−", "-")) for c in filter(is_number, given)}
    for cell in given:
        if cell not in value or not isfinite(value[cell]):
            raise column.error(cell, "is not a number.", "Correct it, or leave the cell empty.")
    commas = [cell for cell in given if "," in cell]
    grouped = all(re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
    if commas and (grouped or any("." in cell for cell in given)):
        complaint = "may have a decimal comma or a thousands comma."
        raise column.error(commas[0], complaint, "Save plain numbers.")
    return list(map(value.get, column.levels))
