"""Learning once, and then being updated and asked."""

from collections.abc import Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any, Self

from nextsym.core.threads import computing
from nextsym.inference.calls import Result, answer, checked_threads
from nextsym.inference.learned import Learned
from nextsym.io import files
from nextsym.limits import DEFAULT_LIMITS, Limits
from nextsym.schemas.arguments import History, ModelChoice, RealHistory, Symbols, Values
from nextsym.schemas.batches import PredictionBatch, RealPredictionBatch, RealScoreBatch, ScoreBatch
from nextsym.schemas.requests import QUANTILES, REAL_ROLLOUTS, ROLLOUTS
from nextsym.schemas.results import (
    Answer,
    Generation,
    Prediction,
    RealGeneration,
    RealPrediction,
    RealScore,
    Score,
)
from nextsym.schemas.specs import EndsChoice, RealSpec, Variance


class _Learner:
    _learned: Learned

    def __init__(
        self, result: type[Answer], arguments: dict[str, Any], limits: Limits, threads: int | None
    ) -> None:
        self._limits, self._threads = limits, threads
        self._keep(answer(result, arguments | {"keep": True}, limits, threads)[1])

    def copy(self) -> Self:
        """An independent predictor, at no cost."""
        return copy(self)

    def save(self, path: str | PathLike[str], *, arrays: bool = True) -> None:
        """Write a file for `nextsym.load`, whole or not at all. It holds all the data learned.

        Without `arrays` it is far smaller, and loading it takes as long as learning did.
        """
        files.save(self._learned, Path(path), arrays)

    def _ask(self, result: type[Result], arguments: dict[str, Any]) -> Result:
        return answer(result, arguments, self._limits, self._threads, self._learned)[0]

    def _learn(self, result: type[Result], arguments: dict[str, Any]) -> Result:
        scored, learned = answer(result, arguments, self._limits, self._threads, self._learned)
        self._keep(learned)
        return scored

    def _keep(self, learned: Learned | None) -> None:
        assert learned
        self._learned = learned


class Predictor(_Learner):
    """Learns symbols once, and is then updated and asked.

    Every answer equals that of sending all the data at once, new labels included. A call that
    raises changes nothing.

    >>> predictor = Predictor(alphabet="ab", model={"type": "iid", "prior": 1})
    >>> predictor.update("aa").total_bits > 0
    True
    >>> predictor.predict().distribution[0]
    SymbolProbability(symbol='a', probability=0.75)
    """

    def __init__(
        self,
        sequence: Symbols = (),
        *,
        history: History = (),
        alphabet: Symbols | None = None,
        model: ModelChoice = "auto",
        seed: int = 0,
        ends: EndsChoice = "auto",
        limits: Limits = DEFAULT_LIMITS,
        threads: int | None = None,
    ) -> None:
        super().__init__(Prediction, locals(), limits, threads)

    def update(
        self,
        sequence: Symbols = (),
        *,
        history: History = (),
        new_run: bool = False,
        per_symbol: bool = False,
        finished: bool = False,
    ) -> Score:
        """Learn more runs and then more symbols, and return how surprising the latter were."""
        return self._learn(Score, locals())

    def score(
        self,
        sequence: Symbols,
        *,
        new_run: bool = False,
        per_symbol: bool = False,
        finished: bool = False,
    ) -> Score:
        """How surprising more symbols would be. They are not kept."""
        return self._ask(Score, locals())

    def score_batch(
        self, sequences: History, *, per_symbol: bool = False, finished: bool | None = None
    ) -> ScoreBatch:
        """How odd each sequence is as a new run. None is kept."""
        return self._ask(ScoreBatch, locals())

    def predict_batch(
        self,
        sequences: History,
        *,
        top_k: int = 100,
        horizon: int | None = None,
        rollouts: int | None = None,
        quantiles: Sequence[float] = QUANTILES,
    ) -> PredictionBatch:
        """The next symbol of each sequence as a new run. None is kept."""
        return self._ask(PredictionBatch, locals())

    def predict(
        self,
        sequence: Symbols = (),
        *,
        new_run: bool = False,
        top_k: int = 100,
        horizon: int | None = None,
        rollouts: int = ROLLOUTS,
        quantiles: Sequence[float] = QUANTILES,
        stationary: bool = True,
    ) -> Prediction:
        """The next symbol's distribution, supposing that `sequence` comes first. It is not kept."""
        return self._ask(Prediction, locals())

    def generate(
        self,
        sequence: Symbols = (),
        *,
        new_run: bool = False,
        length: int = 20,
        count: int = 1,
        seed: int | None = None,
    ) -> Generation:
        """Sampled continuations, supposing that `sequence` comes first. It is not kept.

        A `seed` changes only the draws. It defaults to the predictor's.
        """
        return self._ask(Generation, locals())


class RealPredictor(_Learner):
    """A `Predictor` of numbers or vectors. Started with no data, it takes numbers."""

    def __init__(
        self,
        sequence: Values = (),
        *,
        history: RealHistory = (),
        states: int | None = None,
        variance: Variance = "learned",
        period: int | None = None,
        seed: int = 0,
        limits: Limits = DEFAULT_LIMITS,
        threads: int | None = None,
    ) -> None:
        super().__init__(RealPrediction, locals(), limits, threads)

    def update(
        self, sequence: Values = (), *, history: RealHistory = (), new_run: bool = False
    ) -> RealScore:
        """Learn more runs and then more values, and return the latter's log densities."""
        return self._learn(RealScore, locals())

    def score(self, sequence: Values, *, new_run: bool = False) -> RealScore:
        """The log densities of more values, which are not kept."""
        return self._ask(RealScore, locals())

    def predict(
        self,
        sequence: Values = (),
        *,
        new_run: bool = False,
        quantiles: Sequence[float] = QUANTILES,
        horizon: int | None = None,
        rollouts: int = REAL_ROLLOUTS,
    ) -> RealPrediction:
        """The next value's distribution, supposing that `sequence` comes first. It is not kept."""
        return self._ask(RealPrediction, locals())

    def score_batch(self, sequences: RealHistory) -> RealScoreBatch:
        """The log densities of each sequence as a new run. None is kept."""
        return self._ask(RealScoreBatch, locals())

    def predict_batch(
        self,
        sequences: RealHistory,
        *,
        quantiles: Sequence[float] = QUANTILES,
        horizon: int | None = None,
        rollouts: int = REAL_ROLLOUTS,
    ) -> RealPredictionBatch:
        """The next value of each sequence as a new run. None is kept."""
        return self._ask(RealPredictionBatch, locals())

    def generate(
        self,
        sequence: Values = (),
        *,
        new_run: bool = False,
        length: int = 20,
        count: int = 1,
        seed: int | None = None,
    ) -> RealGeneration:
        """Sampled continuations, supposing that `sequence` comes first. It is not kept."""
        return self._ask(RealGeneration, locals())


def load(
    path: str | PathLike[str], *, limits: Limits = DEFAULT_LIMITS, threads: int | None = None
) -> Predictor | RealPredictor:
    """The predictor that was saved, by this release or an earlier one."""
    with computing(checked_threads(threads)):
        learned = files.load(Path(path), limits)
    is_real = isinstance(learned.setup.spec, RealSpec)
    predictor = object.__new__(RealPredictor) if is_real else object.__new__(Predictor)
    predictor._limits, predictor._threads, predictor._learned = limits, threads, learned
    return predictor
