"""Hidden Markov models of hundreds to thousands of states, fitted by stepwise EM."""

from dataclasses import replace

from nextsym.core.forecast import Forecast
from nextsym.models.hmm.large.model import LargeHmm
from nextsym.models.mixture import Part
from nextsym.models.mixture.sleep import Sleep

__all__ = ["LargeHmm", "large_parts"]

_ALPHABET = 64  # with more symbols, most pairs are too rare to fit a block of moves to
_STATES = 64
# They gain their weight through the blend, so the other parts keep nearly all of the prior.
_WEIGHT = 1e-12
_FIRST = "large hmm: first fit"
_SLEEP = Sleep(joins_at=1 << 13, catches_up=True, worth=1e-3, judged_from=0)
_NOISY_JOINS_AT = 1 << 15  # on less data the sampled HMM has states enough


def large_parts(alphabet_size: int, seed: int) -> list[Part[Forecast]]:
    """Those that `auto` has."""
    if alphabet_size > _ALPHABET:
        return []
    first, noisy = (LargeHmm(alphabet_size, _STATES, clones, seed) for clones in (True, False))
    # Fits fall into different optima, so where one leads, a second is worth its time. That one is
    # fitted halfway between the first's doublings, which is also when the first is found to lead.
    second = LargeHmm(alphabet_size, _STATES, True, seed, phase=3)
    return [
        Part(_FIRST, _WEIGHT, first, _SLEEP),
        Part("large hmm: second fit", _WEIGHT, second, replace(_SLEEP, follows=_FIRST)),
        Part("large hmm: noisy", _WEIGHT, noisy, replace(_SLEEP, joins_at=_NOISY_JOINS_AT)),
    ]
