"""Priors on an HMM's rows, shared by the exact program and the sampler."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RowPrior:
    """Independent Dirichlet rows, and this prior's share of a mixture of priors."""

    name: str
    weight: float
    transition: float  # the pseudocount of each transition
    stickiness: float  # added to it on the diagonal
    emission: float  # the pseudocount of each symbol


def row_priors(prior: float | str, states: int, alphabet_size: int) -> tuple[RowPrior, ...]:
    """The mixture that a request's `prior` stands for. The first has one pseudocount throughout."""
    if not isinstance(prior, str):
        return (RowPrior(f"pseudocount {prior:g}", 1.0, prior, 0.0, prior),)
    return (
        RowPrior("pseudocount 1", 1 / 3, 1.0, 0.0, 1.0),
        RowPrior("sparse", 1 / 3, 0.5 / states, 0.0, 0.5),
        RowPrior("sticky", 1 / 3, 0.5 / states, 6.0, 0.5),
    )
