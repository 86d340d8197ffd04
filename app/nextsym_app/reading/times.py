"""Dates and times in the forms in which people write them."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import product, repeat, takewhile

from nextsym_app.reading.options import ReadError, shown
from nextsym_app.reading.table import Column

ISO, _UNIX, EXCEL = "ISO 8601", "%s", "excel"
_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_DAYS = (
    *(order.replace(" ", mark) for order, mark in product(_ORDERS, "/-.")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%d%b%Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%a, %d %b %Y", "%A, %B %d, %Y"),
)
_DAY = re.compile(
    r"(\w{3,9}, )?(\d{1,4}([-/. ])\w{1,9}\3\d{1,4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
    r"|\d\d[A-Za-z]{3}\d{4})|\d{8}(?=T)"
)
_CLOCK = re.compile(
    r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d{1,9})?))?\s?([AP]M)?\s?(Z|UTC|GMT|[-+]\d\d:?\d\d)?", re.I
)
_COMPACT = re.compile(r"(19|20)\d{6}")
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?|[3-9]\d{8}")  # s, ms, µs or ns
_DAY_NUMBER = re.compile(r"[2-6]\d{4}(\.\d+)?")
_TIME_NAME = re.compile(r"time|date|epoch|^(ts|day|when)$|[_ ](at|ts|on)$", re.I)


def parsed(text: str, form: str) -> datetime | None:
    """A form without a time of day takes any that follows it."""
    try:
        if form == ISO:
            return datetime.fromisoformat(
                re.sub(r" ?(UTC|GMT)$", "Z", text) if text[-1:] in "CT" else text
            )
        if form == _UNIX:
            seconds = float(text)
            while 1e11 < abs(seconds) < 1e20:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC)
        if form == EXCEL:
            return datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400))
        day = None if re.search("%[HIcX]", form) else _DAY.match(text)
        if day and (clock := _CLOCK.fullmatch(text[day.end() :].lstrip(" ,T:"))):
            zone = (
                datetime.strptime(re.sub("(?i)UTC|GMT|z", "Z", clock[5]), "%z")
                if clock[5]
                else None
            )
            time = _strptime(day[0], form) + timedelta(seconds=_seconds(clock))
            return time.replace(tzinfo=zone.tzinfo if zone else None)
        return _strptime(text, form)
    except (ValueError, OverflowError, OSError, re.error):  # the last is for a form like %d/%d
        return None


@lru_cache(4096)  # a log has few days
def _strptime(text: str, form: str) -> datetime:
    return datetime.strptime(text, form)


def _seconds(clock: re.Match[str]) -> float:
    hour = int(clock[1]) % 12 + 12 * (clock[4].upper() == "PM") if clock[4] else int(clock[1])
    if hour > 24 or int(clock[2]) > 59:
        raise ValueError
    return 3600 * hour + 60 * int(clock[2]) + float(clock[3] or 0)


def time_of_day(text: str) -> float | None:
    """In seconds."""
    try:
        return _seconds(clock) if (clock := _CLOCK.fullmatch(text)) else None
    except ValueError:
        return None


def _forms_of(text: str, may_be_number: bool) -> list[str]:
    forms: tuple[str, ...] = ()
    if _DAY.match(text):
        forms = (ISO,) if parsed(text, ISO) else _DAYS
    elif may_be_number:
        forms = (ISO,) if _COMPACT.fullmatch(text) else (_UNIX,) * bool(_UNIX_TIME.fullmatch(text))
    return [form for form in forms if parsed(text, form)]


def is_date(text: str, may_be_number: bool = False) -> bool:
    return bool(_forms_of(text, may_be_number))


def are_dates(cells: list[str], name: str = "", form: str | None = None) -> bool:
    """By the first cells. A bare number is a date only under a name that says so."""
    sample, is_named = list(filter(None, cells))[:5], bool(_TIME_NAME.search(name))
    if form in (_UNIX, EXCEL):  # which any number would fit
        shape = _UNIX_TIME if form == _UNIX else _DAY_NUMBER
        fitting = [cell for cell in sample if shape.fullmatch(cell) or is_date(cell)]
    else:
        fitting = [c for c in sample if is_date(c, is_named) or (form and parsed(c, form))]
    return 2 * len(fitting) > len(sample)


def readings(column: Column, form: str | None) -> dict[str, list[datetime]]:
    """The filled levels' times, by each form that fits them all and gives times of its own."""
    cells = list(filter(None, column.levels))
    if not cells:
        raise ReadError("The column is empty.", "Choose another.", "column")
    found: dict[str, list[datetime]] = {}
    furthest = 0
    forms = [form] if form else _forms_of(cells[0], may_be_number=True)
    for each in forms:
        times = list(filter(None, takewhile(bool, map(parsed, cells, repeat(each)))))
        furthest = max(furthest, len(times))
        if len(times) == len(cells) and times not in found.values():
            found[each] = times
    if found:
        return found
    if not form and _DAY_NUMBER.fullmatch(cells[0]):
        fix = "If it is, set the date format to excel."
        raise column.error(cells[0], "may be an Excel day number.", fix, "date_format", EXCEL)
    complaint = "is not a date" + " like those above it" * bool(furthest)
    complaint = f"is not a date of the form {shown(form)}" if form else complaint
    fix = "Correct it, or give the date format, such as %d/%m/%Y."
    raise column.error(cells[furthest], f"{complaint}.", fix, "date_format")


def ambiguity(column: Column, found: dict[str, list[datetime]]) -> ReadError:
    (first, ones), (second, others), *_ = found.items()
    cells = zip(filter(None, column.levels), ones, others, strict=True)
    cell = next(cell for cell, one, other in cells if one != other)
    fix = f"Set the date format to '{first}' or '{second}'."
    return column.error(cell, "may be day-first or month-first.", fix, "date_format")
