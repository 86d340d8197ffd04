"""Theorem 2: an HMM is within log(k) / (d + 1) a symbol of its order-d Markov approximation."""

from dataclasses import replace
from math import log

from nextsym.core.bounds import Bound, hmm_bound
from nextsym.core.contract import Averageable, Cost, Purpose, State, Windows
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Shape
from nextsym.models.counts.markov import markov_model

# The theorem covers any state count. This one is stated when the request names none.
_STATED_STATES = 32


def approximation_order(alphabet_size: int, length: int) -> int:
    """The largest d with ℓ^(2d) ≤ n."""
    order = 0
    while alphabet_size ** (2 * order + 2) <= length:
        order += 1
    return order


class MarkovApproximation(Averageable[Forecast]):
    """A Markov chain whose bound is stated for hidden Markov sources."""

    def __init__(self, states: int | None, size: int, order: int, prior: float | str) -> None:
        self._states = states or _STATED_STATES
        self._size = size
        self._order = order
        self._chain = markov_model(size, order, prior)
        self.window_block = self._chain.window_block
        self.longest_stretch = self._chain.longest_stretch

    def start(self) -> State[Forecast]:
        return self._chain.start()

    def load(self, arrays: Arrays) -> State[Forecast]:
        return self._chain.load(arrays)

    def windows(self, stream: Codes) -> Windows[Forecast]:
        return self._chain.windows(stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return self._chain.cost(shape, purpose)

    def bound(self, length: int) -> Bound:
        chain = self._chain.bound(length)
        assert chain
        return replace(
            hmm_bound(length, self._size, self._states, 1.0),
            redundancy=chain.redundancy + length * log(self._states) / (self._order + 1),
            needs_averaging=True,
        )
