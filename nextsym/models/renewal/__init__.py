"""Renewal processes: events separated by independent gaps of unknown distribution.

The next symbol's *age* is 1 + the symbols since the last event, and the *hazard* at an age is the
chance of an event there. Before a run's first event the age is unknown: that stretch is a *wait*.

    ages       from a stream to ages and waits, forward and window by window
    model      the state and the windows, for any estimator of hazards
    harmonic   one Beta(1, τ) prior for each age τ, with the worst-case bound
    tree       hazards that are constant on ranges of ages
    fleet      `adaptive`: the pooled estimators, joined by `units` when there are several runs
    units      a multiplier of the hazard for each run, which `multipliers` fits
    nml        the paper's normalised maximum likelihood
"""

from functools import lru_cache
from typing import Literal

from nextsym.core.contract import Averageable
from nextsym.core.forecast import Forecast
from nextsym.models.mixture import Mixture, Part
from nextsym.models.renewal.fleet import POOLED, Fleet
from nextsym.models.renewal.harmonic import Harmonic
from nextsym.models.renewal.nml import Nml
from nextsym.models.renewal.tree import HazardTree
from nextsym.models.renewal.units import Units

__all__ = ["pooled_model", "renewal_model"]

_HARMONIC_SHARE = 0.125


def renewal_model(
    method: Literal["adaptive", "harmonic", "nml"], event: int, length: int
) -> Averageable[Forecast]:
    """A model of two symbols, of which `event` is the event. Only `nml` depends on the length."""
    if method == "nml":
        return Nml(event, length)
    return Harmonic(event) if method == "harmonic" else _adaptive(event)


@lru_cache
def _adaptive(event: int) -> Averageable[Forecast]:
    return Fleet(pooled_model(event), Units(HazardTree(event).rules))


def pooled_model(event: int) -> Averageable[Forecast]:
    """`adaptive` with one hazard for all runs, as it is on a single run and under averaging."""
    return Mixture(
        [
            Part(f"{POOLED}: harmonic", _HARMONIC_SHARE, Harmonic(event)),
            Part(f"{POOLED}: piecewise constant", 1 - _HARMONIC_SHARE, HazardTree(event)),
        ]
    )
