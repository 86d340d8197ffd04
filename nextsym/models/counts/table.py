"""A hash table of counts that is cheap to copy however large it grows.

It has two open-addressed layers. `shared` is never written, so copies share it. `own` holds the
slots written since, and hides their older versions. Keys are 64-bit hashes of contexts, so
memory follows the contexts seen; two of ten million collide with a chance of one in 200,000.
"""

from collections.abc import Callable
from math import isqrt
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import Arrays

# Records with a `key` field, which is 0 in an empty slot. The length is a power of two.
Slots: TypeAlias = NDArray[Any]
Key: TypeAlias = Any  # np.uint64, which numba keeps apart from int

ROOT = np.uint64(0x243F6A8885A308D3)
_CONTEXT = np.uint64(0x9E3779B97F4A7C15)
_SUCCESSOR = np.uint64(0xD6E8FEB86659FD93)
_NONZERO = np.uint64(1 << 63)
_LEAST_SLOTS = 128
_CLAIMS = 2  # where a scratch table's `filled` counts its claims, and goes on to list them


@inlined
def _hashed(key: Key, symbol: int, multiplier: Key) -> Key:
    mixed = (key + np.uint64(symbol + 3)) * multiplier
    mixed = (mixed ^ (mixed >> np.uint64(32))) * multiplier
    return (mixed ^ (mixed >> np.uint64(29))) | _NONZERO


@inlined
def longer_context(context: Key, earlier_symbol: int) -> Key:
    return _hashed(context, earlier_symbol, _CONTEXT)


@inlined
def successor(context: Key, symbol: int) -> Key:
    return _hashed(context, symbol, _SUCCESSOR)


@inlined
def _probe(slots: Slots, key: Key) -> Any:
    """The index of the key's slot, or of the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    index = key & mask
    while slots[index]["key"] != key and slots[index]["key"] != 0:
        index = (index + np.uint64(1)) & mask
    return index


@inlined
def claim(shared: Slots, own: Slots, filled: NDArray[np.int64], key: Key) -> Any:
    """The index in `own` of the key's slot, which is all zeros if the key is new."""
    index = _probe(own, key)
    if own[index]["key"] == 0:
        own[index] = shared[_probe(shared, key)]
        own[index]["key"] = key
        filled[0] += 1
    if len(filled) > _CLAIMS:
        filled[_CLAIMS] += 1
        filled[_CLAIMS + filled[_CLAIMS]] = index
    return index


@inlined
def undo(own: Slots, filled: NDArray[np.int64], original: Slots) -> None:
    """Put back every slot of a scratch table that was claimed since it was last undone."""
    for entry in range(_CLAIMS + 1, _CLAIMS + 1 + filled[_CLAIMS]):
        index = filled[entry]
        filled[0] -= own[index]["key"] != original[index]["key"]
        own[index] = original[index]
    filled[_CLAIMS] = 0


@inlined
def read(shared: Slots, own: Slots, key: Key) -> Any:
    """The key's slot, or one of zeros."""
    index = _probe(own, key)
    return own[index] if own[index]["key"] != 0 else shared[_probe(shared, key)]


@inlined
def has_room(own: Slots, filled: NDArray[np.int64], wanted: int) -> bool:
    return bool(8 * (filled[0] + wanted) <= 5 * len(own))


@kernel
def _insert_all(source: Slots, target: Slots) -> int:
    """Returns how many keys were new to the target."""
    added = 0
    for position in range(len(source)):
        key = source[position]["key"]
        if key != 0:
            index = _probe(target, key)
            added += target[index]["key"] == 0
            target[index] = source[position]
    return added


