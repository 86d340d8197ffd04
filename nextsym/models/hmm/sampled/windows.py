"""Every window in one pass: the same sampler, fed from the last symbol to the first.

Putting a symbol before a window updates a particle's likelihood by the backward recursion, which
is the forward one with the transitions transposed. A particle's filter of the state *after* the
window is computed at each refresh. The few symbols put in front before the next one are too far
back to change it, except in the shortest windows, which each get their own.
"""

from dataclasses import dataclass

import numpy as np

from nextsym.core.contract import F, Tick, Windows, no_tick, portion
from nextsym.data.stream import Floats, Stream, marks
from nextsym.models.hmm.sampled.effort import Ration
from nextsym.models.hmm.sampled.gibbs import Sweeper
from nextsym.models.hmm.sampled.lanes import LaneArray, lane_copy
from nextsym.models.hmm.sampled.particles import Particles, row_totals, row_weights
from nextsym.models.hmm.sampled.paths import track
from nextsym.models.hmm.sampled.sampler import Sampler

BLOCK = 2048
# A block holds the emissions of every refresh within it, so large ones shorten the block.
HELD_BYTES = 1 << 23
_MOST_REFRESHES_IN_A_BLOCK = 64
_SHORT_WINDOW = 32


@dataclass(frozen=True, slots=True)
class _Stretch:
    """Consecutive windows whose predictions differ only in the particles' weights."""

    emissions: LaneArray
    ahead: LaneArray
    trail: LaneArray  # the weights, indexed [window, block, lane]


class SampledWindows(Windows[F]):
    def __init__(self, sampler: Sampler[F], stream: Stream) -> None:
        self._sampler = sampler
        self._stream = stream
        self._ration = Ration()
        self._length = 0  # of the longest window so far
        self._evidence = 0.0  # its log evidence
        self._stretches: list[_Stretch] = []

    def room(self) -> int:
        schedule = self._sampler.schedule
        if (
            8 * schedule.most_particles() * schedule.cells * _MOST_REFRESHES_IN_A_BLOCK
            <= HELD_BYTES
        ):
            return BLOCK
        return self._ration.review - self._length

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        first, last = self._length, len(self._stream) - start
        if first == 0:
            self._adopt(self._sampler.from_prior(), no_tick)
        self._stretches = []
        evidences = []
        while (done := self._length) < last:
            stop = done + 1 if done < _SHORT_WINDOW else min(self._ration.review, last)
            part = portion(tick, (done - first) / (last - first), (stop - first) / (last - first))
            evidences.append(self._lengthen(stop))
            if stop == self._ration.review:
                self._review(part)
            part(1.0)
        return np.hstack(evidences)

    def blend(self, weights: Floats) -> F:
        total, first = None, 0
        for stretch in self._stretches:
            shares = weights[:, first : first + len(stretch.trail)]
            first += len(stretch.trail)
            masses = row_weights(shares, stretch.trail)[:, :, None] * stretch.ahead
            part = self._sampler.family.forecast(stretch.emissions, masses)
            total = part if total is None else part.weighted_sum([total, part], np.ones((1, 2)))
        assert total is not None
        return total

    def _window(self) -> Stream:
        return self._stream[len(self._stream) - self._length :]

    def _sweeper(self, stream: Stream) -> Sweeper:
        return Sweeper(self._sampler.states, stream)

    def _adopt(self, particles: Particles, tick: Tick) -> None:
        """Take up particles that stand for the current window."""
        self._particles = particles
        self._transposed = lane_copy(particles.transitions.swapaxes(1, 2))
        backward = self._sweeper(self._window()[::-1].copy())
        self._behind = backward.filtered(self._transposed, particles.emissions, tick)

    def _lengthen(self, length: int) -> Floats:
        """Visit the windows up to this length, and return their log evidences."""
        particles, count = self._particles, length - self._length
        self._length = length
        added = self._window()[:count][::-1].copy()
        gains, trail = np.empty(count), np.empty((count, *particles.weights.shape))
        moving = (self._behind, particles.weights, gains, trail)
        track(added, marks(added), self._transposed, particles.emissions, *moving)
        if length <= _SHORT_WINDOW:
            forward = self._sweeper(self._window())
            particles.ahead[:] = forward.next_state(
                particles.transitions, particles.emissions, no_tick
            )
        self._stretches.append(_Stretch(particles.emissions, particles.ahead.copy(), trail))
        pooled = self._evidence + gains.cumsum()
        self._evidence = pooled[-1]
        evidences: Floats = pooled + particles.offsets[:, None] + np.log(row_totals(trail))
        return evidences

    def _review(self, tick: Tick) -> None:
        previous = self._ration.refreshed
        self._ration = self._sampler.schedule.reviewed(self._ration, self._particles.is_depleted())
        if self._ration.refreshed > previous:
            moved = portion(tick, 0, 0.9)
            particles = self._sampler.refreshed(self._particles, self._window(), previous, moved)
            self._adopt(particles, portion(tick, 0.9, 1))
