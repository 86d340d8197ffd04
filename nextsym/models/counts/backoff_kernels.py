"""Kernels for `nextsym.models.counts.backoff`.

A context's node holds its total count, how many symbols have followed it, and the latest of
them. With two or more, each has a slot of its own, in a linked list.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Floats
from nextsym.models.counts.branching import copy_flat, joined, room_after
from nextsym.models.counts.table import (
    ROOT,
    Slots,
    claim,
    has_room,
    longer_context,
    read,
    successor,
    undo,
)

# `link` is 1 + the next symbol in the list, or 0 at its end.
SLOT = np.dtype(
    [("key", "u8"), ("count", "i4"), ("link", "i4"), ("distinct", "i4"), ("latest", "i4")],
    align=True,
)

Integers = NDArray[np.int64]
Keys = NDArray[np.uint64]
Gates = NDArray[np.float32]
# For each entry of a stream, a row of other symbols that a negative one may end, and a row to fill
# with their probabilities.
Questions = tuple[Codes, Floats]

MOST_LEVELS = 14
_NEW_LEVELS = 2  # how far past the longest known context one symbol adds nodes
_DISCOUNT = 0.75
_CONCENTRATION = 0.25
_RECENCY = 0.1
_RATE = 0.5
_INERTIA = 2.0
_GATE_RANGE = 1e3
_LEAST_GRADIENT = 1e-3  # smaller steps are not worth their time

# Once the table has this many keys, contexts of two or more symbols take no new successors.
MOST_KEYS = 8_000_000
TALLY = ROOT + np.uint64(1)  # the key of a slot that counts them, alike however the layers lie

OPEN = 0  # as an alphabet's size

# A gate is two multipliers, for backing off and for the latest symbol, and for each the sum of
# its squared gradients. A level's three gates come from three tables, laid end to end.
_BUCKETS, _STREAKS, _DEPTHS = 8, 5, 4
_BY_COUNTS = MOST_LEVELS * _BUCKETS
_BY_STREAK = _BY_COUNTS + _DEPTHS * _STREAKS * 2 * 2
_GATES = _BY_STREAK + _BUCKETS * _BUCKETS * 2
_BUCKET_OF = np.searchsorted([1, 2, 3, 5, 9, 20, 60], np.arange(62))

# Columns of the scratch array that describes the levels of one position.
_COUNTED, _LATEST, _ESCAPE, _CHANCE, _REACH = range(5)


def fresh_gates() -> Gates:
    return np.tile(np.array([1, 1, _INERTIA, _INERTIA], np.float32), (_GATES, 1))


def scratch() -> tuple[Slots, Floats, Integers]:
    """The kernels' last three arguments: for each level, its node, its shares and its gates."""
    rows = MOST_LEVELS + 1
    return np.empty(rows, SLOT), np.empty((rows, 5)), np.empty((rows, 3), np.int64)


@inlined
def _bucket(count: int) -> Any:
    return _BUCKET_OF[min(count, len(_BUCKET_OF) - 1)]


@inlined
def _find_contexts(
    shared: Slots, own: Slots, orders: Integers, codes: Codes, position: int, nodes: Slots
) -> tuple[int, int]:
    """Copy out a position's nodes, shortest first. Returns how many exist, and how many to keep."""
    key, order, ended = ROOT, 0, False
    known = levels = 0
    while levels < min(len(orders), known + _NEW_LEVELS) and not ended:
        while order < orders[levels] and not ended:
            order += 1
            earlier = codes[position - order] if position >= order else BREAK
            key = longer_context(key, earlier)
            ended = earlier < 0
        if known == levels:
            nodes[levels] = read(shared, own, key)
            known += nodes[levels]["count"] > 0
        nodes[levels]["key"] = key
        levels += 1
    return known, levels


