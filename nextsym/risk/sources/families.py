"""The sources that can be named. What a field leaves open is drawn afresh for each trial."""

from abc import abstractmethod
from functools import lru_cache
from math import ceil, sqrt
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from nextsym.data.stream import Floats
from nextsym.errors import OverLimit
from nextsym.risk.sources.chains import GaussianHmm, Hmm, LazyHmm, Markov
from nextsym.risk.sources.parity import NoisyParity
from nextsym.risk.sources.process import Process
from nextsym.risk.sources.renewal import Renewal
from nextsym.schemas.specs import Probability, Strict

Symbols = Annotated[int, Field(ge=2, le=1000)]
States = Annotated[int, Field(ge=1, le=64)]
_MOST_TRANSITIONS = 1 << 20
_LONGEST_GAP = 2_000_000


class Source(Strict):
    """A distribution over processes."""

    @abstractmethod
    def process(self, length: int, generator: Generator) -> Process:
        """The process for one trial. The papers' hard cases are made to suit its length."""


def _rows(count: int, size: int, generator: Generator) -> Floats:
    return generator.dirichlet(np.ones(size), count)


class IidSource(Source):
    """Independent draws from a random distribution."""

    symbols: Symbols = 2

    def process(self, length: int, generator: Generator) -> Process:
        return Markov(_rows(1, self.symbols, generator), np.ones(1))


class MarkovSource(Source):
    """A chain with random rows or, given `gap`, one with exactly that absolute spectral gap."""

    symbols: Symbols = 2
    order: int = Field(1, ge=1, le=20)
    gap: float | None = Field(None, gt=0, le=1)

    def process(self, length: int, generator: Generator) -> Process:
        size, contexts = self.symbols, self.symbols**self.order
        if contexts * size > _MOST_TRANSITIONS:
            cause = f"The chain has over {_MOST_TRANSITIONS:,} transitions."
            raise OverLimit("source.order", cause, "Use a lower order or fewer symbols.")
        if self.gap is None:
            return Markov.mixing(_rows(contexts, size, generator))
        # Repeat the symbol `order` steps back, or else draw uniformly. The eigenvalues other than
        # 1 are then roots of powers of the chance to repeat.
        repeat = (1 - self.gap) ** self.order
        oldest = np.arange(contexts) // (contexts // size)
        rows = repeat * np.eye(size)[oldest] + (1 - repeat) / size
        return Markov(rows, np.full(contexts, 1 / contexts))


class HmmSource(Source):
    """A hidden Markov model with random rows."""

    states: States = 2
    symbols: Symbols = 2

    def process(self, length: int, generator: Generator) -> Hmm:
        transition = _rows(self.states, self.states, generator)
        return Hmm(transition, _rows(self.states, self.symbols, generator))


class SymmetricHmmSource(Source):
    """A hidden bit that flips with probability `switch`, seen through errors of rate `noise`."""

    switch: Probability = 0.1
    noise: Probability = 0.1

    def process(self, length: int, generator: Generator) -> Process:
        transition, emission = (
            np.array([[1 - p, p], [p, 1 - p]]) for p in (self.switch, self.noise)
        )
        return Hmm(transition, emission)


class GaussianSource(Source):
    """A hidden Markov model with random rows, unit variances and means uniform in ±`spread`."""

    states: States = 2
    dimensions: int = Field(1, ge=1, le=16)
    spread: float = Field(1.0, ge=0, le=10)

    def process(self, length: int, generator: Generator) -> Process:
        means = generator.uniform(-self.spread, self.spread, (self.states, self.dimensions))
        return GaussianHmm(_rows(self.states, self.states, generator), means)


class LazySource(Source):
    """Section 4.1: a random HMM, and a lazy state that emits a symbol of its own."""

    states: int = Field(2, ge=2, le=64)
    symbols: int = Field(3, ge=3, le=1000)

    def process(self, length: int, generator: Generator) -> Process:
        inner = HmmSource(states=self.states - 1, symbols=self.symbols - 1)
        own_symbol = np.eye(self.symbols)[-1]
        return LazyHmm(inner.process(length, generator), own_symbol, 1 / max(length, 2))


class LazyBinarySource(Source):
    """Appendix C.2.1: a lazy state that emits 1, and a coin with a bias between 0.1 and 0.9."""

    def process(self, length: int, generator: Generator) -> Process:
        bias = generator.uniform(0.1, 0.9)
        coin = Hmm(np.ones((1, 1)), np.array([[1 - bias, bias]]))
        return LazyHmm(coin, np.array([0.0, 1.0]), 1 / max(length, 2))


class RenewalSource(Source):
    """Events with gaps of one `shape` and about this `mean`."""

    shape: Literal["geometric", "negative_binomial", "heavy_tailed", "near_periodic"] = "geometric"
    mean: float = Field(20.0, ge=2, le=10_000)

    def process(self, length: int, generator: Generator) -> Renewal:
        return _renewal(self.shape, self.mean)


@lru_cache(maxsize=8)
def _renewal(shape: str, mean: float) -> Renewal:
    gaps = np.arange(1.0, _LONGEST_GAP if shape == "heavy_tailed" else 50 * mean)
    match shape:
        case "geometric":
            return Renewal((1 - 1 / mean) ** gaps)
        case "negative_binomial":  # one step, and then the failures before four successes
            return Renewal(gaps * (gaps + 1) * (gaps + 2) * ((mean - 1) / (mean + 3)) ** gaps)
        case "heavy_tailed":  # a finite mean, but no variance until it is cut off
            return Renewal((1 + gaps / (mean / 2)) ** -2.5)
    return Renewal(np.exp(-(((gaps - mean) / (0.1 * mean)) ** 2) / 2)[: ceil(2 * mean)])


class HardRenewalSource(Source):
    """Appendix E: with a = `scale`·√n, gaps uniform on a random half of 1…a and of a + 1…2a."""

    scale: float = Field(5.0, gt=0, le=100)

    def process(self, length: int, generator: Generator) -> Renewal:
        half = max(round(self.scale * sqrt(length) / 2), 1)
        halves = [generator.permutation(np.repeat([0.0, 1.0], half)) for _ in range(2)]
        return Renewal(np.concatenate(halves))


class ParitySource(Source):
    """Appendix D.3: `bits` fair bits, then the noisy parities of `keys` secret subsets of them."""

    bits: int = Field(16, ge=1, le=256)
    keys: int = Field(2, ge=1, le=8)
    noise: float = Field(0.05, gt=0, le=0.5)

    def process(self, length: int, generator: Generator) -> Process:
        keys = generator.integers(2, size=(self.bits, self.keys), dtype=np.int32)
        return NoisyParity(keys, self.noise)


SOURCES: dict[str, type[Source]] = {
    "iid": IidSource,
    "markov": MarkovSource,
    "hmm": HmmSource,
    "symmetric_hmm": SymmetricHmmSource,
    "gaussian": GaussianSource,
    "renewal": RenewalSource,
    "lazy": LazySource,
    "lazy_binary": LazyBinarySource,
    "hard_renewal": HardRenewalSource,
    "parity": ParitySource,
}
