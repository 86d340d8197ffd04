"""Labels to codes and back.

In an open alphabet codes are in order of first appearance, so a new label changes no earlier
code. In any other they follow the labels' sorted order, so that an answer depends on the set of
symbols alone, and a new label means learning everything again.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym.data.encoding import Encoding
from nextsym.data.nesting import check_not_words
from nextsym.data.runs import Run, Runs, SymbolRuns, as_run, quoted
from nextsym.data.stream import BREAK, MISSING, Codes, Shape, with_breaks
from nextsym.errors import InvalidRequest
from nextsym.limits import check_size
from nextsym.schemas.specs import Label

NEW = -3
_OTHER_BIT: dict[Label, Label] = {0: 1, 1: 0, "0": "1", "1": "0"}
_DESCRIBED = ("given", "declared", "is_open", "is_text", "event")
_SHORT = 200  # below this a dictionary beats numpy
_DENSE = 1 << 21  # every Unicode code point is smaller


def declared_labels(alphabet: Any, limit: int) -> list[Label]:
    """A request's `alphabet`, checked, in its own order."""
    run = SymbolRuns([as_run("alphabet", alphabet)], limit, "alphabet").labels
    labels: list[Any] = run.tolist() if isinstance(run, np.ndarray) else list(run)
    distinct = set(labels)
    if None in distinct:
        cause = "null is a missing observation, not a symbol."
        raise InvalidRequest(f"alphabet[{labels.index(None)}]", cause, "Leave it out.")
    if len(distinct) < len(labels):
        raise InvalidRequest("alphabet", "A symbol is repeated.", "List each symbol once.")
    if len(labels) < 2:
        raise InvalidRequest("alphabet", "It has fewer than two symbols.", "List at least two.")
    return labels


