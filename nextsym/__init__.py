"""The distribution of the next symbol of a sequence, with nothing to tune."""

from nextsym.api import Predictor, generate, predict, predict_real, score, score_real
from nextsym.errors import InvalidRequest, OverLimit, RequestError
from nextsym.limits import Limits
from nextsym.schemas.real import RealPrediction, RealScore
from nextsym.schemas.results import Generation, Prediction, Score

__all__ = [
    "Generation",
    "InvalidRequest",
    "Limits",
    "OverLimit",
    "Prediction",
    "Predictor",
    "RealPrediction",
    "RealScore",
    "RequestError",
    "Score",
    "generate",
    "predict",
    "predict_real",
    "score",
    "score_real",
]
