"""Kernels for `nextsym.models.counts.backoff`.

A context's node holds its total count, how many symbols have followed it, and the latest of
them. With two or more, each has a slot of its own, in a linked list.
"""

from typing import Any

import numpy as np

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.counts.backoff_gates import (
    CHANCE,
    COUNTED,
    DISCOUNT,
    ESCAPE,
    LATEST,
    MOST_LEVELS,
    REACH,
    STREAKS,
    UNMET,
    Gates,
    reaches,
    share_levels,
    train,
)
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

# For each entry of a stream, a row of other symbols that a negative one may end, and a row to fill
# with their probabilities.
Questions = tuple[Codes, Floats]

_NEW_LEVELS = 2  # how far past the longest known context one symbol adds nodes
_LEAST_GRADIENT = 1e-3  # smaller steps are not worth their time

# Once the table has this many keys, contexts of two or more symbols take no new successors.
MOST_KEYS = 8_000_000
TALLY = ROOT + np.uint64(1)  # the key of a slot that counts them, alike however the layers lie

OPEN = 0  # as an alphabet's size


def scratch() -> tuple[Slots, Floats, Integers]:
    """Three of the kernels' arguments: for each level, its node, its shares and its gates."""
    rows = MOST_LEVELS + 1
    return np.empty(rows, SLOT), np.empty((rows, 6)), np.empty((rows, 3), np.int64)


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
    """The probabilities of distinct symbols that have been seen, by these levels."""
    reach = reaches(shares, len(nodes))
    for level in range(len(nodes)):
        shares[level, UNMET] = nodes[level]["distinct"]
    for column, symbol in enumerate(asked):
        if symbol < 0:
            break
        chance = reach * base
        for level in range(len(nodes)):
            # Once all of a level's successors have been met, a look-up could only miss.
            count = _times_after(shared, own, nodes[level], symbol) if shares[level, UNMET] else 0
            if count == 0:
                break  # no longer context has seen it either
            shares[level, UNMET] -= 1
            latest = shares[level, LATEST] * (nodes[level]["latest"] == symbol)
            chance += shares[level, REACH] * (shares[level, COUNTED] * (count - DISCOUNT) + latest)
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
    chances = shares[:, CHANCE]
    offset = len(codes) - len(logs)
    while position < stop and has_room(own, filled, 3 * len(orders)):
        symbol = codes[position]
        if symbol < 0:
            position, streak = position + 1, 0
            continue
        known, levels = _find_contexts(shared, own, orders, codes, position, nodes)
        share_levels(gates, nodes, known, streak, shares, chosen)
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
                shares[level, COUNTED] * max(count - DISCOUNT, 0.0)
                + shares[level, LATEST] * is_latest
                + shares[level, ESCAPE] * chances[level]
            )
        logs[position - offset] = np.log(chances[known])
        reach = 1 / chances[known]
        for level in range(known - 1, -1, -1):
            here, is_latest = chances[level + 1], nodes[level]["latest"] == symbol
            # The chance of a new symbol must go on falling for as long as none comes.
            least = 0.0 if is_open and level == 0 else _LEAST_GRADIENT
            escaping = reach * shares[level, ESCAPE] * (chances[level] - here)
            train(gates, chosen, level, 0, escaping, least)
            repeating = reach * shares[level, LATEST] * (is_latest - here)
            train(gates, chosen, level, 1, repeating, _LEAST_GRADIENT)
            reach *= shares[level, ESCAPE]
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
        streak = min(streak + 1, STREAKS - 1) if foreseen else 0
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
    share_levels(gates, nodes, known, streak, shares, chosen)
    forecast = np.zeros((1, nodes[0]["distinct"] + 1 if alphabet_size == OPEN else alphabet_size))
    reach = reaches(shares, known)
    if known:
        counted = shares[0, REACH] * shares[0, COUNTED]
        for symbol in range(len(firsts)):
            forecast[0, symbol] = counted * max(firsts[symbol] - DISCOUNT, 0.0)
        for symbol in codes:
            if symbol >= 0:
                count = _times_after(shared, own, nodes[0], symbol)
                forecast[0, symbol] = counted * (count - DISCOUNT)
    for level in range(known):
        node, counted = nodes[level], shares[level, REACH] * shares[level, COUNTED]
        forecast[0, node["latest"]] += shares[level, REACH] * shares[level, LATEST]
        if level and node["distinct"] == 1:
            forecast[0, node["latest"]] += counted * (node["count"] - DISCOUNT)
        link = node["link"] if level else 0
        while link:
            entry = read(shared, own, successor(node["key"], link - 1))
            forecast[0, link - 1] += counted * (entry["count"] - DISCOUNT)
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
            counts[symbol] = -1
    for symbol in range(size):
        if counts[symbol] < 0:
            counts[symbol] = _times_after(shared, own, root, symbol)
    return counts


@kernel
def symbols_seen(shared: Slots, own: Slots) -> int:
    return int(read(shared, own, ROOT)["distinct"])
