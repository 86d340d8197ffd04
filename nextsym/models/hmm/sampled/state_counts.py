"""The mixture over the number of hidden states."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from nextsym.core.contract import Cost, F, Model, Purpose
from nextsym.data.stream import Shape
from nextsym.models.hmm.sampled.effort import Effort
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.suspension import FIRST_REVIEW, Suspension

# Surplus states cost little, so counts between these are not worth their time.
STATE_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


class StateCounts(Mixture[F]):
    """Count k has prior weight 1/√k, except that nothing hidden at all has less."""

    def __init__(
        self, with_states: Callable[[int], Model[F]], effort: Effort, others: Sequence[Part[F]] = ()
    ) -> None:
        counts = [count for count in STATE_COUNTS if count <= effort.most_states]
        self._rungs = [Part("1 state", 0.3, with_states(1))]
        self._rungs += [Part(f"{k} states", k**-0.5, with_states(k)) for k in counts[1:]]
        self._others = others
        # Before about k² symbols there is little to tell k states from fewer.
        self._opens = tuple(k * k * 2 // 3 for k in counts)
        suspension = Suspension(self._opens, tried=sum(k <= effort.tried_states for k in counts))
        super().__init__([*self._rungs, *others], suspension)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        return self._may_run(shape).cost(shape, purpose)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        may_run = self._may_run(shape.lengthened(length // max(pieces, 1)))
        return may_run.branch_cost(shape, pieces, length)

    def _may_run(self, shape: Shape) -> Mixture[F]:
        """Costs are as if every count that may run by this length did."""
        count = bisect_right(self._opens, max(shape.length + shape.breaks, FIRST_REVIEW))
        return Mixture([*self._rungs[:count], *self._others])
