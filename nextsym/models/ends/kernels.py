"""Kernels for `nextsym.models.ends.model`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.counts.table import (
    ROOT,
    Key,
    Slots,
    claim,
    has_room,
    longer_context,
    read,
    successor,
)

SLOT = np.dtype([("key", "u8"), ("stops", "i4"), ("goes", "i4")])

# What is known of the current run, laid out by the indices below.
Run: TypeAlias = Integers
_MOST_ORDER, _MOST_HELD, _MOST_LENGTH = 6, 24, 4096
_LENGTH, _DISTINCT, _SET, _REPEATS, _RECENT = range(5)
_HELD = _RECENT + _MOST_ORDER
_TIMES = _HELD + _MOST_HELD

# Each context refines an earlier one. In order: none; the last 1, 2, 3, 4 and 6 entries; the rough
# length and the exact one; then the last entry with the rough length, with how often the run has
# held it, and with the set of all that the run has held.
_PARENT = np.array([0, 0, 1, 2, 3, 4, 0, 6, 1, 1, 1])
_JOINT = len(_PARENT)  # one more context is all of those at once
CONTEXTS = _JOINT + 1
# In a shorter run, the context would only repeat its parent.
_LEAST_LENGTH = np.array([1, 1, 1, 2, 3, 4, 1, 4, 1, 1, 1])
_SHORT_RUN, _FEW_ENTRIES = 64, 1 << 14
_FIRST_WEIGHT = np.array([1, 1, 0.6, 0.4, 0.3, 0.3, 0.0, 0.1, 0.2, 0.2, 0.3])
_PRIOR = 0.5
_RATE = 0.2
_INERTIA = 4.0
_ENOUGH = 8  # sightings of its rarer outcome, after which the joint context has most of the say
_MOST_LOG_ODDS = 30.0

# A context has a weight for each size of its count, and for whether it saw stops, goes or both.
_SIZES = 6
_SIZE_OF = np.searchsorted([1, 3, 8, 30, 150], np.arange(152))
_CASES = 3 * _SIZES

# Columns of the scratch array that describes the contexts of one position.
_STOP, _GO, _LOG_ODDS, _INPUT = range(4)
_UNUSED = -1


def fresh_run() -> Run:
    run = np.zeros(_TIMES + _MOST_HELD, np.int64)
    run[_RECENT:_HELD] = BREAK
    return run


def fresh_weights() -> Floats:
    """Each weight, followed by the sum of its squared gradients."""
    weights = np.repeat(_FIRST_WEIGHT, _CASES)
    return np.column_stack((weights, np.full(len(weights), _INERTIA))).ravel()


def scratch() -> tuple[NDArray[np.uint64], Floats, Integers]:
    """The kernels' last three arguments: each context's key, estimate and weight's index."""
    return np.empty(CONTEXTS, np.uint64), np.empty((CONTEXTS, 4)), np.empty(CONTEXTS, np.int64)


@inlined
def _extend(run: Run, code: int) -> None:
    if code == BREAK:
        run[_LENGTH] = run[_DISTINCT] = run[_SET] = 0
        for index in range(_RECENT, _HELD):
            run[index] = BREAK
        return
    run[_LENGTH] += 1
    for index in range(_HELD - 1, _RECENT, -1):
        run[index] = run[index - 1]
    run[_RECENT] = code
    place = 0
    while place < run[_DISTINCT] and run[_HELD + place] != code:
        place += 1
    if place == _MOST_HELD:
        run[_REPEATS] = 0
        return
    if place == run[_DISTINCT]:
        run[_HELD + place], run[_TIMES + place] = code, 0
        run[_DISTINCT] += 1
        run[_SET] ^= np.int64(successor(ROOT, code) >> np.uint64(1))
    run[_TIMES + place] += 1
    run[_REPEATS] = min(run[_TIMES + place], 8)


