"""Rows of probabilities given their counts, under a mixture of Dirichlet priors.

Each particle first draws its prior from the counts, with the rows integrated out, and then draws
its rows from that prior's posterior. Arrays are indexed [block, outcome, row, lane].
"""

from collections.abc import Iterable
from math import lgamma
from math import log as scalar_log

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats
from nextsym.models.hmm.priors import DirichletPrior
from nextsym.models.hmm.sampled.lanes import (
    LaneArray,
    Lanes,
    double,
    helper,
    if_less,
    load,
    single,
    store,
)
from nextsym.models.hmm.sampled.variates import (
    Counter,
    exp,
    gumbel,
    larger,
    log,
    log_gamma,
    log_of_gamma_draw,
)

# No probability is drawn below this share of its row's largest. A product of three then stays
# within single precision, and no symbol is ever impossible.
SMALLEST_SHARE = 1e-12
LOG_SMALLEST_SHARE = scalar_log(SMALLEST_SHARE)
# Pseudocounts beyond these give the same draws in single precision, until they overflow it.
_PSEUDOCOUNT_RANGE = (1e-20, 1e20)

# The columns of a prior table. Each log Γ stands three columns after its pseudocount.
_LOG_WEIGHT, _PLAIN, _DIAGONAL, _ROW = range(4)


def prior_table(priors: Iterable[DirichletPrior], outcomes: int) -> Floats:
    """One row a prior: its log weight, three pseudocounts, and the log Γ of each of them."""
    table = []
    for prior in priors:
        plain = min(max(prior.pseudocount, _PSEUDOCOUNT_RANGE[0]), _PSEUDOCOUNT_RANGE[1])
        sizes = (plain, plain + prior.stickiness, outcomes * plain + prior.stickiness)
        table.append((scalar_log(prior.weight), *sizes, *map(lgamma, sizes)))
    return np.array(table)


@helper
def _log_rising(count: Lanes, prior: Floats, column: int) -> Lanes:
    """log Γ(pseudocount + count) − log Γ(pseudocount), for a whole count."""
    return if_less(count, 0.5, 0.0, log_gamma(count + prior[column]) - prior[column + 3])


@helper
def _log_evidence(counts: LaneArray, prior: Floats) -> Lanes:
    outcomes, rows, _ = counts.shape
    evidence = single(prior[_LOG_WEIGHT])
    for row in range(rows):
        visits = single(0.0)
        for outcome in range(outcomes):
            count = single(load(counts, (outcome, row)))
            visits += count
            evidence += _log_rising(count, prior, _DIAGONAL if outcome == row else _PLAIN)
        evidence -= _log_rising(visits, prior, _ROW)
    return evidence


@helper
def _draw_prior(counts: LaneArray, priors: Floats, counter: Counter) -> tuple[Lanes, Lanes]:
    """Each particle's pseudocount off the diagonal, and on it."""
    plain, diagonal = single(priors[0, _PLAIN]), single(priors[0, _DIAGONAL])
    if len(priors) > 1:
        best = single(-np.inf)
        for prior in priors:
            score = _log_evidence(counts, prior) + gumbel(counter)
            plain = if_less(best, score, prior[_PLAIN], plain)
            diagonal = if_less(best, score, prior[_DIAGONAL], diagonal)
            best = larger(best, score)
    return plain, diagonal


@kernel
def draw_rows(counts: LaneArray, priors: Floats, counter: Counter, centred: bool) -> None:
    """Replace the counts by rows drawn from their posterior, or if `centred` by its mean."""
    blocks, outcomes, rows, _ = counts.shape
    for block in range(blocks):
        cells = counts[block]
        plain, diagonal = _draw_prior(cells, priors, counter)
        for row in range(rows):
            largest = single(-np.inf)
            for outcome in range(outcomes):
                shape = single(load(cells, (outcome, row))) + (
                    diagonal if outcome == row else plain
                )
                size = log(shape) if centred else log_of_gamma_draw(shape, counter)
                store(cells, (outcome, row), size)
                largest = larger(largest, size)
            row_sum = double(0.0)
            for outcome in range(outcomes):
                size = single(load(cells, (outcome, row))) - largest
                share = exp(larger(size, single(LOG_SMALLEST_SHARE)))
                store(cells, (outcome, row), share)
                row_sum += share
            scale = 1.0 / row_sum
            for outcome in range(outcomes):
                store(cells, (outcome, row), load(cells, (outcome, row)) * scale)
