"""Predicting, scoring and generating, written once on the model contract."""

import json
from abc import abstractmethod
from math import log
from typing import Any

import numpy as np

from nextsym import horizon
from nextsym.averaging import average
from nextsym.contract import Averageable, Cost, Model, Purpose, State, Tick, no_tick, portion
from nextsym.errors import InvalidRequest
from nextsym.forecast import Forecast
from nextsym.guarantee import guarantee
from nextsym.hmm.known import ImpossibleSymbol
from nextsym.learned import Learned, Setup
from nextsym.limits import Limits, check_size
from nextsym.listing import entropy_bits, horizon_steps, listed, novel_probability
from nextsym.requests import GenerateRequest, PredictRequest, ScoreRequest, SequenceRequest
from nextsym.results import Answer, Generation, Prediction, Score, component_list
from nextsym.runs import Runs
from nextsym.specs import RenewalSpec
from nextsym.stream import BREAK, Codes, Shape
from nextsym.task import Outcome, PrefixCache, Task, digest

# Building and serialising one number of a result.
_OUTPUT = Cost(seconds=2e-7, bytes=100, step_seconds=0)
_DATA_FIELDS = {"sequence", "history", "alphabet", "model"}


class SequenceTask(Task):
    """Work on a discrete sequence. The planner sets `setup` and `cost`."""

    setup: Setup
    averaged = False
    keep = False

    def __init__(
        self,
        request: Any,
        runs: Runs,
        codes: Codes,
        unknown_symbols: int,
        alphabet_size: int,
        after: Learned | None,
        limits: Limits,
    ) -> None:
        self.request = request
        self.codes = codes  # what this request adds to `after`
        self.unknown_symbols = unknown_symbols
        self.after = after
        self.field_at = runs.field_at
        self.sequence_length = runs.sequence_length
        self.shape = Shape.of(codes, alphabet_size)  # of all the data, `after` included
        if after:
            self.shape += after.shape
            check_size("sequence", self.shape.length, limits.symbols, "symbols with the state's")
        self._check(limits)

    @abstractmethod
    def _check(self, limits: Limits) -> None:
        """Refuse what this kind of request cannot do."""

    @abstractmethod
    def estimate(self, model: Model[Forecast], shape: Shape) -> Cost:
        """What this request would cost with that model and data."""

    @abstractmethod
    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast] | None]:
        """The result, and the state after the data if there is one."""

    def key(self) -> bytes:
        setup = self.setup
        options = self.request.model_dump_json(exclude=_DATA_FIELDS)
        labels = json.dumps([setup.alphabet.labels, setup.declared_order])
        details = f"{type(self).__name__} {self.sequence_length} {self.unknown_symbols}"
        return digest(details, options, labels, setup.spec.model_dump_json(), self.codes)

    def run(self, cache: PrefixCache | None = None, tick: Tick = no_tick) -> Outcome:
        result, state = self._run(None if self.after else cache, tick)
        if state is None:
            return Outcome(result)
        if len(self.codes):
            run_is_empty = bool(self.codes[-1] == BREAK)
        else:
            run_is_empty = self.after.run_is_empty if self.after else True
        return Outcome(result, Learned(self.setup, state, self.shape, run_is_empty))

    def _learning_cost(self, model: Model[Forecast], shape: Shape, purpose: Purpose) -> Cost:
        cost = model.cost(shape, purpose)
        seconds = cost.seconds
        if self.after:
            earlier = model.cost(self.after.shape, purpose).seconds
            seconds = max(seconds - earlier, 0.0) + cost.step_seconds
        return Cost(seconds, cost.bytes + 16 * len(self.codes), cost.step_seconds)

    def _walking_cost(self, model: Model[Forecast], shape: Shape, steps: int, width: int) -> Cost:
        """Of imagining `width` futures, each `steps` long."""
        size = len(shape.counts)
        spread = np.full(size, -(-steps // size))
        longest = model.cost(shape + Shape(spread, steps, 0, 0), "score")
        branches = horizon.branch_count(size, steps, width)
        # Only an exact table is copied whole, once for each fork that is still open.
        copies = min(steps, width.bit_length()) if model.method == "exact" else 0
        seconds = branches * (longest.step_seconds + 2e-5 + 1e-8 * size)
        return Cost(seconds, longest.bytes * copies, 0)

    def _family(self) -> bytes:
        """All that a state depends on beside the codes."""
        setup = self.setup
        details = f"{setup.alphabet.size} {setup.seed}"
        if isinstance(setup.spec, RenewalSpec):
            length = self.shape.length if setup.spec.method == "nml" else None
            details += f" {setup.alphabet.codes[setup.spec.event]} {length}"
        elif setup.spec.type == "known_hmm":
            details += json.dumps(setup.declared_order)
        return digest(setup.spec.model_dump_json(), details)

    def _learn(
        self, stop: int, cache: PrefixCache | None, tick: Tick
    ) -> tuple[State[Forecast], int]:
        """The state after `codes[:stop]`, and how many symbols were not recomputed."""
        codes, model = self.codes[:stop], self.setup.model
        found = cache.longest(self._family(), codes) if cache and stop else None
        if found:
            done, state = found[0], model.load(found[1])
            cached = int(np.count_nonzero(codes[:done] != BREAK))
        elif self.after:
            done, state, cached = 0, self.after.state.copy(), self.after.shape.length
        else:
            done, state, cached = 0, model.start(), 0
        if done < stop:
            try:
                state.absorb(codes[done:], tick)
            except ImpossibleSymbol as error:
                raise self._impossible(done + error.index) from None
            if cache:
                cache.put(self._family(), codes, state.dump())
        return state, cached

    def _impossible(self, index: int) -> InvalidRequest:
        field = self.field_at(int(np.count_nonzero(self.codes[:index] != BREAK)))
        cause = "The model cannot produce this symbol after those before it."
        return InvalidRequest(field, cause, "Check the data, and the zeros in the model.")

    def _check_continuable(self, field: str) -> None:
        spec = self.request.model
        if isinstance(spec, RenewalSpec) and spec.method == "nml":
            cause = '"nml" is defined only up to the next symbol.'
            raise InvalidRequest(field, cause, 'Use the method "adaptive" or "harmonic".')

    def _draw_seed(self) -> int:
        request: SequenceRequest = self.request
        return request.seed if "seed" in request.model_fields_set else self.setup.seed

    def _common_fields(self, components: dict[str, float], cached: int) -> dict[str, Any]:
        return {
            "alphabet_size": self.setup.alphabet.size,
            "model": self.setup.spec,
            "method": self.setup.model.method,
            "components": component_list(components),
            "cached_symbols": cached,
            "unknown_symbols": self.unknown_symbols,
        }


def _output_cost(numbers: int) -> Cost:
    return Cost(_OUTPUT.seconds * numbers, _OUTPUT.bytes * numbers, 0)


class PredictTask(SequenceTask):
    request: PredictRequest

    def _check(self, limits: Limits) -> None:
        request = self.request
        self.keep = request.keep
        self.averaged = request.averaging != "none" and self.shape.length > 0
        if request.averaging != "none" and (request.keep or self.after or request.horizon):
            cause = "An average over windows has no state, so no `keep`, `after` or `horizon`."
            raise InvalidRequest("averaging", cause, 'Use "none".')
        if request.horizon:
            self._check_continuable("horizon")
        self.listed = min(request.top_k, len(self.shape.counts)) * (1 + 2 * (request.horizon or 0))
        field = "horizon" if request.horizon else "top_k"
        check_size(field, self.listed, limits.output, "listed probabilities")

    def estimate(self, model: Model[Forecast], shape: Shape) -> Cost:
        cost = self._learning_cost(model, shape, "average" if self.averaged else "predict")
        if steps := self.request.horizon:
            size, width = len(shape.counts), self.request.rollouts
            if self.setup_is_known():
                cost += Cost(steps * (2e-5 + 4 * cost.step_seconds), 0, 0)
            else:
                width *= 4 if horizon.is_enumerated(size, steps, width) else 1
                cost += self._walking_cost(model, shape, steps, width)
            cost += Cost(0, 96 * steps * size, 0)
        return cost + _output_cost(6 * self.listed)

    def setup_is_known(self) -> bool:
        spec = self.after.setup.spec if self.after else self.request.model
        return spec.type == "known_hmm"

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast] | None]:
        request, setup = self.request, self.setup
        state, cached, steps = None, 0, None
        if self.averaged:
            assert isinstance(setup.model, Averageable)
            is_symbol = self.codes != BREAK
            forecast, parts = average(setup.model, self.codes, is_symbol, request.averaging, tick)
        else:
            middle = 0.5 if request.horizon else 1.0
            state, cached = self._learn(len(self.codes), cache, portion(tick, 0, middle))
            forecast, parts = state.predict(), state.components()
            if request.horizon:
                outlook = horizon.look_ahead(
                    state, request.horizon, request.rollouts, setup.seed, portion(tick, middle, 1)
                )
                steps = horizon_steps(outlook, setup.alphabet, request.top_k)
        distribution, other = listed(forecast.probabilities, setup.alphabet, request.top_k)
        result = Prediction(
            kind="prediction",
            distribution=distribution,
            other_probability=other,
            novel_probability=None if setup.alphabet.declared else novel_probability(self.shape),
            entropy_bits=entropy_bits(forecast.probabilities),
            averaging=request.averaging,
            standard_error=forecast.standard_error,
            guarantee=guarantee(setup, self.shape, request.averaging if self.averaged else "none"),
            horizon=steps,
            **self._common_fields(parts, cached),
        )
        return result, state


