"""The Bayesian mixture of models: Q(x) = Σ_j weight_j · Q_j(x).

It loses at most log(1/weight_j) to part j over a whole sequence. With averaging, the parts are
mixed within each window by that window's evidence.
"""

import sys
from collections.abc import Sequence

from nextsym.core.bounds import Bound
from nextsym.core.contract import (
    Averageable,
    Cost,
    F,
    Method,
    Purpose,
    State,
    Windows,
)
from nextsym.data.stream import Arrays, Shape, Stream, arrays_under
from nextsym.models.mixture.backward import MixtureWindows
from nextsym.models.mixture.forward import PIECE, MixtureState
from nextsym.models.mixture.parts import Part, Parts
from nextsym.models.mixture.suspension import Suspension
from nextsym.models.mixture.upkeep import is_long

_SECONDS_PER_TERM = 2e-8
_METHODS: tuple[Method, ...] = (
    "sampled",
    "fitted",
    "exact",
    "closed_form",
)  # the least exact first


class Mixture(Parts[F], Averageable[F]):
    """A mixture whose bound and advice are those of its first part."""

    def __init__(self, parts: Sequence[Part[F]], suspension: Suspension | None = None) -> None:
        super().__init__(parts, suspension)
        self.key = " ".join(part.model.key for part in parts)
        self.longest_stretch = max(part.model.longest_stretch for part in parts)
        self.cheaper = parts[0].model.cheaper
        methods = {part.model.method for part in parts}
        self.method = next(method for method in _METHODS if method in methods)

    def start(self) -> MixtureState[F]:
        return self._state_of([part.model.start() for part in self.parts])

    def load(self, arrays: Arrays) -> MixtureState[F]:
        state = self._state_of(
            [part.model.load(arrays_under(f"{i}/", arrays)) for i, part in enumerate(self.parts)]
        )
        state.restore(arrays)
        return state

    def _state_of(self, states: list[State[F]]) -> MixtureState[F]:
        return MixtureState(self, states)

    def windows(self, stream: Stream) -> Windows[F]:
        return MixtureWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        count = len(self.parts)
        terms = count * shape.length * (purpose != "predict")
        seconds, size, step = (
            terms * _SECONDS_PER_TERM,
            16.0 * min(terms, count * PIECE),
            count * 4e-6,
        )
        for part in self.parts:
            cost = part.model.cost(shape, purpose)
            seconds, size, step = (
                seconds + cost.seconds,
                size + cost.bytes,
                step + cost.step_seconds,
            )
        return Cost(seconds, size, step)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if self.next_review(0) < sys.maxsize and is_long(shape, pieces, length):
            each = super().branch_cost(shape, 1, length // max(pieces, 1))
            return Cost(pieces * each.seconds, 0, 0)
        terms = len(self.parts) * (length + pieces * len(shape.counts))
        costs = (part.model.branch_cost(shape, pieces, length) for part in self.parts)
        return sum(costs, Cost(terms * _SECONDS_PER_TERM, 0, 0))

    def bound(self, length: int) -> Bound | None:
        bound = self.parts[0].model.bound(length)
        return bound and bound.plus(-self.log_prior[0])
