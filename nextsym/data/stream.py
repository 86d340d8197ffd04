"""Data as the models see it: one array of codes, with markers for gaps and run boundaries.

Symbols are 0 … ℓ − 1. The runs of `history` and the `sequence` are joined with `BREAK` between
them, so a prefix of the data is a slice of the array. A stream never starts with `BREAK` nor
holds two in a row, but a piece of one may start with it, and it ends with one when the
sequence is empty.

Real values are one row a position, with NaN for a missing value and a row of infinities for a
break.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nextsym.core.compilation import kernel

MISSING = -1
BREAK = -2

Codes: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Arrays: TypeAlias = dict[str, NDArray[Any]]
# Codes, or one row of reals a position.
Stream: TypeAlias = NDArray[Any]


def marks(stream: Stream) -> Codes:
    """`MISSING` and `BREAK` where the stream has them, and a code of 0 or more elsewhere."""
    if stream.ndim == 1:
        return stream
    codes = np.where(np.isnan(stream).all(axis=1), np.int32(MISSING), np.int32(0))
    codes[np.isinf(stream[:, 0])] = BREAK
    return codes


def insert_breaks(stream: Stream, positions: ArrayLike) -> Stream:
    return np.insert(stream, np.asarray(positions), BREAK if stream.ndim == 1 else np.inf, axis=0)


def with_breaks(observations: Stream, run_ends: list[int]) -> Stream:
    """The stream of runs that lie end to end. Empty runs leave no trace, except the last."""
    if len(run_ends) == 1:
        return observations
    boundaries = np.unique(run_ends[:-1])
    return insert_breaks(observations, boundaries[boundaries > 0])


@kernel
def _tally(codes: Codes, alphabet_size: int) -> NDArray[np.int64]:
    """Occurrences of `BREAK`, `MISSING` and each symbol. numpy would first widen every code."""
    tally = np.zeros(alphabet_size - BREAK, np.int64)
    for code in codes:
        tally[code - BREAK] += 1
    return tally


@dataclass(frozen=True, slots=True)
class Shape:
    """What a cost estimate may know of the data."""

    counts: NDArray[np.int64]  # occurrences of each symbol
    length: int  # symbols, missing ones included and breaks not
    missing: int
    breaks: int
    # If it was measured: at most how many different stretches there are of 1, 2, … entries.
    variety: Floats | None = None

    @classmethod
    def of(cls, stream: Stream, size: int) -> "Shape":
        """`size` is the number of symbols or coordinates. Real values all count as symbol 0."""
        tally = _tally(marks(stream), size)
        breaks, missing = tally[:2].tolist()
        return cls(tally[2:], len(stream) - breaks, missing, breaks)

    def shortened(self, length: int) -> "Shape":
        """The shape of a typical prefix."""
        counts = np.ceil(self.counts * (length / self.length)).astype(np.int64)
        missing, breaks = (count * length // self.length for count in (self.missing, self.breaks))
        return Shape(counts, length, missing, breaks, self.variety)

    def lengthened(self, more: int) -> "Shape":
        """With so many more symbols, spread evenly."""
        counts = self.counts + -(-more // len(self.counts))
        return Shape(counts, self.length + more, self.missing, self.breaks, self._variety(more))

    def __add__(self, other: "Shape") -> "Shape":
        """The other's alphabet may have grown at its end."""
        counts = other.counts.copy()
        counts[: len(self.counts)] += self.counts
        return Shape(
            counts,
            self.length + other.length,
            self.missing + other.missing,
            self.breaks + other.breaks,
            self._variety(other.length + other.breaks),
        )

    def _variety(self, more: int) -> Floats | None:
        return None if self.variety is None else self.variety + more


@dataclass(frozen=True, slots=True)
class Tape:
    """An immutable record of a stream that can be extended without copying all of it.

    Each piece is over twice as long as the next, so there are O(log n) of them.
    """

    pieces: tuple[Stream, ...] = ()

    @classmethod
    def of(cls, stream: Stream) -> "Tape":
        return cls((stream,) if len(stream) else ())

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def extended(self, stream: Stream) -> "Tape":
        pieces = [*self.pieces, stream]
        while len(pieces) > 1 and len(pieces[-2]) <= 2 * len(pieces[-1]):
            pieces[-2:] = [np.concatenate(pieces[-2:])]
        return Tape(tuple(pieces))

    def read(self) -> Stream:
        """The whole stream, which the caller must not change."""
        if len(self.pieces) == 1:
            return self.pieces[0]
        return np.concatenate(self.pieces) if self.pieces else np.empty(0, np.int32)


def filed_under(prefix: str, arrays: Arrays) -> Arrays:
    """Rename a part's arrays so that they can share a dump with others."""
    return {prefix + name: array for name, array in arrays.items()}


def arrays_under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `filed_under`."""
    return {name[len(prefix) :]: array for name, array in arrays.items() if name.startswith(prefix)}
