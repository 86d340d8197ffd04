"""The forecasters beside the Gaussian HMMs, which sleep unless they gain something.

Each time the data double, a small and cheap HMM is tried on the latest rows. If it adds to
the forecasters there, the full mixture of HMMs wakes and learns those rows, and the two are
weighed from then on. It goes back to sleep if a doubling passes in which it adds nothing. Trials
take O(√n) rows in all. Like all upkeep, they wait while a run is short.
"""

from dataclasses import dataclass, replace
from math import isqrt
from typing import Self

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Cost, Model, Purpose, State, Tick, no_tick, portion
from nextsym.core.real_forecast import RealForecast
from nextsym.data.stream import Arrays, Codes, Floats, Shape, arrays_under, filed_under, marks
from nextsym.models.mixture.simulation import simulate_mixed
from nextsym.models.mixture.upkeep import Gate, Reviewing, gate_for, is_long, review_after
from nextsym.models.series.copula import weigh_pair
from nextsym.models.series.model import RECENT, Series, SeriesState

FIRST_TRIAL = 64
_ENOUGH = 2.5  # nats that the HMMs must add


def _tried_rows(position: int) -> int:
    return min(position, 32 * isqrt(position), RECENT)


@kernel
def _weigh(trust: Floats, hidden: Floats, plain: Floats, marked: Codes) -> Floats:
    """Mix the HMMs' log densities with the forecasters'. `trust[2]` sums what the former add."""
    mixed = np.zeros(len(plain))
    for t in range(len(plain)):
        if marked[t] >= 0:
            mixed[t] = weigh_pair(trust, hidden[t], plain[t])
            trust[2] += mixed[t] - plain[t]
    return mixed


class Contest(Model[RealForecast]):
    method = "sampled"

    def __init__(
        self, series: Series, hidden: Model[RealForecast], scout: Model[RealForecast]
    ) -> None:
        self.series = series
        self.hidden = hidden
        self.scout = scout

    def start(self) -> State[RealForecast]:
        return _State(self, self.series.start(), None, np.zeros(3), np.empty(0))

    def load(self, arrays: Arrays) -> State[RealForecast]:
        series, awake = (
            self.series.load(arrays_under("series/", arrays)),
            arrays_under("hmm/", arrays),
        )
        hidden = self.hidden.load(awake) if awake else None
        positions = arrays["positions"].tolist()
        return _State(self, series, hidden, arrays["trust"].copy(), arrays["logs"], *positions)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """As if the HMMs woke at once and never slept."""
        cost = self.series.cost(shape, purpose)
        if shape.length + shape.breaks < FIRST_TRIAL:
            return cost
        return cost + self.hidden.cost(shape, "score") + Cost(3e-3, 0, 0)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if is_long(shape, pieces, length):
            return Cost(pieces * super().branch_cost(shape, 1, length // pieces).seconds, 0, 0)
        cost = self.series.branch_cost(shape, pieces, length)
        if shape.length + shape.breaks < FIRST_TRIAL:
            return cost
        copies = Cost(pieces * self.hidden.cost(shape, "score").step_seconds, 0, 0)
        return cost + copies + self.hidden.branch_cost(shape, pieces, length)

    def simulation_cost(self, shape: Shape, steps: int, count: int) -> Cost:
        return self.series.simulation_cost(shape, steps, count)


@dataclass(slots=True)
class _State(State[RealForecast]):
    model: Contest
    series: SeriesState
    hidden: State[RealForecast] | None
    trust: Floats  # the HMMs' weight, the values weighed, and what they added since the review
    logs: Floats  # the forecasters' log densities of `series.recent`
    review: int = FIRST_TRIAL
    run_began: int = 0

    def advance(self, stream: Floats, tick: Tick = no_tick) -> Floats:
        marked, logs, done = marks(stream), np.empty(len(stream)), 0
        gate, self.run_began = gate_for(marked, self.series.position, self.run_began)
        while done < len(stream):
            review = review_after(self.review - self.series.position + done, done, gate)
            span = slice(done, min(review, len(stream)))
            own_tick = portion(tick, done / len(stream), span.stop / len(stream))
            logs[span], done = self._learn(stream[span], gate[span], own_tick), span.stop
            if done == review:
                self._review(portion(own_tick, 1, 1))
        return logs

    def _learn(self, rows: Floats, gate: Gate, tick: Tick) -> Floats:
        middle = 0.2 if self.hidden else 1.0
        plain = self.series.advance_gated(rows, gate, portion(tick, 0, middle))[0]
        self.logs = np.concatenate((self.logs, plain[-RECENT:]))[-RECENT:]
        if not self.hidden:
            return plain
        assert isinstance(self.hidden, Reviewing)
        hidden = self.hidden.advance_gated(rows, gate, portion(tick, middle, 1))[0]
        return _weigh(self.trust, hidden, plain, marks(rows))

    def _review(self, tick: Tick) -> None:
        position = self.series.position
        self.review = 2 * position
        if self.hidden:
            self.hidden = self.hidden if self.trust[2] > 0 else None
        elif self._tried(self.model.scout.start(), tick)[2] > _ENOUGH:
            self.hidden = self.model.hidden.start()
            self.trust = self._tried(self.hidden, tick)
        self.trust[2] = 0.0

    def _tried(self, state: State[RealForecast], tick: Tick) -> Floats:
        """Teach it the latest rows, and return the trust that it earns on their later half."""
        count = _tried_rows(self.series.position)
        rows, half = self.series.recent[-count:], count // 2
        trust, logs = np.array([0.5, half, 0.0]), state.advance(rows, tick)[-half:]
        _weigh(trust, logs, self.logs[-half:].copy(), marks(rows[-half:]))
        return trust

    def _weights(self) -> Floats:
        return np.array([1 - self.trust[0], self.trust[0]])

    def predict(self) -> RealForecast:
        if not self.hidden:
            return self.series.predict()
        forecasts = [self.series.predict(), self.hidden.predict()]
        return RealForecast.weighted_sum(forecasts, self._weights()[None])

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        if not self.hidden:
            return self.series.simulate(steps, count, generator, tick)
        states = [self.series, self.hidden]
        return simulate_mixed(states, self._weights(), steps, count, generator, tick)

    def components(self) -> dict[str, float]:
        if not self.hidden:
            return self.series.components()
        parts = zip((self.series, self.hidden), self._weights().tolist(), strict=True)
        return {
            name: share * weight
            for state, share in parts
            for name, weight in state.components().items()
        }

    def copy(self) -> Self:
        hidden = self.hidden and self.hidden.copy()
        return replace(self, series=self.series.copy(), hidden=hidden, trust=self.trust.copy())

    def dump(self) -> Arrays:
        arrays = filed_under("series/", self.series.dump())
        arrays |= filed_under("hmm/", self.hidden.dump() if self.hidden else {})
        positions = np.array([self.review, self.run_began])
        return arrays | {"trust": self.trust.copy(), "logs": self.logs, "positions": positions}
