"""Add-β estimates in contexts: (N(context, y) + β) / (N(context) + βℓ).

`FixedOrder` uses contexts of one length. `ContextTree` mixes over every way of choosing a length
for each context (context-tree weighting; Willems, Shtarkov and Tjalkens, 1995). Both depend on
counts alone and not on their order, so one backward pass visits every window.
"""

from functools import partial
from math import inf, log

import numpy as np

from nextsym.core.bounds import Bound, context_count, markov_bound
from nextsym.core.contract import (
    Averageable,
    Branches,
    Cost,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    spans,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Shape
from nextsym.models.counts import tree_batches
from nextsym.models.counts import tree_kernels as kernels
from nextsym.models.counts.branching import Kernel, branch_by_kernel
from nextsym.models.counts.table import Table, table_bytes

_EMPTY = Table.nothing(kernels.SLOT)
_NO_CODES = np.empty(0, np.int32)
_LEVELS_PER_TICK = 1 << 19
_FEW = 64  # below this, Python adds faster than numpy
_BATCH = 1 << 20


class _Counts(Averageable[Forecast]):
    _branch_overhead = 0.03

    def __init__(self, rule: kernels.Rule) -> None:
        self.rule = rule
        self.constants: kernels.Constants = rule[:]
        self.levels = rule.depth - rule.lowest + 1
        self.longest_stretch = rule.depth + 1
        self.window_block = min(max(_LEVELS_PER_TICK // self.levels**2, 64), 1 << 16)
        # Batches pay once most contexts recur.
        self.batched_from = max(8 * context_count(rule.alphabet_size, rule.depth + 1), 256)
        if self.batched_from > _BATCH:
            self.batched_from = inf

    def empty_path(self) -> kernels.Keys:
        return np.empty(self.rule.depth + 1, np.uint64)

    def start(self) -> State[Forecast]:
        return _CountState(self, Table.over(_EMPTY), _NO_CODES)

    def load(self, arrays: Arrays) -> State[Forecast]:
        return _CountState(self, Table.load(arrays, kernels.SLOT), arrays["recent"].copy())

    def windows(self, stream: Codes) -> Windows[Forecast]:
        return _CountWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        size, depth, lowest = self.constants[:3]
        length, used = shape.length, int(np.count_nonzero(shape.counts))
        slots, contexts = 0.0, context_count(used, lowest)
        each = 3e-9 * depth
        for level in range(lowest, depth + 1):
            if contexts < length:
                entries, contexts = contexts, contexts * used
                entries += contexts if contexts < length else length
            else:
                entries = 2 * length
            if shape.variety is not None and level < len(shape.variety):
                entries = min(entries, 1.1 * shape.variety[max(level - 1, 0) : level + 1].sum())
            slots += entries
            each += 2.5e-8 if entries < 1e5 else 6e-8  # large tables miss the processor's caches
        seconds, memory = length * each, 32.0 * size
        if purpose == "average":
            seconds *= 1.5 * self.levels
            memory += min(length, self.window_block) * (16 * self.levels + 48)
        elif purpose == "predict" and length >= self.batched_from:
            incomplete = min((shape.breaks + shape.missing) * depth, length)
            seconds = 3e-9 * length + 3 * each * (incomplete + slots * (1 + length / _BATCH))
        memory += table_bytes(slots, kernels.SLOT)
        return Cost(seconds + 6e-8 * slots, memory, 1.2e-5 + 4e-9 * size * self.levels)


class FixedOrder(_Counts):
    """A Markov chain. An unseen or incomplete context gives the uniform distribution."""

    def __init__(self, alphabet_size: int, order: int, pseudocount: float) -> None:
        super().__init__(kernels.Rule(alphabet_size, order, order, float(pseudocount), inf))

    def bound(self, length: int) -> Bound:
        return markov_bound(length, self.rule.alphabet_size, self.rule.depth, self.rule.pseudocount)


class ContextTree(_Counts):
    """Each context is split with prior probability `split`; at 1 that is a Markov chain.

    From an unseen or incomplete context the prediction backs off to the longest one seen, while
    mixtures still charge the uniform distribution, so that the evidence ignores order.
    """

    def __init__(
        self, alphabet_size: int, depth: int, pseudocount: float, split: float = 0.5
    ) -> None:
        odds = log(split / (1 - split)) if split < 1 else inf
        super().__init__(kernels.Rule(alphabet_size, depth, 0, float(pseudocount), odds))


class _CountState(State[Forecast]):
    def __init__(self, model: _Counts, table: Table, recent: Codes) -> None:
        self.model = model
        self.table = table
        self.recent = recent  # the last `depth` entries of the stream

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Codes, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        model, position = self.model, len(self.recent)
        codes = np.concatenate((self.recent, stream)) if position else stream
        logs = np.zeros((2, len(stream)))
        while True:
            stop = min(position + _LEVELS_PER_TICK // model.levels, len(codes))
            position = kernels.advance(
                *self.table.layers,
                model.constants,
                codes,
                position,
                stop,
                logs[0],
                logs[1],
                model.empty_path(),
            )
            if position == len(codes):
                break
            self.table.make_room(2 * model.levels)
            tick(position / len(codes))
        self._remember(codes)
        return logs[0], logs[1]

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        model, gain = self.model, 0.0
        if len(stream) < _FEW:
            return sum(self.advance_charged(stream, tick)[1].tolist(), 0.0)
        if len(stream) < model.batched_from:
            return super().absorb(stream, tick)
        for span, _ in spans(len(stream), _BATCH, tick):
            codes = np.concatenate((self.recent, stream[span]))
            rows = tree_batches.batches(codes, len(self.recent), *model.rule[:2])
            while len(rows):
                self.table.make_room(2 * model.levels)
                done, gained = tree_batches.add(
                    *self.table.layers, model.constants, codes, rows, model.empty_path()
                )
                rows, gain = rows[done:], gain + gained
            self._remember(codes)
        return gain

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        model = self.model

        def kernel_for(longest: int) -> Kernel:
            scratch = self.table.scratch(2 * model.levels * longest)
            return partial(kernels.branch, *scratch, model.constants, self.recent, stream)

        columns = model.rule.alphabet_size if forecasts else None
        return branch_by_kernel(self, stream, stops, columns, tick, kernel_for)

    def _remember(self, codes: Codes) -> None:
        self.recent = codes[max(len(codes) - self.model.rule.depth, 0) :].copy()

    def predict(self) -> Forecast:
        shared, own, _ = self.table.layers
        return Forecast(kernels.predict(shared, own, self.model.constants, self.recent))

    def copy(self) -> "_CountState":
        return _CountState(self.model, self.table.copy(), self.recent)

    def dump(self) -> Arrays:
        return {**self.table.dump(), "recent": self.recent}


class _CountWindows(Windows[Forecast]):
    def __init__(self, model: _Counts, codes: Codes) -> None:
        self.model = model
        self.codes = codes
        self.table = Table.over(_EMPTY)
        self.path = kernels.next_path(model.constants, codes)
        self.stop = len(codes)
        self.log_evidence = 0.0

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        count = self.stop - start
        gains = np.empty(count)
        self.shares = np.empty((count, len(self.path) + 1))
        self.changes = np.zeros((count, len(self.path), 2), np.int32)
        window = 0
        while window < count:
            self.table.make_room(6 * self.model.levels)
            window = kernels.grow(
                *self.table.layers,
                self.model.constants,
                self.codes,
                self.path,
                self.stop,
                window,
                gains,
                self.shares,
                self.changes,
                self.model.empty_path(),
            )
        log_evidence: Floats = self.log_evidence + gains.cumsum()
        self.stop, self.log_evidence = start, float(log_evidence[-1])
        return log_evidence[None]

    def blend(self, weights: Floats) -> Forecast:
        shared, own, _ = self.table.layers
        rows = np.empty((len(weights), self.model.rule.alphabet_size))
        for row_weights, row in zip(np.ascontiguousarray(weights), rows, strict=True):
            kernels.blend(shared, own, self.path, self.shares, self.changes, row_weights, row)
        return Forecast(rows)
