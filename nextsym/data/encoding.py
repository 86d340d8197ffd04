"""How one kind of observation, symbols or real values, becomes a stream."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from nextsym.data.runs import Runs
from nextsym.data.stream import Shape, Stream
from nextsym.schemas.specs import Label


class Encoding(ABC):
    """Made from a request's data. It is immutable: where it can grow, that gives another."""

    size: int  # how many symbols or coordinates
    names: Sequence[Label] = ()  # of the symbols, by code

    @abstractmethod
    def encode(self, runs: Runs) -> Stream:
        """The runs, joined by breaks."""

    def keeps_codes(self, older: Self) -> bool:
        """Whether a state of an encoding from which this one grew can go on under it."""
        return True

    def reshaped(self, shape: Shape, older: Self) -> Shape:
        """The shape of an older encoding's stream under this one."""
        return shape

    def count_new(self, shape: Shape, older: Self) -> int:
        """How many observations of a stream the older encoding has no code for."""
        return 0

    @abstractmethod
    def described(self) -> dict[str, Any]:
        """The constructor's arguments, fit for JSON."""
