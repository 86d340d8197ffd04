"""A part that need not learn its data again when the mixture around it is rebuilt.

The new mixture wants only the part's log probabilities along those data, so they are kept.
"""

import numpy as np

from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Shape, Tape

_NONE = np.empty(0)


class Recorded(Model[Forecast]):
    def __init__(self, inner: Model[Forecast]) -> None:
        self.inner = inner

    def start(self) -> State[Forecast]:
        return RecordedState(self.inner.start(), Tape())

    def load(self, arrays: Arrays) -> State[Forecast]:
        return RecordedState(self.inner.load(arrays), Tape.of(arrays["recorded"].copy()))

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return self.inner.cost(shape, purpose) + Cost(0, 16 * shape.length, 3e-6)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        return self.inner.branch_cost(shape, pieces, length)


class RecordedState(State[Forecast]):
    def __init__(self, inner: State[Forecast], logs: Tape, to_repeat: Floats = _NONE) -> None:
        self.inner = inner
        self.logs = logs
        self.to_repeat = to_repeat

    def rewound(self) -> "RecordedState":
        """Takes this one's place. It must be advanced over all the same data before other use."""
        return RecordedState(self.inner, self.logs, self.logs.read())

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        repeated, self.to_repeat = self.to_repeat[: len(stream)], self.to_repeat[len(stream) :]
        if len(repeated) == len(stream):
            return repeated.astype(np.float64)
        logs = self.inner.advance(stream[len(repeated) :], tick)
        self.logs = self.logs.extended(logs)
        return np.concatenate((repeated, logs))

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        return self.inner.branch(stream, stops, forecasts, tick)

    def predict(self) -> Forecast:
        return self.inner.predict()

    def copy(self) -> "RecordedState":
        return RecordedState(self.inner.copy(), self.logs)

    def rollout_copy(self) -> State[Forecast]:  # type: ignore[override]
        return self.inner.rollout_copy()

    def dump(self) -> Arrays:
        return self.inner.dump() | {"recorded": self.logs.read()}
