"""The chance that a run stops after each entry.

A few contexts, such as the last symbols and the run's length, count their stops and goes. Each
smooths its counts towards the hazard h of a coarser *parent*, and the answer is

    logit P(stop) = logit h(no context) + Σ weight · (logit h(context) − logit h(parent))

The weights are shared by contexts of like kind and counts, and follow the gradient of the log loss.
Being shared, they fit no one situation exactly, so a familiar one moves to its own share of stops.
Deep into a run, a context is counted only if its parent has seen a stop, so that long runs take
little memory.
"""

import numpy as np

from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Shape, arrays_under, filed_under
from nextsym.models.counts.table import Table, table_bytes
from nextsym.models.ends import kernels
from nextsym.models.ends.verdict import Verdict

_EMPTY = Table.nothing(kernels.SLOT)
_WEIGHTS = kernels.fresh_weights()
_RUN = kernels.fresh_run()
_ENTRIES_PER_TICK = 1 << 17
# A longer piece of a branch is worth a copy of the state.
_LONGEST_SHORT_PIECE = 1 << 12
_ENTRY_SECONDS = 2.5e-7
_STEP_SECONDS = 1.5e-5
_VERDICT_SECONDS = 1.5e-7  # for each symbol of the alphabet


class Ends(Model[Forecast]):
    """Its two outcomes are going on and stopping. It takes any codes, and needs no alphabet."""

    def start(self) -> "EndsState":
        return EndsState(Table.over(_EMPTY), _WEIGHTS, _RUN, Verdict.start())

    def load(self, arrays: Arrays) -> "EndsState":
        table = Table.load(arrays, kernels.SLOT)
        verdict = Verdict.load(arrays_under("verdict.", arrays))
        return EndsState(table, arrays["weights"].copy(), arrays["run"].copy(), verdict)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        entries, symbols = shape.length + shape.breaks, len(shape.counts)
        # Finer contexts are kept only under those that have seen a stop.
        contexts = min(3 * entries, symbols + 3 * shape.breaks * symbols + 4096 * shape.breaks)
        memory = table_bytes(contexts, kernels.SLOT) + 8 * entries + 400 * symbols
        # A large table misses the processor's caches.
        seconds = (entries + max(contexts - 1e6, 0) / 2) * _ENTRY_SECONDS
        return Cost(seconds + symbols * _VERDICT_SECONDS, memory, _STEP_SECONDS)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        seconds = _STEP_SECONDS + 1.5 * _ENTRY_SECONDS * (length + pieces)
        return Cost(seconds, table_bytes(length, kernels.SLOT) + 8 * length + 32 * pieces, 0)


class EndsState(State[Forecast]):
    """Unlike a model of symbols, it gives `BREAK` and `MISSING` their log chances too."""

    def __init__(self, table: Table, weights: Floats, run: kernels.Run, verdict: Verdict) -> None:
        self._table = table
        # These are shared with copies, so replaced rather than changed.
        self._weights = weights
        self._run = run
        self._verdict = verdict

    def are_finished(self) -> bool:
        """Whether the runs closed so far finished or were cut. Only a break changes it."""
        return self._verdict.are_finished

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        logs, done, scratch = np.empty(len(stream)), 0, kernels.scratch()
        self._weights, self._run = self._weights.copy(), self._run.copy()
        while True:
            span = slice(done, done + _ENTRIES_PER_TICK)
            done += kernels.advance(
                *self._table.layers, self._weights, self._run, stream[span], logs[span], *scratch
            )
            if done == len(stream):
                break
            self._table.make_room(kernels.CONTEXTS)
            tick(done / len(stream))
        self._verdict = self._verdict.after(stream)
        return logs

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        logs, rows = np.empty(len(stream)), np.empty((len(stops), 2))
        bounds = np.concatenate(([0], stops))
        long_pieces = np.flatnonzero(np.diff(bounds) > _LONGEST_SHORT_PIECE).tolist()
        table, done, scratch = self._table.copy(), 0, kernels.scratch()
        for long_piece in (*long_pieces, len(stops)):
            while done < long_piece:
                last = int(np.searchsorted(stops, bounds[done] + _ENTRIES_PER_TICK))
                some = bounds[done : min(last, long_piece) + 1]
                table.make_room(kernels.CONTEXTS * int(some[1] - some[0]))
                known = (*table.layers, self._weights, self._run)
                done += kernels.branch(*known, stream, some, logs, rows[done:], *scratch)
                tick(done / len(stops))
            if done < len(stops):
                state, span = self.copy(), slice(bounds[done], bounds[done + 1])
                piece_tick = portion(tick, done / len(stops), (done + 1) / len(stops))
                logs[span] = state.advance(stream[span], piece_tick)
                rows[done] = state.predict().probabilities
                done += 1
                piece_tick(1.0)
        if not forecasts or not len(stops):
            return Branches(logs, logs)
        return Branches(logs, logs, rows[:, np.newaxis], np.zeros((len(stops), 1)))

    def predict(self) -> Forecast:
        (shared, own, _), rows = self._table.layers, np.empty((1, 2))
        kernels.predict(shared, own, self._weights, self._run, rows[0], *kernels.scratch())
        return Forecast(rows)

    def copy(self) -> "EndsState":
        return EndsState(self._table.copy(), self._weights, self._run, self._verdict)

    def dump(self) -> Arrays:
        own = {"weights": self._weights, "run": self._run}
        return self._table.dump() | own | filed_under("verdict.", self._verdict.dump())
