"""How to read a file, and what comes of reading one."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice
from typing import Annotated, Any

from typer import Option

_PANEL = "Reading the file"


@dataclass(frozen=True)
class Preview:
    """The top of a table, from which to pick its columns."""

    columns: list[str]
    rows: list[list[str]]
    chosen: dict[str, Any]  # column (a list), group, time and weight


@dataclass(eq=False)
class Remark:
    """The words name no flag, so that the page can show them. As a string, a remark ends with
    the flag that sets the `option`, to the `value` if there is one.
    """

    cause: str
    fix: str = ""
    option: str = "data"
    value: str = ""

    @property
    def words(self) -> str:
        return f"{self.cause} {self.fix}".strip()

    def __str__(self) -> str:
        if self.option == "data":
            return self.words
        flag = f"--{self.option.replace('_', '-')} {self.value}".strip()
        flag = {"--real false": "--labels", "--real true": "--real"}.get(flag, flag)
        return f"{self.words.removesuffix('.')} ({flag})."


class ReadError(Remark, Exception):
    """A file that cannot be read for certain."""

    table: Preview | None = None


class Format(StrEnum):
    chars = "chars"
    bytes = "bytes"
    words = "words"
    lines = "lines"
    runs = "runs"
    csv = "csv"
    json = "json"
    jsonl = "jsonl"
    xlsx = "xlsx"
    parquet = "parquet"
    xes = "xes"
    fasta = "fasta"
    fastq = "fastq"


class Step(StrEnum):
    minute = "minute"
    hour = "hour"
    day = "day"
    week = "week"


def _option(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=_PANEL, show_default=False)


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a flag."""

    format: Annotated[Format | None, _option("Default: from the name and the content.")] = None
    column: Annotated[
        list[str] | None,
        _option("A column's name or number. Repeat it for real vectors or joint labels."),
    ] = None
    group: Annotated[str | None, _option("The column of the runs' ids.")] = None
    time: Annotated[
        str | None, _option("The column to sort by, or none. Default: the one with times.")
    ] = None
    weight: Annotated[str | None, _option("The column of how often each run occurred.")] = None
    missing: Annotated[
        list[str] | None, _option("A label that marks a gap, such as NA. Repeat it for several.")
    ] = None
    sheet: Annotated[str | None, _option("A workbook's sheet. Default: the first.")] = None
    skip: Annotated[
        int | None, _option("How many rows stand above the data, blank ones aside.")
    ] = None
    real: Annotated[
        bool | None,
        _option(
            "Measurements or labels. Default: real if a number has a fraction.", "--real/--labels"
        ),
    ] = None
    step: Annotated[Step | None, _option("For event dates: one symbol's time. Default: day.")] = (
        None
    )
    end: Annotated[str | None, _option("For event dates: when the record ends. Default: now.")] = (
        None
    )
    date_format: Annotated[
        str | None, _option("Such as %d/%m/%Y, or %s for Unix times, or excel for day numbers.")
    ] = None

    @property
    def names(self) -> list[str]:
        """Of all the columns that are asked for."""
        time = None if self.time == "none" else self.time
        return list(filter(None, [*(self.column or ()), self.group, time, self.weight]))

    @property
    def wants_dates(self) -> bool:
        return bool(self.step or self.end)

    @property
    def wants_table(self) -> bool:
        return bool(self.names or self.date_format) or self.wants_dates


@dataclass
class Reading:
    """Runs of symbols or of real values, the last being the sequence."""

    runs: list[Any]
    how: str
    is_real: bool = False
    step: Step | None = None  # set if the symbols are 1 for an event and 0 for none
    fields: dict[str, Any] = field(default_factory=dict)  # others that the file itself gives
    ids: list[str] | None = None  # where the file's runs are units, one for each
    format: Format | None = None
    lines: int | None = None  # where values are one a line, the line of the last run's first
    warnings: list[Remark] = field(default_factory=list)
    table: Preview | None = None

    def request_fields(self) -> dict[str, Any]:
        history = {"history": self.runs[:-1]} if len(self.runs) > 1 else {}
        return {**self.fields, **history, "sequence": self.runs[-1]}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown(value: str) -> str:
    return repr(value if len(value) <= 40 else f"{value[:39]}…")


def listed(values: Iterable[str]) -> str:
    return ", ".join(map(shown, islice(values, 20)))
