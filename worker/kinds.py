"""The kinds of work. Each is a route, an operation of the OpenAPI document and a kind of job."""

from dataclasses import dataclass

from pydantic import BaseModel

from nextsym.real.schemas import RealPrediction, RealPredictRequest, RealScore, RealScoreRequest
from nextsym.requests import GenerateRequest, PredictRequest, ScoreRequest
from nextsym.results import Answer, Generation, Prediction, Score


@dataclass(frozen=True, slots=True)
class Kind:
    request: type[BaseModel]
    result: type[Answer]
    summary: str


KINDS = {
    "/predict": Kind(PredictRequest, Prediction, "Predict the next symbol"),
    "/score": Kind(ScoreRequest, Score, "Score a sequence"),
    "/generate": Kind(GenerateRequest, Generation, "Sample continuations"),
    "/predict/real": Kind(RealPredictRequest, RealPrediction, "Predict the next real value"),
    "/score/real": Kind(RealScoreRequest, RealScore, "Score a real-valued sequence"),
}
