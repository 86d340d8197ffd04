"""The contexts that the mixer consults, and what each remembers.

A context's slot holds its total count and a few of its successors with their counts, the latest
first. Every context is a function of the last `WINDOW` entries of the run, and of the commonest
symbol, which cuts the run into *words*.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import uncounted
from nextsym.data.stream import BREAK, Codes, Integers
from nextsym.models.counts.table import ROOT, Key, Slots, claim, longer_context, read
from nextsym.models.hmm.sampled.lanes import helper

Keys: TypeAlias = NDArray[np.uint64]
# Kernels are compiled again for each width of integer that they are given.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

WINDOW = 128
KEPT = 12  # successors, which fills a cache line
# An entry is a successor's code times `COUNTS`, plus its count.
COUNTS = 1024
LARGEST_CODE = (1 << 32) // COUNTS - 1
# `streak` is how often in a row the latest successor came, and `when` is when it last did.
SLOT = np.dtype(
    [
        ("key", "u8"),
        ("total", "u2"),
        ("distinct", "u1"),
        ("streak", "u1"),
        ("when", "u4"),
        ("entries", "u4", (KEPT,)),
    ]
)
_MOST_IN_BYTE = 255

_ORDERS = np.array([1, 2, 3, 4, 6, 9, 16])
CHAIN = len(_ORDERS)
(
    _WORD,
    _TWO_WORDS,
    _FOLLOWERS,
    _SKIP_2,
    _SKIP_1,
    _BAG,
    _REPEAT,
    _TIMES,
    _FIRST,
    _PLACE_AND_LAST,
    _SET,
    _SET_AND_LAST,
    _MULTISET,
    _SECOND_LAST,
    _THIRD_LAST,
    _FOURTH_LAST,
    _PLACE,
    _EMPTY,
    CONTEXTS,
) = range(CHAIN, CHAIN + 19)

# A context gets a slot only once its parent has one, which keeps most one-offs out of the table.
_PARENT = np.zeros(CONTEXTS, np.int64)
_PARENT[:CHAIN] = np.arange(-1, CHAIN - 1)
_PARENT[[0, _SECOND_LAST, _THIRD_LAST, _FOURTH_LAST, _SET, _PLACE, _EMPTY]] = -1
_PARENT[[_TWO_WORDS, _SET_AND_LAST, _MULTISET, _BAG]] = _WORD, _SET, _SET_AND_LAST, 1
_LONGEST_WORD = 24


@helper
def back(run: Codes, lag: int) -> int:
    return wide(run[len(run) - lag]) if lag <= len(run) else BREAK


@uncounted
def _joined(key: Key, code: int) -> Key:
    return longer_context(key, code)


@helper
def _key(context: int, first: int, second: int, third: int) -> Key:
    start = ROOT + np.uint64(context << 32)
    return _joined(_joined(_joined(start, wide(first)), wide(second)), wide(third))


@uncounted
def _slot(shared: Slots, own: Slots, key: Key, found: Slots, context: int) -> None:
    found[context] = read(shared, own, key)


@uncounted
def find(shared: Slots, own: Slots, run: Codes, held: Codes, keys: Keys, found: Slots) -> None:
    """Copy out each context's slot. `held` counts each code in the run, whose end is given.

    `keys` is left with 0 for a context that is not to be counted.
    """
    last, second, third = back(run, 1), back(run, 2), back(run, 3)
    key, lag = ROOT, 0
    for context in range(CHAIN):
        while lag < _ORDERS[context]:
            lag += 1
            key = _joined(key, back(run, lag))
        keys[context] = key if context == 0 or _ORDERS[context - 1] <= len(run) else np.uint64(0)
    keys[_EMPTY] = _key(_EMPTY, 0, 0, 0)
    _slot(shared, own, keys[_EMPTY], found, wide(_EMPTY))
    _word_keys(run, _commonest(found[_EMPTY]), keys)
    _run_keys(run, held, keys)
    keys[_SKIP_2], keys[_SKIP_1] = _key(_SKIP_2, last, third, 0), _key(_SKIP_1, second, third, 0)
    keys[_SECOND_LAST] = _key(_SECOND_LAST, second, 0, 0)
    keys[_THIRD_LAST] = _key(_THIRD_LAST, third, 0, 0)
    keys[_FOURTH_LAST] = _key(_FOURTH_LAST, back(run, 4), 0, 0)
    keys[_BAG] = np.uint64(0)
    for lag in range(1, 5):
        keys[_BAG] += _key(_BAG, back(run, lag), 0, 0)
    for context in range(CONTEXTS):
        if _PARENT[context] >= 0 and found[_PARENT[context]]["total"] == 0:
            keys[context] = 0
        found[context]["total"] = found[context]["distinct"] = 0
        if keys[context]:
            _slot(shared, own, keys[context], found, context)


@helper
def _commonest(slot: Any) -> int:
    most, commonest = 0, BREAK
    for index in range(min(slot["distinct"], KEPT)):
        if slot["entries"][index] % COUNTS > most:
            commonest, most = divmod(wide(slot["entries"][index]), COUNTS)
    return commonest


@helper
def _word_keys(run: Codes, space: int, keys: Keys) -> None:
    key, lag = _key(_WORD, 0, 0, 0), 1
    for context in range(_WORD, _TWO_WORDS + 1):
        while lag <= min(len(run), _LONGEST_WORD) and back(run, lag) != space:
            key, lag = _joined(key, back(run, lag)), lag + 1
        keys[context] = key if lag <= _LONGEST_WORD else np.uint64(0)
        key, lag = _joined(key, space), lag + 1


@helper
def _run_keys(run: Codes, held: Codes, keys: Keys) -> None:
    """The contexts that look at all that the run has held."""
    last, repeats = back(run, 1), 1
    while repeats < len(run) and back(run, repeats + 1) == last:
        repeats += 1
    keys[_REPEAT] = _key(_REPEAT, last, repeats, back(run, repeats + 1))
    latest = earlier = wide(BREAK)
    for index in range(1, len(run)):
        if run[index - 1] == last:
            latest, earlier = wide(run[index]), latest
    keys[_FOLLOWERS] = _key(_FOLLOWERS, last, latest, earlier)
    for context in (_TIMES, _FIRST, _PLACE_AND_LAST, _SET_AND_LAST, _MULTISET, _SET, _PLACE):
        keys[context] = 0
    if len(run) < WINDOW:
        members = multiset = ROOT
        for code in run:
            if code >= 0:
                member = _joined(ROOT, wide(code))
                multiset += member
                # A count is negated at its first sight, and put back below.
                members += member * np.uint64(held[code] > 0)
                held[code] = -abs(held[code])
        for code in run:
            if code >= 0:
                held[code] = abs(held[code])
        keys[_SET], keys[_SET_AND_LAST] = _joined(members, -3), _joined(members, last)
        keys[_MULTISET] = _joined(_joined(multiset, last), last)
        keys[_TIMES] = _key(_TIMES, last, held[last] if last >= 0 else 0, 0)
        keys[_FIRST] = _key(_FIRST, last, back(run, max(len(run), 1)), 0)
        keys[_PLACE] = _key(_PLACE, len(run), 0, 0)
        keys[_PLACE_AND_LAST] = _key(_PLACE_AND_LAST, len(run), last, 0)


@uncounted
def count(shared: Slots, own: Slots, filled: Integers, keys: Keys, symbol: int, clock: int) -> None:
    """Move the symbol to the front in each context. If there is no room, the rarest goes."""
    for key in keys:
        if key == 0:
            continue
        slot = own[claim(shared, own, filled, key)]
        entries, kept = slot["entries"], min(wide(slot["distinct"]), KEPT)
        place = 0
        while place < kept and entries[place] // COUNTS != symbol:
            place += 1
        entry = wide(entries[place]) + 1 if place < kept else symbol * COUNTS + 1
        slot["streak"] = min(slot["streak"] + 1, _MOST_IN_BYTE) if place == 0 else 1
        slot["when"] = clock
        if place == kept:
            slot["distinct"] = min(slot["distinct"] + 1, _MOST_IN_BYTE)
        if place == KEPT:
            place = 0
            for index in range(KEPT):
                if entries[index] % COUNTS <= entries[place] % COUNTS:
                    place = index
        for index in range(place, 0, -1):
            entries[index] = entries[index - 1]
        entries[0] = entry
        slot["total"] += 1
        if entry % COUNTS == COUNTS - 1 or slot["total"] == 16 * COUNTS:
            slot["total"] //= 2
            for index in range(kept):
                entries[index] -= entries[index] % COUNTS // 2
