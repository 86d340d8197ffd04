"""The network that scores an example's candidates, and its training.

    a(y) = Σ y's terms + Σ everyone's terms + a row for y + log p(y) · a row + U h
    s(y) = v · relu(a(y)) + o(y) · h
    P(y) = p(y) · (λ · exp s(y) / Z + 1 − λ)

Here p is back-off, h is the memory of the run, and the trust λ follows which of the two has lately
done better. A few of the units of a are linear. Labels get rows in the order in which they are
first learned. Weights change only at the end of a *block* of examples, by one AdaGrad step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import uncounted
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.hmm.sampled.lanes import (
    WIDTH,
    Lanes,
    helper,
    if_less,
    load,
    single,
    sqrt,
    store,
    total,
)
from nextsym.models.mixer import examples as layout
from nextsym.models.mixer import recurrent
from nextsym.models.mixer.contexts import CHAIN
from nextsym.models.mixer.examples import BUCKETS, CANDIDATES, EVERY, Examples
from nextsym.models.mixer.recurrent import (
    AFTER,
    BEFORE,
    INPUT,
    SPAN,
    UNITS,
    Marks,
    Rows,
    add,
    add_gradient,
)

# Where each kind of row begins.
BY_TIMES, BY_PLACE, FROM_MEMORY, TERMS, BY_CHANCE, READOUT, LABELS = np.cumsum(
    [recurrent.ROWS, BUCKETS * INPUT, BUCKETS * INPUT, UNITS, layout.ROWS, CHAIN + 1, 1]
).tolist()
# A label's rows are its input to the memory, then o(y), then its row of a(y).
OUTPUT, OWN, LABEL_ROWS = INPUT, INPUT + SPAN, INPUT + SPAN + 1
# These have rows as labels do: any label without its own, a gap, a run's start, and candidate 0.
_UNKNOWN, _GAP, _START, _OTHERS, FIRST_LABEL = range(5)
MOST_LABELS = 4096

# The tally: labels with rows, the network's recent lead over back-off, and its whole gain, in nats.
KNOWN, LEAD, GAIN = range(3)
_MOST_LEAD = 8.0
_MOST_SCORE = 10.0
_LEAST_CHANCE = 1e-7
_BITS_OF_ONE, _LOG_PER_BIT = 127 << 23, np.float32(np.log(2) / (1 << 23))
_LEAST_MISS = 0.003  # a smaller gradient is not worth its time
_LEAK = np.zeros((1, WIDTH), np.float32)
_LEAK[0, :4] = 1
_FADING = 0.9999  # of the squares, so that learning never stops


class Network(NamedTuple):
    weights: Rows
    squares: Rows  # of each weight's past gradients
    rates: NDArray[np.float32]  # of each row
    numbers: Codes  # each code's place among the labels, or 0
    tally: Floats


class Work(NamedTuple):
    """What a block's examples leave for the backward pass, and that pass's own arrays."""

    traces: Rows  # (examples, TRACE, SPAN, WIDTH)
    sums: Rows  # (examples, CANDIDATES + 1, WIDTH): a(y), and later the gradients by it
    scales: NDArray[np.float32]  # (examples, CANDIDATES + terms): log p(y), then each term's factor
    misses: NDArray[np.float32]  # (examples, CANDIDATES): the gradient by s(y)
    errors: Rows
    gradients: Rows
    marks: Marks


@helper
def _first_row(numbers: Codes, code: int) -> Any:
    known = numbers[code] if 0 <= code < len(numbers) else _UNKNOWN
    return LABELS + LABEL_ROWS * (known if code >= 0 else _START if code == BREAK else _GAP)


@helper
def _candidate_row(numbers: Codes, example: Any, owner: int) -> Any:
    own = _first_row(numbers, example["candidates"][owner])
    return own if owner else LABELS + LABEL_ROWS * _OTHERS


@helper
def _inputs(numbers: Codes, example: Any) -> tuple[int, int, int]:
    times, place = BY_TIMES + INPUT * example["times"], BY_PLACE + INPUT * example["place"]
    return _first_row(numbers, example["last"]), times, place


@helper
def _rough_log(value: float) -> Any:
    """Linear between powers of two, which is near enough for a feature and several times faster."""
    return np.float32(np.float32(value).view(np.int32) - _BITS_OF_ONE) * _LOG_PER_BIT


@helper
def _slopes(sums: Lanes) -> Lanes:
    return if_less(sums, 0, load(_LEAK, (0,)), 1)


@uncounted
def _forward(network: Network, example: Any, work: Work, at: int, factors: Floats) -> None:
    """Leave exp s(y) / Z in `factors`."""
    weights, numbers, chances, size = (
        network.weights,
        network.numbers,
        example["chances"],
        example["size"],
    )
    trace, sums, scales = work.traces[at], work.sums[at], work.scales[at]
    recurrent.step(weights, _inputs(numbers, example), trace)
    common, rest = single(0), 1.0
    for unit in range(UNITS):
        common += trace[AFTER, unit // WIDTH, unit % WIDTH] * load(weights, (FROM_MEMORY + unit,))
    store(sums, (EVERY,), common)
    for owner in range(1, size):
        rest -= chances[owner]
    chances[0] = max(rest, 0.0)
    for owner in range(size):
        chance = max(chances[owner], _LEAST_CHANCE)
        factors[owner], scales[owner] = 1 / chance, 1 + _rough_log(chance) / 4
        own = load(weights, (_candidate_row(numbers, example, owner) + OWN,))
        store(sums, (owner,), own + scales[owner] * load(weights, (BY_CHANCE + example["depth"],)))
    for term in range(example["terms"]):
        owner, strength = example["owners"][term], example["strengths"][term]
        lanes = load(weights, (TERMS + example["rows"][term],))
        if strength:
            scale = scales[CANDIDATES + term] = _rough_log(1 + strength * factors[owner])
            lanes += scale * load(weights, (TERMS + example["scaled_rows"][term],))
        add(sums, owner, lanes)
    whole = 0.0
    for owner in range(size):
        add(sums, owner, load(sums, (EVERY,)))
        lanes, first = load(sums, (owner,)), _candidate_row(numbers, example, owner)
        lanes *= _slopes(lanes) * load(weights, (READOUT,))
        for part in range(SPAN):
            lanes += load(weights, (first + OUTPUT + part,)) * load(trace, (AFTER, part))
        factors[owner] = np.exp(min(max(np.float64(total(lanes)), -_MOST_SCORE), _MOST_SCORE))
        whole += factors[owner] * chances[owner]
    for owner in range(size):
        factors[owner] /= whole
        work.misses[at, owner] = factors[owner] * chances[owner] - (owner == example["target"])


@uncounted
def _backward(network: Network, example: Any, work: Work, at: int) -> None:
    """Add an example's gradients, and that by its h to `work.errors`."""
    weights, gradients, marks, errors = network.weights, work.gradients, work.marks, work.errors
    trace, sums, scales = work.traces[at], work.sums[at], work.scales[at]
    common = by_readout = by_chance = single(0)
    for owner in range(example["size"]):
        miss, lanes = work.misses[at, owner], load(sums, (owner,))
        first, slopes = _candidate_row(network.numbers, example, owner), miss * _slopes(lanes)
        error = slopes * load(weights, (READOUT,))
        store(sums, (owner,), error)
        add_gradient(gradients, marks, first + OWN, error)
        common += error
        by_readout += slopes * lanes
        by_chance += scales[owner] * error
        for part in range(SPAN):
            add(errors, part, miss * load(weights, (first + OUTPUT + part,)))
            add_gradient(gradients, marks, first + OUTPUT + part, miss * load(trace, (AFTER, part)))
    store(sums, (EVERY,), common)
    add_gradient(gradients, marks, READOUT, by_readout)
    add_gradient(gradients, marks, BY_CHANCE + example["depth"], by_chance)
    for term in range(example["terms"]):
        error = load(sums, (example["owners"][term],))
        add_gradient(gradients, marks, TERMS + example["rows"][term], error)
        if example["strengths"][term]:
            row = TERMS + example["scaled_rows"][term]
            add_gradient(gradients, marks, row, scales[CANDIDATES + term] * error)
    for unit in range(UNITS):
        part, lane = unit // WIDTH, unit % WIDTH
        errors[part, lane] += total(common * load(weights, (FROM_MEMORY + unit,)))
        add_gradient(gradients, marks, FROM_MEMORY + unit, trace[AFTER, part, lane] * common)


