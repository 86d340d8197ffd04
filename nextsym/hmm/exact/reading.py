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

from nextsym.hmm.priors import RowPrior
from nextsym.jit import kernel
from nextsym.stream import Floats

# No table outlives this many symbols: see `cost.fits_float64`.
LONGEST = 1000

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


@kernel
def fold(emitted: Counts, reach: Floats, priors: Priors) -> Floats:
    """A reading, as `split` takes it apart.

    `emitted` has shape (groups, states, slots) and `reach` (groups, transition kinds, states).
    """
    groups, states, slots = emitted.shape
    weight, pseudocount, rising = priors.weight, priors.emission, priors.emission_rising
    transition_kind, emission_kind = priors.transition_kind, priors.emission_kind
    scale = _one_state_log_evidence(emitted[0], rising)
    reading = np.zeros(1 + len(weight) + slots)
    edge = 1 + len(weight)
    observed = np.empty(states, np.int64)
    likelihood = np.empty(len(pseudocount))
    share = np.empty((len(pseudocount), states))
    unseen = 0.0
    for group in range(groups):
        for state in range(states):
            total = 0
            for slot in range(1, slots):
                total += emitted[group, state, slot]
            observed[state] = total
        for kind in range(len(pseudocount)):
            exponent = -scale
            for state in range(states):
                exponent -= rising[kind, ROW, np.uint64(observed[state])]
                for slot in range(1, slots):
                    exponent += rising[kind, CELL, np.uint16(emitted[group, state, slot])]
                share[kind, state] = 0.0
            likelihood[kind] = np.exp(exponent)
        for prior in range(len(weight)):
            emitting, moving = np.uint64(emission_kind[prior]), np.uint64(transition_kind[prior])
            evidence = 0.0
            for state in range(states):
                mass = weight[prior] * (likelihood[emitting] * reach[group, moving, state])
                share[emitting, state] += mass
                evidence += mass
            reading[1 + prior] += evidence
        for state in range(states):
            per_count = 0.0
            for kind in range(len(pseudocount)):
                unit = share[kind, state] / (observed[state] + pseudocount[kind, ROW])
                unseen += unit * pseudocount[kind, CELL]
                per_count += unit
            for slot in range(1, slots):
                reading[edge + slot] += per_count * emitted[group, state, slot]
    evidence = 0.0
    for prior in range(len(weight)):
        evidence += reading[1 + prior]
    for index in range(1, len(reading)):
        reading[index] = (reading[index] + (unseen if index >= edge else 0.0)) / evidence
    reading[0] = scale + np.log(evidence)
    return reading


@kernel
def _one_state_log_evidence(emitted: Counts, rising: Floats) -> float:
    """The unit of `fold`'s sums. No path explains the data much more than kⁿ times better."""
    best = -np.inf
    for kind in range(len(rising)):
        log_evidence, observed = 0.0, 0
        for slot in range(1, emitted.shape[1]):
            count = 0
            for state in range(len(emitted)):
                count += emitted[state, slot]
            log_evidence += rising[kind, CELL, count]
            observed += count
        best = max(best, log_evidence - rising[kind, ROW, observed])
    return best
