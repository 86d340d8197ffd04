"""A mixture's state: the parts advance side by side, and Bayes' rule weighs them."""

import copy
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np

from nextsym.core.contract import (
    NO_SHIFT,
    Branches,
    F,
    State,
    Tick,
    no_tick,
    portion,
)
from nextsym.core.threads import Result, side_by_side
from nextsym.data.stream import Arrays, Floats, Integers, Stream, Tape, filed_under
from nextsym.models.mixture.branches import GROUP, branch_in_groups
from nextsym.models.mixture.parts import Parts
from nextsym.models.mixture.simulation import simulate_mixed
from nextsym.models.mixture.upkeep import SHORT_RUN, Gate, Reviewing, review_after
from nextsym.models.mixture.weights import log_total, mix_each, mix_forward, normalised

# Bounds the parts × symbols arrays of log probabilities.
PIECE = 1 << 15
_STEP = 4  # over fewer symbols, even looking for an idle core would show


class MixtureState(Reviewing[F]):
    """The parts' states and their log weights: prior weight times evidence."""

    def __init__(self, mixture: Parts[F], states: list[State[F]]) -> None:
        self.mixture = mixture
        self.states = states
        self.log_weights = mixture.log_prior.copy()
        self.running = mixture.running_at_start()
        self.position = 0
        self.reviewed_at = 0
        self.suspended_at = [0] * len(states)
        self.tape = Tape()
        self.reviewing = True

    def advance_gated(self, stream: Stream, gate: Gate, tick: Tick) -> tuple[Floats, Floats]:
        mixed = np.empty((2, len(stream)))
        for span, piece_tick in self._pieces(stream, gate, PIECE, tick):
            piece = stream[span]
            advance = partial(self._advance_part, piece, None if gate is None else gate[span])
            by_part = np.empty((2, len(self.running), len(piece)))
            for row, found in enumerate(self._each_part(advance, len(piece), piece_tick)):
                by_part[0, row], by_part[1, row] = found
            mixed[0, span], mixed[1, span] = self._weigh(piece, by_part[0], by_part[1])
        return mixed[0], mixed[1]

    def _each_part(
        self, work: Callable[[int, Tick], Result], length: int, tick: Tick
    ) -> list[Result]:
        most = 1 if length < _STEP else len(self.running)
        return side_by_side(work, self.running, tick, most=most)

    def _advance_part(
        self, piece: Stream, gate: Gate, index: int, tick: Tick
    ) -> tuple[Floats, Floats]:
        state = self.states[index]
        if gate is not None and isinstance(state, Reviewing):
            return state.advance_gated(piece, gate, tick)
        return state.advance_charged(piece, tick)

    def _absorb_part(self, piece: Stream, index: int, tick: Tick) -> None:
        self.log_weights[index] += self.states[index].absorb(piece, tick)

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        gain = 0.0
        for span, piece_tick in self._pieces(stream, None, sys.maxsize, tick):
            gain -= log_total(self.log_weights.take(self.running))
            piece = stream[span]
            self._each_part(partial(self._absorb_part, piece), len(piece), piece_tick)
            gain += log_total(self.log_weights.take(self.running))
        return gain

    def branch(
        self, stream: Stream, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        longest = self._longest_without_upkeep()
        return branch_in_groups(
            self, stream, stops, forecasts, tick, self._branch_parts, longest=longest
        )

    def _longest_without_upkeep(self) -> int:
        """The longest piece of a batch that skips reviews."""
        return self.position // SHORT_RUN if self.mixture.suspension and self.reviewing else GROUP

    def _branching(self, index: int) -> State[F]:
        """The state from which a part takes pieces for which this mixture holds no review."""
        state = self.states[index]
        return state.rollout_copy() if self.mixture.suspension else state

    def _branch_parts(
        self, stream: Stream, stops: Integers, forecasts: bool, tick: Tick
    ) -> Branches:
        def branch(index: int, part_tick: Tick) -> Branches:
            return self._branching(index).branch(stream, stops, forecasts, part_tick)

        parts = self._each_part(branch, len(stream), tick)
        logs, charges, log_weights = self._weigh_each(parts, stream, stops)
        if not forecasts:
            return Branches(logs, charges)
        totals = np.logaddexp.reduce(log_weights, axis=2)
        weights = np.exp(log_weights - totals[:, :, None])
        rows = np.zeros((1, 1, 1))
        for column, part in enumerate(parts):
            assert part.rows is not None
            rows = rows + part.rows * weights[:, :, column, None]
        return Branches(logs, charges, rows, totals - totals[:, :1])

    def _weigh_each(
        self, parts: list[Branches], stream: Stream, stops: Integers
    ) -> tuple[Floats, Floats, Floats]:
        """As `_weigh` for each piece, and the log weights after it: (pieces, rows, parts)."""
        logs, charges, log_weights = mix_each(
            self.log_weights[self.running],
            np.array([part.log_probabilities for part in parts]),
            np.array([part.charges for part in parts]),
            stops,
        )
        shifts = [NO_SHIFT[None] if part.shifts is None else part.shifts for part in parts]
        return logs, charges, log_weights[:, None] + np.stack(np.broadcast_arrays(*shifts), axis=2)

    def _weigh(
        self, piece: Stream, log_probabilities: Floats, charges: Floats
    ) -> tuple[Floats, Floats]:
        """Update the weights over a piece, and return the mixture's own two arrays."""
        mixed = mix_forward(self.log_weights[self.running], log_probabilities, charges)
        self.log_weights[self.running] += charges.sum(axis=1)
        return mixed

    def _pieces(
        self, stream: Stream, gate: Gate, most: int, tick: Tick
    ) -> Iterator[tuple[slice, Tick]]:
        """Cut the stream at reviews, and hold each once the caller has dealt with the piece."""
        done = 0
        while done < len(stream):
            due = self.mixture.next_review(self.reviewed_at) if self.reviewing else sys.maxsize
            review = review_after(due - self.position + done, done, gate)
            size = min(len(stream) - done, most, review - done)
            span = slice(done, done + size)
            piece_tick = portion(tick, span.start / len(stream), span.stop / len(stream))
            yield span, piece_tick
            done += size
            self.position += size
            if self.mixture.keeps_tape and self.reviewing:
                self.tape = self.tape.extended(stream[span])
            if done == review:
                self.reviewed_at = self.position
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
        rows = self.log_weights.take(self.running)[None].repeat(max(map(len, shifts)), axis=0)
        for column, shift in enumerate(shifts):
            if shift is not NO_SHIFT:
                rows[:, column] += shift
        return rows

    def predict(self) -> F:
        forecasts = [self.states[index].predict() for index in self.running]
        return forecasts[0].weighted_sum(forecasts, normalised(self._row_log_weights()))

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        states = [self.states[index] for index in self.running]
        weights = normalised(self._row_log_weights())[0]
        return simulate_mixed(states, weights, steps, count, generator, tick)

    def evidence_shift(self) -> Floats:
        totals: Floats = np.logaddexp.reduce(self._row_log_weights(), axis=1)
        totals -= totals[0]
        return totals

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
            "positions": np.array([self.position, self.reviewed_at, *self.suspended_at]),
            "tape": self.tape.read(),
        }
        for index, state in enumerate(self.states):
            arrays |= filed_under(f"{index}/", state.dump())
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Take back all that was dumped apart from the parts' own states."""
        self.log_weights = arrays["log_weights"].copy()
        self.running = arrays["running"].tolist()
        self.position, self.reviewed_at, *self.suspended_at = arrays["positions"].tolist()
        self.tape = Tape((arrays["tape"].copy(),) if len(arrays["tape"]) else ())
