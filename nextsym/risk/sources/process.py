"""What every source provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from numpy.random import Generator

from nextsym.data.stream import Floats, Stream


@dataclass(frozen=True, slots=True)
class Trial:
    """A sequence, and its weight in a mean.

    A process whose risk comes from rare sequences draws those more often and weighs them less.
    """

    sequence: Stream
    weight: float = 1.0


class Process(ABC):
    """A stationary process with known parameters."""

    # None if it emits real numbers.
    alphabet_size: int | None

    @abstractmethod
    def sample(self, length: int, generator: Generator) -> Stream:
        """Codes, or one row of reals a position."""

    @abstractmethod
    def predict(self, sequence: Stream) -> Floats:
        """The true probabilities of the next symbol or, for real numbers, of the next state."""

    def trial(self, length: int, generator: Generator) -> Trial:
        return Trial(self.sample(length, generator))
