"""Hidden Markov models of hundreds to thousands of states, fitted by stepwise EM."""

from nextsym.models.hmm.large.model import LargeHmm

__all__ = ["LargeHmm"]