@inlined
def _share_levels(
    gates: Gates, nodes: Slots, known: int, streak: int, shares: Floats, chosen: Integers
) -> None:
    """How each level splits its probability: by counts, to its latest symbol, and backing off."""
    for level in range(known):
        node, shorter = nodes[level], nodes[max(level - 1, 0)]
        total, distinct = node["count"], node["distinct"]
        is_single = distinct == 1
        agrees = node["latest"] == shorter["latest"]
        depth = min(known - 1 - level, _DEPTHS - 1)
        spread = _bucket(total if is_single else distinct)
        first = chosen[level, 0] = level * _BUCKETS + (
            min(spread, 2) if is_single else min(spread + 2, 7)
        )
        second = chosen[level, 1] = (
            _BY_COUNTS + ((depth * _STREAKS + streak) * 2 + is_single) * 2 + agrees
        )
        third = chosen[level, 2] = (
            _BY_STREAK + (_bucket(total) * _BUCKETS + _bucket(shorter["distinct"])) * 2 + is_single
        )
        counted = total - _DISCOUNT * distinct
        escape = _CONCENTRATION + _DISCOUNT * distinct
        latest = 0.0 if is_single else _RECENCY * distinct
        escape *= gates[first, 0] * gates[second, 0] * gates[third, 0]
        latest *= gates[first, 1] * gates[second, 1] * gates[third, 1]
        scale = 1 / (counted + latest + escape)
        shares[level, _COUNTED] = scale
        shares[level, _LATEST] = latest * scale
        shares[level, _ESCAPE] = escape * scale


@inlined
def _train(
    gates: Gates, chosen: Integers, level: int, column: int, gradient: float, least: float
) -> None:
    """One AdaGrad step on the logarithms of a level's multipliers."""
    if abs(gradient) > least:
        for table in range(3):
            gate = chosen[level, table]
            gates[gate, column + 2] += gradient * gradient
            step = np.float32(0.5 * _RATE * gradient) / np.sqrt(gates[gate, column + 2])
            value = gates[gate, column] * (np.float32(1) + step) / (np.float32(1) - step)
            gates[gate, column] = min(max(value, 1 / _GATE_RANGE), _GATE_RANGE)


@inlined
def _add_successor(
    shared: Slots, own: Slots, filled: Integers, node: Any, symbol: int, count: int
) -> None:
    entry = own[claim(shared, own, filled, successor(node["key"], symbol))]
    if entry["count"] == 0:
        entry["link"] = node["link"]
        node["link"] = symbol + 1
    entry["count"] += count


@inlined
def _count(
    shared: Slots, own: Slots, filled: Integers, key: Any, symbol: int, is_new: bool
) -> None:
    node = own[claim(shared, own, filled, key)]
    if node["distinct"] == 1 and is_new:
        _add_successor(shared, own, filled, node, node["latest"], node["count"])
    node["distinct"] += is_new
    if node["distinct"] > 1:
        _add_successor(shared, own, filled, node, symbol, 1)
    node["count"] += 1
    node["latest"] = symbol


@inlined
def _times_after(shared: Slots, own: Slots, node: Any, symbol: int) -> Any:
    if node["distinct"] == 1:
        return node["count"] * (node["latest"] == symbol)
    return read(shared, own, successor(node["key"], symbol))["count"]


@inlined
def _reaches(shares: Floats, known: int) -> float:
    """Note the share of probability that reaches each level. Returns what passes them all."""
    reach = 1.0
    for level in range(known - 1, -1, -1):
        shares[level, _REACH] = reach
        reach *= shares[level, _ESCAPE]
    return reach


@uncounted
def _answer(
    shared: Slots,
    own: Slots,
    nodes: Slots,
    shares: Floats,
    base: float,
    asked: Codes,
    answers: Floats,
) -> None:
    """The probabilities of symbols that have been seen, by these levels."""
    reach = _reaches(shares, len(nodes))
    for column, symbol in enumerate(asked):
        if symbol < 0:
            break
        chance = reach * base
        for level in range(len(nodes)):
            count = _times_after(shared, own, nodes[level], symbol)
            if count == 0:
                break  # no longer context has seen it either
            latest = shares[level, _LATEST] * (nodes[level]["latest"] == symbol)
            chance += shares[level, _REACH] * (
                shares[level, _COUNTED] * (count - _DISCOUNT) + latest
            )
        answers[column] = chance


