"""The kinds of work, by the names of the library's calls."""

from dataclasses import dataclass

from nextsym.schemas.requests import (
    DataRequest,
    GenerateRequest,
    PredictRequest,
    RealPredictRequest,
    RealScoreRequest,
    ScoreRequest,
)
from nextsym.schemas.results import Answer, Generation, Prediction, RealPrediction, RealScore, Score


@dataclass(frozen=True, slots=True)
class Kind:
    request: type[DataRequest]
    result: type[Answer]
    summary: str


KINDS = {
    "predict": Kind(PredictRequest, Prediction, "Predict the next symbol"),
    "score": Kind(ScoreRequest, Score, "Score a sequence"),
    "generate": Kind(GenerateRequest, Generation, "Sample continuations"),
    "predict_real": Kind(RealPredictRequest, RealPrediction, "Predict the next real value"),
    "score_real": Kind(RealScoreRequest, RealScore, "Score a real-valued sequence"),
}
