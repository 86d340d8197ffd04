"""Text with a row a line."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from nextsym_app.reading.options import ReadError
from nextsym_app.reading.source import Source
from nextsym_app.reading.table import Body, Row, Table, Wanted

DELIMITERS = "\t;|,"
_SAMPLE_LINES = 200
_WORTH_ARROW = 1 << 20  # a smaller table is read in the time that Arrow takes to load
_QUOTING = 'Close it, or put the whole value in quotation marks and double those in it ("").'


def widths(lines: list[str], delimiter: str) -> Counter[int]:
    if delimiter == " ":
        lines = list(_spaced(lines[:_SAMPLE_LINES]))
    # Line by line, so that one stray quotation mark does not hide the rest.
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    return Counter(len(next(split([line]))) for line in lines[:_SAMPLE_LINES])


def agreeing(lines: list[str], delimiter: str) -> int:
    """How many lines it splits alike."""
    return max((n for width, n in widths(lines, delimiter).items() if width > 1), default=0)


def delimiter_of(lines: list[str], share: float, among: str = DELIMITERS) -> str | None:
    """The delimiter that splits the most lines alike, if it does so for that share of them."""
    lines = lines[:_SAMPLE_LINES]
    best = max(among, key=partial(agreeing, lines))
    # A title and a note or two may stand above the table.
    needed = max(share * (len(lines) - 3), min(len(lines), 2))
    return best if agreeing(lines, best) >= needed else None


def table_of_lines(source: Source) -> Table:
    return Table(lambda: enumerate(([line] for line in source.lines()), 1), "line")


def table_of_words(text: str) -> Table:
    return Table(lambda: enumerate(([word] for word in words(text)), 1), "word", "Word")


def words(text: str) -> list[str]:
    """Prose splits at spaces. One line may also be a list with commas or semicolons."""
    text = text.strip()
    return text.split() if "\n" in text else list(filter(None, re.split(r"[,;\s]+", text)))


def delimited_table(source: Source, delimiter: str) -> Table:
    def in_bulk(wanted: Wanted) -> Body | None:
        if delimiter == " " or len(source.start(_WORTH_ARROW)) < _WORTH_ARROW:
            return None
        from nextsym_app.reading.arrow import csv_body

        return csv_body(source, delimiter, wanted)

    return Table(partial(_rows, source, delimiter), delimiter=delimiter, in_bulk=in_bulk)


def _spaced(lines: Iterable[str]) -> Iterator[str]:
    return (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)


def _rows(source: Source, delimiter: str) -> Iterator[Row]:
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in _spaced(source.lines()) if delimiter == " " else source.lines():
            taken.append(line)
            yield line

    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for row in split(lines()):
            if len(taken) > 1:
                # A stray quotation mark would swallow rows, so one that spans lines must be exact.
                list(split(taken, strict=True))
                if delimiter == "\t" and any("\t" in cell for cell in row):
                    raise csv.Error
            yield number, row
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        if '"' not in taken[0]:
            raise ReadError(f"Line {number} is not CSV: {error}.", "Correct it.") from None
        cause = f"Line {number} has a quotation mark that is never closed."
        raise ReadError(cause, _QUOTING) from None
