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
from nextsym.data.stream import Stream
from nextsym.models.hmm.priors import transition_priors
from nextsym.models.hmm.sampled.dirichlet import draw_rows, prior_table
from nextsym.models.hmm.sampled.effort import Effort, Schedule
from nextsym.models.hmm.sampled.emissions import Emissions
from nextsym.models.hmm.sampled.gibbs import Sweeper, uniform_ahead
from nextsym.models.hmm.sampled.lanes import WIDTH, lane_zeros
from nextsym.models.hmm.sampled.particles import ROWS, Particles, ancestors, gathered
from nextsym.models.hmm.sampled.variates import counter_for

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
        count, sweeps = self.schedule.particles(position), self.schedule.sweeps(position)
        counter = counter_for(self._seed, self.states, position)
        chosen = ancestors(particles.weights, count, counter)
        matrices = gathered(particles.transitions, chosen), gathered(particles.emissions, chosen)
        sweeper = Sweeper(self.family, self.states, stream)
        share = 1 / (sweeps + 0.3)  # filtering is about 0.3 of a sweep
        for done in range(sweeps):
            centred = done == sweeps - 1 and self.schedule.is_outrun(position)
            part = portion(tick, done * share, (done + 1) * share)
            matrices = sweeper.sweep(*matrices, self._priors, counter, centred, part)
        ahead = sweeper.next_state(*matrices, portion(tick, sweeps * share, 1))
        kept = (previous / position) ** _FADING if count <= _FEW_PARTICLES else 1.0
        return Particles(*matrices, ahead, *particles.levelled(count, kept))
