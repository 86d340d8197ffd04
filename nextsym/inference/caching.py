"""What a task needs of a cache, and the digests that name what is in it."""

import hashlib
from typing import Protocol

from nextsym.core.compilation import CODE_STAMP
from nextsym.data.stream import Arrays, Stream


class PrefixCache(Protocol):
    """States by the prefix that they have learned. A miss only costs time.

    `family` is a digest of all else that a state depends on. Neither side changes the arrays.
    """

    def longest(self, family: bytes, stream: Stream) -> tuple[int, Arrays] | None:
        """The longest stored prefix of the stream, itself included: its length and its state."""
        ...

    def put(self, family: bytes, stream: Stream, arrays: Arrays, seconds: float) -> None:
        """Offer a state that would take about so long to learn from nothing."""
        ...


def digest(*parts: str | Stream) -> bytes:
    """SHA-256 over the library's sources and the parts, each preceded by its length."""
    state = hashlib.sha256(CODE_STAMP.encode())
    for part in parts:
        data = (
            memoryview(part.encode("utf-8", "surrogatepass"))
            if isinstance(part, str)
            else part.data
        )
        state.update(b" %d " % data.nbytes)
        state.update(data)
    return state.digest()
