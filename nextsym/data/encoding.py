"""How one kind of observation, symbols or real values, becomes a stream."""

from abc import ABC, abstractmethod
from typing import Any

from nextsym.data.runs import Runs
from nextsym.data.stream import Stream


class Encoding(ABC):
    """Fixed by a request's data, and then by its state. Immutable."""

    size: int  # how many symbols or coordinates

    @abstractmethod
    def encode(self, runs: Runs) -> tuple[Stream, int]:
        """The runs joined by breaks, and how many observations had to count as missing."""

    @abstractmethod
    def described(self) -> dict[str, Any]:
        """The constructor's arguments, fit for JSON."""
