"""Variable-order prediction by interpolated back-off, with smoothing that is learned as it goes.

Each context, from the empty one up, refines the prediction of the next shorter one:

    P(y) ∝ (N(y) − D)₊ + r · [y followed this context last time] + e · P_shorter(y)

With r = 0 and e = α + D · (distinct successors), that is Pitman–Yor or Kneser–Ney smoothing.
Here both are also multiplied by *gates*, which are shared by contexts of like length, counts and
recent success, start at 1, and follow the gradient of the log loss. The result depends on the
order of the data, so it cannot visit windows in one pass.

The empty context backs off to the uniform distribution or, with no alphabet, to a new symbol.
"""

from functools import partial

import numpy as np

from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Shape
from nextsym.models.counts import backoff_kernels as kernels
from nextsym.models.counts.backoff_gates import Gates, fresh_gates
from nextsym.models.counts.backoff_kernels import Questions
from nextsym.models.counts.branching import Kernel, branch_by_kernel
from nextsym.models.counts.table import Table, table_bytes

_EMPTY = Table.nothing(kernels.SLOT)
_GATES = fresh_gates()
# Long contexts differ little from their neighbours, so most lengths are skipped.
_ORDERS = (0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 36, 54)
_SYMBOLS_PER_TICK = 1 << 17

_NONE = np.empty(0, np.int32)
_NO_QUESTIONS = np.empty((0, 0), np.int32), np.empty((0, 0))


class Backoff(Model[Forecast]):
    """With no size, forecasts have a column for each symbol seen and a last for a new one."""

    _branch_overhead = 0.06

    def __init__(self, alphabet_size: int | None, max_order: int) -> None:
        self.alphabet_size = alphabet_size or kernels.OPEN
        self.orders = np.array([order for order in _ORDERS if order < max_order] + [max_order])

    def start(self) -> "BackoffState":
        return BackoffState(self, Table.over(_EMPTY), _GATES, _NONE, 0, _NONE)

    def load(self, arrays: Arrays) -> "BackoffState":
        table = Table.load(arrays, kernels.SLOT)
        gates, recent = arrays["gates"].copy(), arrays["recent"].copy()
        return BackoffState(
            self, table, gates, recent, int(arrays["streak"][0]), arrays["firsts"].copy()
        )

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        length, size = shape.length, self.alphabet_size or len(shape.counts)
        possible = 2 * (size + 2.0) ** min(self.orders[-1] + 1, 32)
        keys = min(3 * length, possible, kernels.MOST_KEYS + min(size**2, length))
        memory = table_bytes(keys, kernels.SLOT) + 32 * size
        seconds = length * (4.5e-7 if length < 3e5 else 8e-7)
        return Cost(seconds, memory, 1.5e-5 + 1e-8 * size)


class BackoffState(State[Forecast]):
    def __init__(
        self,
        model: Backoff,
        table: Table,
        gates: Gates,
        recent: Codes,
        streak: int,
        firsts: Codes,
    ) -> None:
        self.model = model
        self.table = table
        self.gates = gates  # shared with copies, so replaced rather than changed
        self.recent = recent  # the last `max_order` entries of the stream
        self.streak = streak  # how many symbols in a row the longest context foresaw
        # The empty context's counts again, laid out so that a forecast need not walk its list.
        self.firsts = firsts

    def advance(
        self, stream: Codes, tick: Tick = no_tick, questions: Questions = _NO_QUESTIONS
    ) -> Floats:
        model, position = self.model, len(self.recent)
        codes = np.concatenate((self.recent, stream))
        logs = np.zeros(len(stream))
        self.gates = self.gates.copy()
        while True:
            position, self.streak = kernels.advance(
                *self.table.layers,
                self.gates,
                model.orders,
                model.alphabet_size,
                codes,
                position,
                min(position + _SYMBOLS_PER_TICK, len(codes)),
                self.streak,
                logs,
                *kernels.scratch(),
                questions,
            )
            if position == len(codes):
                break
            self.table.make_room(3 * len(model.orders))
            tick(position / len(codes))
        self.firsts = kernels.first_counts(*self.table.layers[:2], self.firsts, codes)
        self.recent = codes[max(len(codes) - model.orders[-1], 0) :].copy()
        return logs

    def branch(
        self,
        stream: Codes,
        stops: Integers,
        forecasts: bool,
        tick: Tick = no_tick,
        questions: Questions = _NO_QUESTIONS,
    ) -> Branches:
        model = self.model

        def kernel_for(longest: int) -> Kernel:
            scratch = self.table.scratch((3 * len(model.orders) + 2) * longest)
            return partial(
                kernels.branch,
                *scratch,
                self.gates,
                model.orders,
                model.alphabet_size,
                self.recent,
                self.streak,
                *kernels.scratch(),
                self.firsts,
                stream,
                questions,
            )

        columns = model.alphabet_size
        if columns == kernels.OPEN:
            columns = max(self.symbols_seen(), int(stream.max(initial=-1)) + 1) + 1
        return branch_by_kernel(
            self, stream, stops, columns if forecasts else None, tick, kernel_for
        )

    def symbols_seen(self) -> int:
        return kernels.symbols_seen(*self.table.layers[:2])

    def predict(self) -> Forecast:
        model, (shared, own, _) = self.model, self.table.layers
        return Forecast(
            kernels.predict(
                shared,
                own,
                self.gates,
                model.orders,
                model.alphabet_size,
                self.recent,
                self.streak,
                *kernels.scratch(),
                self.firsts,
            )
        )

    def copy(self) -> "BackoffState":
        return BackoffState(
            self.model, self.table.copy(), self.gates, self.recent, self.streak, self.firsts
        )

    def dump(self) -> Arrays:
        own = {"gates": self.gates, "recent": self.recent, "streak": np.array([self.streak])}
        return self.table.dump() | own | {"firsts": self.firsts}
