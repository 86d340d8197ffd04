"""A request's numbers, checked and laid out as one row a position with NaN where one is missing."""

from itertools import accumulate, chain
from typing import Any

import numpy as np

from nextsym.data.encoding import Encoding
from nextsym.data.runs import Runs, run_list
from nextsym.data.stream import Floats, with_breaks
from nextsym.errors import InvalidRequest
from nextsym.limits import check_size

MOST_COORDINATES = 100
# Leaves room for the answer's quantiles, which may lie far outside the data.
LARGEST = 1e200

_NUMBERS = (int, float, np.integer, np.floating)
_VECTORS = (list, tuple, np.ndarray)


class Coordinates(Encoding):
    """Real values: numbers, or if `vectors` lists of this size."""

    def __init__(self, size: int, vectors: bool) -> None:
        self.size = size
        self.vectors = vectors

    @classmethod
    def seen_in(cls, runs: "RealRuns") -> "Coordinates":
        if len(runs.rows) and np.isnan(runs.rows).all(axis=0).any():
            cause = "It has a coordinate with no value." if runs.vectors else "It holds no value."
            raise InvalidRequest("sequence", cause, "Send at least one.")
        return cls(runs.rows.shape[1], runs.vectors)

    def encode(self, runs: Runs) -> Floats:
        assert isinstance(runs, RealRuns)
        return with_breaks(runs.rows, runs.ends)

    def described(self) -> dict[str, Any]:
        return {"size": self.size, "vectors": self.vectors}

    def value(self, row: Floats) -> float | list[float]:
        """A row as the caller would send it."""
        value: float | list[float] = row.tolist() if self.vectors else float(row[0])
        return value


class RealRuns(Runs):
    """The values of `history` and then `sequence`, which must be `like` a state's if given."""

    def __init__(
        self,
        history: Any,
        sequence: Any,
        limit: int,
        like: Coordinates | None = None,
        list_field: str = "history",
    ) -> None:
        self.list_field = list_field
        runs = [
            _plain(f"{list_field}[{i}]", run)
            for i, run in enumerate(_nested(history, sequence, like))
        ]
        runs.append(_plain("sequence", sequence))
        self.ends = list(accumulate(map(len, runs)))
        check_size("sequence", self.ends[-1], limit, "values")
        entries = _joined(runs)
        first = next((entry for entry in entries if entry is not None), None)
        self.vectors = like.vectors if like else _is_vector(first)
        width = like.size if like else len(first) if self.vectors else 1  # type: ignore[arg-type]
        if width == 0:
            fix = "Send at least one coordinate."
            raise InvalidRequest("sequence", "Its vectors are empty.", fix)
        check_size("sequence", width, MOST_COORDINATES, "coordinates")
        check_size("sequence", len(entries) * width, limit, "numbers")
        self.rows = self._rows(entries, width)

    def field_at(self, index: int, axis: int | None = None) -> str:
        return super().field_at(index, axis if self.vectors else None)

    def _rows(self, entries: Any, width: int) -> Floats:
        if isinstance(entries, np.ndarray) and entries.shape[1:] == (width,) * self.vectors:
            rows = np.array(entries, np.float64, order="C").reshape(len(entries), width)
            given = np.ones(rows.shape, bool)
        else:
            flat = self._flattened(entries, width) if self.vectors else entries
            rows = self._numbers(flat, width).reshape(len(entries), width)
            given = np.array([entry is not None for entry in flat], bool).reshape(rows.shape)
        faults = given & ~(np.abs(rows) <= LARGEST)
        if faults.any():
            raise InvalidRequest(
                self.field_at(*divmod(int(faults.argmax()), width)),
                f"It is NaN, infinite or larger than {LARGEST:g}.",
                "Send finite numbers, and null for a missing value.",
            )
        return rows

    def _flattened(self, entries: list[Any], width: int) -> list[Any]:
        missing = [None] * width
        for index, entry in enumerate(entries):
            if entry is not None and not (_is_vector(entry) and len(entry) == width):
                cause = f"It is not a vector of length {width}, as the first is."
                raise InvalidRequest(self.field_at(index), cause, "Send vectors of one length.")
        return list(chain.from_iterable(missing if entry is None else entry for entry in entries))

    def _numbers(self, flat: list[Any], width: int) -> Floats:
        kinds = set(map(type, flat)) - {type(None)}
        wrong = {kind for kind in kinds if kind is bool or not issubclass(kind, _NUMBERS)}
        if wrong:
            index = next(index for index, entry in enumerate(flat) if type(entry) in wrong)
            fix = "Send only numbers, or only vectors of numbers. Symbols go to /predict."
            raise InvalidRequest(self.field_at(*divmod(index, width)), "It is not a number.", fix)
        if int in kinds:  # one may be too large for a float
            flat = [np.inf if type(x) is int and abs(x) > LARGEST else x for x in flat]
        return np.array(flat, np.float64)


def _is_vector(entry: Any) -> bool:
    return isinstance(entry, _VECTORS) and getattr(entry, "ndim", 1) == 1


def _nested(history: Any, sequence: Any, like: Coordinates | None) -> list[Any]:
    """The history as a list of runs. If it is nested no deeper than a sequence, it is one."""
    if like:
        vectors = like.vectors
    else:
        values = sequence if isinstance(sequence, list | tuple) else ()
        vectors = getattr(sequence, "ndim", 1) == 2 or any(map(_is_vector, values[:100]))
    if isinstance(history, np.ndarray) and history.shape[1:] == (1,) and not vectors:
        return [history[:, 0]]
    runs = run_list("history", history)
    first = next((entry for entry in runs if entry is not None), ())
    if vectors and _is_vector(first):
        first = next((entry for entry in first if entry is not None), ())
    return [history] if isinstance(first, _NUMBERS) else runs


def _plain(field: str, run: Any) -> Any:
    """A list, or a numeric array with nothing missing."""
    if isinstance(run, list | tuple | range):
        return list(run)
    if getattr(run, "ndim", None) not in (1, 2):
        fix = "Send a list of numbers, or of vectors of one length."
        raise InvalidRequest(field, "It is not a list.", fix)
    if hasattr(run, "isna"):  # in pandas, NaN is how a value goes missing
        return run.astype(object).where(~run.isna(), None).to_numpy().tolist()
    return run if type(run) is np.ndarray and run.dtype.kind in "iuf" else run.tolist()


def _joined(runs: list[Any]) -> Any:
    runs = [run for run in runs if len(run)] or [[]]
    if len(runs) == 1:
        return runs[0]
    if all(isinstance(run, np.ndarray) and run.shape[1:] == runs[0].shape[1:] for run in runs):
        return np.concatenate(runs)
    return list(chain.from_iterable(runs))
