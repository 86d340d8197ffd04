"""The exact HMM as a model: a table fed forward is its state, and fed backward its windows."""

from copy import copy
from dataclasses import dataclass
from math import log
from typing import Self, TypeAlias

import numpy as np

from nextsym.core.bounds import Bound, hmm_bound
from nextsym.core.contract import Averageable, Cost, Purpose, State, Tick, Windows, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, MISSING, Arrays, Codes, Floats, Shape, Stream
from nextsym.errors import OverLimit
from nextsym.models.hmm.exact.cost import estimate, longest_in_range
from nextsym.models.hmm.exact.dense import DenseTable
from nextsym.models.hmm.exact.reading import Indices, split, tabulate
from nextsym.models.hmm.exact.sparse import SparseTable
from nextsym.models.hmm.priors import RowPrior

Table: TypeAlias = DenseTable | SparseTable


class ExactHmm(Averageable[Forecast]):
    """The mixture of all HMMs with this many states, under a mixture of priors."""

    method = "exact"
    cheaper = 'The method "sampled" handles any length.'

    def __init__(self, states: int, alphabet_size: int, priors: tuple[RowPrior, ...]) -> None:
        self.states = states
        self.alphabet_size = alphabet_size
        self.priors = priors
        self.tabulated = tabulate(priors, states, alphabet_size)
        self.longest = longest_in_range(states, priors)

    def start(self) -> "ExactState":
        reading = np.concatenate([[0.0], self.tabulated.weight, [1 / self.alphabet_size]])
        codes = np.empty(0, np.int32)
        return ExactState(self, codes, self.empty_table(codes), reading)

    def load(self, arrays: Arrays) -> "ExactState":
        codes = arrays["codes"]
        table: Table
        if self.is_dense(codes):
            table = DenseTable.load(self.number(codes)[0], arrays)
        else:
            table = SparseTable.load(
                self.states, not len(codes) or bool(codes[-1] == BREAK), arrays
            )
        return ExactState(self, codes, table, arrays["reading"])

    def windows(self, stream: Stream) -> "ExactWindows":
        return ExactWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        if shape.length + shape.breaks > self.longest:
            return Cost(np.inf, np.inf, np.inf)
        return estimate(self.states, shape, self.tabulated, purpose)

    def bound(self, length: int) -> Bound:
        first = self.priors[0]
        bound = hmm_bound(length, self.alphabet_size, self.states, first.transition)
        return bound.plus(-log(first.weight))

    def is_dense(self, codes: Codes) -> bool:
        return self.states == 2 and BREAK not in codes

    def empty_table(self, codes: Codes) -> Table:
        """The kind of table that can take all of these codes."""
        return DenseTable.empty() if self.is_dense(codes) else SparseTable.empty(self.states)

    def number(self, codes: Codes) -> tuple[Indices, list[int]]:
        """Each entry's slot, and the symbols of slots 1, 2 and so on."""
        if len(codes) > self.longest:
            raise OverLimit(
                "sequence",
                f"The exact method would leave the range of float64 after {self.longest} symbols.",
                'Use method "sampled".',
            )
        slot_of = {BREAK: BREAK, MISSING: 0}
        slots = [slot_of.setdefault(code, len(slot_of) - 1) for code in codes.tolist()]
        return np.array(slots, np.int64), list(slot_of)[2:]

    def forecast(self, by_slot: Floats, symbols: list[int]) -> Forecast:
        """Slots that a table has not reached yet are unseen symbols, like slot 0."""
        rows = np.repeat(by_slot[:, :1], self.alphabet_size, axis=1)
        rows[:, symbols[: by_slot.shape[1] - 1]] = by_slot[:, 1:]
        return Forecast(rows)

    def components(self, reading: Floats) -> dict[str, float]:
        if len(self.priors) == 1:
            return {}
        weights = split(reading, self.tabulated)[1].tolist()
        return dict(zip((f"hmm: {prior.name}" for prior in self.priors), weights, strict=True))


@dataclass(slots=True)
class ExactState(State[Forecast]):
    """Advancing replaces the arrays and never writes to them, so copies share everything."""

    model: ExactHmm
    codes: Codes
    table: Table
    reading: Floats

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        if not len(stream):
            return np.empty(0)
        slots = self._admit(stream, tick)
        self.table, readings = self.table.traced(slots, self.model.tabulated, False, tick)
        gains = np.diff(readings[:, 0], prepend=self.reading[0])
        self.reading = readings[-1].copy()
        return np.where(stream >= 0, gains, 0.0)

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        if not len(stream):
            return 0.0
        slots = self._admit(stream, tick)
        self.table, earlier = self.table.extended(slots, portion(tick, 0, 0.9)), self.reading
        self.reading = self.table.read(self.model.tabulated, False, portion(tick, 0.9, 1))
        return float(self.reading[0] - earlier[0])

    def _admit(self, stream: Stream, tick: Tick) -> Indices:
        """Record the stream and return its slots. A first break ends the dense table's use."""
        known = len(self.codes)
        codes = np.concatenate([self.codes, stream])
        slots = self.model.number(codes)[0]
        if isinstance(self.table, DenseTable) and not self.model.is_dense(codes):
            self.table = self.model.empty_table(codes).extended(slots[:known], lambda _: tick(0.0))
        self.codes = codes
        return slots[known:]

    def predict(self) -> Forecast:
        by_slot = split(self.reading[None], self.model.tabulated)[2]
        return self.model.forecast(by_slot, self.model.number(self.codes)[1])

    def components(self) -> dict[str, float]:
        return self.model.components(self.reading)

    def copy(self) -> Self:
        return copy(self)

    def dump(self) -> Arrays:
        return {"codes": self.codes, "reading": self.reading, **self.table.dump()}


class ExactWindows(Windows[Forecast]):
    """One table, fed from the last symbol to the first and read after each."""

    def __init__(self, model: ExactHmm, stream: Stream) -> None:
        self._model = model
        self._slots, self._symbols = model.number(stream[::-1])
        self._table = model.empty_table(stream)
        self._visited = 0
        self._readings = model.start().reading[None]

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        slots = self._slots[self._visited : len(self._slots) - start]
        self._visited += len(slots)
        self._table, self._readings = self._table.traced(slots, self._model.tabulated, True, tick)
        return self._readings[None, :, 0]

    def blend(self, weights: Floats) -> Forecast:
        by_slot = split(self._readings, self._model.tabulated)[2]
        return self._model.forecast(weights @ by_slot, self._symbols)

    def components(self) -> dict[str, float]:
        return self._model.components(self._readings[-1])
