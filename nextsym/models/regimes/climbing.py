"""From a guess to the nearest most probable HMM, by EM, and the evidence for it.

Every two steps are extrapolated (SQUAREM, by Varadhan and Roland). The evidence is Cheeseman and
Stutz's: the likelihood, less what the parameters would cost were the expected counts seen. Unlike
BIC, it charges little for a move or a symbol that a state never takes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nextsym.data.stream import Floats
from nextsym.models.hmm.priors import transition_priors
from nextsym.models.regimes.emissions import Emissions
from nextsym.models.regimes.recursions import backward, forward
from nextsym.models.regimes.rows import log_marginal, normalised

_TERMS_PER_PULSE = 1 << 24
_SETTLED = 2e-3  # nats gained in a round


class Hmm(NamedTuple):
    moves: Floats
    emission: Floats

    def flat(self) -> Floats:
        return np.concatenate([self.moves.ravel(), self.emission.ravel()])

    def shaped(self, flat: Floats) -> "Hmm":
        moves, emission = flat[: self.moves.size], flat[self.moves.size :]
        return Hmm(moves.reshape(self.moves.shape), emission.reshape(self.emission.shape))


class Expectation(NamedTuple):
    """What an HMM makes of the data."""

    height: float  # the log likelihood and the log prior
    counts: Floats  # of the moves
    weights: Floats
    chances: Floats  # of each position given those before, up to the table's factors
    better: Hmm  # one step of EM on


@dataclass(frozen=True, slots=True)
class Climber:
    emissions: Emissions
    pulse: Callable[[], None]  # called often; it cancels by raising
    memoryless: bool = False  # whether all rows of moves are one, so that the data are iid

    def expect(self, hmm: Hmm) -> Expectation:
        codes, states = self.emissions.codes, len(hmm.emission)
        table, height = self.emissions.table(hmm.emission)
        model, length = (codes, table, hmm.moves), len(codes)
        filtered, chances = np.empty((length, states)), np.empty(length)
        later, flows, weights = np.ones(states), np.zeros(hmm.moves.shape), np.zeros(table.shape)
        most = _TERMS_PER_PULSE // (states**2 + 8)
        pieces = [(first, min(first + most, length)) for first in range(0, length, most)]
        for piece in pieces:
            forward(*model, *piece, filtered, chances)
            self.pulse()
        for piece in reversed(pieces):
            backward(*model, *piece, filtered, chances, later, flows, weights)
            self.pulse()
        counts = flows * hmm.moves
        height += np.log(chances).sum() + np.log(hmm.moves).sum() / states
        pooled = np.tile(counts.mean(axis=0), (states + 1, 1)) if self.memoryless else counts
        better = Hmm(normalised(pooled + 1 / states), self.emissions.estimate(weights))
        return Expectation(float(height), counts, weights, chances, better)

    def climb(self, hmm: Hmm, rounds: int) -> tuple[float, Hmm]:
        """The height reached, and where. A round is three passes over the data."""
        height, longest = -math.inf, 4.0
        for _ in range(rounds):
            once = self.expect(hmm).better
            second = self.expect(once)
            origin, middle = hmm.flat(), once.flat()
            step = middle - origin
            bend = second.better.flat() - middle - step
            stride = min(max(math.sqrt((step**2).sum() / ((bend**2).sum() + 1e-300)), 1), longest)
            leap = hmm.shaped(origin + 2 * stride * step + stride**2 * bend)
            third = self.expect(self._repaired(leap, second.better))
            landed = third.height >= second.height
            longest = longest * (2 if stride == longest else 1) if landed else max(stride / 2, 2)
            reached = third if landed else second
            hmm, gain, height = reached.better, reached.height - height, reached.height
            if gain < _SETTLED:
                break
        return height, hmm

    def evidence(self, hmm: Hmm) -> float:
        """About log P(data | so many states), the prior on moves being the predictors' mixture."""
        found, states = self.expect(hmm), len(hmm.emission)
        counts = found.counts.sum(axis=0)[None] if self.memoryless else found.counts
        stays = np.eye(*counts.shape) * (not self.memoryless)
        marginals = [
            math.log(prior.weight)
            + log_marginal(counts, prior.pseudocount + prior.stickiness * stays)
            for prior in transition_priors("adaptive", states)
        ]
        charge = ((found.counts + 1 / states) * np.log(hmm.moves)).sum()
        charge += self.emissions.charge(hmm.emission, found.weights)
        relabellings = math.lgamma(states + 1)
        return float(found.height - charge + np.logaddexp.reduce(marginals) + relabellings)

    def _repaired(self, leap: Hmm, safe: Hmm) -> Hmm:
        moves = normalised(np.maximum(leap.moves, safe.moves / 10))
        return Hmm(moves, self.emissions.repaired(leap.emission, safe.emission))
