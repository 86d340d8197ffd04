"""Telling a table's data from the titles, headers and notes around them."""

from collections import Counter
from itertools import islice, takewhile

from nextsym_app.reading import cells, dates
from nextsym_app.reading.options import ReadError, ReadOptions, counted, shown

Row = tuple[int, list[str]]  # the line number and the cells

SAMPLE_ROWS = 200
_MOST_HEADINGS = 8


def _filled_width(row: list[str]) -> int:
    return max(index for index, cell in enumerate(row) if cell) + 1


def _has_figures(row: list[str]) -> bool:
    return any(cells.is_number(cell) or dates.is_date(cell) for cell in row)


def find_header(
    rows: list[Row], names: list[str], options: ReadOptions, unit: str
) -> tuple[list[str], int]:
    """The column names, which are empty if there are none, and how many rows precede the data."""
    if options.skip is not None:
        return rows[options.skip - 1][1] if 0 < options.skip <= len(rows) else [], options.skip
    wanted = {name.casefold() for name in names if not name.isdigit()}
    for count, (_, row) in enumerate(rows[:SAMPLE_ROWS], 1):
        if wanted and wanted <= {cell.casefold() for cell in row}:
            return row, count
    width = Counter(sum(map(bool, row)) for _, row in rows[:SAMPLE_ROWS]).most_common(1)[0][0]
    if width > 1:
        titles = len(list(takewhile(lambda row: sum(map(bool, row[1])) < width, rows)))
        first = rows[titles][1]
        below = rows[titles + 1 :]
        recurs = any(a and a == b for _, row in below for a, b in zip(first, row, strict=False))
        return (
            ([], titles) if _has_figures(first) or (recurs and not wanted) else (first, titles + 1)
        )
    values = [next(filter(None, row)) for _, row in rows]
    headings = 0 if unit == "word" else _headings(values, rows, unit)
    return rows[headings - 1][1] if headings and unit == "row" else [], headings


def _headings(values: list[str], rows: list[Row], unit: str) -> int:
    """How many leading rows of a single column are not data."""
    counts = Counter(values)
    unique = list(islice(takewhile(lambda value: counts[value] == 1, values), _MOST_HEADINGS))
    for fits in (cells.is_number, dates.is_date):
        words = [*map(fits, unique), True].index(True)
        below = [value for value in values[words : words + 50] if not cells.is_blank(value)]
        if below and all(map(fits, below)):
            return words
    # Among labels that all recur, one that stands only at the top is suspect.
    lone = sum(count == 1 for count in counts.values()) - len(unique)
    suspect = len(values) >= 10 + len(unique) and 20 * lone <= len(counts) - len(unique)
    if unit == "row" and (len(unique) == 1 or not suspect):
        return min(len(unique), 1)
    if unique and suspect:
        raise ReadError(
            f"Line {rows[0][0]}, {shown(unique[0])}, occurs only once and may be a title or a "
            f"header. Pass --skip {len(unique)} if the data begin on line "
            f"{rows[len(unique)][0]}, or --skip 0 if they begin at the top."
        )
    return 0


def check_rows(body: list[Row], header: list[str], delimiter: str | None) -> None:
    if delimiter is None:
        return
    width = len(header) or Counter(len(row) for _, row in body).most_common(1)[0][0]
    least = Counter(len(row) for _, row in body[:SAMPLE_ROWS]).most_common(1)[0][0]
    for line, row in body:
        if len(row) > width and _filled_width(row) > width:
            raise ReadError(
                f"Line {line} has {len(row)} cells where there are {counted(width, 'column')}. "
                f"Quote any value that holds {delimiter!r}."
            )
        if row == header and width > 1:
            raise ReadError(f"Line {line} repeats the header. Remove it.")
        if least > 1 and len(row) == 1:
            raise ReadError(
                f"Line {line}, {shown(row[0])}, has one cell where the rows have {least}. Remove "
                "it if it is a note, or add the empty cells."
            )
    line, first = body[0]
    below = [_has_figures(row) for _, row in body[1:50]]
    if width > 1 and len(below) > 4 and all(below) and not _has_figures(first):
        raise ReadError(f"Line {line} looks like units or a second header. Remove it.")
    line, last = body[-1]
    if width > 1 and last[0].casefold().rstrip(":") in ("total", "totals", "sum", "grand total"):
        raise ReadError(f"Line {line} looks like a row of totals. Remove it.")
