"""What a task needs of a cache, and the digests that name what is in it."""

import hashlib
from typing import Protocol

from nextsym.data.stream import Arrays, Stream

# Part of every cache key. Raise it when a state's arrays, or any answer, change.
CACHE_VERSION = 2


class PrefixCache(Protocol):
    """States by the prefix that they have learned. A miss only costs time.

    `family` is a digest of all else that a state depends on. Neither side changes the arrays.
    """

    def longest(self, family: bytes, stream: Stream) -> tuple[int, Arrays] | None:
        """The longest stored prefix of the stream, itself included: its length and its state."""
        ...

    def put(self, family: bytes, stream: Stream, arrays: Arrays) -> None: ...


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
