"""Kernels on hidden paths: filtering forward, sampling backward, and weighing particles.

`transitions[block, to, from]` holds each particle's matrix, and `ahead[block, state]` its
distribution of the next hidden state. Every step costs O(k²) a particle. Sweeps run in single
precision, since they only choose paths; `track`, whose numbers are reported, runs in double.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import BREAK, Codes, Floats, Integers, Stream
from nextsym.models.hmm.sampled.emissions import tally, weigh
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    LaneArray,
    double,
    helper,
    if_less,
    load,
    single,
    store,
    total,
)
from nextsym.models.hmm.sampled.variates import Counter, exp, uniform

# A particle's weight stops falling here, so that every population keeps a positive total.
_LEAST_WEIGHT = 1e-200
_TRACKED_AT_ONCE = 16
_COUNTED_AT_ONCE = 16


@helper
def _filter(marks: Codes, transition: LaneArray, ahead: LaneArray, beliefs: LaneArray) -> None:
    """Turn `beliefs[t]` from likelihoods into a multiple of P(state at t | data to t)."""
    states = len(transition)
    for t in range(len(marks)):
        if marks[t] == BREAK:
            for state in range(states):
                store(ahead, (state,), 1 / states)
            continue
        evidence = single(0.0)
        for state in range(states):
            joint = load(beliefs, (t, state)) * load(ahead, (state,))
            store(beliefs, (t, state), joint)
            evidence += joint
        scale = 1.0 / evidence
        for to in range(states):
            chance = single(0.0)
            for state in range(states):
                chance += load(beliefs, (t, state)) * load(transition, (to, state))
            store(ahead, (to,), chance * scale)


@helper
def _sample_back(marks: Codes, transposed: LaneArray, beliefs: LaneArray, counter: Counter) -> None:
    """Turn `beliefs` into a path of indicators, last state first.

    The row after the last indicates the state that follows, and is all 0 where a run ends. Lanes
    take different paths, so products with indicators stand in for indexing.
    """
    states, length = len(transposed), len(marks)
    linked = False
    for state in range(states):
        linked |= beliefs[length, state, 0] > 0
    for t in range(length - 1, -1, -1):
        if marks[t] == BREAK:
            for state in range(states):
                store(beliefs, (t, state), 0.0)
            linked = False
            continue
        cumulative = single(0.0)
        for state in range(states):
            onward = single(0.0 if linked else 1.0)
            for to in range(states):
                onward += load(beliefs, (t + 1, to)) * load(transposed, (state, to))
            cumulative += load(beliefs, (t, state)) * onward
            store(beliefs, (t, state), cumulative)
        threshold = cumulative * uniform(counter)
        passed = single(0.0)
        for state in range(states):
            reached = if_less(load(beliefs, (t, state)), threshold, 0.0, 1.0)
            store(beliefs, (t, state), reached - passed)
            passed = reached
        linked = True


@helper
def _count_transitions(path: LaneArray, length: int, counts: LaneArray) -> None:
    states = len(counts)
    for first in range(0, length, _COUNTED_AT_ONCE):
        for to in range(states):
            for state in range(states):
                count = single(0.0)
                for t in range(first, min(first + _COUNTED_AT_ONCE, length)):
                    count += load(path, (t, state)) * load(path, (t + 1, to))
                store(counts, (to, state), load(counts, (to, state)) + count)


@helper
def _filter_block(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    space: LaneArray,
    block: int,
) -> None:
    """Move one block's `ahead` over a piece of the stream, leaving its beliefs in `space`."""
    states = transitions.shape[1]
    rounded, running = space[-states:], space[-states - 1]
    for to in range(states):
        store(running, (to,), load(ahead, (block, to)))
        for state in range(states):
            store(rounded, (to, state), load(transitions, (block, to, state)))
    weigh(stream, emissions[block], space, None)
    _filter(marks, rounded, running, space)
    for state in range(states):
        store(ahead, (block, state), load(running, (state,)))


@kernel
def filter_piece(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    space: LaneArray,
) -> None:
    for block in range(len(ahead)):
        _filter_block(stream, marks, transitions, emissions, ahead, space, block)


