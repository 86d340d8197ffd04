"""Kernels over counts of contexts, for `nextsym.models.counts.tree`.

A context's node holds its total count and a linked list of its successors, which have slots of
their own. A *path* is the keys of a position's contexts, from the empty one at level 0 to the
longest. A context cut short by a marker ends in a level for that marker.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import BREAK, MISSING, Codes, Floats
from nextsym.models.counts.branching import copy_flat, joined, room_after
from nextsym.models.counts.table import (
    ROOT,
    Key,
    Slots,
    claim,
    has_room,
    longer_context,
    read,
    successor,
    undo,
)

# `link` is 1 + the next symbol in the list, or −1 at its end. `odds` is the log likelihood ratio
# of splitting this context over stopping at it.
SLOT = np.dtype([("key", "u8"), ("count", "i4"), ("link", "i4"), ("odds", "f8")], align=True)

Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]


class Rule(NamedTuple):
    """The constants of a model. Kernels take them as a plain tuple, which is cheaper to pass."""

    alphabet_size: int
    depth: int
    lowest: int  # the shortest context counted
    pseudocount: float
    split_odds: float  # the prior log odds of splitting; infinite for a fixed order


Constants = tuple[int, int, int, float, float]


@inlined
def trace(codes: Codes, position: int, start: int, depth: int, keys: Keys) -> tuple[int, int]:
    """Fill in a position's path. Returns its last level, and the marker that ended it or 0."""
    key = keys[0] = ROOT
    for level in range(1, depth + 1):
        earlier = codes[position - level] if position - level >= start else BREAK
        key = keys[level] = longer_context(key, earlier)
        if earlier < 0:
            return level, earlier
    return depth, 0


@inlined
def _split_share(odds: float) -> tuple[float, float]:
    """The posterior chances of splitting and of stopping."""
    if odds > 700:
        return 1.0, 0.0
    against = np.exp(min(-odds, 700.0))
    return 1 / (1 + against), against / (1 + against)


@inlined
def claim_slots(shared: Slots, own: Slots, filled: Integers, context: Key, symbol: int) -> Any:
    """A context's node and its entry for the symbol, ready to be written."""
    node = own[claim(shared, own, filled, context)]
    entry = own[claim(shared, own, filled, successor(context, symbol))]
    if entry["link"] == 0:
        entry["link"] = node["link"] if node["link"] else -1
        node["link"] = symbol + 1
    return node, entry


@uncounted
def _count(
    shared: Slots,
    own: Slots,
    filled: Integers,
    rule: Constants,
    keys: Keys,
    last: int,
    marker: int,
    symbol: int,
    change: int,
) -> tuple[float, float]:
    """Add a symbol along a path, or with `change` −1 take it out.

    Returns its probability given all the other symbols: as predicted, with back-off, and as the
    joint distribution charges it.
    """
    alphabet_size, _, lowest, pseudocount, split_odds = rule
    predicted = charged = 1 / alphabet_size
    if marker < 0 and lowest > 0:
        return predicted, charged
    found = False
    for level in range(last, lowest - 1, -1):
        node, entry = claim_slots(shared, own, filled, keys[level], symbol)
        total = min(node["count"], node["count"] + change)
        count = min(entry["count"], entry["count"] + change)
        node["count"] += change
        entry["count"] += change
        here = (count + pseudocount) / (total + pseudocount * alphabet_size)
        split, stop = 1.0, 0.0
        if level == last:
            split, stop = 0.0, 1.0
        elif split_odds < np.inf and total > 0:
            gain = np.log(charged / here)
            split, stop = _split_share(split_odds + node["odds"] - (gain if change < 0 else 0.0))
            node["odds"] += change * gain
        charged = split * charged + stop * here
        predicted = split * predicted + stop * here if found else here
        found = total > 0 and not (level == last and marker == MISSING)
    return predicted, charged


@uncounted
def advance(
    shared: Slots,
    own: Slots,
    filled: Integers,
    rule: Constants,
    codes: Codes,
    position: int,
    stop: int,
    logs: Floats,
    charges: Floats,
    keys: Keys,
) -> int:
    """Count symbols until `stop` or a full table, and return the position reached.

    `logs` gets log probabilities and `charges` charges, aligned with the end of the codes.
    `keys` is scratch space for a path.
    """
    depth, lowest = rule[1], rule[2]
    offset = len(codes) - len(logs)
    while position < stop and has_room(own, filled, 2 * (depth - lowest + 1)):
        if codes[position] >= 0:
            last, marker = trace(codes, position, 0, depth, keys)
            predicted, charged = _count(
                shared, own, filled, rule, keys, last, marker, codes[position], 1
            )
            charge = charges[position - offset] = np.log(charged)
            logs[position - offset] = charge if predicted == charged else np.log(predicted)
        position += 1
    return position


@kernel
def next_path(rule: Constants, codes: Codes) -> Keys:
    """The path that predicts the symbol after the codes, from the lowest level counted."""
    depth, lowest = rule[1], rule[2]
    keys = np.empty(depth + 1, np.uint64)
    last, marker = trace(codes, len(codes), 0, depth, keys)
    if marker == MISSING or (marker < 0 and lowest > 0):
        last -= 1
    return keys[lowest : last + 1]


