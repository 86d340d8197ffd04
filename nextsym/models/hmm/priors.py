"""Priors on an HMM's rows, shared by the exact program and the sampler.

The `adaptive` prior chooses one Dirichlet for all transition rows and, independently, one for all
emission rows. The data then say whether the source is diffuse, sparse or slow to change state.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class DirichletPrior:
    """A prior on the rows of one matrix, and its share of a mixture."""

    name: str
    weight: float
    pseudocount: float
    stickiness: float = 0.0  # added to it on the diagonal


@dataclass(frozen=True, slots=True)
class RowPrior:
    """Independent Dirichlet rows, and this prior's share of a mixture of priors."""

    name: str
    weight: float
    transition: float  # the pseudocount of each transition
    stickiness: float  # added to it on the diagonal
    emission: float  # the pseudocount of each symbol


def _fixed(pseudocount: float, weight: float = 1.0) -> DirichletPrior:
    return DirichletPrior(f"pseudocount {pseudocount:g}", weight, pseudocount)


def transition_priors(prior: float | str, states: int) -> tuple[DirichletPrior, ...]:
    if not isinstance(prior, str):
        return (_fixed(prior),)
    return (
        _fixed(1.0, 0.17),
        DirichletPrior("sparse", 0.26, 1 / states),
        DirichletPrior("nearly deterministic", 0.1, 0.2 / states),
        DirichletPrior("slightly sticky", 0.14, 1 / states, 2.5),
        DirichletPrior("sticky", 0.25, 1.5 / states, 10.0),
        DirichletPrior("very sticky", 0.08, 1 / states, 100.0),
    )


def emission_priors(prior: float | str, alphabet_size: int) -> tuple[DirichletPrior, ...]:
    if not isinstance(prior, str):
        return (_fixed(prior),)
    return (
        _fixed(1.0, 0.33),
        DirichletPrior("uneven", 0.42, 0.45),
        DirichletPrior("sparse", 0.2, min(0.2, 3 / alphabet_size)),
        DirichletPrior("nearly deterministic", 0.05, 0.1 / alphabet_size),
    )


def row_priors(prior: float | str, states: int, alphabet_size: int) -> tuple[RowPrior, ...]:
    """The mixture that a request's `prior` stands for. The first has one pseudocount throughout."""
    return tuple(
        RowPrior(
            moves.name
            if moves.name == emits.name
            else f"{moves.name} transitions, {emits.name} emissions",
            moves.weight * emits.weight,
            moves.pseudocount,
            moves.stickiness,
            emits.pseudocount,
        )
        for moves in transition_priors(prior, states)
        for emits in emission_priors(prior, alphabet_size)
    )