@inlined
def _rough(length: int) -> int:
    """The length with only its two leading bits."""
    shift = 0
    while length >> shift > 3:
        shift += 1
    return length >> shift << shift


@inlined
def _key(context: int, parent: Key, run: Run) -> Key:
    if context <= 4:
        return longer_context(parent, run[_RECENT + context - 1])
    if context == 5:
        return longer_context(longer_context(parent, run[_RECENT + 4]), run[_RECENT + 5])
    if context == 7:
        detail = min(run[_LENGTH], _MOST_LENGTH)
    elif context == 9:
        detail = run[_REPEATS]
    elif context == 10:
        detail = run[_SET] >> 8 if run[_DISTINCT] < _MOST_HELD else 0
    else:
        detail = _rough(run[_LENGTH])
    return successor(parent, detail * 16 + context)


@uncounted
def _log_odds(
    shared: Slots, own: Slots, weights: Floats, run: Run, keys: Any, found: Floats, used: Integers
) -> float:
    """Of stopping here. The contexts that are not to be counted get a key of 0."""
    root = read(shared, own, ROOT)
    stops, goes = root["stops"] + 0.5, root["goes"] + 0.5
    keys[0], used[0] = ROOT, _UNUSED
    found[0, _STOP], found[0, _GO] = stops / (stops + goes), goes / (stops + goes)
    total = found[0, _LOG_ODDS] = np.log(stops / goes)
    # A context that is counted late misses goes, so with little data all are counted.
    is_short = run[_LENGTH] <= _SHORT_RUN
    is_early = is_short and stops + goes < _FEW_ENTRIES
    refined = 1  # a bit for each context whose children are counted
    joint, is_familiar = ROOT, True
    for context in range(1, _JOINT):
        parent = _PARENT[context]
        keys[context], used[context] = 0, _UNUSED
        if not refined >> parent & 1 or run[_LENGTH] < _LEAST_LENGTH[context]:
            continue
        keys[context] = _key(context, keys[parent], run)
        slot = read(shared, own, keys[context])
        count = int(slot["stops"] + slot["goes"])
        refined |= (is_early or slot["stops"] > 0 or (is_short and count > 1)) << context
        is_familiar &= refined >> context & 1 == 1
        joint = successor(joint, int(np.int64(keys[context] >> np.uint64(8))))
        if count == 0:
            continue
        # The parent counts for enough entries to hold `_PRIOR` of its rarer outcome.
        prior = _PRIOR / min(found[parent, _STOP], found[parent, _GO])
        stops = slot["stops"] + prior * found[parent, _STOP]
        goes = slot["goes"] + prior * found[parent, _GO]
        share = 1 / (stops + goes)
        found[context, _STOP], found[context, _GO] = stops * share, goes * share
        found[context, _LOG_ODDS] = np.log(stops / goes)
        found[context, _INPUT] = found[context, _LOG_ODDS] - found[parent, _LOG_ODDS]
        seen = (slot["stops"] > 0) + 2 * (slot["goes"] > 0) - 1
        size = _SIZE_OF[min(count, len(_SIZE_OF) - 1)]
        used[context] = 2 * (context * _CASES + 3 * size + seen)
        total += weights[used[context]] * found[context, _INPUT]
    keys[_JOINT], used[_JOINT] = 0, _UNUSED
    found[_JOINT, _STOP] = found[_JOINT, _GO] = 0.0
    if is_familiar:
        keys[_JOINT] = joint
        slot = read(shared, own, joint)
        found[_JOINT, _STOP], found[_JOINT, _GO] = slot["stops"], slot["goes"]
    return float(min(max(total, -_MOST_LOG_ODDS), _MOST_LOG_ODDS))


@inlined
def _calibrated(odds: float, stops: float, goes: float) -> float:
    """The odds of stopping, moved towards the joint context's own counts."""
    if stops == 0 or goes == 0:
        return odds
    kept = float(np.exp(-((min(stops, goes) / _ENOUGH) ** 2)))
    each = (1 - kept) * (1 + odds) / (stops + goes)
    return (kept * odds + each * stops) / (kept + each * goes)


