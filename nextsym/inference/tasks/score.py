"""How well each observation was predicted, in one pass."""

from abc import abstractmethod
from math import log
from typing import Any

import numpy as np

from nextsym.core.contract import BadObservation, Cost, State, Tick, portion
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Floats, Shape, marks
from nextsym.inference.caching import PrefixCache
from nextsym.inference.learned import E
from nextsym.inference.task import Task, output_cost
from nextsym.inference.tasks.observed import RealTask, SymbolTask
from nextsym.limits import Limits, check_size
from nextsym.schemas.requests import ScoreRequest
from nextsym.schemas.results import Answer, RealScore, Score


class _ScoreTask(Task[E]):
    listed: int  # how many figures the result lists

    @abstractmethod
    def _result(self, logs: Floats, common: dict[str, Any]) -> Answer:
        """`logs` is NaN where nothing was scored."""

    def estimate(self, shape: Shape) -> Cost:
        cost = self._learning_cost(shape, "score")
        seconds = cost.seconds * self.setup.model.passes(self.stream)
        return Cost(seconds, cost.bytes, cost.step_seconds) + output_cost(self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Any]]:
        first = len(self.stream) - self.data.runs.sequence_length
        middle = first / max(len(self.stream), 1)
        state, cached = self._learn(first, cache, portion(tick, 0, middle))
        scored = self.stream[first:]
        try:
            logs = state.advance(scored, portion(tick, middle, 1)) if len(scored) else np.empty(0)
        except BadObservation as error:
            raise self._refusal(error, first) from None
        if cache is not None and len(scored):
            cache.put(self._family, self.stream, state.dump())
        logs[marks(scored) < 0] = np.nan
        return self._result(logs, self._common_fields(state.components(), cached)), state


def _with_nulls(figures: Floats) -> list[float | None]:
    listed: list[float | None] = figures.tolist()
    for position in np.flatnonzero(np.isnan(figures)).tolist():
        listed[position] = None
    return listed


class SymbolScoreTask(_ScoreTask[Alphabet], SymbolTask):
    request: ScoreRequest

    def _check(self, limits: Limits) -> None:
        self.listed = self.data.runs.sequence_length * self.request.per_symbol
        check_size("per_symbol", self.listed, limits.output, "surprises")

    def _result(self, logs: Floats, common: dict[str, Any]) -> Score:
        bits, observed = np.abs(logs) / log(2), ~np.isnan(logs)
        count, total = int(np.count_nonzero(observed)), float(bits[observed].sum())
        return Score(
            kind="score",
            bits_per_symbol=total / max(count, 1),
            total_bits=total,
            symbols=count,
            surprise_bits=_with_nulls(bits) if self.request.per_symbol else None,
            alphabet_declared=self.setup.encoding.declared,
            **common,
        )


class RealScoreTask(_ScoreTask[Coordinates], RealTask):
    def _check(self, limits: Limits) -> None:
        self.listed = self.data.runs.sequence_length
        check_size("sequence", self.listed, limits.output, "log densities")

    def _result(self, logs: Floats, common: dict[str, Any]) -> RealScore:
        scored = logs[~np.isnan(logs)]
        return RealScore(
            kind="real_score",
            log_densities=_with_nulls(logs),
            total_log_density=scored.sum(),
            mean_log_density=scored.mean() if len(scored) else None,
            scored=len(scored),
            **(common if len(scored) else common | {"components": []}),
        )
