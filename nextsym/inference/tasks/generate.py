"""Sampled continuations."""

from nextsym.core.contract import Cost, State, Tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Shape
from nextsym.inference import horizon
from nextsym.inference.caching import PrefixCache
from nextsym.inference.task import output_cost
from nextsym.inference.tasks.observed import SymbolTask
from nextsym.limits import Limits, check_size
from nextsym.schemas.requests import GenerateRequest
from nextsym.schemas.results import Answer, Generation


class GenerateTask(SymbolTask):
    request: GenerateRequest

    def _check(self, limits: Limits) -> None:
        self._check_continuable("model.method")
        self.listed = self.request.length * self.request.count
        check_size("length", self.listed, limits.output, "generated symbols")

    def estimate(self, shape: Shape) -> Cost:
        walking = self._walking_cost(shape, self.request.length, self.request.count)
        return self._learning_cost(shape, "predict") + walking + output_cost(self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast]]:
        request = self.request
        state, cached = self._learn(len(self.stream), cache, portion(tick, 0, 0.5))
        futures = horizon.generate(
            state, request.length, request.count, self._draw_seed(), portion(tick, 0.5, 1)
        )
        labels = [*self.setup.encoding.labels, None]
        result = Generation(
            kind="generation",
            continuations=[[labels[code] for code in future] for future in futures],
            **self._common_fields(state.components(), cached),
        )
        return result, state
