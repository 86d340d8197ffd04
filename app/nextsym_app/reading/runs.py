"""One run in each row: as a path in one cell or line, or across the cells of a wide table."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, groupby, pairwise

import numpy as np

from nextsym_app.reading import cells, layout
from nextsym_app.reading.columns import Choice
from nextsym_app.reading.documents import parse_json
from nextsym_app.reading.options import (
    Format,
    ReadError,
    Reading,
    ReadOptions,
    Remark,
    counted,
    shown,
)
from nextsym_app.reading.source import Source
from nextsym_app.reading.table import Row, Table, as_cell, cell_at, gather

_ARROW = re.compile(r"[-=]?>|→")
_SPMF_NOTES = ("#", "%", "@")


def is_spmf(lines: list[str]) -> bool:
    data = [line for line in lines if not line.startswith(_SPMF_NOTES)]
    return bool(data) and all(line.split()[-2:] == ["-1", "-2"] for line in data)


def has_arrows(texts: list[str]) -> bool:
    """Between labels, as in `a > b`, and not in markup or in `>50`."""
    paths = [_ARROW.split(text) for text in texts if "<" not in text]
    return 3 * sum(len(path) > 1 and all(map(str.strip, path)) for path in paths) > len(texts)


def are_paths(choice: Choice, options: ReadOptions) -> bool:
    """Whether the one column evidently holds a run in each cell."""
    if options.format is Format.csv or len(choice.values) > 1:
        return False
    ids = [] if choice.group is None else choice.cells(choice.group)
    texts = list(filter(None, choice.cells(choice.values[0])))
    return len(set(ids)) == len(ids) and (has_arrows(texts) or _are_lists(texts))


def find_header(table: Table, rows: list[Row], names: list[str]) -> tuple[list[str], int]:
    """A header is named, or shares no cell with the rows below, which share many."""
    if count := layout.named_header(rows, names):
        return rows[count - 1][1], count
    if any(not name.isdecimal() for name in names):
        return rows[0][1], 1
    if table.unit == "line":
        split = _splitter([row[0] for _, row in rows])
        rows = [(line, symbols) for line, row in rows if (symbols := split(row[0]))]
    first = list(filter(None, rows[0][1])) if rows else []
    below = Counter(chain.from_iterable(set(row) - {""} for _, row in rows[1:]))
    is_apart = len(set(first)) == len(first) and below.keys().isdisjoint(first)
    if not (
        is_apart and len(rows) > 3 and all(any(below[x] > 1 for x in row) for _, row in rows[1:])
    ):
        return [], 0
    if table.unit == "row" and len(first) >= max(len(row) for _, row in rows) - 1:
        return rows[0][1], 1
    raise layout.maybe_header(table, rows, 1)


def read_runs(source: Source, table: Table, choice: Choice, options: ReadOptions) -> Reading:
    if options.wants_dates or choice.times:
        cause = "A run in one row has its own order, and no times."
        raise ReadError(cause, "Leave out the time, the step and the end.", "format")
    rows = [row for row in table.filled_rows() if row[0] >= choice.first_line]
    paths, warnings = _paths(rows, choice, options), []
    if empty := paths.count([]):
        if not is_spmf([row[0] for _, row in choice.top]):
            warnings.append(Remark(f"Left out {counted(empty, table.unit)} with no symbol."))
        rows = [row for row, path in zip(rows, paths, strict=True) if path]
        paths = list(filter(None, paths))
    if not paths:
        raise ReadError("It holds no run.", "Choose another column.", "column")
    symbols = ((line, [x]) for (line, _), path in zip(rows, paths, strict=True) for x in path)
    column = cells.without(gather(symbols, [0], table.place).columns[0], options.missing)
    values = cells.read_values([column], options.real)
    flat, bounds = values.by_row.tolist(), np.cumsum([0, *map(len, paths)]).tolist()
    runs = [flat[start:stop] for start, stop in pairwise(bounds)]
    ids = _ids(rows, choice.group, table.place)
    how = f"{counted(len(runs), 'run')}, one a {table.unit}, {values.how}"
    firsts = {path[0] for path in paths}
    may_be_ids = choice.group is None and len(firsts) == len(paths) > 4 and not values.is_real
    if may_be_ids and firsts.isdisjoint(symbol for path in paths for symbol in path[1:]):
        fix = "If they are ids, make the first column that of the runs' ids."
        warnings.append(Remark("No run's first symbol ever recurs.", fix, "group", "1"))
    if choice.weight is not None:
        copies = _copies(source, rows, paths, choice.weight, table.place)
        runs = [runs[row] for row, _ in copies]
        ids = ids and [ids[row] + f" ({copy + 1})" * (copy > 0) for row, copy in copies]
        how += f", counted by {shown(choice.name(choice.weight))} as {counted(len(runs), 'run')}"
    warnings += values.warnings
    return Reading(runs, how, values.is_real, ids=ids, format=Format.runs, warnings=warnings)


def _paths(rows: list[Row], choice: Choice, options: ReadOptions) -> list[list[str]]:
    """Each row's symbols, less the padding at its end."""
    taken = (choice.group, choice.weight)
    paths = [
        [cell_at(row, index) for index in choice.values]
        or [cell for index, cell in enumerate(row) if index not in taken]
        for _, row in rows
    ]
    padding = {"", *(options.missing or ())}
    if not any(any(path[1:]) for path in paths):
        texts = [cell_at(path, 0) for path in paths]
        paths = list(map(_splitter(texts), texts))
    if len(set(map(len, paths))) == 1:  # only rows of one width are padded
        padding |= {path[-1] for path in paths if path}.intersection(cells.GAP_MARKS)
        paths = [["" if cell in padding else cell for cell in path] for path in paths]
    else:
        padding = {""}
    for path in paths:
        while path and path[-1] in padding:
            path.pop()
    return paths


