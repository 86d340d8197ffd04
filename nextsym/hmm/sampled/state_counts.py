"""The mixture over the number of hidden states."""

from collections.abc import Callable

from nextsym.contract import F, Model
from nextsym.ladder import Ladder
from nextsym.mixture import Mixture, Part

# Surplus states cost little, so counts between these are not worth their time.
STATE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


def over_state_counts(with_states: Callable[[int], Model[F]], most: int) -> Mixture[F]:
    parts = [
        Part(f"{count} state{'s' * (count > 1)}", 1 / count, with_states(count))
        for count in STATE_COUNTS
        if count <= most
    ]
    return Mixture(parts, Ladder())
