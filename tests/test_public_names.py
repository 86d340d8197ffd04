"""The library's names and signatures, as editors and type checkers see them."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nextsym
from nextsym.schemas.kinds import KINDS

PUBLIC = """AutoSpec ContextSpec Explanation Generation HmmSpec IidSpec InvalidRequest KnownHmmSpec
KnownRealHmm LargeHmmSpec Limits MarkovSpec OverLimit Prediction PredictionBatch Predictor
RealExplanation RealGeneration RealPrediction RealPredictionBatch RealPredictor RealScore
RealScoreBatch RenewalSpec RequestError Score ScoreBatch explain explain_real generate generate_real
load predict predict_batch predict_real predict_real_batch score score_batch score_real
score_real_batch"""


def test_the_public_names():
    assert sorted(nextsym.__all__) == PUBLIC.split()
    assert all(hasattr(nextsym, name) for name in nextsym.__all__)


@pytest.mark.parametrize("name", KINDS)
def test_a_call_takes_its_requests_fields_with_their_defaults(name):
    request = KINDS[name].request
    parameters = dict(inspect.signature(getattr(nextsym, name)).parameters)
    del parameters["limits"], parameters["threads"]
    assert set(parameters) == set(request.model_fields) - {"after", "using", "new_run", "keep"}
    data = parameters.pop(next(iter(parameters))).name
    defaults = {field: parameter.default for field, parameter in parameters.items()}
    defaults = {f: list(v) if f == "quantiles" else v for f, v in defaults.items()}
    assert request(**{data: []}, **defaults).model_dump() == request(**{data: []}).model_dump()


def test_a_type_checker_sees_the_parameters(tmp_path):
    program = """import numpy as np, nextsym
spec = nextsym.MarkovSpec(order=2)
bits: float = nextsym.score(np.array([1, 2]), history=[[1, None]], model=spec).total_bits
nextsym.RealPredictor([1.5, None]).predict(quantiles=(0.1, 0.9))
nextsym.predict("ab", topk=3)
nextsym.Predictor("ab").predict(horizon="2")
"""
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", str(tmp_path / "program.py")]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    errors = [line.split(":")[1] for line in report.splitlines() if ": error:" in line]
    assert errors == ["5", "6"], report


def test_specs_take_what_python_users_hold():
    matrices = {
        "start": [0.5, 0.5],
        "transition": [[0.9, 0.1], [0.2, 0.8]],
        "emission": [[0.8, 0.2], [0.3, 0.7]],
    }
    expected = nextsym.predict("ab", alphabet="ab", model={"type": "known_hmm", **matrices})
    held = {
        "start": (0.5, np.float32(0.5)),
        "transition": np.array(matrices["transition"]),
        "emission": pd.DataFrame(matrices["emission"]),
    }
    for model in (nextsym.KnownHmmSpec(**held), {"type": "known_hmm", **held}):
        assert nextsym.predict("ab", alphabet="ab", model=model) == expected
    result = nextsym.predict(
        "abab", model={"type": "markov", "order": np.int64(2)}, top_k=np.int8(1)
    )
    assert (result.model, len(result.distribution)) == (nextsym.MarkovSpec(order=2), 1)


@pytest.mark.parametrize("quantiles", [(0.1, 0.9), np.array([0.1, 0.9])])
def test_quantiles_may_be_any_sequence(quantiles):
    result = nextsym.predict_real([1.0, 2.0], states=1, quantiles=quantiles)
    assert [quantile.probability for quantile in result.quantiles] == [0.1, 0.9]
