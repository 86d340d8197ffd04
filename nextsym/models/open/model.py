"""An open model: back-off, which needs no alphabet, beside parts of a fixed size.

The two are in a switching mixture whose forecasts have a last column for a new label. Now and
then, as `schedule` says, the mixture is built for the labels seen and learns the data again.
Back-off only repeats what it said the first time.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import nan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.contract import (
    Branches,
    Cost,
    Model,
    Purpose,
    State,
    Tick,
    no_tick,
    portion,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import (
    Arrays,
    Codes,
    Floats,
    Integers,
    Shape,
    Tape,
    arrays_under,
    filed_under,
)
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.forward import MixtureState
from nextsym.models.mixture.switching import Switching
from nextsym.models.open import schedule
from nextsym.models.open.recorded import Recorded, RecordedState
from nextsym.models.open.widened import Widened, WidenedState

# The parts for an alphabet of some size, as one, if there are any. It is told if data are sparse.
FixedPart: TypeAlias = Callable[[int, bool], Part[Forecast] | None]


class OpenModel(Model[Forecast]):
    """Once built for more than `largest` labels it is never built again.

    `binary` is all of it until it is built for more than two labels.
    """

    is_open = True
    key = "open"

    def __init__(
        self,
        backoff: Part[Forecast],
        fixed_part: FixedPart,
        largest: int,
        binary: Model[Forecast],
    ) -> None:
        self.binary = binary
        self.largest = largest
        self._backoff = backoff
        self._fixed_part = fixed_part
        self.mixture = lru_cache(maxsize=64)(self._mixture)
        self.method = self.mixture(2, 0).method

    def _mixture(self, size: int, sparse: int) -> Mixture[Forecast]:
        if size == 2:
            return Mixture([Part("binary", 1.0, Widened(self.binary, size))])
        fixed = self._fixed_part(size, bool(sparse))
        backoff = self._backoff
        if size <= self.largest:
            backoff = Part(backoff.name, backoff.weight, Recorded(backoff.model))
        if fixed is None:
            return Mixture([backoff])
        widened = Part(fixed.name, fixed.weight, Widened(fixed.model, size))
        return Switching([backoff, widened])

    def start(self) -> State[Forecast]:
        return _OpenState(self, None, schedule.fresh_counters(), Tape())

    def load(self, arrays: Arrays) -> State[Forecast]:
        counters = arrays["counters"].copy()
        size, sparse = counters[[schedule.SIZE, schedule.SPARSE]].tolist()
        mixed = self.mixture(size, sparse).load(arrays_under("mixed/", arrays))
        return _OpenState(self, mixed, counters, Tape().extended(arrays["tape"].copy()))

    def _mixture_for(self, shape: Shape) -> Mixture[Forecast]:
        return self.mixture(min(max(len(shape.counts), 2), self.largest + 1), 0)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        own = Cost(5e-9 * shape.length, 8 * shape.length, 1e-5 + 4e-9 * len(shape.counts))
        return self._mixture_for(shape).cost(shape, purpose) + own

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        return self._mixture_for(shape).branch_cost(shape, pieces, length)

    def passes(self, stream: Codes) -> int:
        rebuilds = schedule.scan(schedule.fresh_counters(), stream, self.largest)
        relearned = sum(stop for stop, *_ in rebuilds) / max(len(stream), 1)
        return 1 + round(min(relearned, schedule.RELEARNED))


class _OpenState(State[Forecast]):
    def __init__(
        self,
        model: OpenModel,
        mixed: MixtureState[Forecast] | None,
        counters: Integers,
        tape: Tape,
    ) -> None:
        self.model = model
        self._mixed = mixed
        self.counters = counters  # shared with copies, so replaced rather than changed
        self.tape = tape

    @property
    def mixed(self) -> MixtureState[Forecast]:
        """Started when first wanted, since most data rebuild it before that."""
        if self._mixed is None:
            self._mixed = self.model.mixture(2, 0).start()
        return self._mixed

    def _record(self, stream: Codes) -> tuple[Sequence[tuple[int, int, int]], Codes]:
        """The stream's rebuilds, as from `schedule.scan`, and any data that they need."""
        self.counters = self.counters.copy()
        rebuilds = schedule.scan(self.counters, stream, self.model.largest)
        tape = self.tape.extended(stream)
        self.tape = tape if self.counters[schedule.SIZE] <= self.model.largest else Tape()
        return rebuilds, tape.read() if rebuilds else stream

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        rebuilds, data = self._record(stream)
        if not rebuilds:
            return self.mixed.advance(stream, tick)
        before = len(data) - len(stream)
        work = len(stream) + sum(before + stop for stop, *_ in rebuilds)
        logs, start, done = np.empty(len(stream)), 0, 0

        def next_tick(length: int) -> Tick:
            nonlocal done
            done += length
            return portion(tick, (done - length) / work, done / work)

        for stop, size, sparse in rebuilds:
            logs[start:stop] = self.mixed.advance(stream[start:stop], next_tick(stop - start))
            self._relearn(size, sparse, data[: before + stop], next_tick(before + stop))
            start = stop
        logs[start:] = self.mixed.advance(stream[start:], next_tick(len(stream) - start))
        return logs

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        """Only the last rebuild is made. The gain then stays unknown, and is NaN."""
        rebuilds, data = self._record(stream)
        if not rebuilds:
            return self.mixed.absorb(stream, tick)
        self._relearn(*rebuilds[-1][1:], data, tick)
        return nan

    def _relearn(self, size: int, sparse: int, data: Codes, tick: Tick) -> None:
        before, self._mixed = self._mixed, self.model.mixture(size, sparse).start()
        kept = before.states[0] if before else None
        if isinstance(kept, RecordedState):
            self._mixed.states[0] = kept.rewound()
        self._mixed.absorb(data, tick)
        if isinstance(kept, RecordedState) and size > self.model.largest:
            self._mixed.states[0] = kept.inner  # there is no further rebuild to record for

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        slow = schedule.rebuilding(self.counters, stream, stops, self.model.largest)
        if len(slow) == 0:
            return self._branch_as_built(stream, stops, forecasts, tick)
        if len(slow) == len(stops):
            return super().branch(stream, stops, forecasts, tick)
        is_slow = np.zeros(len(stops), bool)
        is_slow[slow] = True
        lengths = np.diff(stops, prepend=0)
        in_slow = is_slow.repeat(lengths)
        quick = self._branch_as_built(
            stream[~in_slow], lengths[~is_slow].cumsum(), forecasts, portion(tick, 0, 0.1)
        )
        rebuilt = super().branch(
            stream[in_slow], lengths[is_slow].cumsum(), forecasts, portion(tick, 0.1, 1)
        )
        return _interleaved(quick, rebuilt, is_slow, in_slow)

    def _branch_as_built(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick
    ) -> Branches:
        found = self.mixed.branch(stream, stops, forecasts, tick)
        if found.rows is None:
            return found
        rows, novel = _given_seen(found.rows), found.rows[:, 0, -1].copy()
        return Branches(found.log_probabilities, found.charges, rows, found.shifts, novel)

    def predict(self) -> Forecast:
        joint = self.mixed.predict().rows
        return Forecast(_given_seen(joint), float(joint[0, -1]))

    def evidence_shift(self) -> Floats:
        return self.mixed.evidence_shift()

    def components(self) -> dict[str, float]:
        named: dict[str, float] = {}
        for (name, weight), state in zip(
            self.mixed.components().items(), self.mixed.states, strict=True
        ):
            for inner_name, share in (state.components() or {name: 1.0}).items():
                named[inner_name] = named.get(inner_name, 0.0) + weight * share
        return named

    def copy(self) -> "_OpenState":
        mixed = self._mixed and self._mixed.copy()
        return type(self)(self.model, mixed, self.counters, self.tape)

    def rollout_copy(self) -> Any:
        first = self.mixed.states[0]
        if isinstance(first, WidenedState) and 0 < self.counters[schedule.SEEN] <= 2:
            return first.inner.rollout_copy()  # the binary model, which names just those rows
        return _Rollout(self.model, self.mixed.rollout_copy(), self.counters, self.tape)

    def dump(self) -> Arrays:
        own: Arrays = {"counters": self.counters, "tape": self.tape.read()}
        return filed_under("mixed/", self.mixed.dump()) | own


