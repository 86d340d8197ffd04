"""Telling a table's data from the titles, headers and notes around them."""

from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice, takewhile

from nextsym_app.reading.cells import is_blank, is_number
from nextsym_app.reading.options import ReadError, Remark, counted, shown
from nextsym_app.reading.table import Body, Row, Table, Wanted, cell_at, gather, tidy
from nextsym_app.reading.times import is_date

SAMPLE_ROWS = 200
_MOST_HEADINGS = 8
_COLUMN_NAMES = {"action", "activity", "category", "class", "event", "item", "label", "name"}
_COLUMN_NAMES |= {"outcome", "page", "result", "state", "status", "symbol", "type", "value"}


def _has_figures(row: list[str]) -> bool:
    return any(is_number(cell) or is_date(cell) for cell in row)


def is_total(cell: str) -> bool:
    return cell.casefold().rstrip(":") in ("total", "totals", "sum", "grand total")


def named_header(rows: list[Row], names: list[str]) -> int:
    """How many rows there are down to the first with all the names, or else 0."""
    wanted = {tidy(name).casefold() for name in names if not name.isdecimal()}
    found = (n for n, (_, row) in enumerate(rows, 1) if wanted <= set(map(str.casefold, row)))
    return next(found, 0) if wanted else 0


def find_header(table: Table, rows: list[Row], names: list[str]) -> tuple[list[str], int]:
    """The column names, which are empty if there are none, and how many rows precede the data."""
    if count := named_header(rows, names):
        return rows[count - 1][1], count
    width = Counter(sum(map(bool, row)) for _, row in rows).most_common(1)[0][0]
    if width == 1 and not (len(rows[-1][1]) > 1 and sum(map(bool, rows[0][1])) > 1):
        headings = 0 if table.unit == "word" else _headings(table, rows)
        return rows[headings - 1][1] if headings and table.unit == "row" else [], headings
    titles = len(list(takewhile(lambda row: _is_title(row[1], width), rows)))
    is_named = any(not name.isdecimal() for name in names)
    if _has_figures(rows[titles][1]) or not (is_named or _is_header(table, rows[titles:])):
        return [], titles
    return rows[titles][1], titles + 1


def _is_title(row: list[str], width: int) -> bool:
    """A first row with a gap is none, nor is a header that leaves an index column unnamed."""
    filled = sum(map(bool, row))
    is_whole = len(row) >= width and (filled > 1 or not row[0] or _has_figures(row))
    return filled < width and not is_whole


def _is_header(table: Table, rows: list[Row]) -> bool:
    """For a first row of words. A name seldom recurs in its column, where data mostly do."""
    first, below = rows[0][1], [row for _, row in rows[1:]]
    columns = [[cell_at(row, index) for row in below] for index in range(len(first))]
    lone = [column for cell, column in zip(first, columns, strict=True) if cell not in column]
    if len(lone) >= sum(map(bool, first)) or any(_has_figures(column[:1]) for column in lone):
        return True
    if any(2 * len(set(column)) <= len(column) for column in lone):
        if not _COLUMN_NAMES.isdisjoint(map(str.casefold, first)):
            return True
        raise maybe_header(table, rows, 1)
    return False


def maybe_header(table: Table, rows: list[Row], count: int) -> ReadError:
    line, row = rows[0]
    cause = f"{table.place} {line}, {shown(next(filter(None, row)))}, may be a title or a header."
    fix = f"Skip 0 rows if the data begin at the top, or {count} if they begin below it."
    return ReadError(cause, fix, "skip", str(count))


def _headings(table: Table, rows: list[Row]) -> int:
    """How many leading rows of a single column are not data."""
    values = [next(filter(None, row)) for _, row in rows]
    is_name = values[0].casefold() in _COLUMN_NAMES and len(values) > 1
    if values.count(values[0]) > 1 or _has_figures(values[:1]) or ">" in values[0]:
        return int(is_name and table.unit == "row")
    for fits in (is_number, is_date):
        words = [*map(fits, values[:_MOST_HEADINGS]), True].index(True)
        below = [value for value in values[words : words + 50] if not is_blank(value)]
        if below and all(map(fits, below)):
            return len(list(dropwhile(is_blank, reversed(values[:words]))))
    counts = Counter(next(filter(None, row)) for _, row in table.filled_rows())
    unique = len(list(islice(takewhile(lambda value: counts[value] == 1, values), _MOST_HEADINGS)))
    # Among labels that all recur, one that stands only at the top is suspect.
    lone = sum(count == 1 for count in counts.values()) - unique
    suspect = counts.total() >= 4 + unique and 20 * lone <= len(counts) - unique
    if (is_name and unique) or (table.unit == "row" and (unique == 1 or not suspect)):
        return min(unique, 1)
    if unique and suspect:
        raise maybe_header(table, rows, unique)
    if unique and 2 * len(counts) <= counts.total():
        cause = f"The first line, {shown(values[0])}, never recurs, and was taken as a symbol."
        table.warnings.append(Remark(cause, "If it is a header, skip it.", "skip", "1"))
    return 0


def check_top(table: Table, rows: list[Row]) -> None:
    line, first = rows[0]
    below = rows[1:50]
    has_units = len(below) > 4 and not _has_figures(first) and all(first)
    if has_units and len(first) > 1 and all(_has_figures(row) for _, row in below):
        cause = f"{table.place} {line} looks like units or a second header."
        raise ReadError(cause, "Remove it.")


def load(table: Table, wanted: Wanted) -> Body:
    blank_rows: list[int] = []
    body = table.in_bulk(wanted)
    if body is None or _may_repeat_header(body, wanted):
        body = gather(_checked_rows(table, wanted, blank_rows), wanted.columns, table.place)
    body.blank_rows = len(blank_rows)
    return body


def _may_repeat_header(body: Body, wanted: Wanted) -> bool:
    names = (cell_at(wanted.header, index) in each.levels for index, each in body.columns.items())
    return bool(wanted.header) and not body.instants and all(names)


def _checked_rows(table: Table, wanted: Wanted, left_out: list[int]) -> Iterator[Row]:
    """Empty rows count only between others, since spreadsheets leave many at the end."""
    width, header = wanted.width, wanted.header
    is_loose = width > 1 and not table.is_named
    empty: list[Row] = []
    line, last = 0, [""]
    for number, row in dropwhile(lambda row: row[0] < wanted.first_line, table.rows()):
        if not (table.is_named and wanted.keeps_gaps) and not any(map(str.strip, row)):
            empty.append((number, row))
            continue
        for blank in empty:
            if wanted.keeps_gaps and max(len(blank[1]), 1) >= width:
                yield blank
            else:
                left_out.append(blank[0])
        empty.clear()
        line, last = number, row
        if len(row) > width and any(map(str.strip, row[width:])):
            cause = f"Line {line} has {len(row)} cells where there are {counted(width, 'column')}."
            raise ReadError(cause, f"Quote any value that holds {table.delimiter!r}.")
        if is_loose and len(row) == 1 and wanted.is_full:
            cause = f"Line {line}, {shown(row[0])}, has one cell where the rows have {width}."
            raise ReadError(cause, "Remove it if it is a note, or add the empty cells.")
        is_alike = is_loose and header and row[0].strip().lstrip("\ufeff") == header[0]
        if is_alike and list(map(tidy, row[1:])) == header[1:]:
            raise ReadError(f"{table.place} {line} repeats the header.", "Remove it.")
        yield line, row
    if is_loose and is_total(last[0].strip()):
        raise ReadError(f"{table.place} {line} looks like a row of totals.", "Remove it.")
