"""Planned work, and what all of it shares: learning the data, caching that and costing it."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any, ClassVar, Generic

import numpy as np

from nextsym.core.contract import BadObservation, Cost, Purpose, Tick, no_tick, portion
from nextsym.core.threads import computing, in_turn
from nextsym.data.runs import Runs
from nextsym.data.stream import BREAK, Shape, Stream, marks
from nextsym.data.variety import variety
from nextsym.errors import InvalidRequest
from nextsym.inference.caching import PrefixCache, digest
from nextsym.inference.learned import ENDS, Learned
from nextsym.inference.run_record import UNRANKED_RUNS
from nextsym.inference.setup import E, Setup
from nextsym.limits import Limits
from nextsym.models.choices import cannot_keep
from nextsym.schemas.requests import DataRequest
from nextsym.schemas.results import Answer

_FEW_STEPS = 4
_DATA_FIELDS = {"sequence", "sequences", "history", "alphabet", "model"}
_CHECKPOINT_SECONDS = 0.01  # less work is not worth a second entry in the cache
_INSTANT_SECONDS = 1e-3  # such work is not worth counting, or sharing among threads


@dataclass(frozen=True, slots=True)
class Data:
    """A request's observations, encoded."""

    runs: Runs
    stream: Stream  # what the request adds to `after`
    sequence: slice  # where that holds the sequence. A finished one is followed by a break.
    unknown_symbols: int
    after: Learned | None
    shape: Shape  # of all the data, `after` included
    averaged: bool = False  # whether there are windows to average over
    batch: Runs | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """A result, and the state after the data where there is one to keep."""

    result: Answer
    learned: Learned | None = None


