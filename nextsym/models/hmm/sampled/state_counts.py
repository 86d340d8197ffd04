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
        self._usual = bisect_right(counts, effort.usual_states)
        # Before about k² symbols there is little to tell k states from fewer.
        self._opens = tuple(k * k * 2 // 3 for k in counts)
        suspension = Suspension(self._opens, tried=sum(k <= effort.tried_states for k in counts))
        super().__init__([*self._rungs, *others], suspension)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """The time of the counts that usually run, and the memory of all that may."""
        cost = self._may_run(shape, self._usual).cost(shape, purpose)
        for rung in self._rungs[self._usual : self._opened(shape)]:
            cost.bytes += rung.model.cost(shape, purpose).bytes
        return cost

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        may_run = self._may_run(shape.lengthened(length // max(pieces, 1)), self._usual)
        return may_run.branch_cost(shape, pieces, length)

    def _opened(self, shape: Shape) -> int:
        return bisect_right(self._opens, max(shape.length + shape.breaks, FIRST_REVIEW))

    def _may_run(self, shape: Shape, most: int) -> Mixture[F]:
        return Mixture([*self._rungs[: min(self._opened(shape), most)], *self._others])
