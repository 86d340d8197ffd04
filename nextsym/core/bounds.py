"""Proved bounds on the expected KL error, in nats. `docs/guarantees.md` derives them."""

from dataclasses import dataclass, replace
from math import lgamma, log, sqrt

# Far more contexts than symbols change the bound no further, and would overflow.
_MOST_CONTEXTS = 1e9


@dataclass(frozen=True, slots=True)
class Bound:
    """What holds for a model Q on a run of some length, for every stationary source P named."""

    sources: str
    redundancy: float  # KL(P ‖ Q) over the run
    memory: float  # Σ_t I(last symbol; those before window t | window t)
    needs_averaging: bool = False  # Q depends on the length, so its prefixes are not covered

    def plus(self, nats: float) -> "Bound":
        return replace(self, redundancy=self.redundancy + nats)


def dirichlet_regret(symbols: float, rows: float, outcomes: int, pseudocount: float) -> float:
    """The most that add-β estimates lose to the best fit, for symbols spread over some rows."""

    def log_rising_over_factorial(base: float, count: float) -> float:
        return lgamma(base + count) - lgamma(base) - lgamma(count + 1)

    # No more rows, or cells, can be in use than there are symbols.
    rows = min(rows, symbols)
    if rows == 0:
        return 0.0
    cells = min(rows * outcomes, symbols)
    per_row = log_rising_over_factorial(outcomes * pseudocount, symbols / rows)
    per_cell = -log_rising_over_factorial(pseudocount, symbols / cells)
    return rows * max(per_row, 0.0) + cells * max(per_cell, 0.0)


def context_count(alphabet_size: int, order: int) -> float:
    return float(min(alphabet_size**order, _MOST_CONTEXTS))


def markov_bound(length: int, alphabet_size: int, order: int, pseudocount: float) -> Bound:
    start = min(order, length) * log(alphabet_size)
    contexts = context_count(alphabet_size, order)
    regret = dirichlet_regret(max(length - order, 0), contexts, alphabet_size, pseudocount)
    sources = f"Markov chains of order {order}" if order else "independent draws"
    memory = log(alphabet_size) * max(min(order, length) - 1, 0)
    return Bound(f"{sources} over {alphabet_size} symbols", start + regret, memory)


def hmm_bound(length: int, alphabet_size: int, states: int, pseudocount: float) -> Bound:
    transitions = dirichlet_regret(length - 1, states, states, pseudocount) if states > 1 else 0.0
    emissions = dirichlet_regret(length, states, alphabet_size, pseudocount)
    return Bound(
        f"hidden Markov models with at most {states} states over {alphabet_size} symbols",
        log(states) + transitions + emissions,
        log(states),
    )


def harmonic_regret(length: int) -> float:
    """The most that the harmonic estimator loses to the best renewal process on one run."""
    return 2 * sqrt(2 * length) + 2 * log(length + 1)


def renewal_bound(length: int, regret: float, needs_averaging: bool = False) -> Bound:
    # Of the hidden countdown, the run reveals only when its first event comes, if at all.
    return Bound("renewal processes", regret, log(length + 1), needs_averaging)