class Alphabet(Encoding):
    """The symbols of a request. A lone label gets an unnamed second symbol, with code 1."""

    def __init__(
        self,
        given: Sequence[Label],
        declared: bool,
        is_open: bool = False,
        is_text: bool = False,
        event: Label | None = None,
    ) -> None:
        self.given = given  # in the order in which they were declared or first seen
        self.declared = declared
        self.is_open = is_open
        self.is_text = is_text  # whether its history came as strings
        self.event = event  # a symbol that the model names, seen or not
        self.names = self.names_with(())  # to list, by code
        self.labels = list(given) if is_open else self.names  # that have a code
        self.size = max(len(self.labels), 2)
        self.codes: dict[Label | None, int] = dict(zip(self.labels, range(self.size), strict=False))
        self.codes[None] = MISSING

    @classmethod
    def seen_in(
        cls, runs: SymbolRuns, limit: int, is_open: bool, is_text: bool, event: Label | None
    ) -> "Alphabet":
        seen = in_first_order(runs.labels)
        check_size("sequence", len(seen), limit, "different symbols")
        return cls(seen, False, is_open, is_text, event)

    def names_with(self, new_labels: Sequence[Label]) -> list[Label]:
        """Data of only 0s or only 1s, or with no event yet, name their second symbol."""
        names = [*self.given, *new_labels]
        if len(names) == 1:
            if type(self.event) is type(names[0]) and self.event != names[0]:
                names.append(self.event)
            elif names[0] in _OTHER_BIT:
                names.append(_OTHER_BIT[names[0]])
        return names if self.is_open else sorted(names)

    def text_bytes(self, count: int) -> int:
        """About the most that so many different labels take as JSON."""
        longest, total = self._lengths
        return min(count * longest, total)

    @cached_property
    def _lengths(self) -> tuple[int, int]:
        names: Sequence[Any] = self.names
        is_text = not names or isinstance(names[0], str)
        lengths = (
            [*map(len, map(ascii, names))] if is_text else [n.bit_length() // 3 for n in names]
        )
        return max(lengths, default=0), sum(lengths)

    def unseen_labels(self) -> list[Label]:
        """Those that have a code only because they were named."""
        is_lone = len(self.given) < len(self.labels)
        return [label for label in self.labels if label not in self.given] if is_lone else []

    def grown(self, runs: SymbolRuns, limit: int) -> "Alphabet":
        """With the labels that the runs bring, unless it is declared."""
        if self.declared:
            return self
        known = self._seen()
        new = [label for label in in_first_order(runs.labels) if label not in known]
        if not new:
            return self
        self.codes_or_new(runs)
        check_size("sequence", len(self.given) + len(new), limit, "different symbols")
        if self.is_text:
            check_not_words(new, known)
        return self.including(new)

    def including(self, labels: Sequence[Label]) -> "Alphabet":
        known = self._seen()
        new = [label for label in labels if label not in known]
        if not new:
            return self
        return Alphabet([*self.given, *new], False, self.is_open, self.is_text, self.event)

    def encode(self, runs: Runs) -> Codes:
        assert isinstance(runs, SymbolRuns)
        return with_breaks(self.codes_or_new(runs), runs.ends)

    def codes_or_new(self, runs: SymbolRuns) -> Codes:
        """The runs end to end, with `NEW` for labels that an undeclared alphabet has not seen."""
        codes = self._codes_of(runs.labels)
        if len(codes) and codes[first := codes.argmin()] == NEW:
            self._check_may_grow(runs, int(first))
        return codes

    def keeps_codes(self, older: "Alphabet") -> bool:
        return self is older or self.is_open or self.labels == older.labels

    def recoded(self, stream: Codes, older: "Alphabet") -> Codes:
        return np.array([*self._codes_for(older), BREAK, MISSING], np.int32)[stream]

    def reshaped(self, shape: Shape, older: "Alphabet") -> Shape:
        if self.keeps_codes(older):
            return shape
        counts = np.zeros(self.size, np.int64)
        np.add.at(counts, self._codes_for(older), shape.counts[: len(older.labels)])
        return replace(shape, counts=counts)

    def count_new(self, shape: Shape, older: "Alphabet") -> int:
        new = (label for label in self.given[len(older.given) :] if label not in older.codes)
        return sum(int(shape.counts[self.codes[label]]) for label in new)

    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DESCRIBED}

    def _seen(self) -> Collection[Label | None]:
        return self.codes if len(self.given) == len(self.labels) else self.given

    def _codes_for(self, older: "Alphabet") -> list[int]:
        """A second symbol that was named but never seen may be gone, and then any code will do."""
        return [self.codes.get(label, 0) for label in older.labels]

    def _check_may_grow(self, runs: SymbolRuns, index: int) -> None:
        label = runs.label_at(index)
        cause = f"{quoted(label)} is outside the alphabet"
        if self.labels and type(label) is not type(self.labels[0]):
            kind = "strings" if isinstance(self.labels[0], str) else "integers"
            raise InvalidRequest(
                runs.field_at(index), f"{cause}, which holds {kind}.", f"Send {kind}."
            )
        if self.declared:
            fix = "Add it to `alphabet`, or send null in its place."
            raise InvalidRequest(runs.field_at(index), f"{cause}.", fix)

    def _codes_of(self, labels: Run) -> Codes:
        numbers = _small_numbers(labels)
        if numbers is None:
            items = labels.tolist() if isinstance(labels, np.ndarray) else labels
            return np.fromiter(map(self.codes.get, items, repeat(NEW)), np.int32, len(labels))
        present, names = _present(numbers, isinstance(labels, str))
        lookup = np.empty(present[-1] + 1, np.int32)
        lookup[present] = [self.codes.get(name, NEW) for name in names]
        return lookup.take(numbers)


def _small_numbers(labels: Run) -> NDArray[Any] | None:
    """A long run as indices into a lookup table, if it can be."""
    if len(labels) < _SHORT or isinstance(labels, list):
        return None
    if isinstance(labels, str):
        return np.frombuffer(labels.encode("utf-32-le", "surrogatepass"), np.int32)
    return labels if labels.min() >= 0 and labels.max() < _DENSE else None


def _present(numbers: NDArray[Any], is_text: bool) -> tuple[list[int], Sequence[Label]]:
    """The numbers that occur, and the labels that they stand for."""
    occurs = np.zeros(int(numbers.max()) + 1, np.bool_)
    occurs[numbers] = True
    present: list[int] = np.flatnonzero(occurs).tolist()
    return present, list(map(chr, present)) if is_text else present


def in_first_order(labels: Run) -> list[Any]:
    """The different labels, in order of first appearance."""
    numbers = _small_numbers(labels)
    if numbers is None:
        seen = dict.fromkeys(labels.tolist() if isinstance(labels, np.ndarray) else labels)
        seen.pop(None, None)
        return list(seen)
    # Most labels come early, so the search seldom has to reach far.
    count, reach, firsts = len(_present(numbers, False)[0]), _SHORT, dict[int, None]()
    while len(firsts) < count:
        distinct, places = np.unique(numbers[reach // 4 * bool(firsts) : reach], return_index=True)
        firsts |= dict.fromkeys(distinct[places.argsort()].tolist())
        reach *= 4
    return list(map(chr, firsts) if isinstance(labels, str) else firsts)
