"""The contract that every model meets.

A model is a joint distribution Q over sequences. Its `State` runs forward and gives
Q(next | all so far). Its `Windows` run backward and give Q(next | the last t symbols) for every
t, which is what averaging needs. Mixtures, scoring, horizons, generation and caching are written
once, on top of these. Logarithms are natural.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np

from nextsym.core.bounds import Bound
from nextsym.core.forecast import Blendable
from nextsym.data.stream import Arrays, Floats, Integers, Shape, Stream

F = TypeVar("F", bound=Blendable)

Method: TypeAlias = Literal["closed_form", "exact", "sampled", "fitted"]
# Which of `State.absorb`, `State.advance` and `Windows` will do the work.
Purpose: TypeAlias = Literal["predict", "score", "average"]

# Called at least every 0.2 s with the finished fraction of the current call. It cancels the work
# by raising, after which the state is unusable. Threads that share the work may each call it.
Tick: TypeAlias = Callable[[float], None]

NO_SHIFT = np.zeros(1)
_ABSORBED_AT_ONCE = 1 << 16


def no_tick(_fraction: float) -> None:
    """The tick of a caller that wants no progress."""


def portion(tick: Tick, start: float, stop: float) -> Tick:
    """The tick for a step that takes its caller from one fraction to another."""
    if tick is no_tick:
        return tick
    return lambda fraction: tick(start + fraction * (stop - start))


def spans(length: int, most: int, tick: Tick) -> Iterator[tuple[slice, Tick]]:
    """Cut work into pieces, each with its own tick, and tick after each."""
    for start in range(0, length, most):
        stop = min(start + most, length)
        yield slice(start, stop), portion(tick, start / length, stop / length)
        tick(stop / length)


def equal_portions(tick: Tick, count: int) -> list[Tick]:
    if tick is no_tick:
        return [tick] * count
    return [portion(tick, index / count, (index + 1) / count) for index in range(count)]


@dataclass(slots=True)  # freezing it would slow every plan
class Cost:
    """An estimate made before any work is done, for one core of a current server."""

    seconds: float
    bytes: float  # at the peak
    step_seconds: float  # for one more symbol: copy, advance and predict

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.seconds + other.seconds,
            self.bytes + other.bytes,
            self.step_seconds + other.step_seconds,
        )


class BadObservation(Exception):
    """A model cannot learn the entry at this index of the stream that it was given."""

    def __init__(self, index: int, cause: str, fix: str, axis: int | None = None) -> None:
        self.index = index
        self.cause = cause
        self.fix = fix
        self.axis = axis  # the coordinate, for real values


@dataclass(frozen=True, slots=True)
class Branches:
    """What `State.branch` found. The last three are None unless forecasts were asked for."""

    log_probabilities: Floats  # aligned with the stream, as from `advance_charged`
    charges: Floats
    rows: Floats | None = None  # (pieces, rows, ℓ): `Forecast.rows` after each piece
    shifts: Floats | None = None  # (pieces, rows or 1): `evidence_shift` after each piece
    novel: Floats | None = None  # (pieces,): `Forecast.novel`, from an open model


class State(ABC, Generic[F]):
    """What a model has learned from a prefix. It is advanced in place.

    It depends on the prefix alone: not on how that was cut into calls, nor on which of the three
    advancing methods was used, nor on a copy, dump or prediction along the way. Streams passed in
    are never changed afterwards, so a state may keep them.
    """

    @abstractmethod
    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        """Learn the stream. Returns each entry's log probability given those before it.

        That is the logarithm of what `predict` would have said, and 0 at `MISSING` and `BREAK`.
        """

    def advance_charged(self, stream: Stream, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        """As `advance`, and also each entry's gain in log evidence, by which mixtures weigh.

        The two differ only where a model backs off from a context that it has never seen.
        """
        log_probabilities = self.advance(stream, tick)
        return log_probabilities, log_probabilities

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        """Learn the stream and return only the total gain in log evidence, which may be faster.

        A model that is never part of a Bayesian mixture may return NaN.
        """
        gain = 0.0
        for span, span_tick in spans(len(stream), _ABSORBED_AT_ONCE, tick):
            gain += float(self.advance_charged(stream[span], span_tick)[1].sum())
        return gain

    def branch(
        self, stream: Stream, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        """Advance a copy over each piece of the stream, and leave this state as it is.

        The pieces lie end to end and end at `stops`. They may be empty, and hold no break. Only
        models of symbols give `forecasts`, and an open one only if the pieces all bring equally
        many new symbols. Models override this loop with a kernel, since a batch has many short
        pieces. Safe to call from several threads.
        """
        logs, after, shifts, start = np.empty((2, len(stream))), list[Any](), [], 0
        for stop, piece_tick in zip(stops.tolist(), equal_portions(tick, len(stops)), strict=True):
            state = self.copy()
            try:
                logs[:, start:stop] = state.advance_charged(stream[start:stop], piece_tick)
            except BadObservation as error:
                error.index += start
                raise
            if forecasts:
                after.append(state.predict())
                shifts.append(state.evidence_shift())
            start = stop
            piece_tick(1.0)
        if not after:
            return Branches(logs[0], logs[1])
        rows = np.array(np.broadcast_arrays(*(forecast.rows for forecast in after)))
        novel = None if after[0].novel is None else np.array([each.novel for each in after])
        return Branches(logs[0], logs[1], rows, np.array(np.broadcast_arrays(*shifts)), novel)

    @abstractmethod
    def predict(self) -> F:
        """The distribution of the next observation. Safe to call from several threads."""

    def look_ahead(self, steps: int, tick: Tick) -> tuple[Floats, Floats] | None:
        """Each step's distribution and chance of occurrence, (steps, ℓ), given a cheap formula."""
        return None

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        """For real values: independent futures, (count, steps, coordinates), in the units of the
        forecast. The model goes on learning along each. A kernel may replace this loop."""
        futures: list[list[Floats]] = [[] for _ in range(count)]
        for future, future_tick in zip(futures, equal_portions(tick, count), strict=True):
            state: State[Any] = self.rollout_copy()
            for step in range(steps):
                future.append(state.predict().draw(generator))
                state.absorb(future[-1][None])
                future_tick((step + 1) / steps)
        return np.array(futures)

    def evidence_shift(self) -> Floats:
        """For each row of the forecast, its log evidence less that of row 0."""
        return NO_SHIFT

    def components(self) -> dict[str, float]:
        """For a mixture, each part's posterior weight."""
        return {}

    @abstractmethod
    def copy(self) -> Self:
        """An independent state. Large arrays are shared until they are written."""

    def rollout_copy(self) -> Self:
        """A copy for a few imagined symbols, which may skip upkeep such as resampling."""
        return self.copy()

    @abstractmethod
    def dump(self) -> Arrays:
        """Numeric arrays for `Model.load`. Advancing this state later must not change them."""