@inlined
def _weigh_levels(shared: Slots, own: Slots, rule: Constants, path: Keys, shares: Floats) -> None:
    """The prediction is Σ_level shares[level] · count(level, y) + shares[-1]."""
    alphabet_size, _, _, pseudocount, split_odds = rule
    for level in range(len(path)):
        shares[level] = 0.0
    shares[-1] = 1 / alphabet_size
    reaching, floor = 1.0, 0.0
    for level in range(len(path)):
        node = read(shared, own, path[level])
        deepest = level + 1 == len(path) or read(shared, own, path[level + 1])["count"] == 0
        split, stop = (0.0, 1.0) if deepest else _split_share(split_odds + node["odds"])
        shares[level] = reaching * stop / (node["count"] + pseudocount * alphabet_size)
        floor += shares[level] * pseudocount
        reaching *= split
        if deepest:
            shares[-1] = floor
            break


@kernel
def _combine(shared: Slots, own: Slots, path: Keys, shares: Floats, forecast: Floats) -> None:
    forecast[:] = shares[-1]
    for level in range(len(path)):
        link = read(shared, own, path[level])["link"] if shares[level] > 0 else 0
        while link > 0:
            entry = read(shared, own, successor(path[level], link - 1))
            forecast[link - 1] += shares[level] * entry["count"]
            link = entry["link"]


@kernel
def predict(shared: Slots, own: Slots, rule: Constants, codes: Codes) -> Floats:
    path = next_path(rule, codes)
    shares, forecast = np.empty(len(path) + 1), np.empty((1, rule[0]))
    _weigh_levels(shared, own, rule, path, shares)
    _combine(shared, own, path, shares, forecast[0])
    return forecast


@kernel
def branch(
    shared: Slots,
    own: Slots,
    filled: Integers,
    original: Slots,
    rule: Constants,
    recent: Codes,
    stream: Codes,
    pieces: Integers,
    logs: Floats,
    rows: Floats,
) -> None:
    """A `branching.Kernel` over a scratch table."""
    keys, room = np.empty(rule[1] + 1, np.uint64), room_after(recent, pieces)
    for index in range(len(pieces)):
        piece, start, stop = pieces[index, 0], pieces[index, 1], pieces[index, 2]
        codes = joined(room, len(recent), stream, start, stop)
        own_logs, charges = logs[0, start:stop], logs[1, start:stop]
        advance(shared, own, filled, rule, codes, len(recent), len(codes), own_logs, charges, keys)
        if len(rows):
            copy_flat(predict(shared, own, rule, codes), rows[piece])
        undo(own, filled, original)


@uncounted
def grow(
    shared: Slots,
    own: Slots,
    filled: Integers,
    rule: Constants,
    codes: Codes,
    path: Keys,
    stop: int,
    window: int,
    gains: Floats,
    shares: Floats,
    changes: Codes,
    keys: Keys,
) -> int:
    """Visit a block's windows from number `window` on, until the table is full.

    Window w begins at `stop` − 1 − w. Its new first symbol lengthens the contexts of the next
    few, which are taken out and counted again. `changes[w, level]` gets 1 + the symbol that left
    that level of `path`, and 1 + the one that joined. Returns the first window not visited.
    """
    depth, lowest = rule[1], rule[2]
    while window < len(gains) and has_room(own, filled, 6 * (depth - lowest + 1)):
        start = stop - 1 - window
        gain = 0.0
        # With one level counted, only the new symbol and the one it completes are affected.
        for position in range(start, min(start + depth + 1, len(codes)), max(lowest, 1)):
            symbol = codes[position]
            if symbol == BREAK or (symbol == MISSING and position > start):
                break
            for joins in range(position == start, 2 if symbol >= 0 else 0):
                last, marker = trace(codes, position, start + 1 - joins, depth, keys)
                change = 2 * joins - 1
                charged = _count(shared, own, filled, rule, keys, last, marker, symbol, change)[1]
                gain += change * np.log(charged)
                for level in range(max(position - start, lowest), last + 1):
                    if level - lowest < len(path) and keys[level] == path[level - lowest]:
                        changes[window, level - lowest, joins] = symbol + 1
        gains[window] = gain
        _weigh_levels(shared, own, rule, path, shares[window])
        window += 1
    return window


@kernel
def blend(
    shared: Slots,
    own: Slots,
    path: Keys,
    shares: Floats,
    changes: Codes,
    weights: Floats,
    forecast: Floats,
) -> None:
    """Weigh the counts at the block's end, then undo each change for the windows before it."""
    totals = np.zeros(len(path) + 1)
    undone = np.zeros(len(forecast))
    for window in range(len(weights)):
        for level in range(len(path)):
            left, joined = changes[window, level, 0], changes[window, level, 1]
            if left:
                undone[left - 1] += totals[level]
            if joined:
                undone[joined - 1] -= totals[level]
        for level in range(len(totals)):
            totals[level] += weights[window] * shares[window, level]
    _combine(shared, own, path, totals, forecast)
    for symbol in range(len(forecast)):
        forecast[symbol] += undone[symbol]
