"""Correlation between coordinates, by a Gaussian copula, which leaves each one's forecast alone.

A coordinate's rank in its own forecast becomes a normal score. The scores' correlation is that of
their discounted products, shrunk towards none, and it is weighed against independence.
"""

from math import erfc, pi, sqrt

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats
from nextsym.models.series.bank import LEAST_WEIGHT, reweighed

_LEAST_TAIL, _RIDGE = 1e-6, 1e-3


def first_products(coordinates: int) -> Floats:
    return np.eye(coordinates) * (2 + coordinates / 2)


@kernel
def _normal_score(rank: float) -> float:
    """Newton's method on the logarithm of the tail, which is concave."""
    tail = max(min(rank, 1 - rank), _LEAST_TAIL)
    score = sqrt(-2 * np.log(2 * tail))
    for _ in range(5):
        beyond = erfc(score / sqrt(2)) / 2
        score += np.log(beyond / tail) * beyond * sqrt(2 * pi) * np.exp(score * score / 2)
    return score if rank > 0.5 else -score


@kernel
def correlation(products: Floats) -> Floats:
    matrix = np.empty_like(products)
    for row in range(len(matrix)):
        for column in range(len(matrix)):
            squares = (products[row, row] + _RIDGE) * (products[column, column] + _RIDGE)
            shrunk = (1 - _RIDGE) * products[row, column] / sqrt(squares)
            matrix[row, column] = 1.0 if row == column else shrunk
    return matrix


@kernel
def couple(products: Floats, trust: Floats, ranks: Floats) -> Floats:
    """The copula's log density at each row of ranks, with NaN where one is missing.

    Updates the products, and `trust`: the weight of correlation, and the rows so far.
    """
    size, logs = len(products), np.zeros(len(ranks))
    kept = 1 - 1 / (500 + 20 * size)
    root, scores, surprises = np.zeros((size, size)), np.empty(size), np.empty(size)
    for t in range(len(ranks)):
        missing = np.isnan(ranks[t])
        order = np.concatenate((np.flatnonzero(~missing), np.flatnonzero(missing)))
        seen, matrix, log_density = size - missing.sum(), correlation(products), 0.0
        if seen < 2:
            continue
        # Cholesky's factor, with the seen first. The others take their conditional means.
        for row in range(size):
            expected = 0.0
            for column in range(row + 1):
                rest = matrix[order[row], order[column]]
                for inner in range(column):
                    rest -= root[row, inner] * root[column, inner]
                root[row, column] = sqrt(rest) if column == row else rest / root[column, column]
                if column < min(row, seen):
                    expected += root[row, column] * surprises[column]
            scores[row] = _normal_score(ranks[t, order[row]]) if row < seen else expected
            surprises[row] = (scores[row] - expected) / root[row, row]
            if row < seen:
                log_density += (scores[row] ** 2 - surprises[row] ** 2) / 2 - np.log(root[row, row])
        for row in range(size):
            for column in range(size):
                product = scores[row] * scores[column]
                for inner in range(seen, min(row, column) + 1):
                    product += root[row, inner] * root[column, inner]
                place = order[row], order[column]
                products[place] = kept * products[place] + product
        logs[t] = weigh_pair(trust, log_density, 0.0)
    return logs


@kernel
def weigh_pair(trust: Floats, first: float, second: float) -> float:
    """Mix two log densities. Updates `trust`: the weight of the first, and the values so far."""
    peak = max(first, second)
    one, other = np.exp(first - peak), np.exp(second - peak)
    weight = min(max(trust[0], LEAST_WEIGHT), 1 - 1e-15)
    mixed = weight * one + (1 - weight) * other
    one = reweighed(weight, 0.5, one / mixed, trust[1])
    trust[0] = one / (one + reweighed(1 - weight, 0.5, other / mixed, trust[1]))
    trust[1] += 1
    return float(peak + np.log(mixed))
