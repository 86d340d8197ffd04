"""A list of event dates as a sequence: 1 for each step with an event, and 0 for each without."""

from datetime import datetime, timedelta, timezone

import numpy as np

from nextsym_app.reading import times
from nextsym_app.reading.options import (
    ReadError,
    Reading,
    ReadOptions,
    Remark,
    Step,
    counted,
    shown,
)
from nextsym_app.reading.order import Arrangement
from nextsym_app.reading.table import Column

_MOST_STEPS = 10_000_000


def read_events(column: Column, units: Arrangement, options: ReadOptions) -> Reading:
    """A run for each unit, from its first event to the end, which closes the last step."""
    step = options.step or Step.day
    found = times.readings(column, options.date_format)
    if len(found) > 1:
        raise times.ambiguity(column, found)
    cells = list(filter(None, column.levels))
    ages, ending = _ages(next(iter(found.values())), step, options.end)
    if min(ages) < 0:
        cell, fix = cells[ages.index(min(ages))], "Correct it, or set a later end."
        raise column.error(cell, f"is after the end, {ending}.", fix, "end")
    if max(ages) >= _MOST_STEPS:
        cell, fix = cells[ages.index(max(ages))], "Correct it, or choose a longer step."
        raise column.error(cell, f"is over {_MOST_STEPS:,} {step}s ago.", fix, "step")
    age_of = dict(zip(cells, ages, strict=True))
    by_row = np.array([age_of.get(cell, -1) for cell in column.levels])[column.codes]
    events = [set(run) - {-1} for run in units.split(by_row)]
    steps = sum(max(each, default=-1) + 1 for each in events)
    if steps > _MOST_STEPS:
        cause = f"Its runs cover over {_MOST_STEPS:,} {step}s."
        raise ReadError(cause, "Choose a longer step.", "step")
    how = f"as event dates: {sum(map(len, events)):,} of the {counted(steps, step)} to {ending}"
    how += f"{'' if options.end else ' (now)'} had an event"
    if blank := int((by_row < 0).sum()):
        how += f"; {counted(blank, 'row')} had no date"
    fields = {"alphabet": [0, 1], "ends": False}
    reading = Reading(list(map(_symbols, events)), how, step=step, fields=fields)
    if not options.end:
        cause = "The time since the last event counts as quiet."
        reading.warnings.append(Remark(cause, "If the record stopped earlier, set its end.", "end"))
    return reading


def _ages(moments: list[datetime], step: Step, end_text: str | None) -> tuple[list[int], str]:
    """How many steps each is before the end, and the end as text.

    A day is the one that the row names, by its own offset. Hours and minutes are those that
    really passed, and are told on the clock that is furthest ahead.
    """
    unit = timedelta(**{"days" if step is Step.week else f"{step}s": 1})
    offsets = {moment.utcoffset() for moment in moments}
    ahead = max((offset for offset in offsets if offset is not None), default=None)
    zone = None if ahead is None else timezone(ahead)
    end = times.parsed(end_text, times.ISO) if end_text else datetime.now(zone)
    if end is None:
        cause = f"The end, {shown(end_text or '')}, is not a date."
        raise ReadError(cause, "Write it like 2026-12-31.", "end")
    if end_text and len(end_text) <= len("2026-12-31"):
        end = datetime.combine(end, datetime.max.time())

    def units(time: datetime) -> int:
        elapsed, offset = time.replace(tzinfo=None) - datetime.min, time.utcoffset()
        if not unit.days and offset is not None and ahead is not None:
            elapsed += ahead - offset
        return elapsed // unit

    last = units(end)
    ages = [(last - units(moment)) // (7 if step is Step.week else 1) for moment in moments]
    return ages, f"{end:%Y-%m-%d}" if unit.days else f"{end:%Y-%m-%d %H:%M}"


def _symbols(ages: set[int]) -> list[int]:
    symbols = [0] * (max(ages, default=-1) + 1)
    for age in ages:
        symbols[-1 - age] = 1
    return symbols
