"""A large HMM as a model: it is refitted at fixed positions, and only filters between them.

Each time the position doubles it is fitted afresh, since a fit to little data is a trap that more
EM does not leave. Eight times between those, the new data's counts are added. A refit waits while
a run is short: see `mixture.upkeep`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import Self

import numpy as np

from nextsym.core.contract import (
    Branches,
    Cost,
    Model,
    Purpose,
    State,
    Tick,
    no_tick,
    portion,
    spans,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape, Tape
from nextsym.models.hmm.large.filtering import filter_each, trail_for
from nextsym.models.hmm.large.fitting import SEGMENT, Fit, Layout, extended_fit, fresh_fit
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray
from nextsym.models.mixture.branches import branch_in_groups
from nextsym.models.mixture.upkeep import SHORT_RUN, gate_for, is_long, review_after

_WINDOW = 1 << 20  # a fresh fit sees at most so many of the latest entries
_ALWAYS_FRESH = 512  # before this position new pairs are too common to wait for a doubling
_NO_CODES, _NO_FORECASTS = np.empty(0, np.int32), np.empty((0, 0))
_START = np.array([BREAK], np.int32)
# Seconds: for a step of the filter and each of its moves, and for a refit and each of its cells.
_STEP, _MOVE, _REFIT, _CELL = 1.2e-7, 2.5e-11, 5e-4, 3e-8
_STEPS_IN_EM = 2.5


def _next_refit(position: int) -> int:
    gap = 1 << max(position.bit_length() - 4, 0)
    return (position // gap + 1) * gap


class LargeHmm(Model[Forecast]):
    """With `clones` each symbol has so many states, which emit nothing else.

    It is fitted afresh at `phase` times each power of two.
    """

    method = "fitted"
    cheaper = "Fewer `states` cost less."

    def __init__(self, symbols: int, states: int, clones: bool, seed: int, phase: int = 1) -> None:
        self.layout = Layout(symbols, states, clones)
        self.seed = seed
        self.phase = phase
        self._filter_seconds = _STEP + _MOVE * states**2

    def is_fresh(self, previous: int, position: int) -> bool:
        """Of the refit at this position, given that of the one before."""
        has_doubled = (position // self.phase).bit_length() > (previous // self.phase).bit_length()
        return has_doubled or position <= _ALWAYS_FRESH

    def fitted(self, data: Codes, position: int, tick: Tick) -> Fit:
        return fresh_fit(self.layout, data, np.random.default_rng([self.seed, position]), tick)

    @cached_property
    def _unfitted(self) -> Fit:
        return self.fitted(_START, 0, no_tick)

    @cached_property
    def even(self) -> LaneArray:
        states = self.layout.states
        return np.full((states // WIDTH, WIDTH), 1 / states, np.float32)

    def start(self) -> State[Forecast]:
        return _State(self, self._unfitted, self.even, Tape.of(_START))

    def load(self, arrays: Arrays) -> State[Forecast]:
        belief, tape = arrays["belief"].copy(), Tape.of(arrays["tape"].copy())
        return _State(self, Fit.load(arrays), belief, tape, *arrays["positions"].tolist())

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        layout, length = self.layout, shape.length + shape.breaks
        rows = min(layout.contexts * layout.symbols, length, _WINDOW)
        blocks = min(rows, length // 2, layout.most_blocks)
        cells = layout.states * (rows + layout.contexts + blocks * layout.states)
        # Only the last fresh fit bears on a prediction. Each takes about twice the one before,
        # until the window is full.
        last = self.phase << (length // self.phase).bit_length() >> 1
        fits = 1 if purpose == "predict" else 2 + (length // (2 * _WINDOW)).bit_length()
        steps = length + fits * layout.work(min(last, _WINDOW)) / layout.states
        seconds = (length + _STEPS_IN_EM * steps) * self._filter_seconds + fits * _CELL * cells
        seconds += _REFIT * (8 if purpose == "predict" else 8 * length.bit_length())
        size = 12 * cells + length // 2 + 60 * min(length, _WINDOW) + 24 * layout.symbols
        return Cost(seconds, size, 3e-5 + self._filter_seconds + 2e-9 * layout.symbols)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if is_long(shape, pieces, length):
            each = super().branch_cost(shape, 1, length // max(pieces, 1))
            return Cost(pieces * each.seconds, 0, 0)
        forecast = self.layout.symbols * (2e-9 + 3e-10 * self.layout.states)
        return Cost(length * self._filter_seconds + pieces * forecast, 0, 0)


@dataclass(slots=True)
class _State(State[Forecast]):
    """Its arrays are shared with copies, so replaced rather than changed."""

    model: LargeHmm
    fit: Fit
    belief: LaneArray  # of the state that gives the next symbol
    tape: Tape  # the latest entries, and one before them
    position: int = 0
    fitted_at: int = 0
    run_began: int = 0
    refits: bool = True

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        logs, start = np.empty(len(stream)), 0
        for stop in self._schedule(stream):
            own = portion(tick, start / len(stream), stop / len(stream))
            logs[start:stop] = self._filter(stream[start:stop], portion(own, 0, 0.1))
            self._refit(portion(own, 0.1, 1))
            start = stop
        rest = portion(tick, start / max(len(stream), 1), 1)
        logs[start:] = self._filter(stream[start:], rest)
        return logs

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        """Refits before the last fresh one are skipped. The gain then stays unknown, and is NaN."""
        stops, start = self._schedule(stream), 0
        positions = [self.fitted_at, *(self.position + stop for stop in stops)]
        fresh = [
            i for i in range(len(stops)) if self.model.is_fresh(positions[i], positions[i + 1])
        ]
        for stop in stops[fresh[-1] if fresh else 0 :]:
            self._record(stream[start:stop])
            self._refit(portion(tick, start / len(stream), stop / len(stream)))
            start = stop
        self._filter(stream[start:], portion(tick, start / max(len(stream), 1), 1))
        return nan

    def _schedule(self, stream: Codes) -> list[int]:
        """After how many of the stream's entries each refit comes."""
        gate, self.run_began = gate_for(stream, self.position, self.run_began)
        stops, done, due = list[int](), 0, _next_refit(self.fitted_at)
        while self.refits and (done := review_after(due - self.position, done, gate)) <= len(gate):
            stops.append(done)
            due = _next_refit(self.position + done)
        return stops

    def _record(self, stream: Codes) -> None:
        if len(stream):
            self.tape, self.position = self.tape.extended(stream), self.position + len(stream)

    def _refit(self, tick: Tick) -> None:
        data = self.tape.read()
        if self.model.is_fresh(self.fitted_at, self.position):
            self.fit = self.model.fitted(np.array(data[-_WINDOW - 1 :]), self.position, tick)
        else:
            new = np.array(data[self.fitted_at - self.position - 1 :])
            self.fit = extended_fit(self.model.layout, self.fit, new, tick)
        self.fitted_at, self.tape = self.position, Tape.of(np.array(data[-_WINDOW - 1 :]))
        # The states may mean something else now, so the belief is found again.
        latest = data[-SEGMENT - 1 :]
        _, self.belief = self._follow(self.model.even, int(latest[0]), latest[1:])

    def _filter(self, stream: Codes, tick: Tick) -> Floats:
        logs = np.empty(len(stream))
        for span, _ in spans(len(stream), self.model.layout.steps_at_once, tick):
            logs[span], self.belief = self._follow(self.belief, self._last, stream[span])
            self._record(stream[span])
        return logs

    @property
    def _last(self) -> int:
        return int(self.tape.pieces[-1][-1])

    def _follow(
        self,
        belief: LaneArray,
        last: int,
        codes: Codes,
        stops: Integers | None = None,
        forecasts: Floats = _NO_FORECASTS,
    ) -> tuple[Floats, LaneArray]:
        """The codes' log probabilities, and the belief after the last piece."""
        logs, trail = np.empty(len(codes)), trail_for(1, self.model.layout.states)
        stops = np.array([len(codes)]) if stops is None else stops
        fit, codes = self.fit, np.array(codes)  # a read-only array would be compiled for again
        filter_each(fit.pairs, fit.counts, trail, belief, last, codes, stops, logs, forecasts)
        return logs, trail.beliefs[0]

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        layout = self.model.layout
        group = max(layout.steps_at_once // (1 + forecasts * layout.symbols // layout.states), 1)
        shut = max(self.run_began + self.run_began // SHORT_RUN, _next_refit(self.fitted_at))
        longest = max(shut - self.position - 1, 0) if self.refits else group
        return branch_in_groups(
            self, stream, stops, forecasts, tick, self._filter_each, longest=longest, group=group
        )

    def _filter_each(self, stream: Codes, stops: Integers, forecasts: bool, _: Tick) -> Branches:
        rows = np.empty((len(stops) * forecasts, self.model.layout.symbols))
        logs, _belief = self._follow(self.belief, self._last, stream, stops, rows)
        if not forecasts:
            return Branches(logs, logs)
        return Branches(logs, logs, rows[:, None], np.zeros((len(stops), 1)))

    def predict(self) -> Forecast:
        rows = np.empty((1, self.model.layout.symbols))
        self._follow(self.belief, self._last, _NO_CODES, forecasts=rows)
        return Forecast(rows)

    def copy(self) -> Self:
        return replace(self)

    def rollout_copy(self) -> Self:
        return replace(self, refits=False)

    def dump(self) -> Arrays:
        positions = np.array([self.position, self.fitted_at, self.run_began])
        own = {"belief": self.belief, "tape": self.tape.read(), "positions": positions}
        return self.fit.dump() | own
