"""What the exact program will take, and how far float64 carries it.

The dense table's size follows from the symbol counts. The sparse table's also depends on their
order, so it is estimated: it is at most the number of paths, and at most a box of free counts,
and a smooth minimum of the two was fitted to tables of 2 to 16 states on random data.
`python -m benchmarks.exact_hmm` compares these estimates with measurements.
"""

from collections.abc import Callable
from functools import lru_cache
from math import exp, factorial, inf, lgamma, log, log2, sqrt
from typing import NamedTuple

import numpy as np

from nextsym.core.contract import Cost, Purpose
from nextsym.data.stream import Shape
from nextsym.models.hmm.exact.lanes import LANES
from nextsym.models.hmm.exact.reading import LONGEST, Priors
from nextsym.models.hmm.priors import RowPrior

_USABLE_BITS = 900
_CALL_SECONDS = 5e-5
_CALL_BYTES = 1e5
# Past e to this power the answer is "never" anyway, and exp would overflow.
_LARGEST_LOG = 300.0

# The fit: how the box grows with moves, relabellings and runs, and how sharp the minimum is.
_SWITCHES, _NAMES, _CELL_ENDS, _CHAIN_ENDS, _SHARPNESS = 0.53, -0.78, 1.95, 1.1, 0.31


class _Step(NamedTuple):
    """The work at one length."""

    advance: float  # seconds for one symbol
    read: float
    move: float  # seconds to make room, once for each call
    bytes: float


def longest_in_range(states: int, priors: tuple[RowPrior, ...]) -> int:
    """The most symbols for which nothing that matters overflows or underflows.

    Path counts reach kⁿ and a path's probability falls to k⁻ⁿ. A pseudocount β < 1 moves the
    latter by a further factor β for each count that is in use. What is left of float64's 1,022
    bits covers the polynomial factors and 53 bits of precision.
    """
    smallest = min(1.0, *(min(prior.transition, prior.emission) for prior in priors))
    per_symbol, per_count = log2(max(states, 2)), -log2(smallest)
    each_in_use = (_USABLE_BITS - (states**2 + states) * per_count) / per_symbol
    two_per_symbol = _USABLE_BITS / (per_symbol + 2 * per_count)
    return min(int(max(each_in_use, two_per_symbol)), LONGEST)


def estimate(states: int, shape: Shape, priors: Priors, purpose: Purpose) -> Cost:
    counts = [*shape.counts[shape.counts > 0].tolist(), shape.missing]
    if shape.length == 0:
        return Cost(_CALL_SECONDS, _CALL_BYTES, _CALL_SECONDS)
    size = _dense if states == 2 and not shape.breaks else _sparse
    # Seen from the end, work shrinks geometrically as a share of each symbol is taken away.
    shrink = max(1 - 1 / shape.length, 0.5)
    last, earlier = (
        size(states, [count * part for count in counts], shape.breaks * part, priors)
        for part in (1.0, shrink)
    )

    def in_all(seconds: Callable[[_Step], float]) -> float:
        return seconds(last) / (1 - shrink * min(seconds(earlier) / seconds(last), 1.0))

    reading = last.read if purpose == "predict" else in_all(lambda step: step.read)
    seconds = _CALL_SECONDS + last.move + in_all(lambda step: step.advance) + reading
    if seconds > exp(_LARGEST_LOG / 2):
        return Cost(inf, inf, inf)
    step_seconds = _CALL_SECONDS + 2 * (last.move + last.advance) + last.read
    return Cost(seconds, _CALL_BYTES + last.bytes, step_seconds)


def _fold(groups: float, states: int, slots: int, priors: Priors) -> tuple[float, float]:
    """The seconds and bytes that `reading.fold` and its input take."""
    entries = states * slots
    nanoseconds = (len(priors.emission) + 1) * 0.4 * entries + len(priors.weight) * 0.3 * states
    return 1e-9 * groups * nanoseconds, groups * (2 * entries + 8 * states * len(priors.transition))


