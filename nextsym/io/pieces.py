"""Observations in their lasting form, which says nothing of any model's codes or arrays.

    length of the header (4 bytes) | zlib of the JSON header | zlib of the stream

The header has the stream's `shape` and `type`, and for symbols the `labels`. Its entries index
those, with −1 for a missing symbol and −2 for a break. Real values are rows, with NaN for a
missing value and infinities for a break. Every number is little-endian.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from nextsym.data.alphabet import Alphabet, in_first_order
from nextsym.data.encoding import Encoding
from nextsym.data.observations import LARGEST, MOST_COORDINATES
from nextsym.data.stream import BREAK, MISSING, Stream, marks
from nextsym.errors import OverLimit
from nextsym.limits import Limits, check_size
from nextsym.schemas.specs import Label, Strict

# Parsed JSON takes many times its size.
_HEADER_SHARE = 1 / 32


class _Header(Strict):
    labels: list[str] | list[int] | None
    shape: list[Annotated[int, Field(ge=0)]] = Field(min_length=1, max_length=2)
    type: Literal["|i1", "<i2", "<i4", "<f8"]


@dataclass(frozen=True, slots=True)
class Piece:
    """Some of a stream, or all of it. It holds just the labels that occur, in that order."""

    stream: Stream
    labels: Sequence[Label] | None  # None for real values

    @classmethod
    def of(cls, stream: Stream, encoding: Encoding) -> Self:
        if isinstance(encoding, Alphabet):
            return cls._labelled(stream, encoding.labels)
        return cls(stream.reshape(-1, encoding.size), None)  # an empty tape has no rows' width

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        if pieces[0].labels is None:
            return cls(np.concatenate([piece.stream for piece in pieces]), None)
        labels = list(dict.fromkeys(label for piece in pieces for label in piece.labels or ()))
        codes = {label: code for code, label in enumerate(labels)}
        return cls(np.concatenate([piece.coded_by(codes) for piece in pieces]), labels)

    @classmethod
    def _labelled(cls, codes: Stream, labels: Sequence[Label]) -> Self:
        order = in_first_order(codes[codes >= 0])
        lookup = np.zeros(len(labels) + 2, np.int32)
        lookup[order], lookup[-2:] = np.arange(len(order)), (BREAK, MISSING)
        return cls(lookup.take(codes), [labels[code] for code in order])

    def coded_by(self, codes: Mapping[Any, int]) -> Stream:
        """The stream under an alphabet that has all of its labels."""
        if self.labels is None:
            return self.stream
        lookup = [*map(codes.__getitem__, self.labels), BREAK, MISSING]
        return np.array(lookup, np.int32).take(self.stream)

    def dump(self) -> bytes:
        kind = "<f8" if self.labels is None else _narrowest(len(self.labels))
        header = {"labels": self.labels, "shape": self.stream.shape, "type": kind}
        packed = zlib.compress(json.dumps(header).encode())
        stream = zlib.compress(self.stream.astype(kind).tobytes(), 1)
        return len(packed).to_bytes(4, "little") + packed + stream

    @classmethod
    def load(cls, data: bytes | memoryview, limits: Limits) -> Self:
        """Raises `OverLimit` before unpacking too much, and `ValueError` for anything malformed."""
        middle = 4 + int.from_bytes(data[:4], "little")
        header = _Header.model_validate(unpacked_json(data[4:middle], limits))
        labels, shape = header.labels, header.shape
        is_real = header.type == "<f8"
        if (labels is None) != is_real or len(shape) != 1 + is_real:
            raise ValueError("The stream's type, shape and labels disagree.")
        if is_real and not 0 < shape[1] <= MOST_COORDINATES:
            raise ValueError("The rows have too few or too many coordinates.")
        check_size("data", len(labels or ()), limits.alphabet, "different symbols")
        check_size("data", prod(shape), 2 * limits.symbols, "observations and breaks")
        size = prod(shape) * np.dtype(header.type).itemsize
        stream = np.frombuffer(_unpacked(data[middle:], size + 1), header.type).reshape(shape)
        if labels is None:
            is_value = np.isnan(stream) | (np.abs(stream) <= LARGEST)
            if not (is_value.all(axis=1) | (stream == np.inf).all(axis=1)).all():
                raise ValueError("A value is out of range.")
            return cls(stream.astype(np.float64), None)
        in_range = stream.min(initial=0) >= BREAK and stream.max(initial=-1) < len(labels)
        if not in_range or len(set(labels)) < len(labels):
            raise ValueError("A code has no label of its own.")
        return cls._labelled(stream, labels)


def without_empty_runs(stream: Stream, run_is_empty: bool) -> Stream:
    """No break may come first in a run. `run_is_empty` is how things stand before the stream."""
    is_break = marks(stream) == BREAK
    needless = is_break & np.append(run_is_empty, is_break)[:-1]
    return stream[~needless] if needless.any() else stream


def unpacked_json(data: bytes | memoryview, limits: Limits) -> object:
    most = int(limits.memory_bytes * _HEADER_SHARE)
    text = _unpacked(data, most + 1)
    if len(text) > most:
        cause = f"Its labels and settings unpack to over {most:,} bytes."
        raise OverLimit("data", cause, "Raise the memory limit.")
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("The header is nested too deeply.") from None


def _unpacked(data: bytes | memoryview, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, most)
    except zlib.error as error:
        raise ValueError(str(error)) from None


def _narrowest(labels: int) -> str:
    return "|i1" if labels <= 1 << 7 else "<i2" if labels <= 1 << 15 else "<i4"