class ScoreTask(SequenceTask):
    request: ScoreRequest

    def _check(self, limits: Limits) -> None:
        self.keep = self.request.keep
        self.listed = self.sequence_length * self.request.per_symbol
        check_size("per_symbol", self.listed, limits.output, "surprises")

    def estimate(self, model: Model[Forecast], shape: Shape) -> Cost:
        return self._learning_cost(model, shape, "score") + _output_cost(self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast]]:
        first = len(self.codes) - self.sequence_length
        middle = first / max(len(self.codes), 1)
        state, cached = self._learn(first, cache, portion(tick, 0, middle))
        scored = self.codes[first:]
        try:
            logs = state.advance(scored, portion(tick, middle, 1)) if len(scored) else np.empty(0)
        except ImpossibleSymbol as error:
            raise self._impossible(first + error.index) from None
        if cache and len(scored):
            cache.put(self._family(), self.codes, state.dump())
        observed = scored >= 0
        bits = np.abs(logs) / log(2)
        count, total = int(observed.sum()), float(bits.sum(where=observed))
        surprises = None
        if self.request.per_symbol:
            surprises = bits.tolist()
            for position in np.flatnonzero(~observed).tolist():
                surprises[position] = None
        result = Score(
            kind="score",
            bits_per_symbol=total / max(count, 1),
            total_bits=total,
            symbols=count,
            surprise_bits=surprises,
            alphabet_declared=self.setup.alphabet.declared,
            **self._common_fields(state.components(), cached),
        )
        return result, state


class GenerateTask(SequenceTask):
    request: GenerateRequest

    def _check(self, limits: Limits) -> None:
        self._check_continuable("model.method")
        self.listed = self.request.length * self.request.count
        check_size("length", self.listed, limits.output, "generated symbols")

    def estimate(self, model: Model[Forecast], shape: Shape) -> Cost:
        walking = self._walking_cost(model, shape, self.request.length, self.request.count)
        return self._learning_cost(model, shape, "predict") + walking + _output_cost(self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast]]:
        request = self.request
        state, cached = self._learn(len(self.codes), cache, portion(tick, 0, 0.5))
        futures = horizon.generate(
            state, request.length, request.count, self._draw_seed(), portion(tick, 0.5, 1)
        )
        labels = [*self.setup.alphabet.labels, None]
        result = Generation(
            kind="generation",
            continuations=[[labels[code] for code in future] for future in futures],
            **self._common_fields(state.components(), cached),
        )
        return result, state
