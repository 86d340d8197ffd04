"""A request's numbers, checked and laid out as one row a position with NaN where one is missing."""

from itertools import chain
from typing import Any

import numpy as np

from nextsym.data.stream import Floats
from nextsym.errors import InvalidRequest
from nextsym.limits import check_size

MOST_COORDINATES = 100
# Leaves room for the answer's quantiles, which may lie far outside the data.
LARGEST = 1e200

_NUMBERS = (int, float, np.integer, np.floating)
_VECTORS = (list, tuple, np.ndarray)


def observations(sequence: Any, limit: int) -> tuple[Floats, bool]:
    """The rows, and whether the sequence held vectors rather than numbers."""
    sequence = _plain(sequence)
    check_size("sequence", len(sequence), limit, "values")
    if isinstance(sequence, np.ndarray):
        vectors = sequence.ndim == 2
        rows = np.array(sequence if vectors else sequence[:, None], np.float64, order="C")
        given = np.ones(rows.shape, bool)
    else:
        first = next((entry for entry in sequence if entry is not None), None)
        vectors = isinstance(first, _VECTORS) and getattr(first, "ndim", 1) == 1
        width = len(first) if vectors else 1  # type: ignore[arg-type]
        _check_width(len(sequence), width, limit)
        flat = _flattened(sequence, width) if vectors else sequence
        rows = _numbers(flat, width, vectors).reshape(len(sequence), width)
        given = np.array([entry is not None for entry in flat], bool).reshape(rows.shape)
    _check_width(len(rows), rows.shape[1], limit)

    refuse_first(
        given & ~(np.abs(rows) <= LARGEST),
        vectors,
        f"It is NaN, infinite or larger than {LARGEST:g}.",
        "Send finite numbers, and null for a missing value.",
    )
    if np.isnan(rows).all(axis=0).any():
        cause = "It has a coordinate with no value." if vectors else "It holds no value."
        raise InvalidRequest("sequence", cause, "Send at least one.")
    return rows, vectors


def refuse_first(faults: Any, vectors: bool, cause: str, fix: str) -> None:
    """Name the first entry that is marked in an array of the rows' shape."""
    if faults.any():
        raise InvalidRequest(_field(int(faults.argmax()), faults.shape[1], vectors), cause, fix)


def _field(index: int, width: int, vectors: bool) -> str:
    position, axis = divmod(index, width)
    return f"sequence[{position}]" + f"[{axis}]" * vectors


def _plain(sequence: Any) -> Any:
    """A list, or a numeric array with nothing missing."""
    if isinstance(sequence, list | tuple | range):
        return list(sequence)
    if getattr(sequence, "ndim", None) not in (1, 2):
        fix = "Send a list of numbers, or of vectors of one length."
        raise InvalidRequest("sequence", "It is not a list.", fix)
    if hasattr(sequence, "isna"):  # in pandas, NaN is how a value goes missing
        return sequence.astype(object).where(~sequence.isna(), None).to_numpy().tolist()
    is_numeric = type(sequence) is np.ndarray and sequence.dtype.kind in "iuf"
    return sequence if is_numeric else sequence.tolist()


def _check_width(length: int, width: int, limit: int) -> None:
    if width == 0:
        raise InvalidRequest("sequence", "Its vectors are empty.", "Send at least one coordinate.")
    check_size("sequence", width, MOST_COORDINATES, "coordinates")
    check_size("sequence", length * width, limit, "numbers")


def _flattened(sequence: list[Any], width: int) -> list[Any]:
    missing = [None] * width
    for position, entry in enumerate(sequence):
        is_vector = isinstance(entry, _VECTORS) and getattr(entry, "ndim", 1) == 1
        if entry is not None and not (is_vector and len(entry) == width):
            cause = f"It is not a vector of length {width}, as the first is."
            raise InvalidRequest(f"sequence[{position}]", cause, "Send vectors of one length.")
    return list(chain.from_iterable(missing if entry is None else entry for entry in sequence))


def _numbers(flat: list[Any], width: int, vectors: bool) -> Floats:
    kinds = set(map(type, flat)) - {type(None)}
    wrong = {kind for kind in kinds if kind is bool or not issubclass(kind, _NUMBERS)}
    if wrong:
        index = next(index for index, entry in enumerate(flat) if type(entry) in wrong)
        fix = "Send only numbers, or only vectors of numbers. Symbols go to /predict."
        raise InvalidRequest(_field(index, width, vectors), "It is not a number.", fix)
    if int in kinds:  # one may be too large for a float
        flat = [np.inf if type(entry) is int and abs(entry) > LARGEST else entry for entry in flat]
    return np.array(flat, np.float64)
