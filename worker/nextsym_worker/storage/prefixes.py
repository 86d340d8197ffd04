"""The two-level cache of model states by the prefix that they have learned.

Nothing in it is ever changed, so any number of requests may branch from one entry. A state that
still shares most of its arrays with the entry that it came from is stored as the rest, and names
that entry as its *base*. Other states are stored whole, where that saves more than it costs.

A stream has too many prefixes to ask for each. So every level also holds, for each family and
each way that streams begin, the lengths that were stored last. Two writers may overwrite each
other's lengths, which only costs a miss.
"""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import BoundedSemaphore

import numpy as np

from nextsym.data.stream import Arrays, Stream
from nextsym.inference.caching import digest
from nextsym.io.packing import as_array
from nextsym_worker.problems import Unreachable
from nextsym_worker.storage.store import MemoryStore, Store, size_of

_OPENING = 8  # streams that differ this early have separate lists of lengths
_LENGTHS = 64
_WRITES_BEHIND = 4
_HEAD_START_SECONDS = 0.01  # for the answer, which would compete with the write for cores
_LARGE_BYTES = 1 << 20
# Holding memory makes later work touch fresh pages. Through Redis, a byte is written and read.
_HOLDING_SECONDS_A_BYTE = 1.3e-9
_REDIS_SECONDS_A_BYTE = 3e-9
_REDIS_SECONDS = 2e-3


@dataclass(frozen=True, slots=True)
class _Entry:
    key: str
    arrays: Arrays
    seconds: float  # to learn it from nothing
    origin: str | None = None  # the whole entry that it was continued from
    passed: str | None = None  # the same, unless that one was learned from nothing
    # A state can be laid out in many ways, so another entry under its key is no base for the same.
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    base: "_Entry | None" = None

    @property
    def whole(self) -> "_Entry":
        return self.base or self

    def shared_with(self, other: "_Entry") -> list[str]:
        return [name for name, array in self.arrays.items() if array is other.arrays.get(name)]

    def dump(self) -> Arrays:
        shared = self.shared_with(self.base) if self.base else []
        about = json.dumps([self.seconds, self.origin, self.passed, self.whole.token, shared])
        own = {name: array for name, array in self.arrays.items() if name not in shared}
        return own | {"about": as_array(about.encode())}

    @classmethod
    def load(cls, store: Store, key: str) -> "_Entry | None":
        if (stored := store.get(key)) is None:
            return None
        arrays = dict(stored)
        seconds, origin, passed, token, shared = json.loads(arrays.pop("about").tobytes())
        if not shared:
            return cls(key, arrays, seconds, origin, passed, token)
        if (base := cls.load(store, origin)) is None or base.token != token:
            return None
        arrays |= {name: base.arrays[name] for name in shared}
        return cls(key, arrays, seconds, origin, passed, base=base)


class Levels:
    """This process's memory, then Redis if there is one, which is written in the background."""

    def __init__(self, memory: MemoryStore[Arrays], shared: Store | None) -> None:
        self.memory = memory
        self.shared = shared
        self._writer = ThreadPoolExecutor(1, "cache-writer")
        self._writes = BoundedSemaphore(_WRITES_BEHIND)

    def share(self, prefix: "_Prefix", entry: _Entry, superseded: str | None) -> None:
        """Write it whole to Redis, if fetching it would be quicker than learning it."""
        saving = entry.seconds - _REDIS_SECONDS - _REDIS_SECONDS_A_BYTE * size_of(entry.arrays)
        worth_it = saving > (entry.base.seconds if entry.base else 0)
        if self.shared and worth_it and self._writes.acquire(blocking=False):
            self._writer.submit(time.sleep, _HEAD_START_SECONDS)
            whole = replace(entry, base=None)
            write = self._writer.submit(prefix.store, self.shared, whole, saving, superseded)
            write.add_done_callback(lambda _: self._writes.release())


