"""Looking ahead, by walking the tree of a state's futures.

Each branch is either weighted by its probability, which is exact, or shared out among a number
of rollouts. Rollouts with the same beginning share its states, and each contributes whole
distributions rather than its draws, so their error is less than that of counting outcomes. Where
runs end, a branch goes on all the same, and is weighted by its chance of having lasted.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from nextsym.core.contract import State, Tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Floats

# Shares a branch's weight among the next symbols, given their probabilities and the end's.
Split: TypeAlias = Callable[[float, Floats, float], Floats]

_LEAST_LASTING = 1e-150  # so that a late step still has a distribution


class Source(NamedTuple):
    """What futures are drawn from. `ends` is None where runs are cut."""

    symbols: State[Forecast]
    ends: State[Forecast] | None

    def rollout_copy(self) -> "Source":
        return Source(self.symbols.rollout_copy(), self.ends and self.ends.rollout_copy())

    def end_probability(self) -> float:
        return float(self.ends.predict().probabilities[1]) if self.ends else 0.0


@dataclass(frozen=True, slots=True)
class Outlook:
    """Arrays of shape (steps, ℓ), and then of one figure a step."""

    distributions: Floats
    occurred: Floats
    ended: Floats | None = None
    standard_errors: Floats | None = None  # each step's largest, if it was sampled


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
    source: Source, steps: int, weight: float, split: Split, tick: Tick
) -> Iterator[tuple[list[int], float, Floats, float, Floats | None]]:
    """Depth first. Yields each branch's symbols and weight, its next symbol's distribution, its
    chance of ending first, and before the last step how its weight was split."""
    path: list[int] = []
    pending: list[tuple[Source, int, int, float, bool]] = []
    source, whole, finished = source.rollout_copy(), weight * steps, 0.0
    while True:
        probabilities, end = source.symbols.predict().probabilities, source.end_probability()
        shares = split(weight, probabilities, end) if len(path) + 1 < steps else None
        yield path, weight, probabilities, end, shares
        finished += weight
        tick(min(finished / whole, 1.0))
        if shares is not None:
            # The heaviest is taken last and keeps the state, so few states are alive at once.
            symbols = sorted(np.flatnonzero(shares).tolist(), key=(-shares).__getitem__)
            pending += [(source, len(path), y, shares[y], y == symbols[0]) for y in symbols]
        if not pending:
            return
        source, depth, symbol, weight, is_last = pending.pop()
        source = source if is_last else source.rollout_copy()
        for state in filter(None, source):
            state.absorb(np.array([symbol], np.int32))
        path[depth:] = [symbol]


def _draw(generator: np.random.Generator, count: float, chances: Floats) -> Floats:
    return generator.multinomial(int(count), chances / chances.sum()).astype(np.float64)


def look_ahead(source: Source, steps: int, rollouts: int, seed: int, tick: Tick) -> Outlook:
    if not source.ends and (formula := source.symbols.look_ahead(steps, tick)):
        return Outlook(*formula)
    size = len(source.symbols.predict().probabilities)
    exact, generator = is_enumerated(size, steps, rollouts), np.random.default_rng(seed)
    total = 1.0 if exact else float(rollouts)

    def split(weight: float, chances: Floats, _end: float) -> Floats:
        return weight * chances if exact else _draw(generator, weight, chances)

    # Of each symbol coming at a step and having come by it, and of the run lasting that long.
    means, squares = np.zeros((2, steps, 2, size))
    lasted, lasted_squares = np.zeros((2, steps))
    branch, lasting, first_seen = np.empty((2, size)), np.ones(steps + 1), np.full(size, steps)
    for path, weight, probabilities, end, _ in _walk(source, steps, total, split, tick):
        step, share = len(path), weight / total
        lasts = lasting[step] = max(lasting[step - 1] * (1 - end), _LEAST_LASTING)
        first_seen[first_seen >= step - 1] = steps
        if path:
            first_seen[path[-1]] = min(first_seen[path[-1]], step - 1)
        branch[0] = lasts * probabilities
        branch[1] = np.where(first_seen < step, lasting[first_seen], branch[0])
        means[step] += share * branch
        squares[step] += share * branch * branch
        lasted[step] += share * lasts
        lasted_squares[step] += share * lasts * lasts
    distributions, ended = means[:, 0] / lasted[:, None], None
    if source.ends:
        ended = np.maximum.accumulate(np.clip(1 - lasted, 0, 1))
    if exact:
        return Outlook(distributions, means[:, 1], ended)
    variances = squares - means**2
    variances[:, 0] /= lasted[:, None] ** 2
    if size == 2:
        means[:, 1], variances[:, 1] = _binary_occurrence(source, steps), 0.0
    largest = np.maximum(variances.max(axis=(1, 2)), lasted_squares - lasted**2).clip(0)
    # Sampling noise must not make a symbol less likely to have occurred by a later step.
    occurred = np.maximum.accumulate(means[:, 1], axis=0)
    return Outlook(distributions, occurred, ended, np.sqrt(largest / (rollouts - 1)))


def _binary_occurrence(source: Source, steps: int) -> Floats:
    """With two symbols, one future alone avoids a symbol, so its chance is exact."""
    occurred = np.empty((steps, 2))
    for symbol in range(2):
        others, (symbols, ends) = np.full(steps, 1 - symbol, np.int32), source.rollout_copy()
        avoided = symbols.advance(others)
        reached = np.cumsum(avoided + (ends.advance(others) if ends else 0.0)) - avoided
        occurred[:, symbol] = np.cumsum(np.exp(reached) * -np.expm1(avoided))
    return occurred


def generate(source: Source, length: int, count: int, seed: int, tick: Tick) -> list[list[int]]:
    """Independent continuations, each of `length` symbols unless its run ends first."""
    generator = np.random.default_rng(seed)

    def split(weight: float, chances: Floats, end: float) -> Floats:
        going_on = generator.binomial(int(weight), 1 - end) if end else weight
        return _draw(generator, going_on, chances)

    futures: list[list[int]] = []
    for path, weight, probabilities, end, shares in _walk(source, length, count, split, tick):
        if shares is None:
            shares = split(weight, probabilities, end)
            last = np.repeat(np.arange(len(shares)), shares.astype(int))
            futures += [[*path, symbol] for symbol in last.tolist()]
        futures += [path.copy() for _ in range(int(weight - shares.sum()))]
    generator.shuffle(futures)
    return futures