@uncounted
def advance(
    shared: Slots,
    own: Slots,
    filled: Integers,
    gates: Gates,
    orders: Integers,
    alphabet_size: int,
    codes: Codes,
    position: int,
    stop: int,
    streak: int,
    logs: Floats,
    nodes: Slots,
    shares: Floats,
    chosen: Integers,
    questions: Questions,
) -> tuple[int, int]:
    """Learn symbols until `stop` or a full table. Returns the position reached and the streak.

    `logs` gets the log probabilities, aligned with the end of the codes, as the questions are.
    """
    asked, answers = questions
    chances = shares[:, _CHANCE]
    offset = len(codes) - len(logs)
    while position < stop and has_room(own, filled, 3 * len(orders)):
        symbol = codes[position]
        if symbol < 0:
            position, streak = position + 1, 0
            continue
        known, levels = _find_contexts(shared, own, orders, codes, position, nodes)
        _share_levels(gates, nodes, known, streak, shares, chosen)
        # The empty context's successors are all the symbols seen, so their number is a new code.
        is_open = alphabet_size == OPEN
        if asked.shape[1]:
            base, row = 0.0 if is_open else 1 / alphabet_size, position - offset
            _answer(shared, own, nodes[:known], shares, base, asked[row], answers[row])
        chances[0] = symbol == nodes[0]["distinct"] if is_open else 1 / alphabet_size
        longest_match = -1
        for level in range(known):
            is_latest = nodes[level]["latest"] == symbol
            count = (
                _times_after(shared, own, nodes[level], symbol) if longest_match == level - 1 else 0
            )
            longest_match = level if count else longest_match
            chances[level + 1] = (
                shares[level, _COUNTED] * max(count - _DISCOUNT, 0.0)
                + shares[level, _LATEST] * is_latest
                + shares[level, _ESCAPE] * chances[level]
            )
        logs[position - offset] = np.log(chances[known])
        reach = 1 / chances[known]
        for level in range(known - 1, -1, -1):
            here, is_latest = chances[level + 1], nodes[level]["latest"] == symbol
            # The chance of a new symbol must go on falling for as long as none comes.
            least = 0.0 if is_open and level == 0 else _LEAST_GRADIENT
            escaping = reach * shares[level, _ESCAPE] * (chances[level] - here)
            _train(gates, chosen, level, 0, escaping, least)
            repeating = reach * shares[level, _LATEST] * (is_latest - here)
            _train(gates, chosen, level, 1, repeating, _LEAST_GRADIENT)
            reach *= shares[level, _ESCAPE]
        tally = own[claim(shared, own, filled, TALLY)]
        if tally["count"] >= MOST_KEYS:
            levels = min(levels, max(longest_match + 1, 2))
        else:
            for level in range(longest_match + 1, levels):
                tally["count"] += 1 + (level < known and nodes[level]["distinct"] == 1)
        # As in Kneser–Ney smoothing, a context counts only what longer ones had not seen.
        for level in range(max(longest_match, 0), levels):
            _count(shared, own, filled, nodes[level]["key"], symbol, level > longest_match)
        if longest_match > 0:
            own[claim(shared, own, filled, nodes[longest_match - 1]["key"])]["latest"] = symbol
        foreseen = known > 0 and nodes[known - 1]["latest"] == symbol
        streak = min(streak + 1, _STREAKS - 1) if foreseen else 0
        position += 1
    return position, streak


