"""The next symbol's distribution, and those further ahead."""

from nextsym.core.contract import Averageable, Cost, State, Tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Shape
from nextsym.errors import InvalidRequest
from nextsym.inference import horizon
from nextsym.inference.averaging import average
from nextsym.inference.guarantee import guarantee
from nextsym.inference.listing import entropy_bits, horizon_steps, listed, novel_probability
from nextsym.inference.task import PrefixCache
from nextsym.inference.tasks.sequence import SequenceTask, output_cost
from nextsym.limits import Limits, check_size
from nextsym.schemas.requests import PredictRequest
from nextsym.schemas.results import Answer, Prediction


class PredictTask(SequenceTask):
    request: PredictRequest

    def _check(self, limits: Limits) -> None:
        request = self.request
        if request.averaging != "none" and (request.keep or self.after or request.horizon):
            cause = "An average over windows has no state, so no `keep`, `after` or `horizon`."
            raise InvalidRequest("averaging", cause, 'Use "none".')
        if request.horizon:
            self._check_continuable("horizon")
        self.listed = min(request.top_k, len(self.shape.counts)) * (1 + 2 * (request.horizon or 0))
        field = "horizon" if request.horizon else "top_k"
        check_size(field, self.listed, limits.output, "listed probabilities")

    def estimate(self, shape: Shape) -> Cost:
        cost = self._learning_cost(shape, "average" if self.data.averaged else "predict")
        if steps := self.request.horizon:
            size, width = len(shape.counts), self.request.rollouts
            if self.setup.spec.type == "known_hmm":
                cost += Cost(steps * (2e-5 + 4 * cost.step_seconds), 0, 0)
            else:
                width *= 4 if horizon.is_enumerated(size, steps, width) else 1
                cost += self._walking_cost(shape, steps, width)
            cost += Cost(0, 96 * steps * size, 0)
        return cost + output_cost(12 * self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast] | None]:
        request, setup = self.request, self.setup
        state, cached, steps = None, 0, None
        if self.data.averaged:
            assert isinstance(setup.model, Averageable)
            is_symbol = self.codes != BREAK
            forecast, parts = average(setup.model, self.codes, is_symbol, request.averaging, tick)
        else:
            middle = 0.5 if request.horizon else 1.0
            state, cached = self._learn(len(self.codes), cache, portion(tick, 0, middle))
            forecast, parts = state.predict(), state.components()
            if request.horizon:
                outlook = horizon.look_ahead(
                    state,
                    request.horizon,
                    request.rollouts,
                    setup.seed,
                    portion(tick, middle, 0.95),
                )
                steps = horizon_steps(
                    outlook, setup.alphabet, request.top_k, portion(tick, 0.95, 1)
                )
        distribution, other = listed(forecast.probabilities, setup.alphabet, request.top_k)
        result = Prediction(
            kind="prediction",
            distribution=distribution,
            other_probability=other,
            novel_probability=None if setup.alphabet.declared else novel_probability(self.shape),
            entropy_bits=entropy_bits(forecast.probabilities),
            averaging=request.averaging,
            standard_error=forecast.standard_error if setup.model.method == "sampled" else None,
            guarantee=guarantee(
                setup, self.shape, request.averaging if self.data.averaged else "none"
            ),
            horizon=steps,
            **self._common_fields(parts, cached),
        )
        return result, state
