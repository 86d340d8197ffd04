"""Labels to codes and back.

Codes follow the labels' sorted order, so an answer depends on the set of symbols and never on
the order in which they were declared or first seen.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym.data.encoding import Encoding
from nextsym.data.runs import Run, Runs, SymbolRuns, quoted
from nextsym.data.stream import MISSING, Codes, with_breaks
from nextsym.errors import InvalidRequest
from nextsym.limits import check_size
from nextsym.schemas.specs import Label

_UNKNOWN = -3
_SHORT = 200  # below this a dictionary beats numpy
_DENSE = 1 << 21  # every Unicode code point is smaller


def declared_labels(alphabet: Any, limit: int) -> list[Label]:
    """A request's `alphabet`, checked, in its own order."""
    run = SymbolRuns((), alphabet, limit, "alphabet").labels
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

    def __init__(self, labels: Sequence[Label], declared: bool) -> None:
        self.given = labels  # in the order of a declaration, which `known_hmm`'s columns follow
        self.labels = sorted(labels)
        self.declared = declared
        self.size = max(len(labels), 2)
        self.codes: dict[Label | None, int] = dict(zip(self.labels, range(self.size), strict=False))
        self.codes[None] = MISSING

    @classmethod
    def seen_in(cls, runs: SymbolRuns, limit: int, event: Label | None = None) -> "Alphabet":
        """The default alphabet. `event` is a symbol that the model names, seen or not."""
        seen = _distinct(runs.labels)
        if not seen:
            fix = "Send at least one symbol, or declare an `alphabet`."
            raise InvalidRequest("sequence", "It is empty, so no symbols are known.", fix)
        check_size("sequence", len(seen), limit, "different symbols")
        if len(seen) == 1:
            (lone,) = seen
            if type(event) is type(lone) and event != lone:
                seen.add(event)
            elif lone in (0, 1, "0", "1"):
                seen = {"0", "1"} if isinstance(lone, str) else {0, 1}
        return cls(list(seen), declared=False)

    def encode(self, runs: Runs) -> tuple[Codes, int]:
        assert isinstance(runs, SymbolRuns)
        codes = self._codes_of(runs.labels)
        unknown = 0
        if len(codes) and codes[codes.argmin()] == _UNKNOWN:
            outside = np.flatnonzero(codes == _UNKNOWN)
            self._check_may_skip(runs, int(outside[0]))
            codes[outside] = MISSING
            unknown = len(outside)
        return with_breaks(codes, runs.ends), unknown

    def described(self) -> dict[str, Any]:
        return {"labels": self.given if self.declared else self.labels, "declared": self.declared}

    def _check_may_skip(self, runs: SymbolRuns, index: int) -> None:
        label = runs.labels[index]
        label = label.item() if isinstance(label, np.generic) else label
        cause = f"{quoted(label)} is outside the alphabet"
        if type(label) is not type(self.labels[0]):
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
            return np.fromiter(map(self.codes.get, items, repeat(_UNKNOWN)), np.int32, len(labels))
        present, names = _present(numbers, isinstance(labels, str))
        lookup = np.empty(present[-1] + 1, np.int32)
        lookup[present] = [self.codes.get(name, _UNKNOWN) for name in names]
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


def _distinct(labels: Run) -> set[Any]:
    numbers = _small_numbers(labels)
    if numbers is not None:
        return set(_present(numbers, isinstance(labels, str))[1])
    return set(labels.tolist() if isinstance(labels, np.ndarray) else labels) - {None}
