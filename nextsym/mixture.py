"""The Bayesian mixture of models: Q(x) = Σ_j weight_j · Q_j(x).

It loses at most log(1/weight_j) to part j over a whole sequence. With averaging, the parts are
mixed within each window by that window's evidence.
"""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Generic, Self

import numpy as np

from nextsym.bounds import Bound
from nextsym.contract import (
    Averageable,
    Cost,
    F,
    Model,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    portion,
)
from nextsym.jit import kernel
from nextsym.ladder import Ladder, Mask
from nextsym.stream import Arrays, Floats, Shape, Stream, Tape, arrays_under, filed_under

# Bounds the parts × symbols arrays of log probabilities.
_PIECE = 1 << 15
_SECONDS_PER_TERM = 6e-9


@dataclass(frozen=True, slots=True)
class Part(Generic[F]):
    """A model and its prior weight, which need not be normalised."""

    name: str
    weight: float
    model: Model[F]


class Mixture(Averageable[F]):
    """A mixture whose bound is that of its first part. With a ladder, parts may be suspended."""

    def __init__(self, parts: Sequence[Part[F]], ladder: Ladder | None = None) -> None:
        self.parts = tuple(parts)
        self.ladder = ladder
        total = sum(part.weight for part in parts)
        self.log_prior = np.array([log(part.weight / total) for part in parts])
        methods = {part.model.method for part in parts}
        if methods != {"closed_form"}:
            self.method = "sampled" if "sampled" in methods else "exact"
        self.window_block = min(part.model.window_block for part in parts)

    def start(self) -> "MixtureState[F]":
        return MixtureState(self, [part.model.start() for part in self.parts])

    def load(self, arrays: Arrays) -> "MixtureState[F]":
        state = self.start()
        state.restore(arrays)
        return state

    def windows(self, stream: Stream) -> Windows[F]:
        return _MixtureWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        count = len(self.parts)
        terms = count * shape.length * (purpose != "predict")
        total = Cost(terms * _SECONDS_PER_TERM, 16 * min(terms, count * _PIECE), count * 4e-6)
        for part in self.parts:
            total += part.model.cost(shape, purpose)
        return total

    def bound(self, length: int) -> Bound | None:
        bound = self.parts[0].model.bound(length)
        return bound and bound.plus(-self.log_prior[0])

    def next_review(self, position: int) -> int:
        return self.ladder.next_review(position) if self.ladder else sys.maxsize

    def running_at_start(self) -> list[int]:
        count = len(self.parts)
        return _indices(self.ladder.at_start(count)) if self.ladder else list(range(count))

    def climb(
        self,
        running: list[int],
        log_weights: Floats,
        position: int,
        catch_up: Callable[[int], None],
    ) -> list[int]:
        """The parts to run next. `catch_up` brings one, and its log weight, up to the position."""
        assert self.ladder
        current = np.full(len(self.parts), -np.inf)
        while True:
            current[running] = log_weights[running]
            wanted = _indices(self.ladder.wanted(current, position))
            woken = [index for index in wanted if index not in running]
            if not woken:
                return wanted
            catch_up(woken[0])
            running = [*running, woken[0]]

    def named_weights(self, running: list[int], log_weights: Floats) -> dict[str, float]:
        weights = np.zeros(len(self.parts))
        weights[running] = _normalised(log_weights[running])
        return dict(zip((part.name for part in self.parts), weights.tolist(), strict=True))