@kernel
def predict(
    shared: Slots,
    own: Slots,
    gates: Gates,
    orders: Integers,
    alphabet_size: int,
    codes: Codes,
    streak: int,
    nodes: Slots,
    shares: Floats,
    chosen: Integers,
    firsts: Codes,
) -> Floats:
    """`firsts` are the empty context's counts, which may be out of date for these codes alone."""
    known, _ = _find_contexts(shared, own, orders, codes, len(codes), nodes)
    _share_levels(gates, nodes, known, streak, shares, chosen)
    forecast = np.zeros((1, nodes[0]["distinct"] + 1 if alphabet_size == OPEN else alphabet_size))
    reach = _reaches(shares, known)
    if known:
        counted = shares[0, _REACH] * shares[0, _COUNTED]
        for symbol in range(len(firsts)):
            forecast[0, symbol] = counted * max(firsts[symbol] - _DISCOUNT, 0.0)
        for symbol in codes:
            if symbol >= 0:
                count = _times_after(shared, own, nodes[0], symbol)
                forecast[0, symbol] = counted * (count - _DISCOUNT)
    for level in range(known):
        node, counted = nodes[level], shares[level, _REACH] * shares[level, _COUNTED]
        forecast[0, node["latest"]] += shares[level, _REACH] * shares[level, _LATEST]
        if level and node["distinct"] == 1:
            forecast[0, node["latest"]] += counted * (node["count"] - _DISCOUNT)
        link = node["link"] if level else 0
        while link:
            entry = read(shared, own, successor(node["key"], link - 1))
            forecast[0, link - 1] += counted * (entry["count"] - _DISCOUNT)
            link = entry["link"]
    if alphabet_size == OPEN:
        forecast[0, -1] = reach
    for symbol in range(alphabet_size):
        forecast[0, symbol] += reach / alphabet_size
    return forecast


@kernel
def branch(
    shared: Slots,
    own: Slots,
    filled: Integers,
    original: Slots,
    gates: Gates,
    orders: Integers,
    alphabet_size: int,
    recent: Codes,
    first_streak: int,
    nodes: Slots,
    shares: Floats,
    chosen: Integers,
    firsts: Codes,
    stream: Codes,
    questions: Questions,
    pieces: Integers,
    logs: Floats,
    rows: Floats,
) -> None:
    """A `branching.Kernel` over a scratch table."""
    room, own_gates = room_after(recent, pieces), np.empty(gates.shape, np.float32)
    for index in range(len(pieces)):
        piece, start, stop = pieces[index, 0], pieces[index, 1], pieces[index, 2]
        codes = joined(room, len(recent), stream, start, stop)
        copy_flat(gates, own_gates)
        _, streak = advance(
            shared,
            own,
            filled,
            own_gates,
            orders,
            alphabet_size,
            codes,
            len(recent),
            len(codes),
            first_streak,
            logs[0, start:stop],
            nodes,
            shares,
            chosen,
            (questions[0][start:stop], questions[1][start:stop]),
        )
        for position in range(start, stop):
            logs[1, position] = logs[0, position]
        if len(rows):
            forecast = predict(
                shared,
                own,
                own_gates,
                orders,
                alphabet_size,
                codes,
                streak,
                nodes,
                shares,
                chosen,
                firsts,
            )
            copy_flat(forecast, rows[piece])
        undo(own, filled, original)


@kernel
def first_counts(shared: Slots, own: Slots, before: Codes, codes: Codes) -> Codes:
    """The empty context's count of each symbol, given those before it learned the codes."""
    size = len(before)
    for symbol in codes:
        size = max(size, symbol + 1)
    counts, root = np.zeros(size, np.int32), read(shared, own, ROOT)
    for symbol in range(len(before)):
        counts[symbol] = before[symbol]
    for symbol in codes:
        if symbol >= 0:
            counts[symbol] = _times_after(shared, own, root, symbol)
    return counts


@kernel
def symbols_seen(shared: Slots, own: Slots) -> int:
    return int(read(shared, own, ROOT)["distinct"])
