"""The library's calls: a request's fields in, its result out."""

from collections.abc import Mapping, Sequence
from typing import Any

from nextsym.inference.calls import answer
from nextsym.limits import DEFAULT_LIMITS, Limits
from nextsym.schemas.arguments import History, ModelChoice, RealHistory, Symbols, Values
from nextsym.schemas.batches import PredictionBatch, RealPredictionBatch, RealScoreBatch, ScoreBatch
from nextsym.schemas.explanations import Explanation, RealExplanation
from nextsym.schemas.requests import QUANTILES, REAL_ROLLOUTS, ROLLOUTS
from nextsym.schemas.results import (
    Generation,
    Prediction,
    RealGeneration,
    RealPrediction,
    RealScore,
    Score,
)
from nextsym.schemas.specs import Averaging, EndsChoice, KnownHmmSpec, KnownRealHmm, Variance


def predict(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    ends: EndsChoice = "auto",
    averaging: Averaging = "none",
    top_k: int = 100,
    horizon: int | None = None,
    rollouts: int = ROLLOUTS,
    quantiles: Sequence[float] = QUANTILES,
    stationary: bool = True,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> Prediction:
    """The distribution of the next symbol.

    >>> predict("abaaabbccaabcaba", model={"type": "markov", "prior": 1}).distribution[0]
    SymbolProbability(symbol='b', probability=0.5)
    """
    return answer(Prediction, locals(), limits, threads)[0]


def score(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    ends: EndsChoice = "auto",
    per_symbol: bool = False,
    finished: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> Score:
    """Each symbol's surprise given those before it."""
    return answer(Score, locals(), limits, threads)[0]


def predict_batch(
    sequences: History,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    ends: EndsChoice = "auto",
    top_k: int = 100,
    horizon: int | None = None,
    rollouts: int | None = None,
    quantiles: Sequence[float] = QUANTILES,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> PredictionBatch:
    """The next symbol of each sequence, as a new run after the history."""
    return answer(PredictionBatch, locals(), limits, threads)[0]


def score_batch(
    sequences: History,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    ends: EndsChoice = "auto",
    per_symbol: bool = False,
    finished: bool | None = None,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> ScoreBatch:
    """How odd each sequence is, as a new run after the history."""
    return answer(ScoreBatch, locals(), limits, threads)[0]


def generate(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    model: ModelChoice = "auto",
    seed: int = 0,
    ends: EndsChoice = "auto",
    length: int = 20,
    count: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> Generation:
    """`count` sampled continuations, each of `length` symbols unless its run ends first."""
    return answer(Generation, locals(), limits, threads)[0]


def predict_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    period: int | None = None,
    seed: int = 0,
    averaging: Averaging = "none",
    quantiles: Sequence[float] = QUANTILES,
    horizon: int | None = None,
    rollouts: int = REAL_ROLLOUTS,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealPrediction:
    """The distribution of the next number or vector."""
    return answer(RealPrediction, locals(), limits, threads)[0]


def score_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    period: int | None = None,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealScore:
    """Each value's log density given those before it."""
    return answer(RealScore, locals(), limits, threads)[0]


def predict_real_batch(
    sequences: RealHistory,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    period: int | None = None,
    seed: int = 0,
    quantiles: Sequence[float] = QUANTILES,
    horizon: int | None = None,
    rollouts: int = REAL_ROLLOUTS,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealPredictionBatch:
    """The next value of each sequence, as a new run after the history."""
    return answer(RealPredictionBatch, locals(), limits, threads)[0]


def score_real_batch(
    sequences: RealHistory,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    period: int | None = None,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealScoreBatch:
    """The log densities of each sequence, as a new run after the history."""
    return answer(RealScoreBatch, locals(), limits, threads)[0]


def generate_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    variance: Variance = "learned",
    period: int | None = None,
    seed: int = 0,
    length: int = 20,
    count: int = 1,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealGeneration:
    """`count` sampled continuations, each of `length` values."""
    return answer(RealGeneration, locals(), limits, threads)[0]


def explain(
    sequence: Symbols,
    *,
    history: History = (),
    alphabet: Symbols | None = None,
    states: int | None = None,
    known_hmm: KnownHmmSpec | Mapping[str, Any] | None = None,
    seed: int = 0,
    per_symbol: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> Explanation:
    """One hidden Markov model of all the data, and the states behind the sequence."""
    return answer(Explanation, locals(), limits, threads)[0]


def explain_real(
    sequence: Values,
    *,
    history: RealHistory = (),
    states: int | None = None,
    known_hmm: KnownRealHmm | Mapping[str, Any] | None = None,
    seed: int = 0,
    per_symbol: bool = False,
    limits: Limits = DEFAULT_LIMITS,
    threads: int | None = None,
) -> RealExplanation:
    """One Gaussian hidden Markov model of all the data, and the states behind the sequence."""
    return answer(RealExplanation, locals(), limits, threads)[0]
