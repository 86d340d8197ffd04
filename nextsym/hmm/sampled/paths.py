"""Kernels on hidden paths: filtering forward, sampling backward, and weighing particles.

`transitions[block, to, from]` holds each particle's matrix, and `ahead[block, state]` its
distribution of the next hidden state. Every step costs O(k²) a particle. Sweeps run in single
precision, since they only choose paths; `track`, whose numbers are reported, runs in double.
"""

import numpy as np

from nextsym.hmm.sampled.emissions import tally, weigh
from nextsym.hmm.sampled.lanes import (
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
from nextsym.hmm.sampled.variates import Counter, exp, uniform
from nextsym.jit import kernel
from nextsym.stream import BREAK, Codes, Floats, Stream

# A particle's weight stops falling here, so that every population keeps a positive total.
_LEAST_WEIGHT = 1e-200
_TRACKED_AT_ONCE = 16


@helper
def _filter(marks: Codes, transition: LaneArray, ahead: LaneArray, beliefs: LaneArray) -> None:
    """Turn `beliefs[t]` from likelihoods into P(state at t | data to t), up to a factor, and move `ahead` on."""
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
def _sample_back(
    marks: Codes,
    transition: LaneArray,
    beliefs: LaneArray,
    following: LaneArray,
    counts: LaneArray,
    counter: Counter,
) -> None:
    """Turn `beliefs` into a path of indicators, last state first, and count its transitions.

    `following` indicates the state after the last, and is all 0 where a run ends. Lanes take
    different paths, so products with indicators stand in for indexing.
    """
    states, length = len(transition), len(marks)
    linked = False
    for state in range(states):
        store(beliefs, (length, state), load(following, (state,)))
        linked |= following[state, 0] > 0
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
                onward += load(beliefs, (t + 1, to)) * load(transition, (to, state))
            cumulative += load(beliefs, (t, state)) * onward
            store(beliefs, (t, state), cumulative)
        threshold = cumulative * uniform(counter)
        passed = single(0.0)
        for state in range(states):
            reached = if_less(load(beliefs, (t, state)), threshold, 0.0, 1.0)
            here = reached - passed
            passed = reached
            store(beliefs, (t, state), here)
            for to in range(states):
                count = load(counts, (to, state)) + here * load(beliefs, (t + 1, to))
                store(counts, (to, state), count)
        linked = True
    for state in range(states):
        store(following, (state,), load(beliefs, (0, state)))


@kernel
def filter_piece(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    beliefs: LaneArray,
    scales: LaneArray,
) -> None:
    """Move `ahead` over a piece of the stream. `beliefs` and `scales` are working space."""
    for block in range(len(ahead)):
        weigh(stream, emissions[block], beliefs, scales)
        _filter(marks, transitions[block], ahead[block], beliefs)


@kernel
def sample_piece(
    stream: Stream,
    marks: Codes,
    transitions: LaneArray,
    emissions: LaneArray,
    ahead: LaneArray,
    beliefs: LaneArray,
    scales: LaneArray,
    following: LaneArray,
    counts: LaneArray,
    statistics: LaneArray,
    counter: Counter,
) -> None:
    """Draw each particle's path over a piece, given `ahead` before it and `following` after it.

    Adds to the transition `counts` and the emissions' `statistics`, and moves `following` back.
    """
    for block in range(len(ahead)):
        weigh(stream, emissions[block], beliefs, scales)
        _filter(marks, transitions[block], ahead[block], beliefs)
        _sample_back(marks, transitions[block], beliefs, following[block], counts[block], counter)
        tally(stream, beliefs, statistics[block])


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
