"""How to read a file, and what comes of reading one."""

from dataclasses import dataclass, field
from enum import StrEnum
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
class ReadError(Exception):
    """A file that cannot be read for certain. The words name no flag, so that the page can show
    them. As a string, it adds the flag that sets the `option`, to the `value` if there is one.
    """

    cause: str
    fix: str = ""
    option: str = "data"
    value: str = ""
    table: Preview | None = None

    def __str__(self) -> str:
        if self.option == "data":
            return f"{self.cause} {self.fix}".strip()
        flag = f"--{self.option.replace('_', '-')} {self.value}".strip()
        flag = {"--real false": "--labels", "--real true": "--real"}.get(flag, flag)
        return f"{self.cause} {self.fix.removesuffix('.')} ({flag})."


class Format(StrEnum):
    chars = "chars"
    bytes = "bytes"
    words = "words"
    lines = "lines"
    csv = "csv"
    json = "json"
    fasta = "fasta"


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
        list[str] | None, _option("A CSV column's name or number. Repeat it for real vectors.")
    ] = None
    group: Annotated[str | None, _option("A CSV column that groups rows into runs.")] = None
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
    date_format: Annotated[str | None, _option("For event dates: such as %d/%m/%Y.")] = None

    @property
    def wants_dates(self) -> bool:
        return any((self.step, self.end, self.date_format))

    @property
    def wants_table(self) -> bool:
        return bool(self.column or self.group) or self.wants_dates


@dataclass
class Reading:
    """Runs of symbols or of real values, the last being the sequence."""

    runs: list[Any]
    how: str
    is_real: bool = False
    step: Step | None = None  # set if the symbols are 1 for an event and 0 for none
    fields: dict[str, Any] = field(default_factory=dict)  # others that the file itself gives
    ids: list[str] | None = None  # with a group column, one for each run
    format: Format | None = None
    lines: int | None = None  # where values are one a line, the line of the last run's first
    warnings: list[str] = field(default_factory=list)
    table: Preview | None = None

    def request_fields(self) -> dict[str, Any]:
        history = {"history": self.runs[:-1]} if len(self.runs) > 1 else {}
        return {**self.fields, **history, "sequence": self.runs[-1]}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown(value: str) -> str:
    return repr(value if len(value) <= 40 else f"{value[:39]}…")
