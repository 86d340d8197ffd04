"""The distribution of the next symbol of a sequence, with nothing to tune."""

from nextsym.api import (
    explain,
    explain_real,
    generate,
    generate_real,
    predict,
    predict_batch,
    predict_real,
    predict_real_batch,
    score,
    score_batch,
    score_real,
    score_real_batch,
)
from nextsym.errors import InvalidRequest, OverLimit, RequestError
from nextsym.limits import Limits
from nextsym.predictor import Predictor, RealPredictor, load
from nextsym.schemas.batches import PredictionBatch, RealPredictionBatch, RealScoreBatch, ScoreBatch
from nextsym.schemas.explanations import Explanation, RealExplanation
from nextsym.schemas.results import (
    Generation,
    Prediction,
    RealGeneration,
    RealPrediction,
    RealScore,
    Score,
)
from nextsym.schemas.specs import (
    AutoSpec,
    ContextSpec,
    HmmSpec,
    IidSpec,
    KnownHmmSpec,
    KnownRealHmm,
    LargeHmmSpec,
    MarkovSpec,
    RenewalSpec,
)

__all__ = [
    "AutoSpec",
    "ContextSpec",
    "Explanation",
    "Generation",
    "HmmSpec",
    "IidSpec",
    "InvalidRequest",
    "KnownHmmSpec",
    "KnownRealHmm",
    "LargeHmmSpec",
    "Limits",
    "MarkovSpec",
    "OverLimit",
    "Prediction",
    "PredictionBatch",
    "Predictor",
    "RealExplanation",
    "RealGeneration",
    "RealPrediction",
    "RealPredictionBatch",
    "RealPredictor",
    "RealScore",
    "RealScoreBatch",
    "RenewalSpec",
    "RequestError",
    "Score",
    "ScoreBatch",
    "explain",
    "explain_real",
    "generate",
    "generate_real",
    "load",
    "predict",
    "predict_batch",
    "predict_real",
    "predict_real_batch",
    "score",
    "score_batch",
    "score_real",
    "score_real_batch",
]
