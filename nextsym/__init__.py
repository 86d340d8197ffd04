"""The distribution of the next symbol of a sequence, with nothing to tune."""

from nextsym.api import Predictor, generate, predict, score
from nextsym.errors import InvalidRequest, OverLimit, RequestError
from nextsym.limits import Limits
from nextsym.results import Generation, Prediction, Score

__all__ = [
    "Generation",
    "InvalidRequest",
    "Limits",
    "OverLimit",
    "Prediction",
    "Predictor",
    "RequestError",
    "Score",
    "generate",
    "predict",
    "score",
]
