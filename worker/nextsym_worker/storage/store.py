"""A store with a byte budget and a lifetime, and its form in memory.

A key's *holder* is all that comes before its last colon, and names the caller. Values leave when
their lifetime passes without a renewal, or to make room. Room is taken from whoever holds most,
least recently renewed first. A holder's most used values are favoured, up to half of what it holds:
they leave only after values that are used still more have displaced them. So no flood of new values
pushes out those, or another holder's share.
"""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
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


@dataclass(slots=True)
class _Holding:
    """One holder's keys by rank, each rank's first to leave first."""

    ranks: defaultdict[int, OrderedDict[str, None]] = field(
        default_factory=lambda: defaultdict(OrderedDict)
    )
    bytes: int = 0
    favoured_bytes: int = 0

    def lowest(self, least_rank: int) -> str:
        rank = min(rank for rank, keys in self.ranks.items() if keys and rank >= least_rank)
        return next(iter(self.ranks[rank]))


def _holder(key: str) -> str:
    return key.rpartition(":")[0]


class MemoryStore(Generic[Value]):
    """A `Store` in this process, for any kind of value.

    With `any_size` it refuses nothing, and holds a value that is over the budget alone.
    """

    def __init__(
        self, budget: int, lifetime: float, measure: Callable[[Value], int], any_size: bool = False
    ) -> None:
        self._budget = budget
        self._lifetime = lifetime
        self._measure = measure
        self._any_size = any_size
        self._lock = Lock()
        self._entries: OrderedDict[str, _Entry[Value]] = OrderedDict()  # soonest to expire first
        self._holdings: defaultdict[str, _Holding] = defaultdict(_Holding)
        self._bytes = 0

    def get(self, key: str) -> Value | None:
        with self._lock:
            self._expire()
            entry = self._entries.get(key)
            return entry.value if entry else None

    def put(self, key: str, value: Value, replace: bool = True) -> bool:
        size = self._measure(value)
        if size > self._budget // 2 and not self._any_size:
            return False
        with self._lock:
            self._expire()
            if replace or key not in self._entries:
                self._remove(key)
                while self._entries and self._bytes + size > self._budget:
                    self._remove(self._leaving(_holder(key), size))
                self._entries[key] = _Entry(value, size, time.monotonic() + self._lifetime)
                holding = self._holdings[_holder(key)]
                holding.ranks[0][key] = None
                holding.bytes += size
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
            return True

    def supersede(self, key: str) -> None:
        with self._lock:
            if key in self._entries and not self._entries[key].rank:
                self._holdings[_holder(key)].ranks[0].move_to_end(key, last=False)

    def discard(self, key: str) -> None:
        with self._lock:
            self._remove(key)

    def size(self) -> int:
        with self._lock:
            self._expire()
            return self._bytes

    def close(self) -> None:
        """It has no connections."""

    def _leaving(self, writer: str, size: int) -> str:
        """The next key to leave, while `writer` adds `size` bytes."""
        held = {name: each.bytes + size * (name == writer) for name, each in self._holdings.items()}
        holder = max(held, key=lambda name: (held[name], name == writer))
        holding = self._holdings[holder]
        while holding.favoured_bytes > held[holder] // 2:
            self._rank(holding.lowest(1), 0)
        return holding.lowest(0)

    def _rank(self, key: str, rank: int) -> None:
        entry, holding = self._entries[key], self._holdings[_holder(key)]
        del holding.ranks[entry.rank][key]
        holding.ranks[rank][key] = None
        holding.favoured_bytes += entry.size * (bool(rank) - bool(entry.rank))
        entry.rank = rank

    def _remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            holding = self._holdings[_holder(key)]
            del holding.ranks[entry.rank][key]
            self._bytes -= entry.size
            holding.bytes -= entry.size
            holding.favoured_bytes -= entry.size * bool(entry.rank)
            if not any(holding.ranks.values()):
                del self._holdings[_holder(key)]

    def _expire(self) -> None:
        now = time.monotonic()
        while self._entries and self._entries[key := next(iter(self._entries))].expires <= now:
            self._remove(key)
