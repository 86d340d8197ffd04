"""Futures of Gaussian HMMs. Drawing one particle for each is the same as learning along it."""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Tick, spans
from nextsym.data.stream import Floats, Integers
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray
from nextsym.models.hmm.sampled.particles import Particles

_AT_ONCE = 1 << 20  # numbers between ticks


def simulate(
    particles: Particles, steps: int, count: int, generator: np.random.Generator, tick: Tick
) -> Floats:
    masses = (particles.weights[:, None] * particles.ahead).ravel()
    futures = generator.standard_normal((count, steps, particles.emissions.shape[1] // 3))
    for span, _ in spans(count, _AT_ONCE // futures[0].size + 1, tick):
        some = futures[span]
        firsts = generator.choice(len(masses), len(some), p=masses / masses.sum())
        moves = generator.random(some.shape[:2])
        _roll_out(particles.transitions, particles.emissions, firsts, moves, some)
    return futures


@kernel
def _roll_out(
    transitions: LaneArray, emissions: LaneArray, firsts: Integers, moves: Floats, scores: Floats
) -> None:
    """Turn normal scores into values. `firsts` index [block, state, lane]."""
    states = transitions.shape[1]
    for future, first in enumerate(firsts):
        block, state, lane = first // WIDTH // states, first // WIDTH % states, first % WIDTH
        for step in range(scores.shape[1]):
            for axis in range(scores.shape[2]):
                scores[future, step, axis] /= emissions[block, 3 * axis + 1, state, lane]
                scores[future, step, axis] += emissions[block, 3 * axis, state, lane]
            to, rest = 0, moves[future, step] - transitions[block, 0, state, lane]
            while rest > 0 and to < states - 1:
                to += 1
                rest -= transitions[block, to, state, lane]
            state = to
