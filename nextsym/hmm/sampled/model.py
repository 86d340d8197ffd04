"""The sampler as a model: forward over a stream, and backward over its windows."""

from dataclasses import dataclass, replace
from typing import Generic, Self

import numpy as np

from nextsym.contract import Averageable, Cost, F, Purpose, State, Tick, Windows, no_tick, portion
from nextsym.hmm.sampled.cloud import ROWS, Cloud, row_totals, row_weights
from nextsym.hmm.sampled.gibbs import Sweeper
from nextsym.hmm.sampled.lanes import WIDTH, LaneArray, lane_copy
from nextsym.hmm.sampled.paths import track
from nextsym.hmm.sampled.sampler import Ration, Sampler
from nextsym.stream import MISSING, Arrays, Floats, Shape, Stream, Tape

_NO_TRAIL = np.empty((0, 0, WIDTH))
_ALL = np.ones((ROWS, 1))
# Up to this length each window gets its own filter. Beyond it, the few symbols put before a
# window since the last refresh no longer tell a particle anything about the state after it.
_SHORT_WINDOW = 24


def _writable(stream: Stream) -> Stream:
    """Kernels would be compiled again for a read-only or strided array."""
    return stream if stream.flags.carray else np.array(stream, order="C")


class SampledHmm(Averageable[F]):
    method = "sampled"
    window_block = 2048

    def __init__(self, sampler: Sampler[F]) -> None:
        self._sampler = sampler

    def start(self) -> State[F]:
        return _State(self._sampler, self._sampler.from_prior(), Ration(), Tape())

    def load(self, arrays: Arrays) -> State[F]:
        refreshed, review, spent = arrays["ration"].tolist()
        ration = Ration(int(refreshed), int(review), spent)
        tape = Tape((arrays["stream"],) if len(arrays["stream"]) else ())
        return _State(self._sampler, Cloud.load(arrays), ration, tape)

    def windows(self, stream: Stream) -> Windows[F]:
        return _Windows(self._sampler, _writable(stream))

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        sampler, length = self._sampler, shape.length + shape.breaks
        sweep = sampler.particles(length) * sampler.sweep_seconds(length)
        return Cost(sweep * 60 + 0.01, 1e7 + 16 * length, 1e-4)


@dataclass(slots=True)
class _State(State[F]):
    sampler: Sampler[F]
    cloud: Cloud
    ration: Ration
    tape: Tape
    refreshes: bool = True

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        stream = _writable(stream)
        marks = self.sampler.family.marks(stream)
        gains = np.empty(len(stream))
        first, done = len(self.tape), 0
        if len(stream):
            self.tape = self.tape.extended(stream)
        while done < len(stream):
            stop = min(self.ration.review - first, len(stream)) if self.refreshes else len(stream)
            part, cloud = slice(done, stop), self.cloud
            moving = (cloud.ahead, cloud.weights, gains[part], _NO_TRAIL)
            track(stream[part], marks[part], cloud.transitions, cloud.emissions, *moving)
            if self.refreshes and first + stop == self.ration.review:
                self._review(portion(tick, done / len(stream), stop / len(stream)))
            done = stop
            tick(done / len(stream))
        gains[marks == MISSING] = 0.0
        return gains

    def _review(self, tick: Tick) -> None:
        before, self.ration = self.ration, self.sampler.reviewed(self.ration, self.cloud)
        if self.ration.refreshed != before.refreshed:
            self.tape = Tape((_writable(self.tape.read()),))
            so_far = self.tape.read()[: self.ration.refreshed]
            self.cloud = self.sampler.refreshed(self.cloud, so_far, before.refreshed, tick)

    def predict(self) -> F:
        weights = row_weights(_ALL, self.cloud.weights[None])
        masses = weights[:, :, None] * self.cloud.ahead
        return self.sampler.family.forecast(self.cloud.emissions, masses)

    def evidence_shift(self) -> Floats:
        return self.cloud.evidence_shift()

    def copy(self) -> Self:
        return replace(self, cloud=self.cloud.copy())

    def rollout_copy(self) -> Self:
        return replace(self, cloud=self.cloud.copy(), refreshes=False)

    def dump(self) -> Arrays:
        ration = np.array([self.ration.refreshed, self.ration.review, self.ration.spent])
        return {**self.cloud.dump(), "ration": ration, "stream": self.tape.read()}


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Consecutive windows whose predictions differ only in the particles' weights."""

    emissions: LaneArray
    ahead: LaneArray
    trail: LaneArray  # [window, block, lane]


