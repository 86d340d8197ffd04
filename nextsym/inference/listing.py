"""Arrays of probabilities as the labelled lists of a result."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.runs import quoted
from nextsym.data.stream import Floats, Integers
from nextsym.schemas.specs import Label

# A result's fields. They are checked once, as a whole, which is faster than part by part.
Fields: TypeAlias = dict[str, Any]

_MOST_INSERTED = 128  # insertion is quadratic in the length of the list


@kernel
def _likeliest(rows: Floats, named: int, count: int) -> Integers:
    """For each row, the likeliest of the named codes, with ties in code order."""
    best = np.empty((len(rows), count + 1), np.int64)
    for index in range(len(rows)):
        kept = 0
        for code in range(named):
            place = kept
            while place and rows[index, best[index, place - 1]] < rows[index, code]:
                best[index, place] = best[index, place - 1]
                place -= 1
            best[index, place] = code
            kept = min(kept + 1, count)
    return best


@kernel
def _picked(rows: Floats, codes: Integers, count: int) -> Floats:
    """Each row's probabilities at the codes, then the sum of the others, then its entropy."""
    figures, others = np.zeros((len(rows), count + 2)), np.empty(rows.shape[1])
    for index in range(len(rows)):
        for code in range(len(others)):
            probability = others[code] = rows[index, code]
            if 0 < probability < 1:
                figures[index, -1] -= probability * np.log2(probability)
        for place in range(count):
            figures[index, place] = min(others[codes[index, place]], 1.0)
            others[codes[index, place]] = 0.0
        figures[index, -2] = others.sum()
    return figures


@contextmanager
def uncollected() -> Iterator[None]:
    """For building a large result, during which collections would take most of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def listed(rows: Floats, labels: Sequence[Sequence[Label]], top_k: int) -> list[Fields]:
    """Each row's `distribution`, `other_probability` and `entropy_bits`.

    Each row has its own labels, and all have equally many.
    """
    rows, named = np.ascontiguousarray(rows), len(labels[0])
    count = min(top_k, named)
    if count <= _MOST_INSERTED:
        codes = _likeliest(rows, named, count)
    else:
        codes = np.argsort(-rows[:, :named], kind="stable")
    figures = _picked(rows, codes, count).tolist()
    return [
        {
            "distribution": [
                {"symbol": names[code], "probability": probability}
                for code, probability in zip(best, row, strict=False)
            ],
            "other_probability": row[-2],
            "entropy_bits": row[-1],
        }
        for names, best, row in zip(labels, codes[:, :count].tolist(), figures, strict=True)
    ]


def component_list(weights: dict[str, float], labels: Sequence[Label] = ()) -> list[Fields]:
    """The classes, heaviest first, or none if there is only one.

    A part is named "class" or "class: variant", and a class's variants are summed. Models know
    codes alone, so a name holds {0} or {1} in place of a label.
    """
    parts, weights = weights, {}
    for name, weight in parts.items():
        kind = name.partition(": ")[0]
        weights[kind] = weights.get(kind, 0.0) + weight
    if len(weights) == 1:
        return []
    if "{" in "".join(weights):
        names = [*map(quoted, labels[:2]), "the unnamed symbol", "another"]
        weights = {name.format(*names): weight for name, weight in weights.items()}
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return [{"name": name, "weight": weights[name]} for name in ranked]
