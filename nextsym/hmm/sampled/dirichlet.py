"""Rows of probabilities given their counts, under a mixture of Dirichlet priors.

Each particle first draws its prior from the counts, with the rows integrated out, and then draws
its rows from that prior's posterior. Arrays are indexed [block, outcome, row, lane].
"""

from collections.abc import Iterable
from math import log as scalar_log

import numpy as np

from nextsym.hmm.priors import DirichletPrior
from nextsym.hmm.sampled.lanes import LaneArray, Lanes, double, helper, if_less, load, single, store
from nextsym.hmm.sampled.variates import (
    Counter,
    exp,
    gumbel,
    larger,
    log,
    log_gamma,
    log_of_gamma_draw,
)
from nextsym.jit import kernel
from nextsym.stream import Floats

# No probability is drawn below this share of its row's largest. A product of three then stays
# within single precision, and no symbol is ever impossible.
SMALLEST_SHARE = 1e-12
_LOG_SMALLEST_SHARE = scalar_log(SMALLEST_SHARE)
# Pseudocounts beyond these give the same draws in single precision, until they overflow it.
_PSEUDOCOUNT_RANGE = (1e-20, 1e20)


def prior_table(priors: Iterable[DirichletPrior]) -> Floats:
    """One row a prior: its log weight, its pseudocount, and what it adds on the diagonal."""
    least, most = _PSEUDOCOUNT_RANGE
    return np.array(
        [
            (scalar_log(prior.weight), min(max(prior.pseudocount, least), most), prior.stickiness)
            for prior in priors
        ]
    )


@helper
def _log_evidence(counts: LaneArray, pseudocount: float, stickiness: float) -> Lanes:
    outcomes, rows, _ = counts.shape
    plain, diagonal = single(pseudocount), single(pseudocount + stickiness)
    whole = single(outcomes * pseudocount + stickiness)
    empty_plain, empty_diagonal, empty_row = log_gamma(plain), log_gamma(diagonal), log_gamma(whole)
    evidence = single(0.0)
    for row in range(rows):
        visits = single(0.0)
        for outcome in range(outcomes):
            count = single(load(counts, (outcome, row)))
            visits += count
            if outcome == row:
                evidence += log_gamma(count + diagonal) - empty_diagonal
            else:
                evidence += log_gamma(count + plain) - empty_plain
        evidence -= log_gamma(visits + whole) - empty_row
    return evidence


@helper
def _draw_prior(counts: LaneArray, priors: Floats, counter: Counter) -> tuple[Lanes, Lanes]:
    """Each particle's pseudocount and stickiness."""
    pseudocount, stickiness = single(priors[0, 1]), single(priors[0, 2])
    if len(priors) > 1:
        best = single(-np.inf)
        for index in range(len(priors)):
            score = _log_evidence(counts, priors[index, 1], priors[index, 2])
            score += priors[index, 0] + gumbel(counter)
            pseudocount = if_less(best, score, priors[index, 1], pseudocount)
            stickiness = if_less(best, score, priors[index, 2], stickiness)
            best = larger(best, score)
    return pseudocount, stickiness


@kernel
def draw_rows(counts: LaneArray, priors: Floats, counter: Counter, centred: bool) -> None:
    """Replace the counts by rows drawn from their posterior, or if `centred` by its mean."""
    blocks, outcomes, rows, _ = counts.shape
    for block in range(blocks):
        cells = counts[block]
        pseudocount, stickiness = _draw_prior(cells, priors, counter)
        for row in range(rows):
            largest = single(-np.inf)
            for outcome in range(outcomes):
                shape = single(load(cells, (outcome, row))) + pseudocount
                if outcome == row:
                    shape += stickiness
                size = log(shape) if centred else log_of_gamma_draw(shape, counter)
                store(cells, (outcome, row), size)
                largest = larger(largest, size)
            row_sum = double(0.0)
            for outcome in range(outcomes):
                size = single(load(cells, (outcome, row))) - largest
                share = exp(larger(size, single(_LOG_SMALLEST_SHARE)))
                store(cells, (outcome, row), share)
                row_sum += share
            scale = 1.0 / row_sum
            for outcome in range(outcomes):
                store(cells, (outcome, row), load(cells, (outcome, row)) * scale)
