"""From path counts to the evidence and the prediction, under many priors at once.

F(M, T) is a product of a transition part and an emission part. A table sums over M and gives, for
each group of paths that share T, its *reach*: the prior probability of taking one of those paths
and then moving to state j. `fold` applies the emission part. Priors that share their transition
or emission pseudocounts share that half of the work.

Symbols are numbered by *slot*, in the order in which they were met. Slot 0 counts missing
observations, which have no emission factor; in a prediction it stands for any one unseen symbol.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel, uncounted, vectorised
from nextsym.data.stream import Floats
from nextsym.models.hmm.priors import RowPrior

# No table outlives this many symbols: see `cost.longest_in_range`.
LONGEST = 1000
# Groups folded at a time, so that loops over them vectorise and stay in the cache.
_BLOCK = 512

Counts: TypeAlias = NDArray[np.int16]
Indices: TypeAlias = NDArray[np.int64]

# The three rows of a table of log rising factorials.
CELL, ROW, DIAGONAL = range(3)


class Priors(NamedTuple):
    """A mixture of priors, with equal halves stored once as *kinds*."""

    weight: Floats
    transition_kind: Indices
    emission_kind: Indices
    transition: Floats  # (kinds, 3): the pseudocount of a CELL, a whole ROW and the DIAGONAL
    emission: Floats  # (kinds, 2): of a CELL and a whole ROW
    transition_rising: Floats  # (kinds, 3, count): log a(a + 1)…(a + count − 1)
    emission_rising: Floats


@lru_cache(maxsize=32)
def tabulate(priors: tuple[RowPrior, ...], states: int, alphabet_size: int) -> Priors:
    transition, transition_kind = _kinds(
        [
            (p.transition, states * p.transition + p.stickiness, p.transition + p.stickiness)
            for p in priors
        ]
    )
    emission, emission_kind = _kinds([(p.emission, alphabet_size * p.emission) for p in priors])
    return Priors(
        np.array([prior.weight for prior in priors], np.float64),
        transition_kind,
        emission_kind,
        transition,
        emission,
        _log_rising(transition),
        _log_rising(emission),
    )


def _kinds(pseudocounts: list[tuple[float, ...]]) -> tuple[Floats, Indices]:
    distinct, kind = np.unique(np.array(pseudocounts, np.float64), axis=0, return_inverse=True)
    return distinct, kind.ravel().astype(np.int64)


def _log_rising(bases: Floats) -> Floats:
    table = np.zeros((*bases.shape, LONGEST + 1))
    np.cumsum(np.log(bases[..., None] + np.arange(LONGEST)), axis=-1, out=table[..., 1:])
    return table


def split(readings: Floats, priors: Priors) -> tuple[Floats, Floats, Floats]:
    """The log evidence, each prior's posterior weight and each slot's probability."""
    edge = 1 + len(priors.weight)
    return readings[..., 0], readings[..., 1:edge], readings[..., edge:]


@vectorised
def fold(emitted: Counts, reach: Floats, groups: int, priors: Priors) -> Floats:
    """A reading of the first so many groups, as `split` takes it apart.

    `emitted` has shape (states, slots, groups) and `reach` (transition kinds, states, groups).
    """
    states, slots = emitted.shape[:2]
    factors, log_unit = _emission_factors(emitted, priors.emission_rising)
    edge = 1 + len(priors.weight)
    reading = np.zeros(edge + slots)
    observed = np.empty((states, _BLOCK), np.int16)
    likelihoods = np.empty((len(factors), _BLOCK))
    share, per_count = np.empty(_BLOCK), np.empty(_BLOCK)
    unseen = 0.0
    for first in range(0, groups, _BLOCK):
        size = min(_BLOCK, groups - first)
        _likelihoods(emitted, first, size, factors, observed, likelihoods)
        for state in range(states):
            per_count[:size] = 0.0
            for kind in range(len(factors)):
                share[:size] = 0.0
                for prior in range(edge - 1):
                    if priors.emission_kind[prior] != kind:
                        continue
                    weight, evidence = priors.weight[prior], 0.0
                    reached = reach[priors.transition_kind[prior], state, first:]
                    for group in range(size):
                        mass = weight * likelihoods[kind, group] * reached[group]
                        share[group] += mass
                        evidence += mass
                    reading[1 + prior] += evidence
                pseudocount, row_total = priors.emission[kind, CELL], priors.emission[kind, ROW]
                for group in range(size):
                    unit = share[group] / (observed[state, group] + row_total)
                    unseen += unit * pseudocount
                    per_count[group] += unit
            for slot in range(1, slots):
                counts, seen = emitted[state, slot, first:], 0.0
                for group in range(size):
                    seen += per_count[group] * counts[group]
                reading[edge + slot] += seen
    evidence = 0.0
    for prior in range(edge - 1):
        evidence += reading[1 + prior]
    for index in range(1, len(reading)):
        reading[index] = (reading[index] + (unseen if index >= edge else 0.0)) / evidence
    reading[0] = log_unit + np.log(evidence)
    return reading


@uncounted
def _likelihoods(
    emitted: Counts, first: int, size: int, factors: Floats, observed: Counts, likelihoods: Floats
) -> None:
    """Fill in each state's number of observations, and each kind's emission part."""
    for kind in range(len(factors)):
        for group in range(size):
            likelihoods[kind, group] = 1.0
    for state in range(len(emitted)):
        for group in range(size):
            observed[state, group] = 0
        for slot in range(1, emitted.shape[1]):
            counts = emitted[state, slot, first:]
            for group in range(size):
                observed[state, group] += counts[group]
            for kind in range(len(factors)):
                for group in range(size):
                    likelihoods[kind, group] *= factors[kind, slot, np.uint16(counts[group])]
        for kind in range(len(factors)):
            for group in range(size):
                likelihoods[kind, group] *= factors[kind, 0, np.uint16(observed[state, group])]


@kernel
def _emission_factors(emitted: Counts, rising: Floats) -> tuple[Floats, float]:
    """Each count's factor in the emission part, as (kind, slot, count), and the log of its unit.

    Slot 0 holds a state's divisor. Factorials overflow, so each is measured against the straight
    line to its value at the total count. That makes the unit the evidence of a single state, which
    no path beats by much more than kⁿ.
    """
    states, slots = emitted.shape[:2]
    totals = np.zeros(slots, np.int64)
    for slot in range(1, slots):
        for state in range(states):
            totals[slot] += emitted[state, slot, 0]
        totals[0] += totals[slot]
    log_units = np.zeros(len(rising))
    log_unit = -np.inf
    for kind in range(len(rising)):
        for slot in range(1, slots):
            log_units[kind] += rising[kind, CELL, totals[slot]]
        log_units[kind] -= rising[kind, ROW, totals[0]]
        log_unit = max(log_unit, log_units[kind])
    factors = np.empty((len(rising), slots, totals[0] + 1))
    for kind in range(len(rising)):
        for slot in range(slots):
            row, sign = (CELL, 1.0) if slot else (ROW, -1.0)
            slope = rising[kind, row, totals[slot]] / max(totals[slot], 1)
            behind = 0.0 if slot else (log_units[kind] - log_unit) / states
            for count in range(totals[slot] + 1):
                exponent = sign * (rising[kind, row, count] - slope * count) + behind
                factors[kind, slot, count] = np.exp(exponent)
    return factors, log_unit