class _Rollout(_OpenState):
    """Imagines only the labels that its forecasts' rows name, and never rebuilds."""

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        logs = np.zeros(len(stream))
        for index, code in enumerate(stream.tolist()):
            if code >= 0:
                with np.errstate(divide="ignore"):  # with none seen, the second is impossible
                    logs[index] = np.log(self.predict().rows[0, code])
            self.absorb(stream[index : index + 1])
            tick((index + 1) / len(stream))
        return logs

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        if self.counters[schedule.SEEN] == 0 and (stream >= 0).any():
            # Whichever symbol is imagined first takes the first code.
            stream, self.counters = stream.copy(), self.counters.copy()
            stream[(stream >= 0).argmax()], self.counters[schedule.SEEN] = 0, 1
        self.mixed.absorb(stream, tick)
        return nan

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        return State.branch(self, stream, stops, forecasts, tick)


def _given_seen(joint: Floats) -> Floats:
    """The rows of an open forecast, from those whose last column is a new label."""
    if joint.shape[-1] == 1:
        return np.concatenate((joint, np.zeros_like(joint)), axis=-1)
    if joint.shape[-1] == 2:
        return joint
    seen = joint[..., :-1]
    rows: Floats = seen / seen.sum(axis=-1, keepdims=True)
    return rows


def _interleaved(
    first: Branches, second: Branches, pieces: NDArray[np.bool_], entries: NDArray[np.bool_]
) -> Branches:
    """The masks say which pieces, and which entries of the stream, are the second's."""

    def merged(one: Floats, other: Floats, mask: NDArray[np.bool_]) -> Floats:
        whole = np.empty((len(mask), *np.broadcast_shapes(one.shape[1:], other.shape[1:])))
        whole[~mask], whole[mask] = one, other
        return whole

    logs = merged(first.log_probabilities, second.log_probabilities, entries)
    pairs = (first.rows, second.rows), (first.shifts, second.shifts), (first.novel, second.novel)
    after = (None if a is None or b is None else merged(a, b, pieces) for a, b in pairs)
    return Branches(logs, logs, *after)
