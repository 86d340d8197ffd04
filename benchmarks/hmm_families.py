"""Families of hidden Markov sources. Each draws a source's matrices for a run of some length."""

from collections.abc import Callable

import numpy as np

from nextsym.data.stream import Floats
from nextsym.risk.sources.chains import Hmm

Rng = np.random.Generator


def _rows(rng: Rng, rows: int, outcomes: int, pseudocount: float = 1.0) -> Floats:
    return rng.dirichlet(np.full(outcomes, pseudocount), rows)


def _random(states: int, symbols: int, pseudocount: float) -> Callable[[Rng, int], Hmm]:
    return lambda rng, _: Hmm(
        _rows(rng, states, states, pseudocount), _rows(rng, states, symbols, pseudocount)
    )


def _gilbert_elliott(_rng: Rng, _length: int) -> Hmm:
    return Hmm(np.array([[0.98, 0.02], [0.1, 0.9]]), np.array([[0.99, 0.01], [0.6, 0.4]]))


def _lazy(rng: Rng, length: int) -> Hmm:
    move, bias = 1 / length, rng.uniform(0.1, 0.9)
    return Hmm(np.array([[1 - move, move], [move, 1 - move]]), np.array([[0, 1], [1 - bias, bias]]))


def _near_cycle(rng: Rng, _length: int) -> Hmm:
    transition = 0.95 * np.roll(np.eye(5), 1, axis=1) + 0.05 * _rows(rng, 5, 5)
    return Hmm(transition, _rows(rng, 5, 2, 0.5))


def _sticky(rng: Rng, _length: int) -> Hmm:
    return Hmm(0.9 * np.eye(8) + 0.1 * _rows(rng, 8, 8), _rows(rng, 8, 16, 0.3))


def _casino(_rng: Rng, _length: int) -> Hmm:
    return Hmm(np.array([[0.95, 0.05], [0.1, 0.9]]), np.array([[1 / 6] * 6, [0.1] * 5 + [0.5]]))


def _noisy_chain(rng: Rng, _length: int) -> Hmm:
    return Hmm(_rows(rng, 3, 3, 0.7), 0.85 * np.eye(3) + 0.05)


def _phases(rng: Rng, _length: int) -> Hmm:
    stay = np.diag(rng.uniform(0.5, 0.9, 4))
    return Hmm(stay + np.roll(np.eye(4) - stay, 1, axis=1), _rows(rng, 4, 6, 0.5))


def _topics(rng: Rng, _length: int) -> Hmm:
    zipf = 1 / np.arange(1, 13)
    emission = rng.dirichlet(8 * zipf / zipf.sum(), 3)
    return Hmm(0.8 * np.eye(3) + 0.2 * _rows(rng, 3, 3), emission)


TUNED_ON: dict[str, Callable[[Rng, int], Hmm]] = {
    "2 states, random rows": _random(2, 2, 1.0),
    "Gilbert–Elliott channel": _gilbert_elliott,
    "lazy state": _lazy,
    "4 states, 4 symbols, sparse rows": _random(4, 4, 0.3),
    "5 states near a cycle": _near_cycle,
    "8 sticky states, 16 symbols": _sticky,
}
# The rest played no part in choosing the prior.
FAMILIES = TUNED_ON | {
    "dishonest casino": _casino,
    "3-state chain through noise": _noisy_chain,
    "4 phases in order, 6 symbols": _phases,
    "3 topics, 12 Zipf symbols": _topics,
    "3 states, 5 symbols, random rows": _random(3, 5, 1.0),
    "6 states, 3 symbols, rows of ½": _random(6, 3, 0.5),
}
# The families whose rows all come from one Dirichlet, and its pseudocount.
KNOWN_PRIORS = {
    "2 states, random rows": 1.0,
    "4 states, 4 symbols, sparse rows": 0.3,
    "3 states, 5 symbols, random rows": 1.0,
    "6 states, 3 symbols, rows of ½": 0.5,
}
