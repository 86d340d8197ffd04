"""Markov chains as requests name them: with a pseudocount, or adaptive."""

from math import log

from nextsym.core.bounds import Bound, context_count, markov_bound
from nextsym.core.contract import Averageable
from nextsym.core.forecast import Forecast
from nextsym.models.counts.tree import ContextTree, FixedOrder
from nextsym.models.mixture import Mixture, Part


def sparse_pseudocount(alphabet_size: int) -> float:
    """Expects few successors to each context, whatever the alphabet's size."""
    return 0.25 / alphabet_size


def markov_model(alphabet_size: int, order: int, prior: float | str) -> Averageable[Forecast]:
    if isinstance(prior, str):
        return _AdaptiveMarkov(alphabet_size, order)
    return FixedOrder(alphabet_size, order, prior)


class _AdaptiveMarkov(Mixture[Forecast]):
    """Pseudocount 1 at the full order, and smaller ones that may stop at shorter contexts."""

    def __init__(self, alphabet_size: int, order: int) -> None:
        self.alphabet_size = alphabet_size
        self.order = order
        sparse = sparse_pseudocount(alphabet_size)
        pseudocounts = {"pseudocount 1/2": 0.5, "sparse": sparse}
        if alphabet_size > 16:
            pseudocounts["fairly sparse"] = (0.5 * sparse) ** 0.5
        parts = [
            Part("markov: pseudocount 1", 1.0, ContextTree(alphabet_size, order, 1.0, split=1.0))
        ]
        for name, pseudocount in pseudocounts.items():
            parts.append(
                Part(f"markov: {name}", 1.0, ContextTree(alphabet_size, order, pseudocount))
            )
        super().__init__(parts)

    def bound(self, length: int) -> Bound:
        size = self.alphabet_size
        # Backing off happens once at most in each context, and no probability is below the floor.
        back_offs = min(context_count(size, self.order) + self.order, length) if self.order else 0
        floor = 1 / (size + length / sparse_pseudocount(size))
        penalty = -self.log_prior[0] - back_offs * log(floor)
        return markov_bound(length, size, self.order, 1.0).plus(penalty)
