"""Counting a long stream in batches, where no symbol's own probability is wanted.

The evidence ignores order, so all occurrences of a context and symbol can be added at once.
"""

from math import lgamma

import numpy as np

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import Codes
from nextsym.models.counts.table import Slots, has_room
from nextsym.models.counts.tree_kernels import Constants, Integers, Keys, claim_slots, trace


@kernel
def batches(codes: Codes, first: int, alphabet_size: int, depth: int) -> Integers:
    """Rows of a position and how many from `first` on have its symbol and context."""
    cells = alphabet_size ** (depth + 1)
    counts, examples = np.zeros(cells, np.int64), np.empty(cells, np.int64)
    rows = np.empty((len(codes), 2), np.int64)
    used = cell = unbroken = 0
    for position in range(len(codes)):
        if codes[position] < 0:
            cell = unbroken = 0
            continue
        unbroken += 1
        cell = cell * alphabet_size + codes[position]
        if unbroken > depth + 1:
            cell -= cells * codes[position - depth - 1]
        if position < first:
            continue
        if unbroken > depth:
            counts[cell] += 1
            examples[cell] = position
        else:  # an incomplete context is a batch of its own
            rows[used, 0], rows[used, 1] = position, 1
            used += 1
    for seen in np.flatnonzero(counts):
        rows[used, 0], rows[used, 1] = examples[seen], counts[seen]
        used += 1
    return rows[:used]


@inlined
def _log_rising(base: float, count: int) -> float:
    return lgamma(base + count) - lgamma(base)


@uncounted
def add(
    shared: Slots,
    own: Slots,
    filled: Integers,
    rule: Constants,
    codes: Codes,
    rows: Integers,
    keys: Keys,
) -> tuple[int, float]:
    """Add batches until the table is full. Returns how many, and their gain in log evidence."""
    alphabet_size, depth, lowest, pseudocount, split_odds = rule
    done, total = 0, 0.0
    while done < len(rows) and has_room(own, filled, 2 * (depth - lowest + 1)):
        position, count = rows[done, 0], rows[done, 1]
        last, marker = trace(codes, position, 0, depth, keys)
        gain = -count * np.log(alphabet_size)
        for level in range(-1 if marker < 0 and lowest > 0 else last, lowest - 1, -1):
            node, entry = claim_slots(shared, own, filled, keys[level], codes[position])
            here = _log_rising(entry["count"] + pseudocount, count)
            here -= _log_rising(node["count"] + pseudocount * alphabet_size, count)
            node["count"] += count
            entry["count"] += count
            if level == last:
                gain = here
            elif split_odds < np.inf:
                odds = split_odds + node["odds"]
                node["odds"] += gain - here
                gain = np.logaddexp(odds + gain, here) - np.logaddexp(odds, 0.0)
        done, total = done + 1, total + gain
    return done, total
