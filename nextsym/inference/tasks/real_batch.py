"""Many sequences of real values, each a new run after the same history."""

from abc import abstractmethod
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from nextsym.core.contract import BadObservation, Cost, State, Tick, equal_portions, portion
from nextsym.data.observations import RealRuns
from nextsym.data.stream import Floats, Shape
from nextsym.errors import InvalidRequest
from nextsym.inference.caching import PrefixCache, digest
from nextsym.inference.listing import Fields
from nextsym.inference.real_figures import score_fields
from nextsym.inference.task import output_cost
from nextsym.inference.tasks.observed import RealTask
from nextsym.limits import Limits, check_size
from nextsym.schemas.batches import RealPredictionBatch, RealScoreBatch
from nextsym.schemas.results import Answer


class _RealBatchTask(RealTask):
    _result: ClassVar[type[Answer]]
    _kind: ClassVar[str]

    @abstractmethod
    def _entry(self, state: State[Any], rows: Floats, tick: Tick) -> Fields:
        """Advance the state over a sequence."""

    def _check(self, limits: Limits) -> None:
        assert isinstance(self.data.batch, RealRuns)
        self.batch, self.count = self.data.batch, len(self.data.batch.ends) - 1
        self.length = len(self.batch.rows)
        check_size("sequences", self.shape.length + self.length, limits.symbols, "values in all")
        self.cheaper = "Send fewer sequences at once. " + self.cheaper

    def key(self) -> bytes:
        return digest(super().key().hex(), self.batch.rows.reshape(-1), np.array(self.batch.ends))

    def estimate(self, shape: Shape) -> Cost:
        branching = self.setup.model.branch_cost(shape, self.count, self.length)
        return self._learning_cost(shape, "predict") + branching

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, None]:
        history, cached = self._learn(len(self.stream), cache, portion(tick, 0, 0.3))
        results, ticks = [], equal_portions(portion(tick, 0.3, 1), self.count)
        for (start, stop), own_tick in zip(pairwise([0, *self.batch.ends]), ticks, strict=False):
            rows = self.batch.rows[start:stop]
            try:
                self.setup.model.check(rows, history.state)
            except BadObservation as error:
                field = self.batch.field_at(start + error.index, error.axis)
                raise InvalidRequest(field, error.cause, error.fix) from None
            results.append(self._entry(history.state.copy(), rows, own_tick))
            own_tick(1.0)
        common = self._common_fields(history, cached)
        return self._result(kind=self._kind, results=results, **common), None


class RealScoreBatchTask(_RealBatchTask):
    _result, _kind = RealScoreBatch, "real_score_batch"

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        check_size("sequences", self.length + 4 * self.count, limits.output, "figures")

    def estimate(self, shape: Shape) -> Cost:
        return super().estimate(shape) + output_cost(self.length + 200 * self.count)

    def _entry(self, state: State[Any], rows: Floats, tick: Tick) -> Fields:
        return score_fields(state.advance(rows, tick), rows)


class RealPredictBatchTask(_RealBatchTask):
    _result, _kind = RealPredictionBatch, "real_prediction_batch"

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        self._check_listing(self.count, limits)
        if self.shape.length == self.shape.missing and 0 in np.diff([0, *self.batch.ends[:-1]]):
            raise InvalidRequest("sequences", "One is empty, as is the history.", "Leave it out.")

    def estimate(self, shape: Shape) -> Cost:
        each = self._prediction_cost(shape)
        total = Cost(self.count * each.seconds, each.bytes, 0) + output_cost(self.listed)
        return super().estimate(shape) + total

    def _entry(self, state: State[Any], rows: Floats, tick: Tick) -> Fields:
        state.absorb(rows, portion(tick, 0, 0.5))
        return self._prediction(state.predict(), state, portion(tick, 0.5, 1))
