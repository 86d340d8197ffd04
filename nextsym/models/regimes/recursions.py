"""The forward and backward recursions that fitting repeats, for any kind of emission.

`table[code]` holds each state's likelihood of an observation, up to a factor. Beliefs are rescaled
rather than logarithms, which is safe because a fit has no zero among its moves.
"""

import numpy as np

from nextsym.core.compilation import vectorised
from nextsym.data.stream import BREAK, Codes, Floats


@vectorised
def forward(
    codes: Codes,
    table: Floats,
    moves: Floats,
    first: int,
    stop: int,
    filtered: Floats,
    chances: Floats,
) -> None:
    """Fill P(state | all so far) and P(observation | all before), from `first` to `stop`."""
    states = moves.shape[1]
    into = moves[:states].T.copy()
    for position in range(first, stop):
        code, total = codes[position], 0.0
        begins = position == 0 or codes[position - 1] == BREAK
        for state in range(states):
            belief = 0.0
            if begins:
                belief = moves[states, state]
            else:
                for earlier in range(states):
                    belief += filtered[position - 1, earlier] * into[state, earlier]
            if code >= 0:
                belief *= table[code, state]
            filtered[position, state] = belief
            total += belief
        chances[position] = total if code != BREAK else 1.0
        for state in range(states):
            filtered[position, state] /= total


@vectorised
def backward(
    codes: Codes,
    table: Floats,
    moves: Floats,
    first: int,
    stop: int,
    filtered: Floats,
    chances: Floats,
    later: Floats,
    flows: Floats,
    weights: Floats,
) -> None:
    """From `stop` back to `first`, add up the expected counts.

    `later` carries the scaled likelihood of what follows. `flows` times `moves` counts the moves,
    and `weights` counts each row of the table by state.
    """
    states = moves.shape[1]
    onward = np.empty(states)
    for position in range(stop - 1, first - 1, -1):
        code = codes[position]
        if code == BREAK:
            continue
        for state in range(states):
            onward[state] = later[state] / chances[position]
            if code >= 0:
                onward[state] *= table[code, state]
                weights[code, state] += filtered[position, state] * later[state]
        if position == 0 or codes[position - 1] == BREAK:
            for state in range(states):
                flows[states, state] += onward[state]
                later[state] = 1.0
            continue
        for earlier in range(states):
            total, belief = 0.0, filtered[position - 1, earlier]
            for state in range(states):
                total += moves[earlier, state] * onward[state]
                flows[earlier, state] += belief * onward[state]
            later[earlier] = total
