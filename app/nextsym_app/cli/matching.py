"""Reading a file as a saved model's own data were read. Any other way, every label would be new."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from nextsym_app.cli.wording import percent
from nextsym_app.reading import read
from nextsym_app.reading.options import Format, ReadError, Reading, ReadOptions, shown

_CONVINCING = 0.5  # the share of known symbols that settles a format


@dataclass(frozen=True)
class Vocabulary:
    labels: frozenset[Any] | None  # None for real values
    is_whole: bool = True  # or else they are only the likeliest

    @property
    def is_real(self) -> bool:
        return self.labels is None

    @property
    def kind(self) -> type | None:
        return next(map(type, self.labels or ()), None)

    @property
    def is_characters(self) -> bool:
        return self.kind is str and all(len(label) == 1 for label in self.labels or ())

    @property
    def may_be_events(self) -> bool:
        return self.labels == frozenset((0, 1))

    def unknown(self, symbols: Iterable[Any]) -> str:
        """The first few that the model has certainly not seen, as text."""
        if not (self.labels and self.is_whole):
            return ""
        labels = (each for each in symbols if isinstance(each, str | int))
        return _some(each for each in dict.fromkeys(labels) if each not in self.labels)

    def __str__(self) -> str:
        if self.labels is None:
            return "real values"
        kind = "integers" if self.kind is int else "characters" if self.is_characters else "labels"
        return f"{kind} such as {_some(sorted(self.labels))}"


def read_like(known: Vocabulary, data: bytes | Path, name: str, options: ReadOptions) -> Reading:
    if options.real not in (None, known.is_real):
        raise ReadError(f"The model holds {known}. Leave out --real and --labels.")
    # Among integers a fraction is a fault.
    if known.kind is not int and not (options.wants_dates or options.date_format):
        options = replace(options, real=known.is_real)
    first = read(data, name, options)
    if first.step and known.may_be_events and not options.step:
        raise ReadError("A model does not record its --step. Pass the one that it learned with.")
    share, reading = _fitted(known, first, options)
    if not (options.format or options.wants_table):
        # In a model of text, spaces and line ends are symbols, which a list would drop.
        is_text = known.is_characters and any(map(str.isspace, known.labels or ()))
        if is_text and first.format not in (Format.json, Format.fasta, Format.fastq, Format.chars):
            share = min(share, 0)
        others = [Format.chars] * known.is_characters + [Format.lines, Format.runs, Format.words]
        for other in (replace(options, format=each) for each in others):
            with suppress(ReadError):
                if share < _CONVINCING:
                    found = _fitted(known, read(data, name, other), other)
                    if found[0] >= _CONVINCING or (share < 0 < found[0]):
                        share, reading = found
    if share < 0:
        fix = "Check the file, --column and --format."
        raise ReadError(f"It reads as {first.how}, and the model holds {known}. {fix}")
    if not share and not options.format and known.is_whole:
        raise ReadError(
            f"The model holds {known}, and none of the file's, such as {_some(_counts(reading))}. "
            "Check the file and --column. If all are really new, pass --format."
        )
    if share < 1 and known.is_whole:
        new = known.unknown(_counts(reading))
        reading.how += f"; {percent(1 - share)} of it is new to the model, such as {new}"
    for fixed in ("alphabet", "ends"):  # which a format may imply
        reading.fields.pop(fixed, None)
    return reading


def _fitted(known: Vocabulary, reading: Reading, options: ReadOptions) -> tuple[float, Reading]:
    """The share of known symbols, or −1 for another kind of data, and the model's type of label."""
    if reading.is_real != known.is_real or (reading.step and not known.may_be_events):
        return -1, reading
    if not known.labels:
        return 1, reading
    # A lone "12" or "home" is guessed to be text.
    if isinstance(reading.runs[-1], str) and not (known.is_characters or options.format):
        return -1, reading
    try:
        counts = _counts(reading)
        typed = {symbol: _as_kind(symbol, known) for symbol in counts}
    except (TypeError, ValueError):
        return -1, reading
    if any(symbol != label for symbol, label in typed.items()):
        reading = replace(reading, runs=[list(map(typed.get, run)) for run in reading.runs])
    old = sum(count for symbol, count in counts.items() if typed[symbol] in known.labels)
    return old / counts.total() if counts else 1, reading


def _as_kind(symbol: object, known: Vocabulary) -> str | int:
    return int(str(symbol)) if known.kind is int else str(symbol)


def _counts(reading: Reading) -> Counter[Any]:
    counts = Counter(chain.from_iterable(reading.runs))
    del counts[None]
    return counts


def _some(labels: Iterable[Any]) -> str:
    return ", ".join(shown(x) if isinstance(x, str) else str(x) for x in islice(labels, 3))
