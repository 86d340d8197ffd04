"""The network's first weights, and the arrays that its kernels work in."""

from functools import cache

import numpy as np

from nextsym.data.stream import Arrays
from nextsym.models.hmm.sampled.lanes import WIDTH, lane_array
from nextsym.models.mixer import network as net
from nextsym.models.mixer.blocks import BLOCK
from nextsym.models.mixer.contexts import WINDOW
from nextsym.models.mixer.examples import CANDIDATES, EXAMPLE
from nextsym.models.mixer.network import Network, Work
from nextsym.models.mixer.recurrent import INPUT, SPAN, TRACE, Rows

LEARNED = ("weights", "squares", "numbers", "tally")

# For each kind of row: the spread of its first weights, its first square, and its rate.
_RECURRENT = 0.1, 0.01, 0.05
_RUN_INPUT = 0.0, 0.01, 0.05
_LABEL_INPUT = 0.8, 0.01, 0.2
_LABEL_OUTPUT = 0.0, 0.1, 0.05
_LABEL_TERM = 0.0, 0.1, 0.06
_FROM_MEMORY = 0.02, 0.1, 0.04
_TERM = 0.02, 0.1, 0.015
_READOUT = 0.15, 0.1, 0.02


def _rows_for(labels: int) -> int:
    return int(net.LABELS + net.LABEL_ROWS * labels)


@cache
def _untrained() -> tuple[Rows, Rows, Rows]:
    """The weights, squares and rates, with rows for the most labels."""
    table = np.empty((_rows_for(net.MOST_LABELS), 3), np.float32)
    labels = table[net.LABELS :].reshape(-1, net.LABEL_ROWS, 3)
    table[: net.BY_TIMES] = _RECURRENT
    table[net.BY_TIMES : net.FROM_MEMORY] = _RUN_INPUT
    table[net.FROM_MEMORY : net.TERMS] = _FROM_MEMORY
    table[net.TERMS : net.READOUT] = _TERM
    table[net.READOUT] = _READOUT
    labels[:, : net.OUTPUT] = _LABEL_INPUT
    labels[:, net.OUTPUT : net.OWN] = _LABEL_OUTPUT
    labels[:, net.OWN] = _LABEL_TERM
    uniform = np.random.default_rng(0).random((len(table), WIDTH), np.float32)
    weights = (2 * uniform - 1) * table[:, :1]
    weights[net.READOUT] = np.resize([_READOUT[0], -_READOUT[0]], WIDTH)
    return weights, table[:, 1:2], table[:, 2].copy()


def untrained() -> Network:
    nothing, tally = np.empty((0, WIDTH), np.float32), np.array([net.FIRST_LABEL, 0.0, 0.0])
    return writable(Network(nothing, nothing, _untrained()[2], np.zeros(0, np.int32), tally), 0)


def restored(arrays: Arrays) -> Network:
    learned = {name: arrays[name] for name in LEARNED}
    return writable(Network(rates=_untrained()[2], **learned), 0)


def writable(network: Network, labels: int) -> Network:
    """A copy, with room for codes below `labels`."""
    rows = max(_rows_for(min(net.FIRST_LABEL + labels, net.MOST_LABELS)), len(network.weights))
    grown = []
    for own, first in zip(network[:2], _untrained(), strict=False):
        grown.append(lane_array(rows, dtype=np.float32))
        grown[-1][: len(own)], grown[-1][len(own) :] = own, first[len(own) : rows]
    numbers = np.zeros(max(labels, len(network.numbers)), np.int32)
    numbers[: len(network.numbers)] = network.numbers
    return Network(grown[0], grown[1], network.rates, numbers, network.tally.copy())


def halfway(before: Network, after: Network) -> Network:
    """Between a network and what it became on data that it had met, which earn it no trust."""
    mean = writable(after, 0)
    mean.weights[:] += writable(before, len(after.numbers)).weights
    mean.weights[:] /= 2
    mean.tally[net.LEAD :] = before.tally[net.LEAD :]
    return mean


def work_to_learn(network: Network) -> Work:
    return work_for(WINDOW + BLOCK, len(network.weights))


def work_to_predict() -> Work:
    return work_for(1, 0)


def work_for(examples: int, rows: int) -> Work:
    """For blocks of up to so many examples, and gradients for so many rows."""
    gradients = lane_array(rows, dtype=np.float32)
    gradients.fill(0)
    return Work(
        lane_array(examples + 1, TRACE, SPAN, dtype=np.float32),
        lane_array(examples, CANDIDATES + 1, dtype=np.float32),
        np.empty((examples, CANDIDATES + EXAMPLE["rows"].shape[0]), np.float32),
        np.empty((examples, CANDIDATES), np.float32),
        lane_array(SPAN + INPUT, dtype=np.float32),
        gradients,
        np.zeros(rows, np.uint8),
    )
