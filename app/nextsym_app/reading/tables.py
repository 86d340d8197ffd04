"""Rows and columns: splitting them, choosing the column to read, and grouping it into runs."""

import csv
import io
from collections import Counter
from unicodedata import normalize

from nextsym_app.reading import cells, dates
from nextsym_app.reading.cells import Column
from nextsym_app.reading.layout import SAMPLE_ROWS, Row, check_rows, find_header
from nextsym_app.reading.options import Preview, ReadError, Reading, ReadOptions, counted, shown


def delimiter_of(text: str, share: float = 0.5) -> str | None:
    """The delimiter that splits the most rows alike, if it does so for that share of them."""
    lines = [line for line in text[:100_000].split("\n") if line.strip()][:SAMPLE_ROWS]
    agreeing = {}
    for delimiter in "\t;|,":
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter))
        agreeing[delimiter] = max((n for width, n in widths.items() if width > 1), default=0)
    best = max(agreeing, key=lambda delimiter: agreeing[delimiter])
    # A title and a note or two may stand above the table.
    needed = max(share * (len(lines) - 3), min(len(lines), 2))
    return best if agreeing[best] >= needed else None


def read_table(text: str, delimiter: str | None, options: ReadOptions, unit: str) -> Reading:
    rows = _rows(normalize("NFC", text), delimiter)  # so that é is one label however it was typed
    if not rows:
        raise ReadError("It is empty.")
    names = [*(options.column or ()), *([options.group] if options.group else ())]
    header, skipped = find_header(rows, names, options, unit)
    body = rows[skipped:]
    columns = header or [str(index + 1) for index in range(len(rows[-1][1]))]
    chosen = {"column": options.column or [], "group": options.group, "time": None, "weight": None}
    table = Preview(columns, [row for _, row in body[:8]], chosen) if unit == "row" else None
    try:
        reading = _read_body(rows, skipped, header, delimiter, options, unit)
    except ReadError as error:
        error.table = table
        raise
    reading.table = table
    if unit != "word" and not (options.group or reading.step):
        reading.lines = body[0][0]
    return reading


def _read_body(
    rows: list[Row],
    skipped: int,
    header: list[str],
    delimiter: str | None,
    options: ReadOptions,
    unit: str,
) -> Reading:
    body = rows[skipped:]
    if not body:
        raise ReadError("There are no rows below the header.")
    check_rows(body, header, delimiter)
    indices = [_index(name, header) for name in options.column or ()]
    indices = indices or [_only_column(body, header, options)]
    lines = [line for line, _ in body]
    columns = [Column(lines, [_cell(row, index) for _, row in body]) for index in indices]
    how = f"{counted(len(body), unit)}"
    if skipped and header:
        how = f"column {' and '.join(shown(header[index]) for index in indices)}, {how}"
    elif skipped:
        how += f" below {shown(rows[skipped - 1][1][0])}"
    groups = _groups(body, _index(options.group, header)) if options.group else {}
    if options.wants_dates or (options.real is None and dates.are_dates(columns[0])):
        if len(columns) > 1:
            raise ReadError("Event dates take one --column.")
        units = list(groups.values()) or [list(range(len(body)))]
        reading = dates.read_events(columns[0], units, options, how)
    else:
        reading = cells.read_values(columns, options.real, how)
        values = reading.runs[0]
        reading.runs = [[values[row] for row in run] for run in groups.values()] or [values]
    if options.group:
        reading.ids = list(groups)
        reading.how += f", in {counted(len(reading.runs), 'run')} by {shown(options.group)}"
    return reading


def _rows(text: str, delimiter: str | None) -> list[Row]:
    """Rows that are not blank, with the space around their cells removed."""
    if delimiter is None:
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        return [(number, [line]) for number, line in lines if line]
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, ended = [], 0
    try:
        for row in reader:
            if reader.line_num > ended + SAMPLE_ROWS or (
                reader.line_num > ended + 1 and text.count('"') % 2
            ):
                raise csv.Error("a quotation mark is never closed")
            if any(stripped := list(map(str.strip, row))):
                rows.append((ended + 1, stripped))
            ended = reader.line_num
    except csv.Error as error:
        raise ReadError(f"Line {ended + 1} is not CSV: {error}.") from None
    return rows


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""


def _index(name: str, header: list[str]) -> int:
    matches = [index for index, cell in enumerate(header) if cell.casefold() == name.casefold()]
    if len(matches) == 1:
        return matches[0]
    if not matches and name.isdigit() and 0 < int(name) <= (len(header) or int(name)):
        return int(name) - 1
    cause = f"{counted(len(matches), 'column')} named {shown(name)}"
    raise ReadError(f"It has {cause}.", _choices(header), "column")


def _choices(header: list[str]) -> str:
    if not header:
        return "There is no header, so give the column's number, counting from 1."
    return f"Choose one of {', '.join(map(shown, header[:20]))}, or its number."


def _only_column(body: list[Row], header: list[str], options: ReadOptions) -> int:
    """The column to read when none is named."""
    used = sorted({i for _, row in body[:SAMPLE_ROWS] for i, cell in enumerate(row) if cell})
    if options.group:
        used = [index for index in used if index != _index(options.group, header)]
    if options.wants_dates and len(used) > 1:
        used = [index for index in used if dates.is_date(_cell(body[0][1], index))]
    if len(used) != 1:
        commas = "" if header else " If they are decimal commas, change them to points."
        raise ReadError(f"It has several columns.{commas}", _choices(header), "column")
    return used[0]


def _groups(body: list[Row], index: int) -> dict[str, list[int]]:
    """Each id's rows. Runs are in the order in which they end, so the last row's run is last."""
    runs: dict[str, list[int]] = {}
    for place, (line, row) in enumerate(body):
        name = _cell(row, index)
        if not name:
            raise ReadError(f"Line {line} has no value in the --group column. Fill it in.")
        runs[name] = runs.pop(name, [])
        runs[name].append(place)
    return runs
