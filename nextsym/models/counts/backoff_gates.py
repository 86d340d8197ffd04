"""How each level of back-off shares out its probability, and the gates that adjust that."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined
from nextsym.data.stream import Floats, Integers
from nextsym.models.counts.table import Slots

Gates = NDArray[np.float32]

MOST_LEVELS = 14
DISCOUNT = 0.75
_CONCENTRATION = 0.25
_RECENCY = 0.1
_RATE = 0.5
_INERTIA = 2.0
_GATE_RANGE = 1e3

# A gate is two multipliers, for backing off and for the latest symbol, and for each the sum of
# its squared gradients. A level's three gates come from three tables, laid end to end.
_BUCKETS, STREAKS, _DEPTHS = 8, 5, 4
_BY_COUNTS = MOST_LEVELS * _BUCKETS
_BY_STREAK = _BY_COUNTS + _DEPTHS * STREAKS * 2 * 2
_GATES = _BY_STREAK + _BUCKETS * _BUCKETS * 2
_BUCKET_OF = np.searchsorted([1, 2, 3, 5, 9, 20, 60], np.arange(62))

# Columns of the scratch array that describes the levels of one position.
COUNTED, LATEST, ESCAPE, CHANCE, REACH, UNMET = range(6)


def fresh_gates() -> Gates:
    return np.tile(np.array([1, 1, _INERTIA, _INERTIA], np.float32), (_GATES, 1))


@inlined
def _bucket(count: int) -> Any:
    return _BUCKET_OF[min(count, len(_BUCKET_OF) - 1)]


@inlined
def share_levels(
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
            _BY_COUNTS + ((depth * STREAKS + streak) * 2 + is_single) * 2 + agrees
        )
        third = chosen[level, 2] = (
            _BY_STREAK + (_bucket(total) * _BUCKETS + _bucket(shorter["distinct"])) * 2 + is_single
        )
        counted = total - DISCOUNT * distinct
        escape = _CONCENTRATION + DISCOUNT * distinct
        latest = 0.0 if is_single else _RECENCY * distinct
        escape *= gates[first, 0] * gates[second, 0] * gates[third, 0]
        latest *= gates[first, 1] * gates[second, 1] * gates[third, 1]
        scale = 1 / (counted + latest + escape)
        shares[level, COUNTED] = scale
        shares[level, LATEST] = latest * scale
        shares[level, ESCAPE] = escape * scale


@inlined
def train(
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
def reaches(shares: Floats, known: int) -> float:
    """Note the share of probability that reaches each level. Returns what passes them all."""
    reach = 1.0
    for level in range(known - 1, -1, -1):
        shares[level, REACH] = reach
        reach *= shares[level, ESCAPE]
    return reach
