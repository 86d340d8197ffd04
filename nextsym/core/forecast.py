"""What a model predicts, in a form that mixtures and averages can add up.

A sampled answer has several *rows*. Row 0 is the answer. Row r ≥ 1 is the answer with population
r − 1 left out, and the spread of those rows gives the jackknife standard error. An answer with
no sampling error has one row, which broadcasts against the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from nextsym.data.stream import Floats


class Blendable(Protocol):
    """A prediction of the next observation."""

    @classmethod
    def weighted_sum(cls, forecasts: Sequence[Self], weights: Floats) -> Self:
        """Σ_j weights[:, j] · forecasts[j], for weights of shape (rows or 1, forecasts)."""
        ...


@dataclass(frozen=True, slots=True)
class Forecast:
    """Probabilities of the next symbol, of shape (rows, ℓ)."""

    rows: Floats
    # From an open model: the chance of a symbol not yet seen. The rows are conditional on a seen
    # one, except that with under two seen they have two columns, and the first unseen is the new.
    novel: float | None = None

    @classmethod
    def weighted_sum(cls, forecasts: Sequence["Forecast"], weights: Floats) -> "Forecast":
        total = forecasts[0].rows * weights[:, :1]
        for index in range(1, len(forecasts)):
            total = total + forecasts[index].rows * weights[:, index : index + 1]
        return cls(total)

    @property
    def probabilities(self) -> Floats:
        answer: Floats = self.rows[0]
        return answer

    @property
    def standard_error(self) -> float:
        """The largest over the symbols."""
        return float(standard_errors(self.rows[None])[0])


def standard_errors(rows: Floats) -> Floats:
    """By the jackknife, for forecasts of shape (forecasts, rows, ℓ)."""
    populations = rows.shape[1] - 1
    if populations == 0:
        return np.zeros(len(rows))
    errors: Floats = np.sqrt((populations - 1) * rows[:, 1:].var(axis=1).max(axis=1))
    return errors