def _splitter(texts: list[str]) -> Callable[[str], list[str]]:
    """One way to split them all."""
    texts = list(filter(None, texts))
    if is_spmf(texts):
        return _itemsets
    if _are_lists(texts):
        return lambda text: list(map(as_cell, parse_json(text or "[]", shown(text))))
    if any(has_arrows([text]) for text in texts):
        return lambda text: list(map(str.strip, _ARROW.split(text)))
    # A few commas are punctuation. A separator is in most of the runs that have two symbols.
    several = [text for text in texts if re.search(r"[\s;|,]", text)]
    marks = (mark for mark in "\t;|," if 2 * sum(mark in text for text in several) > len(several))
    mark = next(marks, None)
    return lambda text: list(map(str.strip, text.split(mark)))


def _are_lists(texts: list[str]) -> bool:
    return bool(texts) and all(
        text.endswith("]") and re.match(r'\[\s*(["\]]|null|[-\d.]+\s*[,\]])', text)
        for text in texts
    )


def _itemsets(line: str) -> list[str]:
    """In SPMF, -1 closes the items of one time and -2 the run."""
    items = [] if line.startswith(_SPMF_NOTES) else line.split()
    items = [item for item in items if not re.fullmatch(r"<\d+>", item)]
    sets = groupby(items, lambda item: item in ("-1", "-2"))
    return [cells.joint(sorted(each)) for is_mark, each in sets if not is_mark]


def _ids(rows: list[Row], index: int | None, place: str) -> list[str] | None:
    if index is None:
        return None
    ids: dict[str, None] = {}
    for line, row in rows:
        if not (name := cell_at(row, index)) or name in ids:
            fault = f"repeats the id {shown(name)}" if name else "has no id"
            cause = f"{place} {line} {fault}, and each row is to be one run."
            raise ReadError(cause, "Correct it, or choose another column of ids.", "group")
        ids[name] = None
    return list(ids)


def _copies(
    source: Source, rows: list[Row], paths: list[list[str]], index: int, place: str
) -> list[tuple[int, int]]:
    """Each copy's row and number. They are spread evenly, or a model would see a drift."""
    counts = []
    for line, row in rows:
        if not re.fullmatch(r"[0-9]{1,18}(\.0+)?", cell := cell_at(row, index)):
            cause = f"{place} {line}, {shown(cell)}, is not a count."
            raise ReadError(cause, "Write plain whole numbers, or choose another column.", "weight")
        counts.append(int(cell.split(".")[0]))
    symbols = sum(n * len(path) for n, path in zip(counts, paths, strict=True))
    size = sum(n * sum(map(len, row)) for n, (_, row) in zip(counts, rows, strict=True))
    if not symbols:
        raise ReadError("Every count is 0.", "Choose another column of counts.", "weight")
    if not source.fits(size, symbols + 8 * sum(counts)):  # a run costs as much as several symbols
        cause = f"The counts make {counted(sum(counts), 'run')} of {symbols:,} symbols, too many."
        raise ReadError(cause, "Divide them all by one number, and round.", "weight")
    row_of = np.repeat(np.arange(len(counts)), counts)
    copy = np.arange(len(row_of)) - (np.cumsum(counts) - counts)[row_of]
    order = np.argsort((copy + 0.5) / np.array(counts)[row_of], kind="stable")
    return list(zip(row_of[order].tolist(), copy[order].tolist(), strict=True))
