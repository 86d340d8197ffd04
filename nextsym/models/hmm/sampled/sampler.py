"""The Bayesian mixture of all HMMs with k states, by sequential Monte Carlo over the parameters.

This is Chopin's iterated batch importance sampling. Each particle is an HMM with its filter, and
an observation multiplies its weight by the chance that it gave it. A *refresh* resamples the
particles and moves them by Gibbs sweeps over all the data so far. With P particles, a symbol
costs O(P k²), and the rationed refreshes add a constant factor.

Large models have too few particles for their parameters, and reweighting cannot follow the
posterior. A refresh then ends on each particle's posterior mean given its path, not on a draw.
This errs far less than draws from a depleted population, but it is no longer exact sampling.
"""

from typing import Generic

import numpy as np

from nextsym.core.contract import F, Tick, portion
from nextsym.core.threads import side_by_side
from nextsym.data.stream import Stream
from nextsym.models.hmm.priors import transition_priors
from nextsym.models.hmm.sampled.dirichlet import draw_rows, prior_table
from nextsym.models.hmm.sampled.effort import Effort, Schedule
from nextsym.models.hmm.sampled.emissions import Emissions
from nextsym.models.hmm.sampled.gibbs import (
    Sweeper,
    is_one_piece,
    uniform_ahead,
    working_space,
)
from nextsym.models.hmm.sampled.halves import HALVED_FROM, Halves
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array, lane_zeros
from nextsym.models.hmm.sampled.particles import ROWS, Particles, ancestors, gathered
from nextsym.models.hmm.sampled.short_refresh import sweep_and_filter
from nextsym.models.hmm.sampled.variates import Counter, counter_for

# With few particles a population's evidence is mostly accumulated noise, and one would come to
# stand for all. So its log weight fades, as the inverse square of the position.
_FEW_PARTICLES = 256
_FADING = 2


class Sampler(Generic[F]):
    """Makes particles and refreshes them. Each draw is keyed on the seed and the position."""

    def __init__(
        self, states: int, family: Emissions[F], prior: float | str, seed: int, effort: Effort
    ) -> None:
        self.states = states
        self.family = family
        self.schedule = Schedule(
            effort, states, family.cells, family.free_parameters, family.weigh_seconds
        )
        self._priors = prior_table(transition_priors(prior, states), states)
        self._seed = seed

    def from_prior(self) -> Particles:
        blocks = self.schedule.particles(0) // WIDTH
        counter = counter_for(self._seed, self.states, 0)
        transitions = lane_zeros(blocks, self.states, self.states)
        emissions = lane_zeros(blocks, self.family.cells, self.states)
        draw_rows(transitions, self._priors, counter, False)
        self.family.draw(emissions, counter, False)
        weights = np.full((blocks, WIDTH), 1 / (blocks * WIDTH))
        ahead = uniform_ahead(blocks, self.states)
        return Particles(transitions, emissions, ahead, weights, np.zeros(ROWS))

    def refreshed(
        self, particles: Particles, stream: Stream, previous: int, tick: Tick
    ) -> Particles:
        """Resample and move particles that are weighted for the stream, as last at `previous`."""
        position = len(stream)
        count = self.schedule.particles(position)
        counter = counter_for(self._seed, self.states, position)
        chosen = ancestors(particles.weights, count, counter).reshape(-1, WIDTH)

        def moved(blocks: slice, share_tick: Tick) -> tuple[LaneArray, ...]:
            key = self._seed, self.states, position, blocks.start
            own, picked = counter_for(*key) if blocks.start else counter, chosen[blocks].ravel()
            old = gathered(particles.transitions, picked), gathered(particles.emissions, picked)
            return self._moved(*old, stream, own, share_tick)

        shares = side_by_side(moved, self.schedule.shares(position), tick, are_long=True)
        transitions, emissions, ahead = map(_joined, zip(*shares, strict=True))
        kept = (previous / position) ** _FADING if count <= _FEW_PARTICLES else 1.0
        return Particles(transitions, emissions, ahead, *particles.levelled(count, kept))

    def _moved(
        self,
        transitions: LaneArray,
        emissions: LaneArray,
        stream: Stream,
        counter: Counter,
        tick: Tick,
    ) -> tuple[LaneArray, ...]:
        """Some blocks' matrices after the sweeps, and their distribution of the next state."""
        sweeps, is_outrun = self.schedule.sweeps(len(stream)), self.schedule.is_outrun(len(stream))
        if is_one_piece(len(stream)) and self.family.row_priors is not None:
            old = transitions, emissions
            spare = lane_array(*transitions.shape[:-1]), lane_array(*emissions.shape[:-1])
            priors = self._priors, self.family.row_priors
            ahead = uniform_ahead(len(transitions), self.states)
            space = working_space(self.states, len(stream))
            sweep_and_filter(stream, old, spare, priors, ahead, space, counter, sweeps, is_outrun)
            return *(spare if sweeps % 2 else old), ahead / ahead.sum(axis=1, keepdims=True)
        sweeper = Sweeper(self.states, stream)
        tallies = (Halves(self.states, stream) if len(stream) >= HALVED_FROM else sweeper).tallies
        share = 1 / (sweeps + 0.3)  # filtering is about 0.3 of a sweep
        for done in range(sweeps):
            centred = is_outrun and done == sweeps - 1
            part = portion(tick, done * share, (done + 1) * share)
            transitions, emissions = tallies(transitions, emissions, counter, part)
            draw_rows(transitions, self._priors, counter, centred)
            self.family.draw(emissions, counter, centred)
        ahead = sweeper.next_state(transitions, emissions, portion(tick, sweeps * share, 1))
        return transitions, emissions, ahead


def _joined(shares: tuple[LaneArray, ...]) -> LaneArray:
    if len(shares) == 1:
        return shares[0]
    whole = lane_array(sum(map(len, shares)), *shares[0].shape[1:-1])
    np.concatenate(shares, out=whole)
    return whole
