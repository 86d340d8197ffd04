"""The kinds of work, by the names of the library's calls."""

from dataclasses import dataclass

from nextsym.schemas.batches import PredictionBatch, RealPredictionBatch, RealScoreBatch, ScoreBatch
from nextsym.schemas.explanations import (
    ExplainRequest,
    Explanation,
    RealExplainRequest,
    RealExplanation,
)
from nextsym.schemas.real_requests import (
    RealGenerateRequest,
    RealPredictBatchRequest,
    RealPredictRequest,
    RealScoreBatchRequest,
    RealScoreRequest,
)
from nextsym.schemas.requests import (
    DataRequest,
    GenerateRequest,
    PredictBatchRequest,
    PredictRequest,
    ScoreBatchRequest,
    ScoreRequest,
)
from nextsym.schemas.results import (
    Answer,
    Generation,
    Prediction,
    RealGeneration,
    RealPrediction,
    RealScore,
    Score,
)


@dataclass(frozen=True, slots=True)
class Kind:
    request: type[DataRequest]
    result: type[Answer]
    summary: str


KINDS = {
    "predict": Kind(PredictRequest, Prediction, "Predict the next symbol"),
    "score": Kind(ScoreRequest, Score, "Score a sequence"),
    "predict_batch": Kind(PredictBatchRequest, PredictionBatch, "Predict after many sequences"),
    "score_batch": Kind(ScoreBatchRequest, ScoreBatch, "Score many sequences"),
    "generate": Kind(GenerateRequest, Generation, "Sample continuations"),
    "predict_real": Kind(RealPredictRequest, RealPrediction, "Predict the next real value"),
    "score_real": Kind(RealScoreRequest, RealScore, "Score a real-valued sequence"),
    "predict_real_batch": Kind(
        RealPredictBatchRequest, RealPredictionBatch, "Predict after many real-valued sequences"
    ),
    "score_real_batch": Kind(
        RealScoreBatchRequest, RealScoreBatch, "Score many real-valued sequences"
    ),
    "generate_real": Kind(RealGenerateRequest, RealGeneration, "Sample real-valued continuations"),
    "explain": Kind(ExplainRequest, Explanation, "Find the regimes behind symbols"),
    "explain_real": Kind(
        RealExplainRequest, RealExplanation, "Find the regimes behind real values"
    ),
}