class _Windows(Windows[F], Generic[F]):
    """The same sampler, fed from the last symbol to the first.

    Putting a symbol before a window updates its likelihood by the backward recursion, which is
    the forward one with the transitions transposed.
    """

    def __init__(self, sampler: Sampler[F], stream: Stream) -> None:
        self._sampler = sampler
        self._stream = stream
        self._reversed = stream[::-1].copy()
        self._marks = sampler.family.marks(self._reversed)
        self._ration = Ration()
        self._length = 0
        self._evidence = 0.0
        self._stretches: list[_Stretch] = []
        self._adopt(sampler.from_prior(), no_tick)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        first, last = self._length, len(self._stream) - start
        self._stretches = []
        evidences = []
        while self._length < last:
            done = self._length
            stop = done + 1 if done < _SHORT_WINDOW else min(self._ration.review, last)
            evidences.append(self._lengthen(stop))
            if stop == self._ration.review:
                self._review(
                    portion(tick, (done - first) / (last - first), (stop - first) / (last - first))
                )
            tick((stop - first) / (last - first))
        return np.hstack(evidences)

    def blend(self, weights: Floats) -> F:
        forecasts, first = [], 0
        for stretch in self._stretches:
            shares = weights[:, first : first + len(stretch.trail)]
            masses = row_weights(shares, stretch.trail)[:, :, None] * stretch.ahead
            forecasts.append(self._sampler.family.forecast(stretch.emissions, masses))
            first += len(stretch.trail)
        return type(forecasts[0]).weighted_sum(forecasts, np.ones((1, len(forecasts))))

    def _sweeper(self, stream: Stream) -> Sweeper:
        return Sweeper(self._sampler.family, self._sampler.states, stream)

    def _adopt(self, cloud: Cloud, tick: Tick) -> None:
        """Take up particles that stand for the current window."""
        self._cloud = cloud
        self._transposed = lane_copy(cloud.transitions.swapaxes(1, 2))
        backward = self._sweeper(self._reversed[: self._length])
        self._behind = backward.filtered(self._transposed, cloud.emissions, tick)

    def _lengthen(self, length: int) -> Floats:
        part, cloud = slice(self._length, length), self._cloud
        gains = np.empty(length - self._length)
        trail = np.empty((len(gains), *cloud.weights.shape))
        moving = (self._behind, cloud.weights, gains, trail)
        track(self._reversed[part], self._marks[part], self._transposed, cloud.emissions, *moving)
        self._length = length
        ahead = cloud.ahead
        if length <= _SHORT_WINDOW:
            ahead = self._sweeper(self._stream[-length:]).next_state(
                cloud.transitions, cloud.emissions, no_tick
            )
        self._stretches.append(_Stretch(cloud.emissions, ahead, trail))
        pooled = self._evidence + gains.cumsum()
        self._evidence = pooled[-1]
        evidences: Floats = pooled + cloud.offsets[:, None] + np.log(row_totals(trail))
        return evidences

    def _review(self, tick: Tick) -> None:
        before, self._ration = self._ration, self._sampler.reviewed(self._ration, self._cloud)
        if self._ration.refreshed != before.refreshed:
            window = self._stream[-self._length :]
            cloud = self._sampler.refreshed(
                self._cloud, window, before.refreshed, portion(tick, 0, 0.9)
            )
            self._adopt(cloud, portion(tick, 0.9, 1))
