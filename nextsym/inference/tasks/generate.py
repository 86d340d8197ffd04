"""Sampled continuations."""

import numpy as np

from nextsym.core.contract import Cost, Tick, portion
from nextsym.data.stream import Shape
from nextsym.inference import horizon
from nextsym.inference.caching import PrefixCache
from nextsym.inference.learned import Learned
from nextsym.inference.source import Source
from nextsym.inference.task import output_cost
from nextsym.inference.tasks.observed import RealTask, SymbolTask
from nextsym.limits import Limits, check_output
from nextsym.schemas.real_requests import RealGenerateRequest
from nextsym.schemas.requests import GenerateRequest
from nextsym.schemas.results import Answer, Generation, RealGeneration

_CONTINUATION_NUMBERS = 12  # what one costs to build, in listed numbers


class GenerateTask(SymbolTask):
    request: GenerateRequest

    def _check(self, limits: Limits) -> None:
        self._check_continuable("model.method")
        self.listed = self.request.length * self.request.count
        check_output("length", self.listed, limits.output, "generated symbols")
        self._check_text("length", self.listed, 1, limits)

    def estimate(self, shape: Shape) -> Cost:
        walking = self._walking_cost(shape, self.request.length, self.request.count)
        listing = self._output_cost(self.listed + _CONTINUATION_NUMBERS * self.request.count)
        return self._learning_cost(shape, "predict") + walking + listing

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, Learned]:
        request = self.request
        learned, cached = self._learn(len(self.stream), cache, portion(tick, 0, 0.5))
        source = Source(learned.state, learned.ending)
        futures = horizon.generate(
            source, request.length, request.count, self._draw_seed(), portion(tick, 0.5, 1)
        )
        labels = [*self.setup.encoding.names, None, None]
        result = Generation(
            kind="generation",
            continuations=[[labels[code] for code in future] for future in futures],
            **self._common_fields(learned, cached),
        )
        return result, learned


class RealGenerateTask(RealTask):
    request: RealGenerateRequest

    def _check(self, limits: Limits) -> None:
        self._check_has_values()
        self.listed = self.request.length * self.request.count * self.setup.encoding.size
        check_output("length", self.listed, limits.output, "generated numbers")

    def estimate(self, shape: Shape) -> Cost:
        simulating = self._simulation_cost(shape, self.request.length, self.request.count)
        return (
            self._learning_cost(shape, "predict")
            + simulating
            + output_cost(self.listed + _CONTINUATION_NUMBERS * self.request.count)
        )

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, Learned]:
        request, generator = self.request, np.random.default_rng(self._draw_seed())
        learned, cached = self._learn(len(self.stream), cache, portion(tick, 0, 0.5))
        drawn = learned.state.simulate(
            request.length, request.count, generator, portion(tick, 0.5, 1)
        )
        futures = learned.state.predict().units.restored(drawn)
        continuations = (futures if self.setup.encoding.vectors else futures[:, :, 0]).tolist()
        common = self._common_fields(learned, cached)
        return RealGeneration(
            kind="real_generation", continuations=continuations, **common
        ), learned
