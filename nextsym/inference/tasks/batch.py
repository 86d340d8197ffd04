"""Many sequences, each a new run after the same history."""

import json
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from nextsym.core.contract import BadObservation, Cost, Tick, portion, spans
from nextsym.core.forecast import standard_errors
from nextsym.core.threads import side_by_side
from nextsym.data.runs import SymbolRuns
from nextsym.data.stream import Shape
from nextsym.errors import InvalidRequest
from nextsym.inference.batches import Batch, Group
from nextsym.inference.caching import PrefixCache, digest
from nextsym.inference.learned import ENDS, Learned
from nextsym.inference.listing import Fields, listed, uncollected
from nextsym.inference.predictions import good_turing_each
from nextsym.inference.source import Source
from nextsym.inference.surprises import score_entries
from nextsym.inference.tasks.observed import SymbolTask
from nextsym.limits import Limits, check_output, check_size
from nextsym.schemas.batches import PredictionBatch, ScoreBatch
from nextsym.schemas.requests import ROLLOUTS, PredictBatchRequest, ScoreBatchRequest
from nextsym.schemas.results import Answer

# A part of a group holds at most so many sequences, symbols and probabilities in a forecast.
_PART_SEQUENCES, _PART_SYMBOLS, _PART_CELLS = 1024, 1 << 15, 1 << 17
_PARTS_AT_ONCE = 4  # which bounds the memory. Further threads go to a mixture's parts.
_SHARED_ROLLOUTS, _LEAST_ROLLOUTS = 50_000, 16
_ENTRY_NUMBERS = 30  # what an entry costs to build, in listed numbers


