"""The next observation's distribution, and those further ahead."""

from abc import abstractmethod
from typing import Any

import numpy as np

from nextsym.core.contract import Averageable, Cost, State, Tick, portion
from nextsym.core.forecast import Forecast
from nextsym.core.real_forecast import RealForecast
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Shape
from nextsym.errors import InvalidRequest
from nextsym.inference import horizon
from nextsym.inference.averaging import average
from nextsym.inference.caching import PrefixCache
from nextsym.inference.guarantee import guarantee
from nextsym.inference.learned import E
from nextsym.inference.listing import entropy_bits, horizon_steps, listed, novel_probability
from nextsym.inference.task import Task, output_cost
from nextsym.inference.tasks.observed import RealTask, SymbolTask
from nextsym.limits import Limits, check_size
from nextsym.schemas.requests import PredictRequest, RealPredictRequest
from nextsym.schemas.results import Answer, Gaussian, Prediction, Quantile, RealPrediction

LISTED_TERMS = 32
_MERGE_SECONDS = 5e-3  # for each coordinate


class _PredictTask(Task[E]):
    steps = 0  # of the horizon

    @abstractmethod
    def _result(
        self, forecast: Any, state: State[Any] | None, common: dict[str, Any], tick: Tick
    ) -> Answer: ...

    def _check(self, limits: Limits) -> None:
        if self.request.averaging != "none" and (self.keeps or self.after or self.steps):
            cause = "An average over windows has no state, so no `keep`, `after` or `horizon`."
            raise InvalidRequest("averaging", cause, 'Use "none".')
        if self.steps:
            self._check_continuable("horizon")

    def estimate(self, shape: Shape) -> Cost:
        return self._learning_cost(shape, "average" if self.data.averaged else "predict")

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Any] | None]:
        model, averaging = self.setup.model, self.request.averaging
        state, cached, middle = None, 0, 0.5 if self.steps else 1.0
        if self.data.averaged:
            assert isinstance(model, Averageable)
            forecast, components = average(model, self.stream, averaging, tick)
        else:
            state, cached = self._learn(len(self.stream), cache, portion(tick, 0, middle))
            forecast, components = state.predict(), state.components()
        common = {"averaging": averaging, **self._common_fields(components, cached)}
        return self._result(forecast, state, common, portion(tick, middle, 1)), state


class SymbolPredictTask(_PredictTask[Alphabet], SymbolTask):
    request: PredictRequest

    def _check(self, limits: Limits) -> None:
        self.steps = self.request.horizon or 0
        super()._check(limits)
        self.listed = min(self.request.top_k, len(self.shape.counts)) * (1 + 2 * self.steps)
        field = "horizon" if self.steps else "top_k"
        check_size(field, self.listed, limits.output, "listed probabilities")

    def estimate(self, shape: Shape) -> Cost:
        cost = super().estimate(shape)
        if steps := self.steps:
            size, width = len(shape.counts), self.request.rollouts
            width *= 4 if horizon.is_enumerated(size, steps, width) else 1
            formula = self.setup.model.look_ahead_cost(steps)
            cost += formula or self._walking_cost(shape, steps, width)
            cost += Cost(0, 96 * steps * size, 0)
        return cost + output_cost(12 * self.listed)

    def _result(
        self, forecast: Forecast, state: State[Any] | None, common: dict[str, Any], tick: Tick
    ) -> Prediction:
        request, setup, alphabet, steps = self.request, self.setup, self.setup.encoding, None
        if state and self.steps:
            outlook = horizon.look_ahead(
                state, self.steps, request.rollouts, setup.seed, portion(tick, 0, 0.9)
            )
            steps = horizon_steps(outlook, alphabet, request.top_k, portion(tick, 0.9, 1))
        distribution, other = listed(forecast.probabilities, alphabet, request.top_k)
        averaging = request.averaging if self.data.averaged else "none"
        return Prediction(
            kind="prediction",
            distribution=distribution,
            other_probability=other,
            novel_probability=None if alphabet.declared else novel_probability(self.shape),
            entropy_bits=entropy_bits(forecast.probabilities),
            standard_error=forecast.standard_error if setup.model.method == "sampled" else None,
            guarantee=guarantee(setup.model, self.shape, averaging) if alphabet.declared else None,
            horizon=steps,
            **common,
        )


class RealPredictTask(_PredictTask[Coordinates], RealTask):
    request: RealPredictRequest

    def estimate(self, shape: Shape) -> Cost:
        merges = 1 + self.data.averaged * (50 + shape.length / self.setup.model.window_block)
        merging = Cost(merges * _MERGE_SECONDS * self.setup.encoding.size, 0, 0)
        return super().estimate(shape) + merging

    def _result(
        self, forecast: RealForecast, state: State[Any] | None, common: dict[str, Any], tick: Tick
    ) -> RealPrediction:
        mixture, units = forecast.merged(LISTED_TERMS), forecast.units
        assert units
        whole, value = mixture.merged(1), self.setup.encoding.value
        errors = [Forecast(means[:, None]).standard_error for means in forecast.row_means.T]
        terms = zip(mixture.weights, mixture.means, mixture.deviations, strict=True)
        return RealPrediction(
            kind="real_prediction",
            mixture=[
                Gaussian(
                    weight=weight,
                    mean=value(units.restored(mean)),
                    standard_deviation=value(units.scale * deviation),
                )
                for weight, mean, deviation in terms
            ],
            mean=value(units.restored(whole.means[0])),
            standard_deviation=value(units.scale * whole.deviations[0]),
            quantiles=[
                Quantile(probability=p, value=value(units.restored(mixture.quantile(p))))
                for p in self.request.quantiles
            ],
            standard_error=value(units.scale * np.array(errors)),
            **common,
        )
