"""The Bayesian mixture of all HMMs with k states, by sequential Monte Carlo over the parameters.

This is Chopin's iterated batch importance sampling. Each particle is an HMM with its filter, and
an observation multiplies its weight by the chance that it gave it. A *refresh* resamples the
particles and moves them by Gibbs sweeps over all the data so far. With P particles, a symbol
costs O(P k²), and the rationed refreshes add a constant factor.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic

import numpy as np

from nextsym.contract import F, Tick, portion
from nextsym.hmm.priors import transition_priors
from nextsym.hmm.sampled.cloud import POPULATIONS, ROWS, Cloud, ancestors, gathered, row_totals
from nextsym.hmm.sampled.dirichlet import draw_rows, prior_table
from nextsym.hmm.sampled.effort import Effort
from nextsym.hmm.sampled.emissions import Emissions
from nextsym.hmm.sampled.gibbs import Sweeper, uniform_ahead
from nextsym.hmm.sampled.lanes import WIDTH, lane_array, lane_zeros
from nextsym.hmm.sampled.variates import counter_for
from nextsym.stream import Floats, Stream


@dataclass(frozen=True, slots=True)
class Ration:
    """Where the sampler stands in its schedule."""

    refreshed: int = 0  # the position of the last refresh
    review: int = 1  # the next position at which one may happen
    spent: float = 0.0  # refreshes made, or let lapse


@dataclass(frozen=True)
class Sampler(Generic[F]):
    states: int
    family: Emissions[F]
    prior: float | str
    seed: int
    effort: Effort

    @cached_property
    def _priors(self) -> Floats:
        return prior_table(transition_priors(self.prior, self.states), self.states)

    def sweep_seconds(self, position: int) -> float:
        """For one particle."""
        step = 0.3e-9 + self.states * (self.family.weigh_seconds + 0.1e-9 + 0.055e-9 * self.states)
        return position * step + 8e-9 * self.states * (self.states + self.family.cells)

    def particles(self, position: int) -> int:
        return self.effort.particles(self.sweep_seconds(position), position)

    def from_prior(self) -> Cloud:
        blocks = self.particles(0) // WIDTH
        counter = counter_for(self.seed, self.states, 0)
        transitions = lane_zeros(blocks, self.states, self.states)
        emissions = lane_zeros(blocks, self.family.cells, self.states)
        draw_rows(transitions, self._priors, counter, False)
        self.family.draw(emissions, counter, False)
        weights = np.full((blocks, WIDTH), 1 / (blocks * WIDTH))
        ahead = uniform_ahead(blocks, self.states)
        return Cloud(transitions, emissions, ahead, weights, np.zeros(ROWS))

    def reviewed(self, ration: Ration, cloud: Cloud) -> Ration:
        """The schedule after its review. If a refresh is due, `refreshed` has moved up."""
        position = ration.review
        earned = self.effort.earned(0, position)
        spent = max(ration.spent, earned - 2)
        following = self.effort.next_review(position)
        overdue = self.effort.earned(ration.refreshed, position) >= self.effort.patience
        if earned - spent >= 1 and (overdue or self._is_outrun(position, cloud.weights.size) or cloud.is_depleted()):
            return Ration(position, following, spent + 1)
        return Ration(ration.refreshed, following, spent)

    def refreshed(self, cloud: Cloud, stream: Stream, previous: int, tick: Tick) -> Cloud:
        """Resample and move particles that are weighted for the whole stream."""
        position = len(stream)
        sweeps = self.effort.sweeps if position>self.effort.short else 1
        counter = counter_for(self.seed, self.states, position)
        count = self.particles(position)
        chosen = ancestors(cloud.weights, count, counter)
        matrices = gathered(cloud.transitions, chosen), gathered(cloud.emissions, chosen)
        sweeper = Sweeper(self.family, self.states, stream)
        outrun = self._is_outrun(position, count)
        for done in range(sweeps):
            part = portion(tick, done / (sweeps + 0.3), (done + 1) / (sweeps + 0.3))
            centred = outrun and done == sweeps - 1
            matrices = sweeper.sweep(*matrices, self._priors, counter, centred, part)
        ahead = sweeper.next_state(*matrices, portion(tick, sweeps / (sweeps + 0.3), 1))

        masses = cloud.weights.reshape(POPULATIONS, -1).sum(axis=1)
        if outrun:
            masses **= (previous / position) ** self.effort.forget
        weights = lane_array(count // WIDTH)
        weights.reshape(POPULATIONS, -1)[:] = masses[:, None] * (POPULATIONS / count / masses.sum())
        offsets = cloud.evidence_shift() - np.log(row_totals(weights))
        return Cloud(*matrices, ahead, weights, offsets)

    def _is_outrun(self, position: int, particles: int) -> bool:
        free = self.states * (self.states - 1 + self.family.free_parameters)
        drift = min(free, position / 2) * self.effort.growth / 2 * (position+self.effort.head)/(position+12)
        return bool(drift * self.effort.centre > np.log(particles / POPULATIONS))
