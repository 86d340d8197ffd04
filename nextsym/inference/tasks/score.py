"""Each symbol's surprise, in one pass."""

from math import log

import numpy as np

from nextsym.core.contract import Cost, State, Tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Shape
from nextsym.inference.task import PrefixCache
from nextsym.inference.tasks.sequence import SequenceTask, output_cost
from nextsym.limits import Limits, check_size
from nextsym.models.hmm.known import ImpossibleSymbol
from nextsym.schemas.requests import ScoreRequest
from nextsym.schemas.results import Answer, Score


class ScoreTask(SequenceTask):
    request: ScoreRequest

    def _check(self, limits: Limits) -> None:
        self.listed = self.data.sequence_length * self.request.per_symbol
        check_size("per_symbol", self.listed, limits.output, "surprises")

    def estimate(self, shape: Shape) -> Cost:
        return self._learning_cost(shape, "score") + output_cost(self.listed)

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, State[Forecast]]:
        first = len(self.codes) - self.data.sequence_length
        middle = first / max(len(self.codes), 1)
        state, cached = self._learn(first, cache, portion(tick, 0, middle))
        scored = self.codes[first:]
        try:
            logs = state.advance(scored, portion(tick, middle, 1)) if len(scored) else np.empty(0)
        except ImpossibleSymbol as error:
            raise self._impossible(first + error.index) from None
        if cache and len(scored):
            cache.put(self._family, self.codes, state.dump())
        observed = scored >= 0
        bits = np.abs(logs) / log(2)
        count, total = int(observed.sum()), float(bits.sum(where=observed))
        surprises = None
        if self.request.per_symbol:
            surprises = bits.tolist()
            for position in np.flatnonzero(~observed).tolist():
                surprises[position] = None
        result = Score(
            kind="score",
            bits_per_symbol=total / max(count, 1),
            total_bits=total,
            symbols=count,
            surprise_bits=surprises,
            alphabet_declared=self.setup.alphabet.declared,
            **self._common_fields(state.components(), cached),
        )
        return result, state