@uncounted
def _learn(
    shared: Slots,
    own: Slots,
    filled: Integers,
    weights: Floats,
    run: Run,
    code: int,
    keys: Any,
    found: Floats,
    used: Integers,
) -> float:
    """Learn one entry, and return the log chance of its stopping or going on."""
    log_chance = 0.0
    if run[_LENGTH]:
        odds = np.exp(_log_odds(shared, own, weights, run, keys, found, used))
        error = (1.0 if code == BREAK else -odds) / (1 + odds)
        odds = _calibrated(odds, found[_JOINT, _STOP], found[_JOINT, _GO])
        log_chance = -np.log1p(1 / odds if code == BREAK else odds)
        for context in range(CONTEXTS):
            if keys[context]:
                place = claim(shared, own, filled, keys[context])
                own[place]["stops"] += code == BREAK
                own[place]["goes"] += code != BREAK
            index = used[context]
            if index != _UNUSED:
                gradient = error * found[context, _INPUT]
                weights[index + 1] += gradient * gradient
                weights[index] += _RATE * gradient / np.sqrt(weights[index + 1])
    else:
        for context in range(CONTEXTS):
            keys[context] = 0
    _extend(run, code)
    return log_chance


@uncounted
def advance(
    shared: Slots,
    own: Slots,
    filled: Integers,
    weights: Floats,
    run: Run,
    codes: Codes,
    logs: Floats,
    keys: Any,
    found: Floats,
    used: Integers,
) -> int:
    """Returns how many entries were learned before the table ran out of room."""
    for position in range(len(codes)):
        if not has_room(own, filled, CONTEXTS):
            return position
        code = codes[position]
        logs[position] = _learn(shared, own, filled, weights, run, code, keys, found, used)
    return len(codes)


@uncounted
def predict(
    shared: Slots,
    own: Slots,
    weights: Floats,
    run: Run,
    row: Floats,
    keys: Any,
    found: Floats,
    used: Integers,
) -> None:
    """Write the chances of going on and of stopping to `row`."""
    odds = 0.0
    if run[_LENGTH]:
        odds = np.exp(_log_odds(shared, own, weights, run, keys, found, used))
        odds = _calibrated(odds, found[_JOINT, _STOP], found[_JOINT, _GO])
    row[0], row[1] = 1 / (1 + odds), odds / (1 + odds)


@kernel
def branch(
    shared: Slots,
    own: Slots,
    filled: Integers,
    weights: Floats,
    run: Run,
    codes: Codes,
    bounds: Integers,
    logs: Floats,
    rows: Floats,
    keys: Any,
    found: Floats,
    used: Integers,
) -> int:
    """Learn each piece and take its counts back. Returns how many pieces there was room for."""
    piece_weights, piece_run = weights.copy(), run.copy()
    counted = np.empty(CONTEXTS * np.diff(bounds).max(), np.uint64)
    for piece in range(len(bounds) - 1):
        if not has_room(own, filled, CONTEXTS * (bounds[piece + 1] - bounds[piece])):
            return piece
        for index in range(len(weights)):
            piece_weights[index] = weights[index]
        for index in range(len(run)):
            piece_run[index] = run[index]
        count = 0
        for position in range(bounds[piece], bounds[piece + 1]):
            logs[position] = _learn(
                shared, own, filled, piece_weights, piece_run, codes[position], keys, found, used
            )
            for context in range(CONTEXTS):
                counted[count] = keys[context]
                count += keys[context] != 0
        predict(shared, own, piece_weights, piece_run, rows[piece], keys, found, used)
        for index in range(count):
            place = claim(shared, own, filled, counted[index])
            own[place]["goes"] -= 1
    return len(bounds) - 1
