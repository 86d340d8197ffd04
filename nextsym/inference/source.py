"""What futures are drawn from."""

from typing import NamedTuple

from nextsym.core.contract import State
from nextsym.core.forecast import Forecast

LEAST_LASTING = 1e-150  # so that a late step still has a distribution


class Source(NamedTuple):
    """A state of the symbols and one of the ends. `ends` is None where runs are cut."""

    symbols: State[Forecast]
    ends: State[Forecast] | None

    def rollout_copy(self) -> "Source":
        return Source(self.symbols.rollout_copy(), self.ends and self.ends.rollout_copy())

    def end_probability(self) -> float:
        return float(self.ends.predict().probabilities[1]) if self.ends else 0.0
