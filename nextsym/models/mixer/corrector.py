"""All that the mixer has learned beyond back-off, and the three stages by which it takes data.

The contexts describe each position, back-off gives the candidates' chances, and the network turns
those into factors. No stage needs a later one, so each takes many positions in one call.
"""

import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel, uncounted
from nextsym.core.contract import Branches, no_tick
from nextsym.data.stream import Arrays, Codes, Floats, Integers
from nextsym.models.counts.backoff import BackoffState
from nextsym.models.counts.backoff_kernels import Questions
from nextsym.models.counts.table import Slots, Table
from nextsym.models.hmm.sampled.lanes import WIDTH
from nextsym.models.mixer import network, weights
from nextsym.models.mixer.contexts import CONTEXTS, SLOT
from nextsym.models.mixer.examples import CANDIDATES, EXAMPLE, Examples, describe, scratch_for
from nextsym.models.mixer.network import Network, Work
from nextsym.models.mixer.recurrent import BEFORE, SPAN, Rows

MOST_CONTEXTS = 600_000
_EMPTY = Table.nothing(SLOT)
_NO_MEMORY = np.zeros((SPAN, WIDTH), np.float32)
_NOTHING = np.empty(0, np.int32)


class Corrector:
    """Only the table is changed in place. The rest is shared with copies, and replaced."""

    def __init__(self, table: Table, network: Network) -> None:
        self.table = table
        self.network = network
        self.clock = 0  # the entries that it has taken
        self.memory = self.block_memory = _NO_MEMORY  # now, and when the open block began
        self.pending: tuple[NDArray[np.uint8], ...] = ()  # that block's examples, as bytes

    @classmethod
    def around(cls, network: Network) -> Self:
        """With nothing counted."""
        return cls(Table.over(_EMPTY), network)

    def start_learning(self, labels: int) -> Work:
        """Take weights of its own, which `advance` may change until this is next copied."""
        self.network = weights.writable(self.network, labels)
        return weights.work_to_learn(self.network)

    def advance(
        self,
        backoff: BackoffState,
        recent: Codes,
        stream: Codes,
        labels: int,
        learning: tuple[Integers, Work] | None,
    ) -> Floats:
        """Advance back-off too. With `learning`, the stream ends with the last of those blocks."""
        waiting = sum(map(len, self.pending)) if learning else 0
        raw = np.zeros((waiting + len(stream), EXAMPLE.itemsize), np.uint8)
        examples, stops = raw.view(EXAMPLE)[:, 0], np.array([len(stream)])
        new = examples[waiting:]
        self.table.make_room(CONTEXTS * len(stream))
        layers = self.table.layers
        self._describe((*layers, layers.own), recent, labels, stream, stops, new)
        self.clock += len(stream)
        questions = _questions(new)
        logs = backoff.advance(stream, no_tick, questions)
        new["chances"][:, 1:] = questions[1]
        if learning:
            if waiting:
                np.concatenate(self.pending, out=raw[:waiting])
            ends, work = learning
            factors, self.memory = self._run(examples, ends + waiting, self.block_memory, work)
            self.block_memory, self.pending = self.memory, ()
        else:
            factors, self.memory = self._run(examples, stops, self.memory, None)
            self.pending += (raw,)
        return logs + _log_factors(new, factors[waiting:])

    def _describe(
        self,
        layers: tuple[Slots, Slots, Integers, Slots],
        recent: Codes,
        labels: int,
        stream: Codes,
        stops: Integers,
        examples: Examples,
    ) -> None:
        describe(
            *layers, recent, self.clock, stream, stops, examples, scratch_for(labels, len(stream))
        )

    def _run(
        self, examples: Examples, stops: Integers, memory: Rows, work: Work | None
    ) -> tuple[Floats, Rows]:
        factors, own = np.empty((len(examples), CANDIDATES)), work or weights.work_to_predict()
        network.run(self.network, examples, stops, bool(work), memory, own, factors)
        return factors, own.traces[0, BEFORE].copy()

    def branch(
        self,
        backoff: BackoffState,
        recent: Codes,
        labels: int,
        stream: Codes,
        stops: Integers,
        forecasts: bool,
    ) -> Branches:
        """For pieces in which no block ends."""
        longest = int(np.diff(stops, prepend=0).max())
        examples = np.zeros(len(stream) + len(stops) * forecasts, EXAMPLE)
        layers = self.table.scratch(CONTEXTS * longest)
        self._describe(layers, recent, labels, stream, stops, examples)
        entries, peeks = examples[: len(stream)], examples[len(stream) :]
        questions = _questions(entries)
        found = backoff.branch(stream, stops, forecasts, no_tick, questions)
        entries["chances"][:, 1:] = questions[1]
        if found.rows is not None:
            _read_chances(found.rows[:, 0], peeks)
        factors = self._run(examples, stops, self.memory, None)[0]
        if found.rows is not None:
            _correct(found.rows[:, 0], peeks, factors[len(stream) :])
        logs = found.log_probabilities + _log_factors(entries, factors)
        return Branches(logs, logs, found.rows, found.shifts)

    def correct(self, rows: Floats, recent: Codes, labels: int) -> None:
        """Turn back-off's forecast into the mixer's."""
        peek, stops, layers = np.zeros(1, EXAMPLE), np.zeros(1, np.int64), self.table.layers
        self._describe((*layers, layers.own), recent, labels, _NOTHING, stops, peek)
        _read_chances(rows, peek)
        _correct(rows, peek, self._run(peek, stops, self.memory, None)[0])

    def prune(self) -> None:
        """Once there are too many contexts, forget the rarest, down to half as many."""

        def commonest(slots: Slots) -> NDArray[np.bool_]:
            at_least = np.bincount(slots["total"])[::-1].cumsum()[::-1]
            kept: NDArray[np.bool_] = slots["total"] >= (at_least > MOST_CONTEXTS // 2).sum()
            return kept

        self.table.thin_out(MOST_CONTEXTS, commonest)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.table = self.table.copy()
        return twin

    def dump(self) -> Arrays:
        learned = {name: getattr(self.network, name) for name in weights.LEARNED}
        pending = np.concatenate((np.empty((0, EXAMPLE.itemsize), np.uint8), *self.pending))
        own = {"memories": np.array([self.memory, self.block_memory]), "pending": pending}
        return self.table.dump() | learned | own | {"clock": np.array([self.clock])}

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        loaded = cls(Table.load(arrays, SLOT), weights.restored(arrays))
        loaded.memory, loaded.block_memory = arrays["memories"].copy()
        loaded.pending, loaded.clock = (arrays["pending"].copy(),), int(arrays["clock"][0])
        return loaded


def _questions(examples: Examples) -> Questions:
    asked = examples["candidates"][:, 1:].copy()
    return asked, np.zeros(asked.shape)


@kernel
def _log_factors(examples: Examples, factors: Floats) -> Floats:
    logs = np.empty(len(examples))
    for index in range(len(examples)):
        target = examples[index]["target"]
        logs[index] = np.log(factors[index, target]) if target >= 0 else 0.0
    return logs


@uncounted
def _read_chances(rows: Floats, examples: Examples) -> None:
    for index in range(len(examples)):
        example = examples[index]
        for owner in range(1, example["size"]):
            example["chances"][owner] = rows[index, example["candidates"][owner]]


@uncounted
def _correct(rows: Floats, examples: Examples, factors: Floats) -> None:
    for index in range(len(examples)):
        example = examples[index]
        for code in range(rows.shape[1]):
            rows[index, code] *= factors[index, 0]
        for owner in range(1, example["size"]):
            corrected = example["chances"][owner] * factors[index, owner]
            rows[index, example["candidates"][owner]] = corrected
