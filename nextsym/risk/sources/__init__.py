"""Stationary random sources together with their true predictors, for measuring risk.

A `Process` has fixed parameters. A `Source` is a family of them that a name and a few numbers
describe, and it draws one for each trial.
"""

from nextsym.risk.sources.chains import GaussianHmm, Hmm, LazyHmm, Markov
from nextsym.risk.sources.families import SOURCES, Source
from nextsym.risk.sources.parity import NoisyParity
from nextsym.risk.sources.process import Process, Trial
from nextsym.risk.sources.renewal import Renewal

__all__ = [
    "SOURCES",
    "GaussianHmm",
    "Hmm",
    "LazyHmm",
    "Markov",
    "NoisyParity",
    "Process",
    "Renewal",
    "Source",
    "Trial",
]