class Prefixes:
    """The `PrefixCache` of one request. It remembers which entry the request is extending."""

    def __init__(self, levels: Levels, caller: str) -> None:
        self._levels = levels
        self._caller = caller
        self._latest: _Entry | None = None
        self._has_returned = False  # whether the stream goes on from an earlier request's
        self.found = False

    def longest(self, family: bytes, stream: Stream) -> tuple[int, Arrays] | None:
        prefix, memory, shared = (
            self._prefix(family, stream),
            self._levels.memory,
            self._levels.shared,
        )
        length = self._find(prefix, memory, 0)
        with suppress(Unreachable):
            if shared and (longer := self._find(prefix, shared, length)):
                assert self._latest
                length = longer
                self._prefix(family, stream[:length]).store(memory, self._latest)
        self.found = self._latest is not None
        return (length, self._latest.arrays) if self._latest else None

    def put(self, family: bytes, stream: Stream, arrays: Arrays, seconds: float) -> None:
        prefix, size, memory = self._prefix(family, stream), size_of(arrays), self._levels.memory
        entry, is_large, superseded = (
            _Entry(prefix.key(), arrays, seconds),
            size > _LARGE_BYTES,
            None,
        )
        if self._latest:
            origin = self._latest.whole
            entry = replace(entry, origin=origin.key, passed=origin.origin and origin.key)
            if is_large and 2 * sum(arrays[n].nbytes for n in entry.shared_with(origin)) > size:
                entry = replace(entry, base=origin)
            else:
                superseded = origin.passed
                if is_large:
                    self._let_go(origin)
        elif is_large and seconds < _HOLDING_SECONDS_A_BYTE * size and not self._has_returned:
            # One hit would not repay it. A note with no arrays has the next in this stream kept.
            prefix.store(memory, replace(entry, arrays={}))
            return
        prefix.store(memory, entry, superseded=superseded)
        self._levels.share(prefix, entry, superseded)
        self._latest = entry

    def _find(self, prefix: "_Prefix", store: Store, beyond: int) -> int:
        """Take the longest entry that saves more than the one in hand. Its length, or 0."""
        in_hand = self._latest.seconds if self._latest else 0.0
        for length, key in reversed(list(prefix.listed(store, beyond, in_hand))):
            if entry := _Entry.load(store, key):
                self._has_returned = True
                if entry.arrays:
                    store.renew([key, entry.base.key] if entry.base else [key], 1)
                    self._latest = entry
                    return length
        return 0

    def _let_go(self, origin: _Entry) -> None:
        """Of a stream's large copies, keep the first, the last two, and those where it branches."""
        memory = self._levels.memory
        branches = memory.get(f"{origin.key}.continued") is not None
        memory.put(f"{origin.key}.continued", {"branches": np.array(branches)})
        note = memory.get(f"{origin.passed}.continued")
        if origin.passed and note and not note["branches"]:
            memory.discard(origin.passed)

    def _prefix(self, family: bytes, stream: Stream) -> "_Prefix":
        return _Prefix(
            self._caller, digest(self._caller, family.hex()), np.ascontiguousarray(stream)
        )


class _Prefix:
    """A stream, and the keys under which it and its prefixes are stored."""

    def __init__(self, caller: str, scope: bytes, stream: Stream) -> None:
        self._caller = caller
        self._scope = scope
        self._stream = stream
        self._index = (
            f"{caller}:lengths." + digest(scope.hex(), stream[:_OPENING].reshape(-1)).hex()
        )

    def key(self) -> str:
        return next(self._keys([len(self._stream)]))[1]

    def listed(self, store: Store, beyond: int, seconds: float) -> Iterator[tuple[int, str]]:
        """The prefixes that may be on the store and beat a length and a saving, shortest first."""
        savings = self._savings(store) if beyond < len(self._stream) else {}
        lengths = (length for length, saving in savings.items() if saving > seconds)
        return self._keys(sorted(n for n in lengths if beyond < n <= len(self._stream)))

    def store(
        self, store: Store, entry: _Entry, saving: float = np.inf, superseded: str | None = None
    ) -> None:
        with suppress(Unreachable):
            if superseded:
                store.supersede(superseded)
            if store.put(entry.key, entry.dump()):
                length = len(self._stream)
                others = (pair for pair in self._savings(store).items() if pair[0] != length)
                latest = [(length, saving), *others][:_LENGTHS]
                store.put(self._index, {"savings": np.array(latest)})

    def _savings(self, store: Store) -> dict[int, float]:
        """By length, the seconds that an entry saves once it has been fetched."""
        index = store.get(self._index)
        return {int(n): saving for n, saving in index["savings"].tolist()} if index else {}

    def _keys(self, lengths: list[int]) -> Iterator[tuple[int, str]]:
        """One pass over the stream hashes them all."""
        state, done = hashlib.sha256(self._scope), 0
        for length in lengths:
            state.update(self._stream[done:length].data)
            done = length
            yield length, f"{self._caller}:prefix.{state.hexdigest()}"