@uncounted
def _learn(network: Network, block: Examples, work: Work) -> None:
    weights, squares, rates, numbers, tally = network
    gradients, marks, errors = work.gradients, work.marks, work.errors
    for at in range(len(block) - 1, -1, -1):
        example = block[at]
        if at == len(block) - 1 or block[at + 1]["last"] == BREAK:
            for part in range(SPAN):
                store(errors, (part,), 0)
        if example["target"] >= 0 and work.misses[at, example["target"]] < -_LEAST_MISS:
            _backward(network, example, work, at)
        inputs = _inputs(numbers, example)
        recurrent.step_back(weights, inputs, work.traces[at], errors, gradients, marks)
    for row in range(LABELS + LABEL_ROWS * int(tally[KNOWN])):
        if marks[row]:
            gradient = load(gradients, (row,))
            square = _FADING * load(squares, (row,)) + gradient * gradient + 1e-7
            store(squares, (row,), square)
            add(weights, row, -rates[row] * gradient / sqrt(square))
            store(gradients, (row,), 0)
            marks[row] = 0
    for example in block:
        code = example["last"]
        if code >= 0 and numbers[code] == _UNKNOWN and tally[KNOWN] < MOST_LABELS:
            numbers[code] = tally[KNOWN]
            tally[KNOWN] += 1