@kernel
def sample_piece(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    space: LaneArray,
    following: LaneArray,
    counts: LaneArray,
    statistics: LaneArray,
    counter: Counter,
) -> None:
    """Draw each particle's path over a piece, given `ahead` before it and `following` after it.

    Adds to the transition `counts` and the emissions' `statistics`, and moves `following` back.
    """
    length, states = len(stream), transitions.shape[1]
    transposed = space[-states:]
    for block in range(len(ahead)):
        _filter_block(stream, marks, transitions, emissions, ahead, space, block)
        for to in range(states):
            store(space, (length, to), load(following, (block, to)))
            for state in range(states):
                store(transposed, (state, to), load(transitions, (block, to, state)))
        _sample_back(marks, transposed, space, counter)
        _count_transitions(space, length, counts[block])
        tally(stream, space, statistics[block])
        for state in range(states):
            store(following, (block, state), load(space, (0, state)))


@helper
def _track_step(
    transitions: LaneArray,
    ahead: LaneArray,
    weights: LaneArray,
    likelihoods: LaneArray,
    scales: LaneArray,
    t: int,
) -> float:
    blocks, states, _ = ahead.shape
    peaks = load(scales, (0, t))
    for block in range(1, blocks):
        peaks = if_less(peaks, load(scales, (block, t)), load(scales, (block, t)), peaks)
    store(scales, (blocks, 0), peaks)
    peak = scales[blocks, 0, 0]
    for lane in range(1, WIDTH):
        peak = max(peak, scales[blocks, 0, lane])

    mass = double(0.0)
    for block in range(blocks):
        evidence = double(0.0)
        for state in range(states):
            joint = load(likelihoods, (block, t, state)) * load(ahead, (block, state))
            store(likelihoods, (block, t, state), joint)
            evidence += joint
        scale = 1.0 / evidence
        for to in range(states):
            chance = double(0.0)
            for state in range(states):
                chance += load(likelihoods, (block, t, state)) * load(
                    transitions, (block, to, state)
                )
            store(ahead, (block, to), chance * scale)
        weight = load(weights, (block,)) * evidence * exp(load(scales, (block, t)) - peak)
        store(weights, (block,), weight)
        mass += weight

    gain = total(mass)
    for block in range(blocks):
        weight = load(weights, (block,)) * (1 / gain)
        store(weights, (block,), if_less(weight, _LEAST_WEIGHT, _LEAST_WEIGHT, weight))
    return float(np.log(gain) + peak)


@kernel
def track(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    weights: LaneArray,
    gains: Floats,
    trail: LaneArray,
) -> None:
    """Move `ahead` and the `weights`, which sum to 1, over the stream.

    `gains[t]` receives the growth in log evidence and, unless it is empty, `trail[t]` the weights.
    """
    blocks, states, _ = ahead.shape
    at_once = min(len(stream), _TRACKED_AT_ONCE)
    likelihoods = np.empty((blocks, at_once, states, WIDTH))
    scales = np.zeros((blocks + 1, at_once, WIDTH), np.float32)
    for t in range(len(stream)):
        if t % at_once == 0:
            for block in range(blocks):
                weigh(stream[t : t + at_once], emissions[block], likelihoods[block], scales[block])
        if marks[t] == BREAK:
            ahead[:] = 1 / states
            gains[t] = 0.0
        else:
            gains[t] = _track_step(transitions, ahead, weights, likelihoods, scales, t % at_once)
        if len(trail):
            for block in range(blocks):
                store(trail, (t, block), load(weights, (block,)))


@kernel
def track_each(
    stream: Stream,
    marks: Codes,
    stops: Integers,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    weights: LaneArray,
    gains: Floats,
    masses: Floats,
) -> None:
    """`track` over each piece from the same particles, which stay as they are.

    Unless it is empty, `masses[piece, population]` gains that population's weight on each symbol.
    """
    no_trail, start = np.empty((0, 0, WIDTH)), 0
    for piece, stop in enumerate(stops):
        moved, weighed = ahead.copy(), weights.copy()
        part = slice(start, stop)
        track(
            stream[part], marks[part], transitions, emissions, moved, weighed, gains[part], no_trail
        )
        if len(masses):
            _add_masses(emissions, moved, weighed, masses[piece])
        start = stop


@kernel
def _add_masses(emissions: LaneArray, ahead: LaneArray, weights: LaneArray, masses: Floats) -> None:
    blocks, symbols, states, _ = emissions.shape
    chances = np.empty((blocks, WIDTH))
    by_population = chances.reshape(len(masses), -1)
    for symbol in range(symbols):
        for block in range(blocks):
            chance = double(0.0)
            for state in range(states):
                chance += load(emissions, (block, symbol, state)) * load(ahead, (block, state))
            store(chances, (block,), chance * load(weights, (block,)))
        for population in range(len(masses)):
            mass = 0.0
            for particle in range(by_population.shape[1]):
                mass += by_population[population, particle]
            masses[population, symbol] += mass
