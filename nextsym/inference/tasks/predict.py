"""The next observation's distribution, and those further ahead."""

from abc import abstractmethod
from typing import Any

from nextsym.core.contract import Averageable, Cost, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.core.real_forecast import RealForecast
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Shape
from nextsym.errors import InvalidRequest
from nextsym.inference.averaging import average
from nextsym.inference.caching import PrefixCache
from nextsym.inference.guarantee import guarantee
from nextsym.inference.learned import ENDS, Learned
from nextsym.inference.listing import component_list, listed
from nextsym.inference.predictions import good_turing
from nextsym.inference.setup import E
from nextsym.inference.source import Source
from nextsym.inference.task import Task, output_cost
from nextsym.inference.tasks.observed import RealTask, SymbolTask
from nextsym.limits import Limits, check_output
from nextsym.models.choices import reads_counts
from nextsym.schemas.real_requests import RealPredictRequest
from nextsym.schemas.requests import PredictRequest
from nextsym.schemas.results import Answer, Prediction, RealPrediction


class _PredictTask(Task[E]):
    @abstractmethod
    def _result(
        self, forecast: Any, learned: Learned, common: dict[str, Any], tick: Tick
    ) -> Answer: ...

    def _check(self, limits: Limits) -> None:
        self.steps: int = self.request.horizon or 0
        if self.request.averaging != "none" and (self.keeps or self.after or self.steps):
            cause = "An average over windows has no state, so no `keep`, `after` or `horizon`."
            raise InvalidRequest("averaging", cause, 'Use "none".')
        if self.steps:
            self._check_continuable("horizon")

    def estimate(self, shape: Shape) -> Cost:
        return self._learning_cost(shape, "average" if self.data.averaged else "predict")

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, Learned | None]:
        if self.data.averaged:
            return self._averaged(tick), None
        middle = 0.5 if self.steps else 1.0
        learned, cached = self._learn(len(self.stream), cache, portion(tick, 0, middle))
        common = {"averaging": self.request.averaging, **self._common_fields(learned, cached)}
        forecast = learned.state.predict()
        return self._result(forecast, learned, common, portion(tick, middle, 1)), learned

    def _averaged(self, tick: Tick) -> Answer:
        model, averaging = self.setup.model, self.request.averaging
        assert isinstance(model, Averageable)
        forecast, weights = average(model, self.stream, averaging, tick)
        learned = Learned.start(self.setup)  # of the ends alone, which are never averaged
        if self._may_end(self.shape):
            learned.ends = ENDS.start()
            learned.ends.absorb(self.stream, portion(tick, 1, 1))
        common = {"averaging": averaging, **self._common_fields(learned, 0)}
        common["components"] = component_list(weights, self.setup.encoding.names)
        return self._result(forecast, learned, common, no_tick)


class SymbolPredictTask(_PredictTask[Alphabet], SymbolTask):
    request: PredictRequest

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        self.listed = min(self.request.top_k, len(self.shape.counts)) * (1 + 2 * self.steps)
        field = "horizon" if self.steps else "top_k"
        check_output(field, self.listed, limits.output, "listed probabilities")
        self._check_text(field, 1 + 2 * self.steps, self.request.top_k, limits)

    def estimate(self, shape: Shape) -> Cost:
        cost = super().estimate(shape) + self._output_cost(12 * self.listed)
        return (
            cost + self._horizon_cost(shape, self.steps, self.request.rollouts)
            if self.steps
            else cost
        )

    def _result(
        self, forecast: Forecast, learned: Learned, common: dict[str, Any], tick: Tick
    ) -> Prediction:
        request, model, alphabet = self.request, self.setup.model, self.setup.encoding
        source, novel = Source(learned.state, learned.ending), forecast.novel
        end = source.end_probability()
        if novel is not None:
            novel *= 1 - end
        elif not alphabet.declared:
            novel = good_turing(self.shape)
        ahead: dict[str, Any] = {"horizon": None, "time_to_next": None}
        if self.steps:
            ahead = self._horizon(source, alphabet.names, request.rollouts, tick)
        averaging = request.averaging if self.data.averaged else "none"
        is_covered = alphabet.declared and request.stationary and not reads_counts(self.setup.asked)
        return Prediction(
            kind="prediction",
            novel_probability=novel,
            end_probability=end if source.ends else None,
            standard_error=forecast.standard_error if model.method == "sampled" else None,
            guarantee=guarantee(model, self.shape, averaging) if is_covered else None,
            **listed(forecast.rows[:1], [alphabet.names], request.top_k)[0],
            **ahead,
            **common,
        )


class RealPredictTask(_PredictTask[Coordinates], RealTask):
    request: RealPredictRequest

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        self._check_has_values()
        self._check_listing(1, limits)
        if self.request.period and self.data.averaged:
            cause = "An average over windows is of the HMMs alone, which have no season."
            raise InvalidRequest("period", cause, "Leave out one or the other.")

    def estimate(self, shape: Shape) -> Cost:
        merges = 1 + self.data.averaged * (50 + shape.length / self.setup.model.window_block)
        each = self._prediction_cost(shape)
        figures = Cost(merges * each.seconds, each.bytes, 0) + output_cost(self.listed)
        return super().estimate(shape) + figures

    def _result(
        self, forecast: RealForecast, learned: Learned, common: dict[str, Any], tick: Tick
    ) -> RealPrediction:
        fields = self._prediction(forecast, learned.state, tick)
        return RealPrediction(kind="real_prediction", **fields, **common)
