"""The library's calls: a request's fields in, its result out."""

from copy import copy
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel

from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan
from nextsym.inference.task import Outcome
from nextsym.limits import DEFAULT_LIMITS, Limits
from nextsym.schemas.real import RealPrediction, RealPredictRequest, RealScore, RealScoreRequest
from nextsym.schemas.requests import GenerateRequest, PredictRequest, ScoreRequest
from nextsym.schemas.results import Answer, Generation, Prediction, Score
from nextsym.schemas.validation import from_fields

Result = TypeVar("Result", bound=Answer)


def _run(
    kind: type[BaseModel], fields: dict[str, Any], limits: Limits, after: Learned | None = None
) -> Outcome:
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in fields.items()}
    return plan(from_fields(kind, plain), limits, after).run()


def _answer(
    kind: type[BaseModel],
    result: type[Result],
    fields: dict[str, Any],
    limits: Limits,
    after: Learned | None = None,
) -> Result:
    if fields.get("keep"):
        fix = "In the library, use `nextsym.Predictor`."
        raise InvalidRequest("keep", "Only the service keeps states by id.", fix)
    answer = _run(kind, fields, limits, after).result
    assert isinstance(answer, result)
    return answer


def predict(sequence: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> Prediction:
    """The distribution of the next symbol. The fields are those of `PredictRequest`.

    >>> predict("abaaabbccaabcaba", model={"type": "markov", "prior": 1}).distribution[0]
    SymbolProbability(symbol='b', probability=0.5)
    """
    return _answer(PredictRequest, Prediction, {"sequence": sequence, **fields}, limits)


def score(sequence: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> Score:
    """Each symbol's surprise given those before it. The fields are those of `ScoreRequest`."""
    return _answer(ScoreRequest, Score, {"sequence": sequence, **fields}, limits)


def generate(sequence: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> Generation:
    """Sampled continuations. The fields are those of `GenerateRequest`."""
    return _answer(GenerateRequest, Generation, {"sequence": sequence, **fields}, limits)


def predict_real(
    sequence: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any
) -> RealPrediction:
    """The distribution of the next number or vector. Fields are those of `RealPredictRequest`."""
    return _answer(RealPredictRequest, RealPrediction, {"sequence": sequence, **fields}, limits)


def score_real(sequence: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> RealScore:
    """Each value's log density given those before it. Fields are those of `RealScoreRequest`."""
    return _answer(RealScoreRequest, RealScore, {"sequence": sequence, **fields}, limits)


class Predictor:
    """Learns once, and is then updated and asked.

    The fields are `history`, `alphabet`, `model` and `seed`. Every answer equals that of sending
    all the data at once. With no declared alphabet, a symbol that the first data did not hold
    counts as missing. A call that raises leaves the predictor as it was.

    >>> predictor = Predictor(alphabet="ab", model={"type": "iid", "prior": 1})
    >>> predictor.update("aa").total_bits > 0
    True
    >>> predictor.predict().distribution[0]
    SymbolProbability(symbol='a', probability=0.75)
    """

    def __init__(self, sequence: Any = (), *, limits: Limits = DEFAULT_LIMITS, **fields: Any):
        self._limits = limits
        learned = _run(PredictRequest, {"sequence": sequence, **fields, "keep": True}, limits)
        self._learned = learned.learned

    def update(self, sequence: Any, *, new_run: bool = False, per_symbol: bool = False) -> Score:
        """Learn more symbols, and return how surprising they were."""
        fields = {"sequence": sequence, "new_run": new_run, "per_symbol": per_symbol}
        outcome = _run(ScoreRequest, fields, self._limits, self._learned)
        assert isinstance(outcome.result, Score)
        self._learned = outcome.learned
        return outcome.result

    def predict(self, sequence: Any = (), **fields: Any) -> Prediction:
        """The next symbol's distribution, supposing that `sequence` comes first. It is not kept."""
        fields = {"sequence": sequence, **fields}
        return _answer(PredictRequest, Prediction, fields, self._limits, self._learned)

    def generate(self, sequence: Any = (), **fields: Any) -> Generation:
        """Sampled continuations, supposing that `sequence` comes first. It is not kept."""
        fields = {"sequence": sequence, **fields}
        return _answer(GenerateRequest, Generation, fields, self._limits, self._learned)

    def copy(self) -> Self:
        """An independent predictor, at no cost."""
        return copy(self)