class MixtureState(State[F]):
    """The parts' states and their log weights: prior weight times evidence."""

    def __init__(self, mixture: Mixture[F], states: list[State[F]]) -> None:
        self.mixture = mixture
        self.states = states
        self.log_weights = mixture.log_prior.copy()
        self.running = mixture.running_at_start()
        self.position = 0
        self.suspended_at = [0] * len(states)
        self.tape = Tape()
        self.reviewing = True

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Stream, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        mixed = np.empty((2, len(stream)))
        for span, ticks in self._pieces(stream, _PIECE, tick):
            piece = stream[span]
            by_part = np.empty((2, len(self.running), len(piece)))
            for row, index in enumerate(self.running):
                by_part[0, row], by_part[1, row] = self.states[index].advance_charged(
                    piece, ticks[row]
                )
            mixed[0, span], mixed[1, span] = self._weigh(by_part[0], by_part[1])
        return mixed[0], mixed[1]

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        gain = 0.0
        for span, ticks in self._pieces(stream, sys.maxsize, tick):
            gain -= _log_total(self.log_weights[self.running])
            for row, index in enumerate(self.running):
                self.log_weights[index] += self.states[index].absorb(stream[span], ticks[row])
            gain += _log_total(self.log_weights[self.running])
        return gain

    def _weigh(self, log_probabilities: Floats, charges: Floats) -> tuple[Floats, Floats]:
        """Update the weights over a piece, and return the mixture's own two arrays."""
        mixed = _mix_forward(self.log_weights[self.running], log_probabilities, charges)
        self.log_weights[self.running] += charges.sum(axis=1)
        return mixed

    def _pieces(self, stream: Stream, most: int, tick: Tick) -> Iterator[tuple[slice, list[Tick]]]:
        """Cut the stream at reviews, and hold each once the caller has dealt with the piece."""
        done = 0
        while done < len(stream):
            review = self.mixture.next_review(self.position) if self.reviewing else sys.maxsize
            size = min(len(stream) - done, most, review - self.position)
            span = slice(done, done + size)
            piece_tick = portion(tick, span.start / len(stream), span.stop / len(stream))
            yield span, _split(piece_tick, len(self.running))
            done += size
            self.position += size
            if self.mixture.ladder and self.reviewing:
                self.tape = self.tape.extended(stream[span])
            if self.position == review:
                self._review(portion(piece_tick, 1, 1))

    def _review(self, tick: Tick) -> None:
        def catch_up(index: int) -> None:
            missed = self.tape.read()[self.suspended_at[index] :]
            self.states[index] = self.states[index].copy()
            self.log_weights[index] += self.states[index].absorb(missed, tick)
            self.suspended_at[index] = self.position

        for index in self.running:
            self.suspended_at[index] = self.position
        self.running = self.mixture.climb(self.running, self.log_weights, self.position, catch_up)

    def _row_log_weights(self) -> Floats:
        """Of shape (rows, running parts)."""
        shifts = [self.states[index].evidence_shift() for index in self.running]
        rows = np.empty((max(map(len, shifts)), len(shifts)))
        for column, shift in enumerate(shifts):
            rows[:, column] = shift
        return rows + self.log_weights[self.running]

    def predict(self) -> F:
        forecasts = [self.states[index].predict() for index in self.running]
        return forecasts[0].weighted_sum(forecasts, _normalised(self._row_log_weights()))

    def evidence_shift(self) -> Floats:
        totals: Floats = np.logaddexp.reduce(self._row_log_weights(), axis=1)
        return totals - float(totals[0])

    def components(self) -> dict[str, float]:
        return self.mixture.named_weights(self.running, self.log_weights)

    def _with_copies(self, copy_part: Callable[[State[F]], State[F]]) -> Self:
        twin = copy.copy(self)
        twin.log_weights = self.log_weights.copy()
        twin.suspended_at = self.suspended_at.copy()
        # A suspended part is shared, and copied when it wakes.
        twin.states = self.states.copy()
        for index in self.running:
            twin.states[index] = copy_part(self.states[index])
        return twin

    def copy(self) -> Self:
        return self._with_copies(lambda state: state.copy())

    def rollout_copy(self) -> Self:
        twin = self._with_copies(lambda state: state.rollout_copy())
        twin.reviewing = False
        return twin

    def dump(self) -> Arrays:
        arrays: Arrays = {
            "log_weights": self.log_weights.copy(),
            "running": np.array(self.running),
            "positions": np.array([self.position, *self.suspended_at]),
            "tape": self.tape.read(),
        }
        for index, state in enumerate(self.states):
            arrays |= filed_under(f"{index}/", state.dump())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.log_weights = arrays["log_weights"].copy()
        self.running = arrays["running"].tolist()
        self.position, *self.suspended_at = arrays["positions"].tolist()
        self.tape = Tape((arrays["tape"].copy(),) if len(arrays["tape"]) else ())
        for index, part in enumerate(self.mixture.parts):
            self.states[index] = part.model.load(arrays_under(f"{index}/", arrays))


