"""Switching between parts, along (parts, symbols) arrays of their log probabilities."""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats, Integers
from nextsym.models.mixture.earned import EVIDENCE, start_run


@kernel
def switch(log_weights: Floats, prior: Floats, log_probabilities: Floats, position: int) -> Floats:
    """The mixture's log probabilities along a (parts, symbols) array. Updates the log weights."""
    parts, length = log_probabilities.shape
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    prior = prior / prior.sum()
    mixed = np.empty(length)
    for index in range(length):
        total = 0.0
        for part in range(parts):
            weights[part] *= np.exp(log_probabilities[part, index])
            total += weights[part]
        mixed[index] = np.log(total)
        time = position + index + 32.0
        share = 1 / (time * np.log(time) ** 2)
        kept = (1 - share) / total
        for part in range(parts):
            weights[part] = weights[part] * kept + share * prior[part]
    for part in range(parts):
        log_weights[part] = np.log(weights[part])
    return mixed


@kernel
def switch_runs(
    log_weights: Floats,
    earned: Floats,
    prior: Floats,
    log_probabilities: Floats,
    charges: Floats,
    position: int,
    breaks: Integers,
    runs: int,
    is_fleet: bool,
) -> Floats:
    """`switch`, with the weights that the runs have earned after each break. Updates those too."""
    mixed, start = np.empty(log_probabilities.shape[1]), 0
    for run in range(len(breaks) + 1):
        stop = breaks[run] + 1 if run < len(breaks) else len(mixed)
        found = switch(log_weights, prior, log_probabilities[:, start:stop], position + start)
        for index in range(start, stop):
            mixed[index] = found[index - start]
        for part in range(len(prior)):
            earned[EVIDENCE, part] += charges[part, start:stop].sum()
        start = stop
        if run < len(breaks):
            start_run(log_weights, earned, prior, runs + run + 1.0, is_fleet)
    return mixed


@kernel
def switch_each(
    log_weights: Floats, prior: Floats, log_probabilities: Floats, position: int, stops: Integers
) -> Floats:
    """`switch` over each piece, which has its own row of the log weights."""
    mixed, start = np.empty(log_probabilities.shape[1]), 0
    for piece, stop in enumerate(stops):
        found = switch(log_weights[piece], prior, log_probabilities[:, start:stop], position)
        for index in range(start, stop):
            mixed[index] = found[index - start]
        start = stop
    return mixed
