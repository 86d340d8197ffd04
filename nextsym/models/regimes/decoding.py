"""The states behind the data, given the model: filtered, smoothed, and the likeliest path.

All is in logarithms, since a known model may have zeros and states that fall very far behind.
"""

from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Tick, portion, spans
from nextsym.data.stream import BREAK, Codes, Floats
from nextsym.models.hmm.known import cannot_produce, log_dot

_TERMS_PER_TICK = 1 << 21


class Decoding(NamedTuple):
    """One row a position of the stream. Those at breaks mean nothing."""

    filtered: Floats
    smoothed: Floats
    path: Codes


def decode(codes: Codes, log_table: Floats, moves: Floats, tick: Tick) -> Decoding:
    length, states = len(codes), moves.shape[1]
    with np.errstate(divide="ignore"):
        model = codes, log_table, np.log(moves)
    filtered, smoothed, best = np.zeros((3, length, states))
    path, later = np.zeros(length, np.int32), np.zeros(states)
    most = _TERMS_PER_TICK // (states**2 + 8)
    for span, _ in spans(length, most, portion(tick, 0, 0.5)):
        if (impossible := _forward(*model, span.start, span.stop, filtered, best)) >= 0:
            raise cannot_produce(impossible)
    for span, _ in spans(length, most, portion(tick, 0.5, 1)):
        first, stop = length - span.stop, length - span.start
        _backward(*model, first, stop, filtered, best, later, smoothed, path)
    return Decoding(np.exp(filtered, out=filtered), smoothed, path)


@kernel
def _forward(
    codes: Codes,
    log_table: Floats,
    log_moves: Floats,
    first: int,
    stop: int,
    filtered: Floats,
    best: Floats,
) -> int:
    """`best` scores the best path into each state. Returns an impossible position, or −1."""
    states = log_moves.shape[1]
    into, nothing = log_moves[:states].T.copy(), np.zeros(states)
    for position in range(first, stop):
        code = codes[position]
        if code == BREAK:
            continue
        for state in range(states):
            belief = peak = log_moves[states, state]
            if position and codes[position - 1] != BREAK:
                belief, peak = log_dot(filtered[position - 1], into[state]), -np.inf
                for earlier in range(states):
                    peak = max(peak, best[position - 1, earlier] + into[state, earlier])
            evidence = log_table[code, state] if code >= 0 else 0.0
            filtered[position, state], best[position, state] = belief + evidence, peak + evidence
        total = log_dot(filtered[position], nothing)
        if total == -np.inf:
            return position
        for state in range(states):
            filtered[position, state] -= total
            best[position, state] -= total
    return -1


@kernel
def _backward(
    codes: Codes,
    log_table: Floats,
    log_moves: Floats,
    first: int,
    stop: int,
    filtered: Floats,
    best: Floats,
    later: Floats,
    smoothed: Floats,
    path: Codes,
) -> None:
    states = log_moves.shape[1]
    onward = np.empty(states)
    for position in range(stop - 1, first - 1, -1):
        code = codes[position]
        if code == BREAK:
            later[:] = 0.0
            continue
        is_last = position + 1 == len(codes) or codes[position + 1] == BREAK
        total, peak = log_dot(filtered[position], later), -np.inf
        for state in range(states):
            smoothed[position, state] = np.exp(filtered[position, state] + later[state] - total)
            onward[state] = later[state] - total + (log_table[code, state] if code >= 0 else 0.0)
            step = 0.0 if is_last else log_moves[state, path[position + 1]]
            if best[position, state] + step > peak:
                peak, path[position] = best[position, state] + step, state
        for earlier in range(states):
            later[earlier] = log_dot(log_moves[earlier], onward)
