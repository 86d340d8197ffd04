"""The Bayesian mixture of hidden Markov models at any size, by sampling their parameters."""

from nextsym.core.contract import Averageable
from nextsym.core.forecast import Forecast
from nextsym.models.counts.tree import FixedOrder
from nextsym.models.hmm.priors import emission_priors
from nextsym.models.hmm.sampled.categorical import Categorical
from nextsym.models.hmm.sampled.effort import FULL, LIGHT
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.state_counts import StateCounts
from nextsym.models.mixture import Mixture, Part

__all__ = ["sampled_hmm"]


def sampled_hmm(
    states: int | None, alphabet_size: int, prior: float | str, seed: int, *, light: bool = False
) -> Averageable[Forecast]:
    """With no `states`, the mixture over state counts. `light` trades some accuracy for time."""
    family, effort = Categorical(alphabet_size, prior), LIGHT if light else FULL

    def with_states(count: int) -> Averageable[Forecast]:
        if count == 1:
            return _one_state(alphabet_size, prior)
        return SampledHmm(Sampler(count, family, prior, seed, effort))

    if states is None:
        return StateCounts(with_states, effort)
    return with_states(states)


def _one_state(alphabet_size: int, prior: float | str) -> Averageable[Forecast]:
    """Nothing is hidden, so there is nothing to sample."""
    return Mixture(
        [
            Part(
                f"1 state: {each.name}", each.weight, FixedOrder(alphabet_size, 0, each.pseudocount)
            )
            for each in emission_priors(prior, alphabet_size)
        ]
    )
