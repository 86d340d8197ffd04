"""Predicting, scoring and generating, written once on the model contract."""

from nextsym.tasks.generate import GenerateTask
from nextsym.tasks.predict import PredictTask
from nextsym.tasks.score import ScoreTask
from nextsym.tasks.sequence import Data, SequenceTask

__all__ = ["Data", "GenerateTask", "PredictTask", "ScoreTask", "SequenceTask"]
