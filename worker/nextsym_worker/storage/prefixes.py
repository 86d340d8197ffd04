"""The two-level cache of model states by the prefix that they have learned.

A stream has too many prefixes to ask for each. So every level also holds, for each family and
each way that streams begin, the lengths that were stored last. Two writers may overwrite each
other's lengths, which only costs a miss.
"""

import hashlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import BoundedSemaphore

import numpy as np

from nextsym.data.stream import Arrays, Stream
from nextsym.inference.caching import digest
from nextsym_worker.problems import Unreachable
from nextsym_worker.storage.store import Store

_OPENING = 8  # streams that differ this early have separate lists of lengths
_LENGTHS = 64
_WRITES_BEHIND = 4
_HEAD_START_SECONDS = 0.01  # for the answer, which would compete with the write for cores


class Levels:
    """This process's memory, then Redis if there is one, which is written in the background."""

    def __init__(self, memory: Store, shared: Store | None) -> None:
        self.memory = memory
        self.shared = shared
        self._writer = ThreadPoolExecutor(1, "cache-writer")
        self._writes = BoundedSemaphore(_WRITES_BEHIND)

    def store(self, prefix: "_Prefix", arrays: Arrays, superseded: str | None) -> None:
        prefix.store(self.memory, arrays, superseded)
        if self.shared and self._writes.acquire(blocking=False):
            self._writer.submit(time.sleep, _HEAD_START_SECONDS)
            write = self._writer.submit(prefix.store, self.shared, arrays, superseded)
            write.add_done_callback(lambda _: self._writes.release())


class Prefixes:
    """The `PrefixCache` of one request. It remembers which entry the request is extending."""

    def __init__(self, levels: Levels, caller: str) -> None:
        self._levels = levels
        self._caller = caller
        self.found: str | None = None

    def longest(self, family: bytes, stream: Stream) -> tuple[int, Arrays] | None:
        whole, best = self._prefix(family, stream), None
        for store in filter(None, (self._levels.memory, self._levels.shared)):
            with suppress(Unreachable):
                for length, key in reversed(list(whole.listed(store, best[0] if best else 0))):
                    if (arrays := store.get(key)) is not None:
                        best, self.found = (length, arrays), key
                        store.renew([key], 1)
                        break
        return best

    def put(self, family: bytes, stream: Stream, arrays: Arrays) -> None:
        self._levels.store(self._prefix(family, stream), arrays, self.found)

    def _prefix(self, family: bytes, stream: Stream) -> "_Prefix":
        return _Prefix(digest(self._caller, family.hex()), np.ascontiguousarray(stream))


class _Prefix:
    """A stream, and the keys under which it and its prefixes are stored."""

    def __init__(self, scope: bytes, stream: Stream) -> None:
        self._scope = scope
        self._stream = stream
        self._index = "lengths:" + digest(scope.hex(), stream[:_OPENING].reshape(-1)).hex()

    def listed(self, store: Store, beyond: int) -> Iterator[tuple[int, str]]:
        """The prefixes longer than `beyond` that may be on the store, shortest first."""
        lengths = self._lengths(store) if beyond < len(self._stream) else []
        return self._keys(sorted(n for n in lengths if beyond < n <= len(self._stream)))

    def store(self, store: Store, arrays: Arrays, superseded: str | None) -> None:
        ((length, key),) = self._keys([len(self._stream)])
        with suppress(Unreachable):
            if superseded:
                store.supersede(superseded)
            if store.put(key, arrays):
                lengths = [length, *(n for n in self._lengths(store) if n != length)]
                store.put(self._index, {"lengths": np.array(lengths[:_LENGTHS], np.int64)})

    def _lengths(self, store: Store) -> list[int]:
        index = store.get(self._index)
        return index["lengths"].tolist() if index else []

    def _keys(self, lengths: list[int]) -> Iterator[tuple[int, str]]:
        """One pass over the stream hashes them all."""
        state, done = hashlib.sha256(self._scope), 0
        for length in lengths:
            state.update(self._stream[done:length].data)
            done = length
            yield length, "prefix:" + state.hexdigest()