class Task(ABC, Generic[E]):
    """A request that has been checked and is within its limits. Running it changes nothing."""

    scores: ClassVar[bool] = False  # whether it ranks a sequence among the earlier runs
    # To encode one number of the stream, and to hold it and the arrays as long as it.
    _number_seconds: ClassVar[float]
    _number_bytes: ClassVar[dict[Purpose, int]]

    def __init__(self, request: Any, data: Data, setup: Setup[E], limits: Limits) -> None:
        self.request = request
        self.data = data
        self.setup = setup
        self.stream, self.after, self.shape = data.stream, data.after, data.shape
        self.keeps: bool = getattr(request, "keep", False)
        self.cheaper = setup.model.cheaper
        if self.keeps and setup.model.cannot_continue:
            raise cannot_keep(*setup.model.cannot_continue)
        try:
            setup.model.check(self.stream, self.after.state if self.after else None)
        except BadObservation as error:
            raise self._refusal(error, 0) from None
        self._check(limits)
        self.cost = self.estimate(data.shape)  # with nothing cached

    @abstractmethod
    def _check(self, limits: Limits) -> None:
        """Refuse what this kind of request cannot do."""

    @abstractmethod
    def estimate(self, shape: Shape) -> Cost:
        """What this request would cost with data of that shape."""

    @abstractmethod
    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, Learned | None]:
        """The result, and what was learned from the data if there is a state."""

    @abstractmethod
    def _common_fields(self, learned: Learned, cached: int) -> dict[str, Any]:
        """What every result about this kind of observation says of how it was reached."""

    def key(self) -> bytes:
        """A digest of all that the result depends on, apart from a state that it continues."""
        setup, data = self.setup, self.data
        options = self.request.model_dump_json(exclude=_DATA_FIELDS)
        details = f"{type(self).__name__} {data.sequence} {data.unknown_symbols} {setup.ends}"
        details += f" {self._draw_seed()} {json.dumps(setup.encoding.described())}"
        return digest(details, options, setup.spec.model_dump_json(), self.stream.reshape(-1))

    def run(
        self, cache: PrefixCache | None = None, tick: Tick = no_tick, threads: int | None = None
    ) -> Outcome:
        cache = None if self.after else cache
        if self.cost.seconds < _INSTANT_SECONDS:
            result, learned = self._run(cache, tick)
        else:
            with computing(threads):
                result, learned = self._run(cache, in_turn(tick))
        if learned:
            learned.shape = self.shape
        return Outcome(result, learned)

    def state_bytes(self, shape: Shape) -> float:
        """A table at rest takes at most two thirds of its peak, and its stream is kept too."""
        stream_bytes = (
            (shape.length + shape.breaks) * self.stream.itemsize * prod(self.stream.shape[1:])
        )
        return 2 / 3 * self._whole_cost(shape, "predict").bytes + stream_bytes

    def measure_variety(self, longest: int) -> None:
        """A closer estimate, for a pass over all the data."""
        earlier = self.after.tape.pieces if self.after else ()
        self.shape = replace(
            self.shape, variety=variety(np.concatenate([*earlier, self.stream]), longest)
        )
        self.cost = self.estimate(self.shape)

    def _may_end(self, shape: Shape) -> bool:
        return self.setup.ends is True or (self.setup.ends == "auto" and shape.breaks > 0)

    def _learning_cost(self, shape: Shape, purpose: Purpose) -> Cost:
        cost, added, after = self._whole_cost(shape, purpose), shape.length, self.after
        seconds = cost.seconds
        if after and self.setup.encoding.keeps_codes(after.setup.encoding):
            earlier = after.measured()
            added = max(added - earlier.length, 0)
            if added <= _FEW_STEPS:  # a second estimate would take as long as they do
                seconds = max(added, 1) * cost.step_seconds
            else:
                seconds = max(seconds - self._whole_cost(earlier, purpose).seconds, 0.0)
                seconds += cost.step_seconds
        numbers = added * (self.stream.shape[1] if self.stream.ndim == 2 else 1)
        memory = cost.bytes + numbers * self._number_bytes[purpose]
        return Cost(seconds + numbers * self._number_seconds, memory, cost.step_seconds)

    def _whole_cost(self, shape: Shape, purpose: Purpose) -> Cost:
        if purpose == "predict" and self.setup.ranks_runs and shape.breaks >= UNRANKED_RUNS:
            purpose = "score"
        cost = self.setup.model.cost(shape, purpose)
        return cost + ENDS.cost(shape, "score") if self._may_end(shape) else cost

    @cached_property
    def _family(self) -> bytes:
        """All that a state depends on beside the stream."""
        setup = self.setup
        ranked = setup.ranks_runs and self.shape.breaks >= UNRANKED_RUNS
        details = f"{setup.model.is_open or setup.encoding.size} {setup.seed} {setup.ends} {ranked}"
        return digest(setup.spec.model_dump_json(), details, setup.model.key)

    def _learn(self, stop: int, cache: PrefixCache | None, tick: Tick) -> tuple[Learned, int]:
        """What `stream[:stop]` teaches, and how many observations were not recomputed."""
        stream, setup, after, done, cached = self.stream[:stop], self.setup, self.after, 0, 0
        if cache is not None and stop and (found := cache.longest(self._family, stream)):
            done, cached = found[0], self._observations_before(found[0])
            learned = Learned.restored(setup, stream[:done], found[1])
        elif after and setup.encoding.keeps_codes(after.setup.encoding):
            done = int(stop > 0 and marks(stream[:1])[0] == BREAK)
            learned = (after.closed() if done else after).under(setup)
            cached = after.measured().length
        elif after:
            learned, tick = after.under(setup, portion(tick, 0, 0.9)), portion(tick, 0.9, 1)
        else:
            learned = Learned.start(setup)
        if cache is not None and self._is_checkpoint(
            history := self.data.sequence.start, done, stop
        ):
            middle = (history - done) / (stop - done)
            self._absorb(learned, done, history, cache, portion(tick, 0, middle))
            done, tick = history, portion(tick, middle, 1)
        if done < stop:
            self._absorb(learned, done, stop, cache, tick)
        return learned, cached

    def _is_checkpoint(self, history: int, done: int, stop: int) -> bool:
        """Whether the history, which other sequences may follow, is most of much work."""
        return history < stop < 2 * history - done and self.cost.seconds > _CHECKPOINT_SECONDS

    def _absorb(
        self, learned: Learned, start: int, stop: int, cache: PrefixCache | None, tick: Tick
    ) -> None:
        try:
            learned.absorb(self.stream[start:stop], tick)
        except BadObservation as error:
            raise self._refusal(error, start) from None
        if cache is not None:
            self._offer(cache, learned, stop)

    def _offer(self, cache: PrefixCache, learned: Learned, stop: int) -> None:
        stream, shape = self.stream[:stop], self.shape
        if stop < len(self.stream):
            shape = Shape.of(stream, self.setup.encoding.size)
        seconds = self._whole_cost(shape, "predict").seconds
        cache.put(self._family, stream, learned.arrays(), seconds)

    def _observations_before(self, position: int) -> int:
        return int(np.count_nonzero(marks(self.stream[:position]) != BREAK))

    def _refusal(self, error: BadObservation, start: int) -> InvalidRequest:
        """For an error in the part of the stream from `start` on."""
        field = self.data.runs.field_at(self._observations_before(start + error.index), error.axis)
        return InvalidRequest(field, error.cause, error.fix)

    def _check_continuable(self, field: str) -> None:
        if reason := self.setup.model.cannot_continue:
            name, instead = reason
            raise InvalidRequest(field, f"{name} is defined only up to the next symbol.", instead)

    def _draw_seed(self) -> int:
        request: DataRequest = self.request
        return request.seed if "seed" in request.model_fields_set else self.setup.seed


def output_cost(numbers: int, text_bytes: int = 0) -> Cost:
    """Of building and serialising a result, whose text is copied a few times on its way."""
    return Cost(2e-7 * numbers + 5e-9 * text_bytes, 100 * numbers + 4 * text_bytes, 0)
