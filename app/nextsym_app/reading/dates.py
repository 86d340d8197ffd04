"""A list of event dates as a sequence: 1 for each step with an event, and 0 for each without."""

import re
from datetime import datetime, timedelta
from itertools import product, repeat, takewhile

from nextsym_app.reading.cells import Column
from nextsym_app.reading.options import ReadError, Reading, ReadOptions, Step, counted, shown

_MOST_STEPS = 10_000_000
_ISO = "ISO 8601"
_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_DAYS = (
    *(order.replace(" ", mark) for order, mark in product(_ORDERS, "/-.")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = (_ISO, *(day + time for day, time in product(_DAYS, _TIMES)))
_SHAPE = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}")


def _parsed(text: str, form: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if form == _ISO else datetime.strptime(text, form)
    except ValueError:
        return None


def _formats_of(text: str) -> list[str]:
    return [form for form in _FORMATS if _parsed(text, form)] if _SHAPE.match(text) else []


def is_date(text: str) -> bool:
    return bool(_formats_of(text))


def are_dates(column: Column) -> bool:
    sample = [cell for cell in column.cells[:5] if cell]
    return 2 * sum(map(is_date, sample)) > len(sample)


def _times(column: Column, date_format: str | None) -> list[datetime]:
    """Parsed by the one format that fits every cell."""
    cells = list(filter(None, column.cells))
    if not cells:
        raise ReadError("The column is empty.")
    fix = "Correct it, or pass its form as --date-format, such as %d/%m/%Y."
    readings: dict[str, list[datetime]] = {}
    furthest = 0
    for form in [date_format] if date_format else _formats_of(cells[0]):
        times = list(filter(None, takewhile(bool, map(_parsed, cells, repeat(form)))))
        furthest = max(furthest, len(times))
        if len(times) == len(cells) and times not in readings.values():
            readings[form] = times
    if not readings:
        complaint = "is not a date like those above it." if furthest else "is not a date."
        raise column.error(cells[furthest], f"{complaint} {fix}")
    if len(readings) > 1:
        first, second, *_ = readings
        index = next(i for i in range(len(cells)) if readings[first][i] != readings[second][i])
        raise column.error(
            cells[index],
            f"may be day-first or month-first. Pass --date-format '{first}' or '{second}'.",
        )
    return next(iter(readings.values()))


def read_events(column: Column, groups: list[list[int]], options: ReadOptions, how: str) -> Reading:
    """A run for each group of rows, from its first event to the end, which closes the last step."""
    step = options.step or Step.day
    times = _times(column, options.date_format)
    zone = times[0].tzinfo
    end = _parsed(options.end, _ISO) if options.end else datetime.now(zone)
    if end is None:
        raise ReadError(f"--end {shown(options.end or '')} is not a date such as 2026-12-31.")
    unit = timedelta(**{"days" if step is Step.week else f"{step}s": 1})
    if options.end and len(options.end) <= len("2026-12-31"):
        end += timedelta(days=1, microseconds=-1)

    def units(time: datetime) -> int:
        local = time.astimezone(zone) if zone and time.tzinfo else time
        return (local.replace(tzinfo=None) - datetime.min) // unit

    ages = [(units(end) - units(time)) // (7 if step is Step.week else 1) for time in times]
    ending = f"{end:%Y-%m-%d}" if unit.days else f"{end:%Y-%m-%d %H:%M}"
    cells = list(filter(None, column.cells))
    if min(ages) < 0:
        cell = cells[ages.index(min(ages))]
        raise column.error(cell, f"is after the end, {ending}. Correct it, or pass a later --end.")
    if max(ages) >= _MOST_STEPS:
        complaint = f"is over {_MOST_STEPS:,} {step}s ago. Correct it, or pass a longer --step."
        raise column.error(cells[ages.index(max(ages))], complaint)
    age_of = dict(zip(cells, ages, strict=True))
    events = [{age_of[column.cells[row]] for row in rows if column.cells[row]} for rows in groups]
    steps = sum(max(each, default=-1) + 1 for each in events)
    if steps > _MOST_STEPS:
        raise ReadError(f"Its runs cover over {_MOST_STEPS:,} {step}s. Pass a longer --step.")
    how += f", as event dates: {sum(map(len, events)):,} of the {counted(steps, step)} to {ending}"
    how += f"{'' if options.end else ' (now; set it with --end)'} had an event"
    if blank := len(column.cells) - len(cells):
        how += f"; {counted(blank, 'row')} had no date"
    fields = {"alphabet": [0, 1], "ends": False}
    return Reading(list(map(_symbols, events)), how, step=step, fields=fields)


def _symbols(ages: set[int]) -> list[int]:
    symbols = [0] * (max(ages, default=-1) + 1)
    for age in ages:
        symbols[-1 - age] = 1
    return symbols
