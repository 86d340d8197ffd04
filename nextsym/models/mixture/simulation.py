"""Futures from a mixture of models of real values."""

from collections.abc import Sequence

import numpy as np

from nextsym.core.contract import F, State, Tick, equal_portions
from nextsym.data.stream import Floats


def simulate_mixed(
    states: Sequence[State[F]],
    weights: Floats,
    steps: int,
    count: int,
    generator: np.random.Generator,
    tick: Tick,
) -> Floats:
    """Each follows one part, drawn by its weight, which is the same as reweighing along it."""
    shares = zip(states, generator.multinomial(count, weights / weights.sum()), strict=True)
    futures = [
        state.simulate(steps, int(share), generator, own_tick)
        for (state, share), own_tick in zip(shares, equal_portions(tick, len(states)), strict=True)
        if share
    ]
    return generator.permutation(np.concatenate(futures))
