"""The default for real values, on series whose right answers are known."""

from pathlib import Path

import numpy as np
import pytest

import nextsym
from nextsym.models.hmm.sampled.sampler import Sampler
from tests.test_real import regimes

CASES = Path(__file__).parent / "series"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def spread(step):
    """The deviation of a Gaussian with the same 90% interval."""
    return (step.quantiles[-1].value - step.quantiles[0].value) / 3.29


@pytest.fixture
def refreshes(monkeypatch):
    """How many rows each refresh of a sampler sweeps over."""
    lengths, refreshed = [], Sampler.refreshed

    def counted(self, particles, stream, *rest):
        lengths.append(len(stream))
        return refreshed(self, particles, stream, *rest)

    monkeypatch.setattr(Sampler, "refreshed", counted)
    return lengths


def test_follows_a_shift_of_level():
    prediction = nextsym.predict_real(np.loadtxt(CASES / "level-shift.txt"))
    assert prediction.mean == pytest.approx(200, abs=1)
    assert prediction.standard_deviation < 2


def test_a_random_walk_spreads_as_the_root_of_the_horizon():
    prediction = nextsym.predict_real(np.loadtxt(CASES / "walk.txt"), horizon=25)
    assert prediction.mean == pytest.approx(132.6, abs=0.3)
    for step in prediction.horizon[::8]:
        assert spread(step) == pytest.approx(step.step**0.5, rel=0.25)
        assert step.standard_deviation == pytest.approx(step.step**0.5, rel=0.3)


@pytest.mark.parametrize(("period", "given"), [(12, None), (24, None), (52, None), (30, 30)])
def test_continues_a_trend_and_a_season(period, given):
    length = period * (3 if given else 6)
    truth = 0.2 * np.arange(length + 12) + np.resize(8 * noise(period, seed=1), length + 12)
    values = (truth[:length] + noise(length)).tolist()
    values[5::17] = [None] * len(values[5::17])
    prediction = nextsym.predict_real(values, period=given, horizon=12)
    assert prediction.components[0].name == f"season of {period}"
    assert sum(part.weight for part in prediction.components) == pytest.approx(1)
    errors = [step.mean for step in prediction.horizon] - truth[length:]
    assert np.abs(errors).mean() < 1.5
    assert spread(prediction.horizon[-1]) < 3


@pytest.mark.parametrize("fields", [{"states": 2}, {"variance": "unit"}, {"averaging": "tail"}])
def test_a_period_is_refused_where_it_would_do_nothing(fields):
    with pytest.raises(nextsym.InvalidRequest, match=r"^period"):
        nextsym.predict_real(noise(20), period=4, **fields)


def test_a_period_of_one_means_no_season():
    prediction = nextsym.predict_real(np.arange(60) % 4 + 0.1 * noise(60), period=1)
    assert {part.name for part in prediction.components} == {"level", "trend", "autoregression"}


def test_explosive_growth_does_not_wreck_a_horizon():
    values = 1.2 ** np.arange(60) * (1 + 0.02 * noise(60))
    last = nextsym.predict_real(values, horizon=500, rollouts=200).horizon[-1]
    assert values[-1] < last.mean < 500 * values[-1]
    assert last.standard_deviation < 500 * values[-1]


def test_doubt_grows_over_a_gap():
    prediction = nextsym.predict_real([*noise(300).cumsum(), *[None] * 24])
    assert spread(prediction) == pytest.approx(5, rel=0.3)


def test_each_run_starts_afresh():
    runs = [50 * noise(1, seed=run) + noise(30, seed=run + 99).cumsum() for run in range(20)]
    predictor = nextsym.RealPredictor(history=runs)
    assert spread(predictor.predict()) > 25
    assert predictor.predict([70.0]).mean == pytest.approx(70, abs=1)
    assert spread(predictor.predict([70.0])) == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize(("level", "scale"), [(5e-200, 1e-200), (0, 1e-280), (1e9, 1e-4)])
@pytest.mark.parametrize("states", [None, 2])
def test_extreme_units_are_right(level, scale, states):
    prediction = nextsym.predict_real(level + scale * noise(50), states=states)
    plain = nextsym.predict_real(noise(50), states=states)
    assert (prediction.mean - level) / scale == pytest.approx(plain.mean, abs=0.05)
    assert 0.7 < spread(prediction) / scale < 1.4


def test_values_that_have_lost_digits_are_refused():
    with pytest.raises(nextsym.InvalidRequest, match="Multiply"):
        nextsym.predict_real(1e-320 * noise(20))


def test_rare_spikes_among_zeros_stay_possible():
    values = (noise(400) > 1.1) * (10 + noise(400, seed=1))
    assert nextsym.predict_real(values).quantiles[-1].value > 5


def test_vectors_learn_their_correlation():
    values = (noise(400, 3) @ [[1, 0.9, 0], [0, 0.436, 0], [0, 0, 1]]).cumsum(axis=0)
    truth = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]])
    prediction = nextsym.predict_real(values)
    assert prediction.correlation == pytest.approx(truth, abs=0.12)
    drawn = nextsym.generate_real(values, length=1, count=2000).continuations
    assert np.corrcoef(np.array(drawn)[:, 0].T) == pytest.approx(truth, abs=0.12)
    apart = sum(nextsym.score_real(column).mean_log_density for column in values.T)
    assert nextsym.score_real(values).mean_log_density - apart == pytest.approx(0.83, abs=0.15)
    alone = nextsym.predict_real(values[:, 1])
    assert alone.correlation is None
    assert prediction.quantiles[0].value[1] == pytest.approx(alone.quantiles[0].value, abs=0.1)


def test_the_hmms_wake_for_regimes_and_sleep_through_a_walk(refreshes):
    nextsym.predict_real(noise(20_000).cumsum())
    assert max(refreshes) <= 4096
    values = np.r_[noise(100).cumsum() / 10, regimes(900)[0][:, 0]]
    whole = nextsym.predict_real(values)
    assert whole.components[0].name.endswith("states")
    predictor = nextsym.RealPredictor(values[:50])
    for start in range(50, len(values), 37):
        predictor.update(values[start : start + 37])
    assert predictor.predict().mean == pytest.approx(whole.mean, abs=1e-9)


def test_short_series_in_a_batch_make_no_refresh(refreshes):
    predictor = nextsym.RealPredictor(history=[regimes(1000)[0][:, 0]])
    assert predictor.predict().components[0].name.endswith("states")
    refreshes.clear()
    predictor.predict_batch([regimes(100, seed)[0][:, 0] for seed in range(5)])
    assert not refreshes
