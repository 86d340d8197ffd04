"""Planned work: what the planner returns, and what the library, the API and workers run."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

from nextsym.core.contract import Cost, Tick, no_tick
from nextsym.data.stream import Arrays, Stream
from nextsym.inference.learned import Learned
from nextsym.schemas.results import Answer

# Part of every cache key. Raise it when a state's arrays, or any answer, change.
CACHE_VERSION = 1


class PrefixCache(Protocol):
    """States by the prefix that they have learned. A miss only costs time.

    `family` is a digest of all else that a state depends on. Neither side changes the arrays.
    """

    def longest(self, family: bytes, stream: Stream) -> tuple[int, Arrays] | None:
        """The longest stored prefix of the stream, itself included: its length and its state."""
        ...

    def put(self, family: bytes, stream: Stream, arrays: Arrays) -> None: ...


@dataclass(frozen=True, slots=True)
class Outcome:
    """A result, and the state after the data where there is one to keep."""

    result: Answer
    learned: Learned | None = None


class Task(ABC):
    """A request that has been checked and is within its limits. Running it changes nothing."""

    cost: Cost  # with nothing cached

    @abstractmethod
    def key(self) -> bytes:
        """A digest of all that the result depends on, apart from a state that it continues."""

    @abstractmethod
    def run(self, cache: PrefixCache | None = None, tick: Tick = no_tick) -> Outcome: ...


def digest(*parts: str | Stream) -> bytes:
    """SHA-256 over the cache version and the parts, each preceded by its length."""
    state = hashlib.sha256(b"nextsym %d" % CACHE_VERSION)
    for part in parts:
        data = (
            memoryview(part.encode("utf-8", "surrogatepass"))
            if isinstance(part, str)
            else part.data
        )
        state.update(b" %d " % data.nbytes)
        state.update(data)
    return state.digest()