def _size_for(entries: int) -> int:
    return max(1 << (8 * entries // 5).bit_length(), _LEAST_SLOTS)


def _frozen(slots: Slots) -> Slots:
    view = slots.view()
    view.flags.writeable = False
    return view


def table_bytes(entries: float, slot: np.dtype[Any]) -> float:
    """The peak: a table that is ⅝ full is held beside one twice its size."""
    return 4.8 * entries * slot.itemsize


class Layers(NamedTuple):
    """What kernels are given. `filled` counts the keys in `own`, then those in `shared`."""

    shared: Slots
    own: Slots
    filled: NDArray[np.int64]


class Table:
    """The layers, replaced in one assignment so that other threads may read while one copies."""

    __slots__ = ("layers",)

    def __init__(self, layers: Layers) -> None:
        self.layers = layers

    @classmethod
    def over(cls, shared: Slots, shared_keys: int = 0) -> Self:
        own = np.zeros(_LEAST_SLOTS, shared.dtype)
        return cls(Layers(shared, own, np.array((0, shared_keys))))

    @staticmethod
    def nothing(slot: np.dtype[Any]) -> Slots:
        """The shared layer of an empty table."""
        return _frozen(np.zeros(1, slot))

    def make_room(self, wanted: int) -> None:
        shared, own, filled = self.layers
        size = _size_for(int(filled[0]) + wanted)
        if size > len(own):
            # Small tables grow faster, since each step costs a call.
            larger = np.zeros(max(size, 4 * len(own) if len(own) < 1 << 18 else 0), own.dtype)
            _insert_all(_frozen(own), larger)
            self.layers = Layers(shared, larger, filled)

    def scratch(self, claims: int) -> tuple[Slots, Slots, NDArray[np.int64], Slots]:
        """Layers of their own, with room for so many claims, and the original for `undo`."""
        table = self.copy()
        table.make_room(claims)
        shared, own, filled = table.layers
        return shared, _copied(own), np.concatenate((filled, np.zeros(1 + claims, np.int64))), own

    def copy(self) -> "Table":
        shared, own, filled = self.layers
        # Balances copying `own` each time against merging it into `shared` now and then.
        if len(own) > max(2048, 16 * isqrt(len(shared))):
            shared, own, filled = self.layers = self._merged(Layers(shared, own, filled))
        return Table(Layers(shared, _copied(own), filled.copy()))

    @classmethod
    def _merged(cls, layers: Layers) -> Layers:
        shared, own, filled = layers
        own_keys, keys = filled.tolist()
        if not keys:
            return cls.over(_frozen(own), own_keys).layers
        if _size_for(keys + own_keys) > len(shared):
            merged = np.zeros(_size_for(keys + own_keys), own.dtype)
            _insert_all(shared, merged)
        else:
            merged = _copied(shared)
        return cls.over(_frozen(merged), keys + _insert_all(_frozen(own), merged)).layers

    def thin_out(self, most: int, chosen: Callable[[Slots], NDArray[np.bool_]]) -> None:
        """If there are over `most` keys, keep only the chosen slots."""
        if self.layers.filled.sum() <= most:  # which counts a key twice if both layers have it
            return
        slots, _, filled = self.layers = self._merged(self.layers)
        if filled.sum() > most:
            is_kept = chosen(slots) & (slots["key"] != 0)
            kept = slots.view(np.uint64).reshape(len(slots), -1)[is_kept].view(slots.dtype)[:, 0]
            own = np.zeros(_size_for(most), slots.dtype)
            filled = np.array((_insert_all(_frozen(kept), own), 0))
            self.layers = Layers(self.nothing(slots.dtype), own, filled)

    def dump(self) -> Arrays:
        shared, own, filled = self.copy().layers
        return {"shared": shared.view(np.uint64), "own": own.view(np.uint64), "filled": filled}

    @classmethod
    def load(cls, arrays: Arrays, slot: np.dtype[Any]) -> Self:
        shared = _frozen(np.require(arrays["shared"], requirements="A").view(slot))
        return cls(Layers(shared, arrays["own"].copy().view(slot), arrays["filled"].copy()))


def _copied(slots: Slots) -> Slots:
    # numpy copies records field by field, and plain words with memcpy.
    return slots.view(np.uint64).copy().view(slots.dtype)
