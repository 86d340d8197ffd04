"""Looking ahead, by walking the tree of a state's futures.

Each branch is either weighted by its probability, which is exact, or shared out among a number
of rollouts. Rollouts with the same beginning share its states, and each contributes whole
distributions rather than its draws, so their error is less than that of counting outcomes. Where
runs end, a branch goes on all the same, and is weighted by its chance of having lasted.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nextsym.core.contract import BadObservation, Tick
from nextsym.data.stream import Floats
from nextsym.inference import rare_events
from nextsym.inference.source import LEAST_LASTING, Source

# Shares a branch's weight among the next symbols, given their probabilities and the end's.
Split: TypeAlias = Callable[[float, Floats, float], Floats]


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
    # Rounded, since between equal chances the draw would turn on their last bits.
    chances = chances.astype(np.float32).astype(np.float64)
    return generator.multinomial(int(count), chances / chances.sum()).astype(np.float64)


class _Moments:
    """Over the futures, at each step: of each symbol coming, of its having come, and of the run
    lasting that long."""

    def __init__(self, steps: int, size: int) -> None:
        self.means, self.squares = np.zeros((2, steps, 2, size))
        self.lasted, self.lasted_squares = np.zeros((2, steps))

    def add_walk(self, source: Source, total: float, split: Split, tick: Tick) -> None:
        steps, _, size = self.means.shape
        branch, lasting, first_seen = np.empty((2, size)), np.ones(steps + 1), np.full(size, steps)
        for path, weight, probabilities, end, _ in _walk(source, steps, total, split, tick):
            step, share = len(path), weight / total
            lasts = lasting[step] = max(lasting[step - 1] * (1 - end), LEAST_LASTING)
            first_seen[first_seen >= step - 1] = steps
            if path:
                first_seen[path[-1]] = min(first_seen[path[-1]], step - 1)
            branch[0] = lasts * probabilities
            branch[1] = np.where(first_seen < step, lasting[first_seen], branch[0])
            self.means[step] += share * branch
            self.squares[step] += share * branch * branch
            self.lasted[step] += share * lasts
            self.lasted_squares[step] += share * lasts * lasts

    def add_round(self, shares: Floats, hazards: Floats, lasting: Floats, quiet: int) -> None:
        for symbol, chances in ((quiet, 1 - hazards), (1 - quiet, hazards)):
            self.means[:, 0, symbol] += (shares * lasting * chances).sum(axis=0)
            self.squares[:, 0, symbol] += (shares * (lasting * chances) ** 2).sum(axis=0)
        self.lasted += (shares * lasting).sum(axis=0)
        self.lasted_squares += (shares * lasting**2).sum(axis=0)

    def outlook(self, may_end: bool, rollouts: int | None, occurred: Floats | None) -> Outlook:
        """`occurred` is given where it is known exactly."""
        means, lasted = self.means, self.lasted
        ended = np.maximum.accumulate(np.clip(1 - lasted, 0, 1)) if may_end else None
        if rollouts is None:
            return Outlook(means[:, 0] / lasted[:, None], means[:, 1], ended)
        variances = self.squares - means**2
        variances[:, 0] /= lasted[:, None] ** 2
        variances[:, 1] *= occurred is None
        largest = np.maximum(variances.max(axis=(1, 2)), self.lasted_squares - lasted**2).clip(0)
        if occurred is None:  # noise must not make a symbol less likely to have occurred later
            occurred = np.maximum.accumulate(means[:, 1], axis=0)
        errors = np.sqrt(largest / (rollouts - 1))
        return Outlook(means[:, 0] / lasted[:, None], occurred, ended, errors)


def look_ahead(
    source: Source, size: int, steps: int, rollouts: int, seed: int, replays: bool, tick: Tick
) -> Outlook:
    """`replays` is whether it is cheap to score a future again from its start."""
    if not source.ends and (formula := source.symbols.look_ahead(steps, tick)):
        return Outlook(*formula)
    moments, may_end = _Moments(steps, size), source.ends is not None
    if is_enumerated(size, steps, rollouts):
        moments.add_walk(source, 1.0, lambda weight, chances, _: weight * chances, tick)
        return moments.outlook(may_end, None, None)
    generator, unbroken = np.random.default_rng(seed), None
    if size == 2:
        with suppress(BadObservation):  # a given model may rule such a future out
            unbroken = rare_events.Unbroken(source.rollout_copy(), steps)
    if unbroken and unbroken.has_rare_events and replays and rare_events.fits(steps, rollouts):
        for passing, hazards, lasting in unbroken.rollouts(rollouts, generator, tick):
            moments.add_round(passing / rollouts, hazards, lasting, unbroken.quiet)
    else:
        moments.add_walk(source, rollouts, lambda n, chances, _: _draw(generator, n, chances), tick)
    return moments.outlook(may_end, rollouts, unbroken.occurred() if unbroken else None)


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
