"""The results of batches, and their tables."""

from collections import Counter
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from nextsym.schemas.results import (
    Answer,
    PredictionEntry,
    RealPredictionEntry,
    RealResult,
    RealScoreEntry,
    ScoreEntry,
    SymbolResult,
)

if TYPE_CHECKING:
    import pandas

_IN_ORDER = "One for each of `sequences`, in their order."
_RANKED_COLUMNS, _OCCURRED_COLUMNS = 3, 20


class _Batch(Answer):
    """The fields outside `results` are those after the history."""

    def rows(self) -> list[dict[str, Any]]:
        """A flat row of the main figures for each sequence."""
        raise NotImplementedError

    def to_frame(self) -> "pandas.DataFrame":
        """The rows as a pandas table. pandas must be installed."""
        import pandas

        return pandas.DataFrame(self.rows())


class ScoreBatch(_Batch, SymbolResult):
    """How well each sequence was predicted, as a new run after the history."""

    kind: Literal["score_batch"]
    results: list[ScoreEntry] = Field(description=_IN_ORDER)
    alphabet_declared: bool

    def rows(self) -> list[dict[str, Any]]:
        unasked = {"surprise_bits"} if self.results[0].surprise_bits is None else None
        return [entry.model_dump(exclude=unasked) for entry in self.results]


class PredictionBatch(_Batch, SymbolResult):
    """The next symbol of each sequence, as a new run after the history."""

    kind: Literal["prediction_batch"]
    results: list[PredictionEntry] = Field(description=_IN_ORDER)

    def rows(self) -> list[dict[str, Any]]:
        """The likeliest symbols, and with a horizon the chances by its last step."""
        totals = Counter[Any]()
        for entry in self.results:
            for chance in entry.horizon[-1].occurred if entry.horizon else ():
                totals[chance.symbol] += chance.probability  # type: ignore[assignment]
        labels = sorted(label for label, _ in totals.most_common(_OCCURRED_COLUMNS))
        return [_row(entry, labels) for entry in self.results]


class RealScoreBatch(_Batch, RealResult):
    """How well each sequence was predicted, as a new run after the history."""

    kind: Literal["real_score_batch"]
    results: list[RealScoreEntry] = Field(description=_IN_ORDER)

    def rows(self) -> list[dict[str, Any]]:
        return [entry.model_dump(exclude={"log_densities"}) for entry in self.results]


class RealPredictionBatch(_Batch, RealResult):
    """The next value of each sequence, as a new run after the history."""

    kind: Literal["real_prediction_batch"]
    results: list[RealPredictionEntry] = Field(description=_IN_ORDER)

    def rows(self) -> list[dict[str, Any]]:
        """With a horizon, the figures of its last step."""
        steps = (entry.horizon[-1] if entry.horizon else entry for entry in self.results)
        return [
            {"mean": step.mean, "standard_deviation": step.standard_deviation}
            | {f"quantile_{each.probability:g}": each.value for each in step.quantiles}
            for step in steps
        ]


def _row(entry: PredictionEntry, labels: list[Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for rank, chance in enumerate(entry.distribution[:_RANKED_COLUMNS], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        row |= {f"symbol{suffix}": chance.symbol, f"probability{suffix}": chance.probability}
    row |= entry.model_dump(include={"end_probability", "novel_probability", "entropy_bits"})
    if entry.horizon:
        occurred = {chance.symbol: chance.probability for chance in entry.horizon[-1].occurred}
        row |= {f"occurred_{label}": occurred.get(label) for label in labels}
        row["ended"] = entry.horizon[-1].ended
    times = sorted(entry.time_to_next or (), key=lambda time: time.symbol)
    return row | {f"median_steps_to_{time.symbol}": time.median for time in times}
