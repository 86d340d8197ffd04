"""Hidden Markov models of hundreds to thousands of states, fitted by stepwise EM."""

from nextsym.core.forecast import Forecast
from nextsym.models.hmm.large.model import LargeHmm
from nextsym.models.mixture import Part
from nextsym.models.mixture.sleep import Sleep

__all__ = ["LargeHmm", "large_parts"]

_ALPHABET = 64  # with more symbols, most pairs are too rare to fit a block of moves to
_STATES = 64
_SLEEP = Sleep(joins_at=1 << 13, catches_up=True, worth=1e-3, judged_from=0)
# They gain their weight through the blend, so the other parts keep nearly all of the prior.
_WEIGHT = 1e-12


def large_parts(alphabet_size: int, seed: int) -> list[Part[Forecast]]:
    """Those that `auto` has."""
    kinds = {"large hmm": True, "large noisy hmm": False} if alphabet_size <= _ALPHABET else {}
    return [
        Part(name, _WEIGHT, LargeHmm(alphabet_size, _STATES, clones, seed), _SLEEP)
        for name, clones in kinds.items()
    ]