class Windows(ABC, Generic[F]):
    """The suffixes `stream[start:]`, each taken as if it were all the data, shortest first."""

    @abstractmethod
    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        """Visit the next block of windows, down to the one that begins at `start`.

        Returns their log evidences, of shape (rows, windows). The first window of the first
        block is `stream[-1:]`. A window that begins with `BREAK` equals the one before it.
        """

    @abstractmethod
    def blend(self, weights: Floats) -> F:
        """Σ weight × prediction over the latest block, for weights of shape (rows or 1, windows).

        A model with one row returns as many rows as the weights have.
        """

    def room(self) -> int:
        """The most windows that the next block may hold, where that is under `window_block`."""
        return sys.maxsize

    def components(self) -> dict[str, float]:
        """For a mixture, each part's posterior weight in the longest window so far."""
        return {}


class Model(ABC, Generic[F]):
    """A model with every choice made, the alphabet's size and the seed included. Immutable."""

    method: Method = "closed_form"
    # An open model has no alphabet. Codes are in order of first appearance, so the next unused one
    # is a new symbol, whose probability is `Forecast.novel`.
    is_open: bool = False
    # For the cache: what its states depend on beside the spec, the encoding's size and the seed.
    key: str = ""
    # If it is defined only up to the next observation: its name, and what to use instead.
    cannot_continue: tuple[str, str] | None = None
    # What to tell a caller whose request is too much work.
    cheaper: str = "Smaller models, shorter horizons and no averaging all cost less."
    # The share of `Cost.step_seconds` that a piece of `State.branch` costs: little, with a kernel.
    _branch_overhead: float = 1.0
    # If its cost can use `Shape.variety`: the longest stretch of symbols that it counts.
    longest_stretch: int = 0
    # The most windows that one call of `Windows.grow` may be asked for.
    window_block: int = 1 << 16

    @abstractmethod
    def start(self) -> State[F]:
        """The state before any data."""

    @abstractmethod
    def load(self, arrays: Arrays) -> State[F]:
        """The state that was dumped. The arrays may be read-only, and are never changed."""

    @abstractmethod
    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """Computed in microseconds. It grows with the data, and is infinite where impossible."""

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        """Of `State.branch` after data of this shape, for pieces that are so long together."""
        longer = self.cost(shape.lengthened(length), "score")
        seconds = max(longer.seconds - self.cost(shape, "score").seconds, 0.0)
        return Cost(seconds + pieces * longer.step_seconds * self._branch_overhead, 0, 0)

    def look_ahead_cost(self, steps: int) -> Cost | None:
        """Of `State.look_ahead`, where that has a formula."""
        return None

    def simulation_cost(self, shape: Shape, steps: int, count: int) -> Cost:
        """Of `State.simulate` after data of this shape."""
        return Cost(steps * count * (5e-5 + self.cost(shape, "score").step_seconds), 0, 0)

    def check(self, stream: Stream, after: State[F] | None) -> None:
        """Raise `BadObservation` for what can be refused without learning the stream."""

    def passes(self, stream: Stream) -> int:
        """How many times over scoring the stream may have to learn it."""
        return 1

    def bound(self, length: int) -> Bound | None:
        """What is proved about one run of this length, if anything."""
        return None


class Averageable(Model[F]):
    """A model that can visit all windows in one backward pass."""

    @abstractmethod
    def windows(self, stream: Stream) -> Windows[F]:
        """The windows of a stream, none visited yet."""
