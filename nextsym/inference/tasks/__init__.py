"""Predicting, scoring and generating, written once on the model contract, and explaining."""

from typing import Any

from nextsym.inference.task import Task
from nextsym.inference.tasks.batch import PredictBatchTask, ScoreBatchTask
from nextsym.inference.tasks.explain import ExplainTask, RealExplainTask
from nextsym.inference.tasks.generate import GenerateTask, RealGenerateTask
from nextsym.inference.tasks.predict import RealPredictTask, SymbolPredictTask
from nextsym.inference.tasks.real_batch import RealPredictBatchTask, RealScoreBatchTask
from nextsym.inference.tasks.score import RealScoreTask, SymbolScoreTask
from nextsym.schemas import explanations, real_requests, requests

TASKS: dict[type[requests.DataRequest], type[Task[Any]]] = {
    requests.PredictRequest: SymbolPredictTask,
    requests.ScoreRequest: SymbolScoreTask,
    requests.PredictBatchRequest: PredictBatchTask,
    requests.ScoreBatchRequest: ScoreBatchTask,
    requests.GenerateRequest: GenerateTask,
    real_requests.RealPredictRequest: RealPredictTask,
    real_requests.RealScoreRequest: RealScoreTask,
    real_requests.RealGenerateRequest: RealGenerateTask,
    real_requests.RealPredictBatchRequest: RealPredictBatchTask,
    real_requests.RealScoreBatchRequest: RealScoreBatchTask,
    explanations.ExplainRequest: ExplainTask,
    explanations.RealExplainRequest: RealExplainTask,
}
