"""The library's calls: a request's fields in, its result out."""

from collections.abc import Sequence

from nextsym.inference.calls import answer
from nextsym.limits import DEFAULT_LIMITS, Limits
from nextsym.schemas.arguments import History, ModelChoice, RealHistory, Symbols, Values
from nextsym.schemas.requests import QUANTILES
from nextsym.schemas.results import Generation, Prediction, RealPrediction, RealScore, Score
from nextsym.schemas.specs import Averaging, Variance


def predict(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    averaging: Averaging = "none",
    top_k: int = 100,
    horizon: int | None = None,
    rollouts: int = 500,
    limits: Limits = DEFAULT_LIMITS,
) -> Prediction:
    """The distribution of the next symbol.

    >>> predict("abaaabbccaabcaba", model={"type": "markov", "prior": 1}).distribution[0]
    SymbolProbability(symbol='b', probability=0.5)
    """
    return answer(Prediction, locals(), limits)[0]


def score(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    per_symbol: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Score:
    """Each symbol's surprise given those before it."""
    return answer(Score, locals(), limits)[0]


def generate(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    length: int = 20,
    count: int = 1,
    limits: Limits = DEFAULT_LIMITS,
) -> Generation:
    """`count` sampled continuations, each of `length` symbols."""
    return answer(Generation, locals(), limits)[0]


def predict_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    seed: int = 0,
    averaging: Averaging = "none",
    quantiles: Sequence[float] = QUANTILES,
    limits: Limits = DEFAULT_LIMITS,
) -> RealPrediction:
    """The distribution of the next number or vector."""
    return answer(RealPrediction, locals(), limits)[0]


def score_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> RealScore:
    """Each value's log density given those before it."""
    return answer(RealScore, locals(), limits)[0]
