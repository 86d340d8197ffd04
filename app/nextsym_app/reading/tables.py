"""A table with a value in each row, as runs."""

import sys
from collections.abc import Callable

import numpy as np

from nextsym_app.reading import cells, layout, runs
from nextsym_app.reading.columns import Choice
from nextsym_app.reading.events import read_events
from nextsym_app.reading.options import (
    Format,
    ReadError,
    Reading,
    ReadOptions,
    Remark,
    counted,
    shown,
)
from nextsym_app.reading.order import arrange, in_time_order
from nextsym_app.reading.source import Source
from nextsym_app.reading.table import Body, Table, Wanted


def read_table(source: Source, table: Table, options: ReadOptions) -> Reading:
    is_runs = options.format is Format.runs
    choice, above = _top(table, options, runs.find_header if is_runs else layout.find_header)
    is_table = table.unit == "row"
    try:
        choice.take_named(options)
        if not (choice.values or is_runs):
            choice.take_only_column(options)
        if is_runs or options.weight or (is_table and runs.are_paths(choice, options)):
            reading = runs.read_runs(source, table, choice, options)
        else:
            reading = _read_rows(source, table, choice, options)
    except ReadError as error:
        error.table = choice.preview() if is_table else None
        for doubt in table.warnings:
            if doubt.option == "sheet" and not choice.values:  # the table may well be on another
                error.cause += f" {doubt.cause}"
                error.fix, error.option, error.value = doubt.fix, doubt.option, ""
        raise
    if choice.header and choice.values:
        names = " and ".join(shown(choice.name(index)) for index in choice.values)
        reading.how = f"column {names}, {reading.how}"
    elif above and not choice.header:
        reading.how += f", below {shown(above)}"
    reading.table = choice.preview() if is_table else None
    reading.warnings += table.warnings
    return reading


def _top(
    table: Table, options: ReadOptions, find_header: Callable[..., tuple[list[str], int]]
) -> tuple[Choice, str]:
    """The header and the first data, and the start of the row just above them."""
    if (options.skip or 0) < 0:
        raise ReadError("The rows to skip are fewer than none.", "Give 0 or more.", "skip")
    rows = table.top(min(layout.SAMPLE_ROWS + (options.skip or 0), sys.maxsize))
    if not rows:
        raise ReadError("It is empty.", "Give it a sequence, such as one symbol a line.")
    if table.is_named:
        header, skipped = rows[0][1], 1 + (options.skip or 0)
    elif options.skip is not None:
        skipped = options.skip
        header = rows[skipped - 1][1] if 0 < skipped <= len(rows) else []
    else:
        header, skipped = find_header(table, rows, options.names)
    if skipped >= len(rows):
        raise ReadError("There are no rows below the header.", "Add some, or skip fewer.", "skip")
    first_line = rows[skipped - 1][0] + 1 if skipped else rows[0][0]
    return Choice(header, rows[skipped:], first_line), next(
        filter(None, rows[skipped - 1][1])
    ) if skipped else ""


def _read_rows(source: Source, table: Table, choice: Choice, options: ReadOptions) -> Reading:
    form = options.date_format
    has_dates = len(choice.values) == 1 and choice.holds_dates(choice.values[0], form)
    is_events = options.wants_dates or (options.real is None and has_dates)
    if not is_events:
        choice.take_times(options)
        is_events = bool(form) and not choice.times
    if is_events and len(choice.values) > 1:
        raise ReadError("Event dates are read from one column.", "Choose only one.", "column")
    body = _load(source, table, choice, options, is_events)
    columns = [cells.without(body.columns[index], options.missing) for index in choice.values]
    group = None if choice.group is None else body.columns[choice.group]
    if is_events:
        arrangement = arrange(np.arange(len(body.lines)), group)
        reading = read_events(columns[0], arrangement, options)
    else:
        names = {index: choice.name(index) for index in choice.times}
        arrangement = in_time_order(body, group, names, choice.clock, form)
        values = cells.read_values(columns, options.real)
        reading = Reading(arrangement.split(values.by_row), values.how, values.is_real)
        reading.warnings = values.warnings + arrangement.warnings
        lines = body.lines[arrangement.rows[arrangement.bounds[-2] :]]
        if table.place == "Line" and not table.is_named and (np.diff(lines) == 1).all():
            reading.lines = int(lines[0])
    reading.how = f"{counted(len(body.lines), table.unit)}, {reading.how}"
    if choice.group is not None:
        reading.ids = arrangement.ids
        reading.how += (
            f", in {counted(len(reading.runs), 'run')} by {shown(choice.name(choice.group))}"
        )
    if len(choice.times) == 1 and not is_events:
        keys = [index for index in (*choice.times, choice.clock) if index is not None]
        reading.how += f", sorted by {' and '.join(shown(choice.name(index)) for index in keys)}"
    if body.blank_rows:
        reading.warnings.append(
            Remark(f"Left out {counted(body.blank_rows, f'blank {table.unit}')}.")
        )
    return reading


def _load(
    source: Source, table: Table, choice: Choice, options: ReadOptions, is_events: bool
) -> Body:
    if not table.is_named and options.skip is None:
        layout.check_top(table, choice.top)
    parts = [*choice.values, choice.group, choice.clock]
    used = [index for index in dict.fromkeys([*parts, *choice.times]) if index is not None]
    is_series = choice.group is None and not choice.times and not is_events
    wanted = Wanted(
        choice.header,
        choice.width,
        choice.first_line,
        used,
        times=[index for index in choice.times if index not in parts and not options.date_format],
        keeps_gaps=is_series and table.unit == "row",
        is_full=choice.usual_width > 1,
    )
    body = layout.load(table, wanted)
    if table.place == "Row":  # a packed format, which holds a repeated label once
        for column in body.columns.values():
            source.check_room(int(np.dot(column.counts(), list(map(len, column.levels)))))
    return body
