"""A store with a byte budget and a lifetime, and its form in memory.

Values leave when their lifetime passes without a renewal, or to make room, least recently renewed
first. The most used ones are favoured, up to half of the budget: they leave only after values
that are used still more have displaced them. So no flood of new values pushes them out.
"""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Generic, Protocol, TypeVar

from nextsym.data.stream import Arrays

Value = TypeVar("Value")

FAVOURED_USES = 4
_ENTRY_BYTES = 512
_ARRAY_BYTES = 256


def size_of(arrays: Arrays) -> int:
    """What a value is charged, with its bookkeeping."""
    return _ENTRY_BYTES + sum(array.nbytes + _ARRAY_BYTES for array in arrays.values())


class Store(Protocol):
    """Safe to call from several threads. Any call may block, or raise `Unreachable`."""

    def get(self, key: str) -> Arrays | None:
        """The value, which the caller must not change. Reading it is not a renewal."""
        ...

    def put(self, key: str, value: Arrays, replace: bool = True) -> bool:
        """False if the value is over half of the budget, and so is not stored."""
        ...

    def renew(self, keys: Sequence[str], uses: int = 0) -> bool:
        """Credit the first value with uses. The others, which it needs, count as no less used.

        False if any is missing.
        """
        ...

    def supersede(self, key: str) -> None:
        """Make this value the first to leave, unless it is favoured."""
        ...

    def size(self) -> int: ...

    def close(self) -> None: ...


@dataclass(slots=True)
class _Entry(Generic[Value]):
    value: Value
    size: int
    expires: float
    uses: int = 0
    rank: int = 0  # 0, or for a favoured value the bit length of its uses


class MemoryStore(Generic[Value]):
    """A `Store` in this process, for any kind of value."""

    def __init__(self, budget: int, lifetime: float, measure: Callable[[Value], int]) -> None:
        self._budget = budget
        self._lifetime = lifetime
        self._measure = measure
        self._lock = Lock()
        self._entries: OrderedDict[str, _Entry[Value]] = OrderedDict()  # soonest to expire first
        self._ranks: defaultdict[int, OrderedDict[str, None]] = defaultdict(OrderedDict)
        self._bytes = 0
        self._favoured_bytes = 0

    def get(self, key: str) -> Value | None:
        with self._lock:
            self._expire()
            entry = self._entries.get(key)
            return entry.value if entry else None

    def put(self, key: str, value: Value, replace: bool = True) -> bool:
        size = self._measure(value)
        if size > self._budget // 2:
            return False
        with self._lock:
            self._expire()
            if replace or key not in self._entries:
                self._remove(key)
                while self._bytes + size > self._budget:
                    self._remove(next(iter(self._ranks[0])))
                self._entries[key] = _Entry(value, size, time.monotonic() + self._lifetime)
                self._ranks[0][key] = None
                self._bytes += size
        return True

    def renew(self, keys: Sequence[str], uses: int = 0) -> bool:
        with self._lock:
            self._expire()
            if not all(key in self._entries for key in keys):
                return False
            uses += self._entries[keys[0]].uses
            for key in keys:
                entry = self._entries[key]
                entry.uses = max(entry.uses, uses)
                entry.expires = time.monotonic() + self._lifetime
                self._entries.move_to_end(key)
                self._rank(key, entry.uses.bit_length() if entry.uses >= FAVOURED_USES else 0)
            while self._favoured_bytes > self._budget // 2:
                lowest = min(rank for rank, members in self._ranks.items() if rank and members)
                self._rank(next(iter(self._ranks[lowest])), 0)
            return True

    def supersede(self, key: str) -> None:
        with self._lock:
            if key in self._ranks[0]:
                self._ranks[0].move_to_end(key, last=False)

    def discard(self, key: str) -> None:
        with self._lock:
            self._remove(key)

    def size(self) -> int:
        with self._lock:
            self._expire()
            return self._bytes

    def close(self) -> None:
        """It has no connections."""

    def _rank(self, key: str, rank: int) -> None:
        entry = self._entries[key]
        del self._ranks[entry.rank][key]
        self._ranks[rank][key] = None
        self._favoured_bytes += entry.size * (bool(rank) - bool(entry.rank))
        entry.rank = rank

    def _remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            del self._ranks[entry.rank][key]
            self._bytes -= entry.size
            self._favoured_bytes -= entry.size * bool(entry.rank)

    def _expire(self) -> None:
        now = time.monotonic()
        while self._entries and self._entries[key := next(iter(self._entries))].expires <= now:
            self._remove(key)
