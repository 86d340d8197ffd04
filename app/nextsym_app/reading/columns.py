"""Choosing a table's columns: the values, the runs' ids, the times and the counts."""

from collections import Counter
from dataclasses import dataclass, field

from nextsym_app.reading import times
from nextsym_app.reading.cells import is_number
from nextsym_app.reading.options import Preview, ReadError, ReadOptions, counted, listed, shown
from nextsym_app.reading.table import Row, cell_at, tidy

_PREVIEW_ROWS = 8
_MOST_SHOWN = 200  # columns, and characters of a cell


@dataclass
class Choice:
    header: list[str]  # empty if there is none
    top: list[Row]  # the first rows of data
    first_line: int  # below the header, where a gap may come before any data
    values: list[int] = field(default_factory=list)
    group: int | None = None
    weight: int | None = None
    times: list[int] = field(default_factory=list)
    clock: int | None = None  # times of day that go with a column of days

    def __post_init__(self) -> None:
        self.usual_width = Counter(len(row) for _, row in self.top).most_common(1)[0][0]
        self.width = len(self.header) or self.usual_width

    def name(self, index: int) -> str:
        return cell_at(self.header, index) or str(index + 1)

    def cells(self, index: int) -> list[str]:
        return [cell_at(row, index) for _, row in self.top]

    def preview(self) -> Preview:
        shown_columns = range(min(self.width, _MOST_SHOWN))
        rows = [
            [cell_at(row, index)[:_MOST_SHOWN] for index in shown_columns]
            for _, row in self.top[:_PREVIEW_ROWS]
        ]
        time = self.times[0] if len(self.times) == 1 else None
        single = {"group": self.group, "time": time, "weight": self.weight}
        chosen = {role: None if i is None else self.name(i) for role, i in single.items()}
        values = {"column": list(map(self.name, self.values))}
        return Preview(list(map(self.name, shown_columns)), rows, values | chosen)

    def take_named(self, options: ReadOptions) -> None:
        self.group = self._index(options.group, "group") if options.group else None
        self.weight = self._index(options.weight, "weight") if options.weight else None
        if options.time and options.time != "none":
            self.times = [self._index(options.time, "time")]
        self.values = [self._index(name, "column") for name in options.column or ()]

    def others(self) -> list[int]:
        """The columns that hold something and have no part yet."""
        taken = {*self.values, self.group, self.weight, *self.times}
        filled = {i for _, row in self.top for i, cell in enumerate(row[: self.width]) if cell}
        return sorted(filled - taken)

    def holds_dates(self, index: int, form: str | None, is_sought: bool = False) -> bool:
        return times.are_dates(self.cells(index), "date" if is_sought else self.name(index), form)

    def take_only_column(self, options: ReadOptions) -> None:
        """Where none is named."""
        left = self.others()
        if len(left) > 1 and (options.wants_dates or options.date_format):
            dated = [i for i in left if self.holds_dates(i, options.date_format, is_sought=True)]
            left = dated or [i for i in left if self.holds_dates(i, times.EXCEL)]
        if len(left) != 1:
            doubt = "" if self.header else " If they are decimal commas, change them to points."
            doubt += " If each row is a run, the format is runs." * (self.width > 2)
            cause = "It has several columns." if self.width > 1 else "It has no column of values."
            raise ReadError(cause + doubt * (self.width > 1), self._choices(), "column")
        self.values = left

    def take_times(self, options: ReadOptions) -> None:
        if options.time == "none":
            return
        others = self.others()
        if not self.times:
            self.times = [i for i in others if self.holds_dates(i, options.date_format)]
        if not self.times:  # such as seconds from the start, or a workbook's day numbers
            named = [i for i in others if self.name(i).casefold() in ("date", "timestamp")]
            self.times = [i for i in named if all(map(is_number, self.cells(i)))]
        days = self.cells(self.times[0]) if len(self.times) == 1 else []
        if days and times.is_date(days[0]) and not any(":" in cell for cell in days):
            clocks = [i for i in others if times.time_of_day(self.cells(i)[0]) is not None]
            self.clock = clocks[0] if len(clocks) == 1 else None

    def _index(self, name: str, option: str) -> int:
        for same in (str, str.casefold):
            matches = [i for i, cell in enumerate(self.header) if same(cell) == same(tidy(name))]
            if len(matches) == 1:
                return matches[0]
        if not matches and name.isdecimal() and len(name) < 10 and 0 < int(name) <= self.width:
            return int(name) - 1
        cause = f"It has {counted(len(matches), 'column')} named {shown(name)}."
        raise ReadError(cause, self._choices(), option)

    def _choices(self) -> str:
        if not self.header:
            return f"There is no header, so choose a column by its number, from 1 to {self.width}."
        return f"Choose one of {listed(self.header)}, or its number."
