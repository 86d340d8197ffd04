"""How well each observation was predicted, in one pass."""

from abc import abstractmethod

import numpy as np

from nextsym.core.contract import BadObservation, Cost, Tick, portion
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Floats, Shape
from nextsym.inference.caching import PrefixCache
from nextsym.inference.learned import Learned
from nextsym.inference.real_figures import score_fields
from nextsym.inference.setup import E
from nextsym.inference.surprises import score_entries
from nextsym.inference.task import Task, output_cost
from nextsym.inference.tasks.observed import RealTask, SymbolTask
from nextsym.limits import Limits, check_size
from nextsym.schemas.requests import ScoreRequest
from nextsym.schemas.results import Answer, RealScore, Score


class _ScoreTask(Task[E]):
    scores = True
    listed: int  # how many figures the result lists

    @abstractmethod
    def _result(self, learned: Learned, cached: int, tick: Tick) -> Answer:
        """Advance over the sequence."""

    def estimate(self, shape: Shape) -> Cost:
        cost = self._learning_cost(shape, "score")
        seconds = cost.seconds * self.setup.model.passes(self.stream)
        return Cost(seconds, cost.bytes, cost.step_seconds) + output_cost(
            self.listed + self.setup.spec.numbers()
        )

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, Learned]:
        first = self.data.sequence.start
        middle = first / max(len(self.stream), 1)
        learned, cached = self._learn(first, cache, portion(tick, 0, middle))
        try:
            result = self._result(learned, cached, portion(tick, middle, 1))
        except BadObservation as error:
            raise self._refusal(error, first) from None
        if cache is not None and first < len(self.stream):
            self._offer(cache, learned, len(self.stream))
        return result, learned

    def _advance(self, learned: Learned, tick: Tick) -> tuple[Floats, Floats | None]:
        scored = self.stream[self.data.sequence.start :]
        return learned.advance(scored, tick) if len(scored) else (np.empty(0), None)


class SymbolScoreTask(_ScoreTask[Alphabet], SymbolTask):
    request: ScoreRequest

    def _check(self, limits: Limits) -> None:
        self._check_finished()
        self.listed = self.data.runs.sequence_length * self.request.per_symbol
        check_size("per_symbol", self.listed, limits.output, "surprises")

    def _result(self, learned: Learned, cached: int, tick: Tick) -> Score:
        record, finished = learned.record, learned.ending is not None
        logs, ending = self._advance(learned, tick)
        codes, end_logs = self.stream[self.data.sequence], np.full(1, np.nan)
        if finished and ending is not None:
            logs = logs + ending
            end_logs = logs[len(codes) :] if len(logs) > len(codes) else end_logs
        stops, per_symbol = np.array([len(codes)]), self.request.per_symbol
        (entry,) = score_entries(
            logs[: len(codes)], codes, stops, end_logs, record, finished, per_symbol
        )
        fields = entry | self._common_fields(learned, cached) | {"ends": finished}
        return Score(kind="score", alphabet_declared=self.setup.encoding.declared, **fields)


class RealScoreTask(_ScoreTask[Coordinates], RealTask):
    def _check(self, limits: Limits) -> None:
        self._check_has_values()
        self.listed = self.data.runs.sequence_length
        check_size("sequence", self.listed, limits.output, "log densities")

    def _result(self, learned: Learned, cached: int, tick: Tick) -> RealScore:
        logs, common = self._advance(learned, tick)[0], self._common_fields(learned, cached)
        fields = score_fields(logs, self.stream[self.data.sequence])
        return RealScore(kind="real_score", **fields, **common)