def _dense(states: int, counts: list[float], _breaks: float, priors: Priors) -> _Step:
    length, slots, kinds = sum(counts), len(counts), len(priors.transition)
    rows = exp(min(sum(log(count + 1) for count in counts), _LARGEST_LOG))
    # |w| is a sum of uniform variables, and a row is as long as |w| is far from 0 and n.
    spread = sqrt(sum(count * (count + 2) for count in counts) / 12)
    vectors = 2 * rows * (max(length / 2 - 0.83 * spread, 0) / LANES + 0.6)
    fold_seconds, fold_bytes = _fold(rows, states, slots, priors)
    return _Step(
        advance=1e-9 * (0.8 * vectors + 2.5 * (slots - 1) * rows),
        read=1e-9
        * (vectors + 4 * slots * rows + kinds * (0.6 * vectors + 4 * rows + 2 * length**2))
        + fold_seconds,
        move=1e-9 * (8 * vectors + (10 + 2 * slots) * rows),
        bytes=8 * LANES * vectors + (32 + 2 * slots) * rows + fold_bytes + 4 * kinds * length**2,
    )


def _sparse(states: int, counts: list[float], breaks: float, priors: Priors) -> _Step:
    groups, chains, cells = _sparse_sizes(states, counts, breaks)
    slots, kinds = len(counts), len(priors.transition)
    records = groups * states * slots + chains * states**2
    fold_seconds, fold_bytes = _fold(groups, states, slots, priors)
    weighing = 0.7 * cells * states + chains * (20 + 0.4 * states**2)
    # Look-ups slow down as their tables leave the cache.
    crowding = 1 + min((groups + chains) / 5e5, 1.5)
    return _Step(
        advance=2.5e-5 + 1e-9 * (crowding * (4 * cells + 50 * (groups + chains)) + records),
        read=1e-5 + 1e-9 * kinds * weighing + fold_seconds,
        move=0.0,
        bytes=20 * cells + 3 * records + (24 + 8 * kinds * states) * chains + fold_bytes,
    )


def _sparse_sizes(states: int, counts: list[float], breaks: float) -> tuple[float, float, float]:
    """About how many groups, chains and cells there are."""
    length = sum(counts)
    moves = max(length - 1 - breaks, 0)
    paths = _log_paths(states, length)
    emissions = sum(_log_splits(count, states) for count in counts)
    visits = _log_splits(length, states)
    switches = _log_splits(_SWITCHES * moves, (states - 1) ** 2 + 1) + _NAMES * lgamma(states + 1)
    ends = _log_splits(min(breaks, moves), states)

    def at_most_paths(box: float) -> float:
        smooth = -np.logaddexp(-_SHARPNESS * paths, -_SHARPNESS * box) / _SHARPNESS
        return exp(min(smooth, _LARGEST_LOG))

    chains = at_most_paths(visits + switches + _CHAIN_ENDS * ends)
    cells = at_most_paths(emissions + switches + _CELL_ENDS * ends)
    groups = min(exp(min(emissions - lgamma(states + 1) / 2, _LARGEST_LOG)), cells)
    return groups, chains, cells


def _log_splits(total: float, parts: int) -> float:
    """log of the number of ways to write a total as a sum of so many parts."""
    return lgamma(total + parts) - lgamma(total + 1) - lgamma(parts)


def _log_paths(states: int, length: float) -> float:
    """log of the number of paths up to relabelling, a sum of Stirling numbers."""
    terms = (weight * (used / states) ** length for used, weight in _stirling_weights(states))
    return length * log(states) + log(sum(terms))


@lru_cache
def _stirling_weights(states: int) -> list[tuple[int, float]]:
    return [
        (used, sum((-1) ** m / factorial(m) for m in range(states - used + 1)) / factorial(used))
        for used in range(1, states + 1)
    ]
