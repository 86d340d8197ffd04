"""Arithmetic on log weights."""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats, Integers


@kernel
def log_total(log_weights: Floats) -> float:
    peak = log_weights.max()
    total = 0.0
    for log_weight in log_weights:
        if log_weight > peak - 45:  # anything smaller is lost in rounding
            total += np.exp(log_weight - peak)
    return float(peak + np.log(total))


@kernel
def normalised(log_weights: Floats) -> Floats:
    """Rows of weights that sum to 1."""
    weights = np.empty_like(log_weights)
    for row in range(len(weights)):
        peak, total = log_weights[row].max(), 0.0
        for part in range(weights.shape[1]):
            weights[row, part] = np.exp(log_weights[row, part] - peak)
            total += weights[row, part]
        for part in range(weights.shape[1]):
            weights[row, part] /= total
    return weights


@kernel
def mix_forward(
    log_weights: Floats, log_probabilities: Floats, charges: Floats
) -> tuple[Floats, Floats]:
    """Bayes' rule along (parts, symbols) arrays: the mixture's log probabilities and charges."""
    parts, length = charges.shape
    mixed, gains = np.empty(length), np.empty(length)
    predicted = np.empty(parts)
    log_weights = log_weights - log_total(log_weights)
    for position in range(length):
        backed_off = False
        for part in range(parts):
            predicted[part] = log_weights[part] + log_probabilities[part, position]
            log_weights[part] += charges[part, position]
            backed_off |= log_probabilities[part, position] != charges[part, position]
        gains[position] = log_total(log_weights)
        mixed[position] = log_total(predicted) if backed_off else gains[position]
        for part in range(parts):
            log_weights[part] -= gains[position]
    return mixed, gains


@kernel
def mix_each(
    log_weights: Floats, log_probabilities: Floats, charges: Floats, stops: Integers
) -> tuple[Floats, Floats, Floats]:
    """`mix_forward` over each piece from the same weights, and the log weights after each."""
    parts, length = charges.shape
    mixed, gains, after = np.empty(length), np.empty(length), np.empty((len(stops), parts))
    start = 0
    for piece, stop in enumerate(stops):
        found = mix_forward(log_weights, log_probabilities[:, start:stop], charges[:, start:stop])
        for index in range(start, stop):
            mixed[index], gains[index] = found[0][index - start], found[1][index - start]
        for part in range(parts):
            after[piece, part] = log_weights[part] + charges[part, start:stop].sum()
        start = stop
    return mixed, gains, after
