"""The distribution of the next symbol of a sequence, with nothing to tune."""

from nextsym.api import (
    generate,
    predict,
    predict_batch,
    predict_real,
    score,
    score_batch,
    score_real,
)
from nextsym.errors import InvalidRequest, OverLimit, RequestError
from nextsym.limits import Limits
from nextsym.predictor import Predictor, RealPredictor, load
from nextsym.schemas.batches import PredictionBatch, ScoreBatch
from nextsym.schemas.results import Generation, Prediction, RealPrediction, RealScore, Score
from nextsym.schemas.specs import (
    AutoSpec,
    ContextSpec,
    HmmSpec,
    IidSpec,
    KnownHmmSpec,
    MarkovSpec,
    RenewalSpec,
)

__all__ = [
    "AutoSpec",
    "ContextSpec",
    "Generation",
    "HmmSpec",
    "IidSpec",
    "InvalidRequest",
    "KnownHmmSpec",
    "Limits",
    "MarkovSpec",
    "OverLimit",
    "Prediction",
    "PredictionBatch",
    "Predictor",
    "RealPrediction",
    "RealPredictor",
    "RealScore",
    "RenewalSpec",
    "RequestError",
    "Score",
    "ScoreBatch",
    "generate",
    "load",
    "predict",
    "predict_batch",
    "predict_real",
    "score",
    "score_batch",
    "score_real",
]