@uncounted
def run(
    network: Network,
    examples: Examples,
    stops: Integers,
    learns: bool,
    memory: Rows,
    work: Work,
    factors: Floats,
) -> None:
    """Fill in P(y) / p(y) for each example's candidates, piece by piece.

    If it `learns`, the pieces are blocks, and `memory` runs on through them. Otherwise each starts
    from `memory`, and examples past the last stop are for what follows each piece. In both cases
    `work.traces[0, BEFORE]` is left with the last memory.
    """
    start, tally, traces = 0, network.tally, work.traces
    peeks = len(examples) > stops[-1]
    for piece, stop in enumerate(stops):
        trust, gain, at = 1 / (1 + np.exp(-tally[LEAD])), 0.0, 0
        for part in range(SPAN if piece == 0 or not learns else 0):
            store(traces, (0, BEFORE, part), load(memory, (part,)))
        for position in range(start, stop + peeks):
            index = position if position < stop else stops[-1] + piece
            example = examples[index]
            for part in range(SPAN if example["last"] == BREAK else 0):
                store(traces, (at, BEFORE, part), 0)
            _forward(network, example, work, at, factors[index])
            if example["target"] >= 0:
                gain += np.log(factors[index, example["target"]])
            for owner in range(example["size"]):
                factors[index, owner] = trust * factors[index, owner] + 1 - trust
            for part in range(SPAN):
                store(traces, (at + learns, BEFORE, part), load(traces, (at, AFTER, part)))
            at += learns
        if learns:
            _learn(network, examples[start:stop], work)
            tally[LEAD] = min(max(tally[LEAD] + gain, -_MOST_LEAD), _MOST_LEAD)
            tally[GAIN] += gain
            for part in range(SPAN):
                store(traces, (0, BEFORE, part), load(traces, (at, BEFORE, part)))
        start = stop
