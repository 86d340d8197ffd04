"""Records with named fields, as JSON Lines, lists of objects and XES hold them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from xml.parsers import expat

from nextsym_app.reading.documents import parse_json
from nextsym_app.reading.options import ReadError, Remark, counted
from nextsym_app.reading.source import Source, damaged
from nextsym_app.reading.table import Row, Table, as_cell

Records = Callable[[], Iterable[tuple[int, Any]]]  # each with its number
XES_ACTIVITY, XES_CASE, XES_TIME = "concept:name", "case:concept:name", "time:timestamp"
_SAMPLE_RECORDS = 200
_MOST_FIELDS = 1_000
_DEEPEST = 8


def table_of_records(records: Records, names: list[str], place: str = "Line") -> Table:
    """Its columns are the fields of the first records, and any later ones with these names."""
    fields: dict[str, None] = {}
    sought = {name.casefold() for name in names if not name.isdecimal()}
    for count, (_, record) in enumerate(records()):
        for name in _flat(record):
            if name.casefold() in sought or (
                count < _SAMPLE_RECORDS and len(fields) < _MOST_FIELDS
            ):
                fields[name] = None
                sought.discard(name.casefold())
        if count >= _SAMPLE_RECORDS and not sought:
            break

    def rows() -> Iterator[Row]:
        yield 0, list(map(as_cell, fields))
        for number, record in records():
            yield number, list(map(as_cell, map(_flat(record).get, fields)))

    return Table(rows, place=place, is_named=True)


def _flat(record: Any, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """A nested field is named by its path, as in `user.id`, and a bare value is `value`."""
    flat: dict[str, Any] = {}
    for name, value in record.items() if isinstance(record, dict) else [("value", record)]:
        if isinstance(value, dict) and depth < _DEEPEST:
            flat |= _flat(value, f"{prefix}{name[:100]}.", depth + 1)
        else:
            flat[prefix + name] = value
    return flat


def json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            yield number, parse_json(line, f"Line {number}")


def xes_table(source: Source, names: list[str]) -> Table:
    warnings: list[Remark] = []
    table = table_of_records(lambda: _Log().events(source, warnings), names)
    table.warnings = warnings
    return table


class _Log:
    """An XES log's events, each with its trace's attributes under `case:`."""

    def __init__(self) -> None:
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype
        self.path: list[str] = []
        self.case: dict[str, str] = {}
        self.trace: list[tuple[int, dict[str, str]]] = []
        self.finished: list[tuple[int, dict[str, str]]] = []
        self.ids: Counter[str] = Counter()
        self.traces = self.empty_traces = 0

    def events(self, source: Source, warnings: list[Remark]) -> Iterator[tuple[int, Any]]:
        try:
            with source.open() as file:
                while block := file.read(1 << 16):
                    self.parser.Parse(block)
                    yield from self.finished
                    self.finished.clear()
            self.parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise damaged("XES", error) from None
        yield from self.finished
        if self.empty_traces:
            warnings[:] = [Remark(f"Left out {counted(self.empty_traces, 'trace')} with no event.")]

    def _refuse_doctype(self, *_: object) -> None:
        cause = "It has a DOCTYPE, whose entities could unpack to any size."
        raise ReadError(cause, "Remove it, since XES needs none.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.path.append(tag.rpartition(":")[2])
        match self.path, attributes:
            case ["log", "trace"], _:
                self.case, self.trace = {}, []
            case ["log", "trace", "event"], _:
                self.trace.append((self.parser.CurrentLineNumber, {}))
            case ["log", "trace", _], {"key": key, "value": value}:
                self.case[f"case:{key}"] = value
            case ["log", "trace", "event", _], {"key": key, "value": value}:
                self.trace[-1][1][key] = value

    def _end(self, _tag: str) -> None:
        if self.path == ["log", "trace"]:
            self.traces += 1
            name = self.case.get(XES_CASE) or str(self.traces)
            self.ids[name] += 1  # traces are runs of their own, even where they share a name
            self.case[XES_CASE] = name + f" ({self.ids[name]})" * (self.ids[name] > 1)
            self.finished += [(line, event | self.case) for line, event in self.trace]
            self.empty_traces += not self.trace
        self.path.pop()
