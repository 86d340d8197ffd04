"""Hidden Markov models with Gaussian emissions, and the model of real values that holds them."""

from nextsym.core.contract import Averageable, Model
from nextsym.core.real_forecast import RealForecast
from nextsym.models.gaussian.emissions import Gaussian
from nextsym.models.gaussian.standardised import Standardised
from nextsym.models.hmm.sampled.effort import FULL, LIGHT
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.state_counts import StateCounts
from nextsym.models.series.contest import Contest
from nextsym.models.series.model import Series
from nextsym.schemas.specs import RealSpec

_SCOUT_STATES = 4


def gaussian_hmm(
    states: int | None, coordinates: int, unit_variance: bool, seed: int
) -> Averageable[RealForecast]:
    """The model of standardised rows. With no `states`, the mixture over state counts."""
    family = Gaussian(coordinates, unit_variance)

    def with_states(count: int) -> Averageable[RealForecast]:
        return SampledHmm(Sampler(count, family, "adaptive", seed, FULL))

    return with_states(states) if states else StateCounts(with_states, FULL)


def real_model(spec: RealSpec, coordinates: int, seed: int, averaged: bool) -> Model[RealForecast]:
    """The forecasters cannot visit windows, so an average leaves them out."""
    natural = spec.variance == "unit"
    hidden = gaussian_hmm(spec.states, coordinates, natural, seed)
    if spec.states or natural or averaged:
        return Standardised(hidden, coordinates, natural)
    scout = Sampler(_SCOUT_STATES, Gaussian(coordinates, False), "adaptive", seed, LIGHT)
    contest = Contest(Series(coordinates, spec.period), hidden, SampledHmm(scout))
    return Standardised(contest, coordinates, natural)
