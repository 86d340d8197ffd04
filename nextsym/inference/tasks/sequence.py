"""What the tasks on a discrete sequence share: learning it, caching it and costing it."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nextsym.core.contract import Cost, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.runs import field_at
from nextsym.data.stream import BREAK, Codes, Shape
from nextsym.errors import InvalidRequest
from nextsym.inference import horizon
from nextsym.inference.learned import Learned, Setup, leaves_run_empty
from nextsym.inference.listing import labelled_parts
from nextsym.inference.task import Outcome, PrefixCache, Task, digest
from nextsym.limits import Limits
from nextsym.models.hmm.known import ImpossibleSymbol
from nextsym.schemas.requests import SequenceRequest
from nextsym.schemas.results import Answer, component_list
from nextsym.schemas.specs import RenewalSpec

# The codes, and the arrays as long as them that encoding and scoring make.
_BYTES_A_SYMBOL = {"predict": 14, "average": 14, "score": 36}
_ENCODING_SECONDS = 8e-9  # for each symbol
_DATA_FIELDS = {"sequence", "history", "alphabet", "model"}


@dataclass(frozen=True, slots=True)
class Data:
    """A request's symbols, encoded."""

    codes: Codes  # what the request adds to `after`
    run_ends: list[int]  # in symbols, to name positions in errors
    unknown_symbols: int
    after: Learned | None
    shape: Shape  # of all the data, `after` included
    averaged: bool = False  # whether there are windows to average over

    @property
    def sequence_length(self) -> int:
        return self.run_ends[-1] - (self.run_ends[-2] if len(self.run_ends) > 1 else 0)


class SequenceTask(Task):
    """Work on a discrete sequence."""

    def __init__(self, request: Any, data: Data, setup: Setup, limits: Limits) -> None:
        self.request = request
        self.data = data
        self.setup = setup
        self.codes, self.after, self.shape = data.codes, data.after, data.shape
        self._check(limits)
        self.cost = self.estimate(data.shape)

    @abstractmethod
    def _check(self, limits: Limits) -> None:
        """Refuse what this kind of request cannot do."""

    @abstractmethod
    def estimate(self, shape: Shape) -> Cost:
        """What this request would cost with data of that shape."""

    @abstractmethod
    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast] | None]:
        """The result, and the state after the data if there is one."""

    def key(self) -> bytes:
        setup = self.setup
        options = self.request.model_dump_json(exclude=_DATA_FIELDS)
        labels = json.dumps([setup.alphabet.labels, setup.declared_order])
        details = f"{type(self).__name__} {self.data.sequence_length} {self.data.unknown_symbols}"
        details += f" {self._draw_seed()}"
        return digest(details, options, labels, setup.spec.model_dump_json(), self.codes)

    def run(self, cache: PrefixCache | None = None, tick: Tick = no_tick) -> Outcome:
        result, state = self._run(None if self.after else cache, tick)
        if state is None:
            return Outcome(result)
        run_is_empty = leaves_run_empty(self.codes, self.after)
        return Outcome(result, Learned(self.setup, state, self.shape, run_is_empty))

    def _learning_cost(self, shape: Shape, purpose: Purpose) -> Cost:
        model = self.setup.model
        cost = model.cost(shape, purpose)
        seconds = cost.seconds
        if self.after:
            earlier = model.cost(self.after.shape, purpose).seconds
            seconds = max(seconds - earlier, 0.0) + cost.step_seconds
        added = max(shape.length - (self.after.shape.length if self.after else 0), 0)
        memory = cost.bytes + added * _BYTES_A_SYMBOL[purpose]
        return Cost(seconds + added * _ENCODING_SECONDS, memory, cost.step_seconds)

    def _walking_cost(self, shape: Shape, steps: int, width: int) -> Cost:
        """Of imagining `width` futures, each `steps` long."""
        model, size = self.setup.model, len(shape.counts)
        spread = np.full(size, -(-steps // size))
        longest = model.cost(shape + Shape(spread, steps, 0, 0), "score")
        branches = horizon.branch_count(size, steps, width)
        # Only an exact table is copied whole, once for each fork that is still open.
        copies = min(steps, width.bit_length()) if model.method == "exact" else 0
        seconds = branches * (longest.step_seconds + 2e-5 + 1e-8 * size)
        return Cost(seconds, longest.bytes * copies, 0)

    @cached_property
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
        found = cache.longest(self._family, codes) if cache and stop else None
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
                cache.put(self._family, codes, state.dump())
        return state, cached

    def _impossible(self, index: int) -> InvalidRequest:
        field = field_at(self.data.run_ends, int(np.count_nonzero(self.codes[:index] != BREAK)))
        cause = "The model cannot produce this symbol after those before it."
        return InvalidRequest(field, cause, "Check the data, and the zeros in the model.")

    def _check_continuable(self, field: str) -> None:
        spec = self.setup.spec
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
            "components": component_list(labelled_parts(components, self.setup.alphabet)),
            "cached_symbols": cached,
            "unknown_symbols": self.data.unknown_symbols,
        }


def output_cost(numbers: int) -> Cost:
    """Of building and serialising the numbers of a result."""
    return Cost(2e-7 * numbers, 100 * numbers, 0)