class _BatchTask(SymbolTask):
    _result: ClassVar[type[Answer]]
    listed: int

    @abstractmethod
    def _entries(self, learned: Learned, group: Group, tick: Tick) -> list[Fields]: ...

    def _check(self, limits: Limits) -> None:
        self._check_continuable("sequences")
        assert isinstance(self.data.batch, SymbolRuns)
        self.batch = Batch(self.data.batch, self.setup, limits.alphabet)
        self.length = len(self.batch.codes)
        check_size("sequences", self.shape.length + self.length, limits.symbols, "symbols in all")
        self.relearned = [
            group.setup.model
            for group in self.batch.groups
            if not group.setup.encoding.keeps_codes(self.setup.encoding)
        ]
        self.cheaper = "Send fewer sequences at once. " + self.cheaper
        if self.relearned:
            self.cheaper = "Declare the `alphabet`, or use `auto`: with this model, each set of "
            self.cheaper += "new labels in the batch means learning the history again."

    def key(self) -> bytes:
        batch = self.batch
        return digest(super().key().hex(), json.dumps(batch.new_labels), batch.codes, batch.starts)

    def estimate(self, shape: Shape) -> Cost:
        count, cost = self.batch.count, self._learning_cost(shape, "predict")
        cost += self.setup.model.branch_cost(shape, count, self.length)
        if self._may_end(shape):
            cost += ENDS.branch_cost(shape, count, self.length)
        if self.relearned:
            again = self.relearned[0].cost(shape, "score")
            cost += Cost(len(self.relearned) * (again.seconds + 1e-3), again.bytes, 0)
        numbers = Cost(
            self.length * self._number_seconds, self.length * self._number_bytes["score"], 0
        )
        return cost + numbers + self._output_cost(self.listed + _ENTRY_NUMBERS * count)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, None]:
        share = self._learning_cost(self.shape, "predict").seconds / max(self.cost.seconds, 1e-9)
        history, cached = self._learn(len(self.stream), cache, portion(tick, 0, min(share, 1)))
        unknown, results = self.batch.unknown_symbols.tolist(), [Fields()] * self.batch.count
        done, count, tick = 0, self.batch.count, portion(tick, min(share, 1), 1)
        for group in self.batch.groups:
            start, done = done, done + len(group.members)
            learned = history.under(group.setup, portion(tick, start / count, start / count))
            entries = self._in_parts(learned, group, portion(tick, start / count, done / count))
            for member, entry in zip(group.members.tolist(), entries, strict=True):
                entry["unknown_symbols"], results[member] = unknown[member], entry
        common = self._common_fields(history, cached) | self._shared_fields()
        with uncollected():
            return self._result(results=results, **common), None

    def _shared_fields(self) -> Fields:
        return {}

    def _in_parts(self, learned: Learned, group: Group, tick: Tick) -> list[Fields]:
        def entries(start: int, part_tick: Tick) -> list[Fields]:
            part = group.part(slice(start, min(start + most, size)))
            try:
                found = self._entries(learned, part, part_tick)
            except BadObservation as error:
                raise self._refusal_in(part, error) from None
            part_tick(1.0)
            return found

        size = len(group.members)
        by_length = _PART_SYMBOLS * size // max(len(group.stream), 1)
        most = max(min(_PART_CELLS // self._cells(group), by_length, _PART_SEQUENCES), 1)
        starts = range(0, size, most)
        # Horizons are mostly Python, which threads would only take turns at.
        at_once = 1 if getattr(self.request, "horizon", None) else _PARTS_AT_ONCE
        parts = side_by_side(entries, starts, tick, are_long=True, most=at_once)
        return [entry for part in parts for entry in part]

    def _cells(self, group: Group) -> int:
        return 1

    def _refusal_in(self, group: Group, error: BadObservation) -> InvalidRequest:
        index = int(np.searchsorted(group.stops, error.index, "right"))
        position = error.index - (group.stops[index - 1] if index else 0)
        field = f"sequences[{group.members[index]}][{position}]"
        return InvalidRequest(field, error.cause, error.fix)


class ScoreBatchTask(_BatchTask):
    request: ScoreBatchRequest
    scores = True
    _result = ScoreBatch

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        self._check_finished()
        self.listed = self.length * self.request.per_symbol
        check_size("per_symbol", self.listed, limits.output, "surprises")
        check_size("sequences", self.batch.count, limits.output // 4, "sequences")

    def _shared_fields(self) -> Fields:
        return {"kind": "score_batch", "alphabet_declared": self.setup.encoding.declared}

    def _entries(self, learned: Learned, group: Group, tick: Tick) -> list[Fields]:
        stream, stops, ending = group.stream, group.stops, learned.ending
        logs = learned.state.branch(stream, stops, False, tick).log_probabilities
        end_logs = np.full(len(stops), np.nan)
        if ending:
            going_on = ending.branch(stream, stops, self.request.finished is not False)
            logs = logs + going_on.log_probabilities
            if going_on.rows is not None:  # an empty sequence is no run, and has no end
                np.log(going_on.rows[:, 0, 1], out=end_logs, where=np.diff(stops, prepend=0) > 0)
        per_symbol, finished = self.request.per_symbol, ending is not None
        return score_entries(logs, stream, stops, end_logs, learned.record, finished, per_symbol)


class PredictBatchTask(_BatchTask):
    request: PredictBatchRequest
    _result = PredictionBatch

    def _check(self, limits: Limits) -> None:
        super()._check(limits)
        request, count = self.request, self.batch.count
        shared = min(max(_SHARED_ROLLOUTS // count, _LEAST_ROLLOUTS), ROLLOUTS)
        self.rollouts, steps = request.rollouts or shared, request.horizon or 0
        self.size = max(group.setup.encoding.size for group in self.batch.groups)
        probabilities = count * min(request.top_k, self.size) * (1 + 2 * steps)
        check_output(
            "horizon" if steps else "top_k", probabilities, limits.output, "listed probabilities"
        )
        self._check_text(
            "horizon" if steps else "top_k", count * (1 + 2 * steps), request.top_k, limits
        )
        self.listed = 8 * probabilities

    def estimate(self, shape: Shape) -> Cost:
        count = self.batch.count
        cells = min(count * self.size, _PARTS_AT_ONCE * max(_PART_CELLS, self.size))
        cost = super().estimate(shape) + Cost(2e-8 * count * self.size, 400 * cells, 0)
        if steps := self.request.horizon:
            each = self._horizon_cost(shape, steps, self.rollouts)
            cost += Cost(count * each.seconds, each.bytes, 0)
        return cost

    def _shared_fields(self) -> Fields:
        return {"kind": "prediction_batch"}

    def _cells(self, group: Group) -> int:
        size: int = group.setup.encoding.size
        return size

    def _entries(self, learned: Learned, group: Group, tick: Tick) -> list[Fields]:
        request, stream, stops, ending = self.request, group.stream, group.stops, learned.ending
        names, middle = self.batch.names(group), 0.02 if request.horizon else 1.0
        after = learned.state.branch(stream, stops, True, portion(tick, 0, middle))
        assert after.rows is not None
        with uncollected():
            entries = listed(after.rows[:, 0], names, request.top_k)
        novel, ends = after.novel, None
        if ending and (rows := ending.branch(stream, stops, True).rows) is not None:
            ends = rows[:, 0, 1]
            novel = None if novel is None else novel * (1 - ends)
        alphabet = group.setup.encoding
        if novel is None and not alphabet.declared:
            shape = alphabet.reshaped(self.shape, self.setup.encoding)
            novel = good_turing_each(shape, stream, stops)
        errors = standard_errors(after.rows) if group.setup.model.method == "sampled" else None
        columns = {"novel_probability": novel, "end_probability": ends, "standard_error": errors}
        for name, figures in (columns | {"horizon": None, "time_to_next": None}).items():
            values = [None] * len(entries) if figures is None else figures.tolist()
            for entry, value in zip(entries, values, strict=True):
                entry[name] = value
        if request.horizon:
            for span, span_tick in spans(len(entries), 1, portion(tick, middle, 1)):
                source = Source(learned.state.copy(), ending and ending.copy())
                for state in filter(None, source):
                    state.absorb(group.part(span).stream)
                labels = names[span.start]
                entries[span.start] |= self._horizon(source, labels, self.rollouts, span_tick)
        return entries
