"""Rows of probabilities under Dirichlet priors, for moves and for symbols alike."""

import math
from statistics import NormalDist

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats, Integers

# Intervals hold 90%.
DEVIATIONS = NormalDist().inv_cdf(0.95)


def normalised(rows: Floats) -> Floats:
    shares: Floats = rows / rows.sum(axis=-1, keepdims=True)
    return shares


@kernel
def log_marginal(counts: Floats, pseudocounts: Floats) -> float:
    """The log probability of draws with these counts, the rows being integrated out."""
    total = 0.0
    for row in range(len(counts)):
        strength = pseudocounts[row].sum()
        total += math.lgamma(strength) - math.lgamma(strength + counts[row].sum())
        for column in range(counts.shape[1]):
            prior = pseudocounts[row, column]
            total += math.lgamma(prior + counts[row, column]) - math.lgamma(prior)
    return total


def row_covariance(rows: Floats, totals: Floats, cells: Integers) -> Floats:
    """Among these cells of the flattened rows, each row being the shares of `totals` draws."""
    row, shares = cells // rows.shape[1], rows.ravel()[cells]
    covariance: Floats = np.diag(shares) - np.outer(shares, shares) * (row[:, None] == row)
    covariance /= totals[row]
    return covariance


def row_intervals(rows: Floats, draws: Floats) -> Floats:
    """(…, 2): normal on the scale of arcsin √p, where a share of `draws` has a steady variance."""
    angle, reach = np.arcsin(np.sqrt(rows.clip(0, 1))), DEVIATIONS / (2 * np.sqrt(draws))
    if rows.shape[-1] == 1:
        reach = np.zeros_like(angle)
    ends: Floats = np.stack([angle - reach, angle + reach], axis=-1).clip(0, np.pi / 2)
    return np.square(np.sin(ends))
