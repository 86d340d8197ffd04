"""Predicting, scoring and generating, written once on the model contract."""

from nextsym.inference.tasks.generate import GenerateTask
from nextsym.inference.tasks.predict import PredictTask
from nextsym.inference.tasks.score import ScoreTask
from nextsym.inference.tasks.sequence import Data, SequenceTask

__all__ = ["Data", "GenerateTask", "PredictTask", "ScoreTask", "SequenceTask"]