class _MixtureWindows(Windows[F]):
    def __init__(self, mixture: Mixture[F], stream: Stream) -> None:
        self.mixture = mixture
        self.length = len(stream)
        self.windows: list[Windows[F]] = []
        for part in mixture.parts:
            assert isinstance(part.model, Averageable)
            self.windows.append(part.model.windows(stream))
        self.running = mixture.running_at_start()
        self.start = self.length
        self.starts = [self.length] * len(mixture.parts)
        self.review = mixture.next_review(0)
        self.log_weights = mixture.log_prior.copy()  # in each part's longest window
        self.shares = np.empty(0)  # (parts, rows, windows), over the latest block

    def room(self) -> int:
        position = self.length - self.start
        rooms = [self.windows[index].room() for index in self.running]
        return min(self.mixture.next_review(position) - position, *rooms)

    def _grow_part(self, index: int, start: int, tick: Tick) -> Floats:
        log_weights = self.windows[index].grow(start, tick) + float(self.mixture.log_prior[index])
        self.starts[index] = start
        self.log_weights[index] = log_weights[0, -1]
        return log_weights

    def _catch_up(self, index: int, tick: Tick) -> None:
        while self.starts[index] > self.start:
            size = min(self.mixture.window_block, self.windows[index].room())
            self._grow_part(index, max(self.starts[index] - size, self.start), tick)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        position = self.length - self.start
        if position == self.review:
            self.running = self.mixture.climb(
                self.running,
                self.log_weights,
                position,
                lambda index: self._catch_up(index, portion(tick, 0, 0)),
            )
            self.review = self.mixture.next_review(position)
        self.start = start
        ticks = _split(tick, len(self.running))
        by_part = [self._grow_part(j, start, ticks[row]) for row, j in enumerate(self.running)]
        log_weights = np.stack(np.broadcast_arrays(*by_part))
        peak = log_weights.max(axis=0)
        self.shares = np.exp(log_weights - peak)
        totals = self.shares.sum(axis=0)
        self.shares /= totals
        log_evidence: Floats = peak + np.log(totals)
        return log_evidence

    def blend(self, weights: Floats) -> F:
        forecasts = [
            self.windows[index].blend(share * weights)
            for index, share in zip(self.running, self.shares, strict=True)
        ]
        return forecasts[0].weighted_sum(forecasts, np.ones((1, len(forecasts))))

    def components(self) -> dict[str, float]:
        return self.mixture.named_weights(self.running, self.log_weights)


def _indices(mask: Mask) -> list[int]:
    indices: list[int] = np.flatnonzero(mask).tolist()
    return indices


def _split(tick: Tick, count: int) -> list[Tick]:
    return [portion(tick, index / count, (index + 1) / count) for index in range(count)]


def _normalised(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - np.logaddexp.reduce(log_weights, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@kernel
def _log_total(log_weights: Floats) -> float:
    peak = log_weights.max()
    total = 0.0
    for log_weight in log_weights:
        if log_weight > peak - 45:  # anything smaller is lost in rounding
            total += np.exp(log_weight - peak)
    return float(peak + np.log(total))


@kernel
def _mix_forward(
    log_weights: Floats, log_probabilities: Floats, charges: Floats
) -> tuple[Floats, Floats]:
    """Bayes' rule along (parts, symbols) arrays: the mixture's log probabilities and charges."""
    parts, length = charges.shape
    mixed, gains = np.empty(length), np.empty(length)
    predicted = np.empty(parts)
    log_weights = log_weights - _log_total(log_weights)
    for position in range(length):
        backed_off = False
        for part in range(parts):
            predicted[part] = log_weights[part] + log_probabilities[part, position]
            log_weights[part] += charges[part, position]
            backed_off |= log_probabilities[part, position] != charges[part, position]
        gains[position] = _log_total(log_weights)
        mixed[position] = _log_total(predicted) if backed_off else gains[position]
        for part in range(parts):
            log_weights[part] -= gains[position]
    return mixed, gains
