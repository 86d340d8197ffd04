"""A request's runs, checked and joined end to end."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.errors import InvalidRequest
from nextsym.limits import check_size
from nextsym.schemas.specs import Label

# Text and integer arrays stay as they are, since numpy can encode them without a Python loop.
Run: TypeAlias = str | NDArray[np.integer[Any]] | list[Any]

_LABEL_TYPES: tuple[set[type], ...] = ({str}, {int}, set())
_NAMES = {bool: "a boolean", float: "a float", str: "a string", int: "an integer", list: "a list"}
_FIXES = {
    bool: "Send 0 and 1.",
    float: "Send integers or strings, and null for a missing value. Real numbers have their own "
    "route: /predict/real.",
}


def as_run(field: str, value: Any) -> Run:
    if isinstance(value, str | list):
        return value
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray) and value.shape[1:] == (1,):
        value = value[:, 0]
    if getattr(value, "ndim", None) == 1:
        is_plain = isinstance(value.dtype, np.dtype) and not np.ma.isMaskedArray(value)
        if is_plain and value.dtype.kind in "iu":
            return np.asarray(value)
        if hasattr(value, "isna"):  # pandas
            value = value.astype(object).where(~value.isna(), None)
        return list(value.tolist())
    raise InvalidRequest(
        field, "It is not a sequence.", "Send a string, or a list of strings or of integers."
    )


def quoted(label: Label) -> str:
    text = repr(label)
    return text if len(text) <= 40 else f"{text[:39]}…"


def run_list(field: str, runs: Any) -> list[Any]:
    if runs is None:
        return []
    # A pandas series of lists will do. A data frame would yield its columns' names.
    if not isinstance(runs, list | tuple | np.ndarray) and getattr(runs, "ndim", 0) != 1:
        raise InvalidRequest(field, "It is not a list.", "Send a list of sequences.")
    return list(runs)


class Runs:
    """The observations of a list of runs and then one more, which errors call by their fields."""

    ends: list[int]  # of each run, counted in observations
    list_field, field = "history", "sequence"

    @property
    def sequence_length(self) -> int:
        return self.ends[-1] - (self.ends[-2] if len(self.ends) > 1 else 0)

    def field_at(self, index: int, axis: int | None = None) -> str:
        """Where the request holds the observation with this index among all the runs'."""
        run = bisect_right(self.ends, index)
        name = self.field if run == len(self.ends) - 1 else f"{self.list_field}[{run}]"
        name += f"[{index - (self.ends[run - 1] if run else 0)}]"
        return name if axis is None else f"{name}[{axis}]"


class SymbolRuns(Runs):
    def __init__(
        self, runs: list[Run], limit: int, field: str = "sequence", list_field: str = "history"
    ) -> None:
        self.field = field
        self.list_field = list_field
        self.ends = list(accumulate(map(len, runs)))
        check_size(field, self.ends[-1], limit, "symbols")
        self.labels = _joined(runs)
        if isinstance(self.labels, list):
            self.labels = self._checked(self.labels)

    def label_at(self, index: int) -> Any:
        label = self.labels[index]
        return label.item() if isinstance(label, np.generic) else label

    def _checked(self, labels: list[Any]) -> list[Any]:
        if set(map(type, labels)) - {type(None)} in _LABEL_TYPES:
            return labels
        labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
        first = next(type(label) for label in labels if label is not None)
        for index, label in enumerate(labels):
            kind = type(label)
            if label is not None and kind not in (str, int):
                name = "NaN" if kind is float and label != label else _NAMES.get(kind, "an object")
                fix = _FIXES.get(kind, "Send strings or integers.")
                raise InvalidRequest(self.field_at(index), f"It is {name}, not a symbol.", fix)
            if label is not None and kind is not first:
                cause = f"Types are mixed: this is {_NAMES[kind]}, and the first symbol is "
                fix = "Send only strings or only integers."
                raise InvalidRequest(self.field_at(index), f"{cause}{_NAMES[first]}.", fix)
        return labels


def _joined(runs: list[Run]) -> Run:
    runs = [run for run in runs if len(run)] or [[]]
    if len(runs) == 1:
        return runs[0]
    if all(isinstance(run, str) for run in runs):
        return "".join(map(str, runs))
    if all(isinstance(run, np.ndarray) for run in runs):
        joined: NDArray[Any] = np.concatenate(runs)
        if joined.dtype.kind in "iu":
            return joined
    labels: list[Any] = []
    for run in runs:
        labels += run.tolist() if type(run) is np.ndarray else run
    return labels
