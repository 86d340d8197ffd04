"""Looking ahead, by walking the tree of a state's futures.

Each branch is either weighted by its probability, which is exact, or shared out among a number
of rollouts. Rollouts with the same beginning share its states, and each contributes whole
distributions rather than its draws, so their error is less than that of counting outcomes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nextsym.core.contract import State, Tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Floats

# Shares a branch's weight among the next symbols, given their probabilities.
Split: TypeAlias = Callable[[float, Floats], Floats]


@dataclass(frozen=True, slots=True)
class Outlook:
    """Arrays of shape (steps, ℓ), and each step's largest standard error if it was sampled."""

    distributions: Floats
    occurred: Floats
    standard_errors: Floats | None = None


def branch_count(alphabet_size: int, steps: int, rollouts: int) -> int:
    """The most branches that a walk visits."""
    # Past 64 levels any tree has more branches than there are rollouts.
    levels = min(steps, 64)
    first = sum(min(alphabet_size**level, rollouts) for level in range(levels))
    return first + (steps - levels) * rollouts


def is_enumerated(alphabet_size: int, steps: int, rollouts: int) -> bool:
    """Whether visiting every future costs at most about twice as much as the rollouts."""
    return steps <= 64 and alphabet_size ** (steps - 1) <= 4 * rollouts


def _walk(
    state: State[Forecast], steps: int, weight: float, split: Split, tick: Tick
) -> Iterator[tuple[list[int], float, Floats]]:
    """Depth first. Yields each branch's symbols, its weight and its next distribution."""
    path: list[int] = []
    pending: list[tuple[State[Forecast], int, int, float, bool]] = []
    state, whole, finished = state.rollout_copy(), weight * steps, 0.0
    while True:
        probabilities = state.predict().probabilities
        yield path, weight, probabilities
        finished += weight
        tick(min(finished / whole, 1.0))
        if len(path) + 1 < steps:
            shares = split(weight, probabilities)
            # The heaviest is taken last and keeps the state, so few states are alive at once.
            symbols = sorted(np.flatnonzero(shares).tolist(), key=lambda symbol: -shares[symbol])
            pending += [(state, len(path), y, shares[y], y == symbols[0]) for y in symbols]
        if not pending:
            return
        state, depth, symbol, weight, is_last = pending.pop()
        state = state if is_last else state.rollout_copy()
        state.absorb(np.array([symbol], np.int32))
        path[depth:] = [symbol]


def _drawing(generator: np.random.Generator) -> Split:
    def draw(count: float, chances: Floats) -> Floats:
        return generator.multinomial(int(count), chances / chances.sum()).astype(np.float64)

    return draw


def look_ahead(state: State[Forecast], steps: int, rollouts: int, seed: int, tick: Tick) -> Outlook:
    if formula := state.look_ahead(steps, tick):
        return Outlook(*formula)
    size = len(state.predict().probabilities)
    exact = is_enumerated(size, steps, rollouts)
    total = 1.0 if exact else float(rollouts)
    split: Split = np.multiply if exact else _drawing(np.random.default_rng(seed))
    means, squares = np.zeros((2, steps, 2, size))
    branch = np.empty((2, size))
    first_seen = np.full(size, steps)
    for path, weight, probabilities in _walk(state, steps, total, split, tick):
        step = len(path)
        first_seen[first_seen >= step - 1] = steps
        if path:
            first_seen[path[-1]] = min(first_seen[path[-1]], step - 1)
        branch[0] = probabilities
        branch[1] = np.where(first_seen < step, 1.0, probabilities)
        means[step] += weight / total * branch
        squares[step] += weight / total * branch * branch
    if exact:
        return Outlook(means[:, 0], means[:, 1])
    variances = np.maximum(squares - means**2, 0.0) / (rollouts - 1)
    if size == 2:
        means[:, 1], variances[:, 1] = _binary_occurrence(state, steps), 0.0
    # Sampling noise must not make a symbol less likely to have occurred by a later step.
    occurred = np.maximum.accumulate(means[:, 1], axis=0)
    return Outlook(means[:, 0], occurred, np.sqrt(variances.max(axis=(1, 2))))


def _binary_occurrence(state: State[Forecast], steps: int) -> Floats:
    """With two symbols, one future alone avoids a symbol, so its chance is exact."""
    log_avoided = [state.rollout_copy().advance(np.full(steps, y, np.int32)) for y in (1, 0)]
    return -np.expm1(np.cumsum(log_avoided, axis=1).T)


def generate(
    state: State[Forecast], length: int, count: int, seed: int, tick: Tick
) -> list[list[int]]:
    """Independent continuations."""
    generator = np.random.default_rng(seed)
    draw = _drawing(generator)
    futures: list[list[int]] = []
    for path, weight, probabilities in _walk(state, length, count, draw, tick):
        if len(path) + 1 == length:
            last = np.repeat(np.arange(len(probabilities)), draw(weight, probabilities).astype(int))
            futures += [[*path, symbol] for symbol in last.tolist()]
    generator.shuffle(futures)
    return futures
