"""Many sequences of real values, each a new run after the same history."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from nextsym.core.contract import BadObservation, Cost, State, Tick, portion
from nextsym.core.threads import side_by_side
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

# Shorter sequences are mostly Python, which threads would only take turns at.
_LONG_SEQUENCE = 256
_SEQUENCES_AT_ONCE = 4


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
        is_long = self.length >= _LONG_SEQUENCE * self.count
        self.at_once = min(self.count, _SEQUENCES_AT_ONCE) if is_long else 1
        self.cheaper = "Send fewer sequences at once. " + self.cheaper

    def key(self) -> bytes:
        return digest(super().key().hex(), self.batch.rows.reshape(-1), np.array(self.batch.ends))

    def estimate(self, shape: Shape) -> Cost:
        branching = self.setup.model.branch_cost(shape, self.count, self.length)
        learning = self._learning_cost(shape, "predict")
        return learning + branching + Cost(0, (self.at_once - 1) * learning.bytes, 0)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, None]:
        history, cached = self._learn(len(self.stream), cache, portion(tick, 0, 0.3))
        starts = [0, *self.batch.ends]

        def entry(index: int, own_tick: Tick) -> Fields:
            start = starts[index]
            rows = self.batch.rows[start : starts[index + 1]]
            try:
                self.setup.model.check(rows, history.state)
            except BadObservation as error:
                field = self.batch.field_at(start + error.index, error.axis)
                raise InvalidRequest(field, error.cause, error.fix) from None
            fields = self._entry(history.state.copy(), rows, own_tick)
            own_tick(1.0)
            return fields

        results = side_by_side(entry, range(self.count), portion(tick, 0.3, 1), most=self.at_once)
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
