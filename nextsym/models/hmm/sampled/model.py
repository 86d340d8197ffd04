"""The sampler as a model, and its state as it runs forward."""

import sys
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.contract import (
    Averageable,
    Branches,
    Cost,
    F,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    portion,
)
from nextsym.data.stream import MISSING, Arrays, Floats, Integers, Shape, Stream, Tape, marks
from nextsym.models.hmm.sampled.effort import Ration
from nextsym.models.hmm.sampled.gibbs import PIECE
from nextsym.models.hmm.sampled.halves import HALVED_FROM
from nextsym.models.hmm.sampled.lanes import WIDTH
from nextsym.models.hmm.sampled.particles import POOLED, POPULATIONS, ROWS, Particles, row_weights
from nextsym.models.hmm.sampled.paths import track, track_each
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.windows import BLOCK, HELD_BYTES, SampledWindows
from nextsym.models.mixture.branches import GROUP, branch_in_groups
from nextsym.models.mixture.upkeep import SHORT_RUN, Gate, Reviewing, is_long, review_after

_NO_TRAIL = np.empty((0, 0, WIDTH))
_CELLS_IN_A_GROUP = 1 << 28  # of particles, over all the symbols and pieces
_WHOLE = np.ones((ROWS, 1))


def _for_kernels(stream: Stream) -> Stream:
    """Kernels would be compiled again for a read-only or strided array."""
    return stream if stream.flags.carray else np.array(stream, order="C")


class SampledHmm(Averageable[F]):
    method = "sampled"
    window_block = BLOCK

    def __init__(self, sampler: Sampler[F]) -> None:
        self._sampler = sampler

    def start(self) -> State[F]:
        return _State(self._sampler, Ration(), Tape())

    def load(self, arrays: Arrays) -> State[F]:
        refreshed, review, spent = arrays["ration"].tolist()
        state = _State(self._sampler, Ration(int(refreshed), int(review), spent), Tape())
        if "stream" in arrays:
            state.tape, state.drawn = Tape((arrays["stream"],)), Particles.load(arrays)
        return state

    def windows(self, stream: Stream) -> Windows[F]:
        return SampledWindows(self._sampler, _for_kernels(stream))

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        sampler, length = self._sampler, shape.length + shape.breaks
        schedule, states = sampler.schedule, sampler.states
        cells = schedule.most_particles() * schedule.cells
        seconds = schedule.most_seconds(length)
        # Old, resampled and new particles, each thread's beliefs, checkpoints and the stream.
        # The allocator keeps as much again of the beliefs, for threads that have finished.
        spaces = 2 * len(schedule.shares(length)) * (3 if length >= HALVED_FROM else 1)
        size = 1e6 + 32 * cells + 4 * WIDTH * states * (min(length, PIECE) + states) * spaces
        size += 16 * cells * (length >= HALVED_FROM)
        size += length * (states / 8 + 3 * sampler.family.observation_bytes)
        if purpose == "average":
            seconds = 1.5 * seconds + 5e-3 + 4e-9 * length * schedule.particles(length)
            size += HELD_BYTES + 16 * min(length, BLOCK) * schedule.most_particles()
        return Cost(seconds, size, 5e-5 + 3e-9 * schedule.particles(length) * schedule.cells)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        schedule, position = self._sampler.schedule, shape.length + shape.breaks
        if is_long(shape, pieces, length):
            each = super().branch_cost(shape, 1, length // max(pieces, 1))
            return Cost(pieces * each.seconds, 0, 0)
        forecast = 1e-6 + 3e-10 * schedule.particles(position) * schedule.cells
        return Cost(length * schedule.track_seconds(position) + pieces * forecast, 0, 0)


@dataclass(slots=True)
class _State(Reviewing[F]):
    sampler: Sampler[F]
    ration: Ration
    tape: Tape
    drawn: Particles | None = None
    refreshes: bool = True

    @property
    def particles(self) -> Particles:
        """Drawn on first use, since a mixture starts many states that it never runs."""
        if self.drawn is None:
            self.drawn = self.sampler.from_prior()
        return self.drawn

    def advance_gated(self, stream: Stream, gate: Gate, tick: Tick) -> tuple[Floats, Floats]:
        stream = _for_kernels(stream)
        marked = marks(stream)
        gains = np.empty(len(stream))
        first, done = len(self.tape), 0
        if len(stream):
            self.tape = self.tape.extended(stream)
        while done < len(stream):
            due = self.ration.review - first if self.refreshes else sys.maxsize
            review = review_after(due, done, gate)
            stop = min(review, len(stream), done + PIECE)
            part, particles = slice(done, stop), self.particles
            moving = (particles.ahead, particles.weights, gains[part], _NO_TRAIL)
            track(stream[part], marked[part], particles.transitions, particles.emissions, *moving)
            if stop == review:
                self.ration = Ration(self.ration.refreshed, first + stop, self.ration.spent)
                self._review(portion(tick, done / len(stream), stop / len(stream)))
            done = stop
            tick(done / len(stream))
        gains[marked == MISSING] = 0.0
        return gains, gains

    def branch(
        self, stream: Stream, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        """A short piece makes no refresh, even where a copy that advanced over it would."""
        position, schedule = len(self.tape), self.sampler.schedule
        longest = max(position // SHORT_RUN, self.ration.review - position - 1)
        group = min(_CELLS_IN_A_GROUP // (schedule.particles(position) * schedule.cells) + 1, GROUP)
        longest = longest if self.refreshes else group
        return branch_in_groups(
            self, stream, stops, forecasts, tick, self._track_each, longest=longest, group=group
        )

    def _track_each(self, stream: Stream, stops: Integers, forecasts: bool, _: Tick) -> Branches:
        particles, marked = self.particles, marks(stream)
        gains = np.empty(len(stream))
        size = particles.emissions.shape[1]
        masses = np.zeros((len(stops) * forecasts, POPULATIONS, size))
        matrices = particles.transitions, particles.emissions
        track_each(
            stream, marked, stops, *matrices, particles.ahead, particles.weights, gains, masses
        )
        gains[marked == MISSING] = 0.0
        if not forecasts:
            return Branches(gains, gains)
        pooled = POOLED @ masses
        totals = pooled.sum(axis=2)
        shifts = particles.offsets + np.log(totals)
        return Branches(gains, gains, pooled / totals[:, :, None], shifts - shifts[:, :1])

    def _review(self, tick: Tick) -> None:
        previous = self.ration.refreshed
        self.ration = self.sampler.schedule.reviewed(self.ration, self.particles.is_depleted())
        if self.ration.refreshed > previous:
            self.tape = Tape((_for_kernels(self.tape.read()),))
            so_far = self.tape.read()[: self.ration.refreshed]
            self.drawn = self.sampler.refreshed(self.particles, so_far, previous, tick)

    def predict(self) -> F:
        particles = self.particles
        masses = row_weights(_WHOLE, particles.weights[None])[:, :, None] * particles.ahead
        return self.sampler.family.forecast(particles.emissions, masses)

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        return self.sampler.family.simulate(self.particles, steps, count, generator, tick)

    def evidence_shift(self) -> Floats:
        return self.particles.evidence_shift()

    def copy(self) -> Self:
        return replace(self, drawn=self.drawn and self.drawn.copy())

    def rollout_copy(self) -> Self:
        return replace(self, drawn=self.particles.copy(), refreshes=False)

    def dump(self) -> Arrays:
        ration = self.ration
        arrays: Arrays = {"ration": np.array([ration.refreshed, ration.review, ration.spent])}
        if len(self.tape):
            arrays |= {"stream": self.tape.read(), **self.particles.dump()}
        return arrays
