"""Horizons, generation and batches of real values."""

import numpy as np
import pytest

import nextsym
from tests.answers import assert_alike


def alternating(length, seed=0):
    return (5 * (-1.0) ** np.arange(length) + np.random.default_rng(seed).normal(size=length)) + 100


@pytest.mark.parametrize("fields", [{"states": 2}, {}], ids=str)
def test_a_horizon_follows_a_known_cycle(fields):
    prediction = nextsym.predict_real(alternating(200), horizon=4, rollouts=400, **fields)
    assert prediction.horizon[0].quantiles == prediction.quantiles
    for step, centre in zip(prediction.horizon, [105, 95, 105, 95], strict=True):
        low, _, median, _, high = (quantile.value for quantile in step.quantiles)
        assert median == pytest.approx(centre, abs=0.5)
        assert high - low == pytest.approx(2 * 1.645, abs=1.0)


def test_generated_values_continue_the_cycle_and_follow_their_seed():
    predictor = nextsym.RealPredictor(np.c_[alternating(200), alternating(200, 1)], states=2)
    futures = predictor.generate(length=3, count=200, seed=1).continuations
    assert np.median(futures, axis=0) == pytest.approx(
        np.c_[[105, 95, 105], [105, 95, 105]], abs=0.5
    )
    assert futures == predictor.generate(length=3, count=200, seed=1).continuations
    assert futures != predictor.generate(length=3, count=200).continuations


def test_each_entry_of_a_batch_equals_its_single_call():
    history, runs = [alternating(40), alternating(30, 1)], [alternating(9, 2), [], [None, 95.0]]
    predictor = nextsym.RealPredictor(history=history)
    scores = nextsym.score_real_batch(runs, history=history)
    predictions = predictor.predict_batch(runs, horizon=2, rollouts=10)
    for run, score, prediction in zip(runs, scores.results, predictions.results, strict=True):
        assert_alike(score, predictor.score(run))
        assert_alike(prediction, predictor.predict(run, horizon=2, rollouts=10))
    assert scores.to_frame()["scored"].tolist() == [9, 0, 1]
    assert predictions.to_frame()["mean"][0] == predictions.results[0].horizon[-1].mean


def test_a_batch_needs_no_history_and_a_predictor_no_first_values():
    runs = [alternating(20), 1e6 * alternating(12, 1)]
    batch, predictor = nextsym.predict_real_batch(runs), nextsym.RealPredictor()
    with pytest.raises(nextsym.InvalidRequest, match="no value"):
        predictor.predict()
    for run, entry in zip(runs, batch.results, strict=True):
        assert_alike(entry, nextsym.predict_real(run))
        assert_alike(entry, predictor.predict(run))


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([[1.0], ["x"]], r"^sequences\[1\]\[0\]: It is not a"),
        ([[], [1e99]], r"^sequences\[1\]\[0\]"),
    ],
)
def test_a_bad_value_is_refused_by_its_place(runs, message):
    with pytest.raises(nextsym.InvalidRequest, match=message):
        nextsym.score_real_batch(runs, history=[alternating(20)])
