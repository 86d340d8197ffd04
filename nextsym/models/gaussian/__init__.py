"""Hidden Markov models with Gaussian emissions, for sequences of numbers or vectors."""

from nextsym.core.contract import Averageable
from nextsym.core.real_forecast import RealForecast
from nextsym.models.gaussian.drift import Drifting
from nextsym.models.gaussian.emissions import Gaussian
from nextsym.models.hmm.sampled.effort import FULL
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.state_counts import StateCounts
from nextsym.models.mixture import Part

_DRIFTING_STATES = 4


def gaussian_hmm(
    states: int | None, coordinates: int, unit_variance: bool, seed: int
) -> Averageable[RealForecast]:
    """The model of standardised rows. With no `states`, the mixture over state counts."""
    family = Gaussian(coordinates, unit_variance)

    def with_states(count: int) -> Averageable[RealForecast]:
        return SampledHmm(Sampler(count, family, "adaptive", seed, FULL))

    if states:
        return with_states(states)
    if unit_variance:
        return StateCounts(with_states, FULL)
    drifting = Drifting(with_states(_DRIFTING_STATES), coordinates)
    name = f"{_DRIFTING_STATES} states, drifting scale"
    return StateCounts(with_states, FULL, [Part(name, 0.3, drifting)])
