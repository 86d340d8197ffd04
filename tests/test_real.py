"""Gaussian emissions, against closed forms, enumeration of paths and known sources."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import nextsym
from nextsym.core.real_forecast import RealForecast
from nextsym.inference.planner import plan
from nextsym.inference.real_figures import LISTED_TERMS
from nextsym.models.gaussian import emissions as gaussian
from nextsym.models.gaussian import gaussian_hmm
from nextsym.models.hmm.priors import transition_priors
from nextsym.risk.sources.chains import GaussianHmm
from nextsym.schemas.real_requests import RealPredictRequest


def regimes(length, seed=0, coordinates=1):
    means = np.array([[-2.0], [2.0]]) * np.ones(coordinates)
    source = GaussianHmm(np.array([[0.95, 0.05], [0.1, 0.9]]), means)
    return source.sample(length, np.random.default_rng(seed)), source


def terms(prediction):
    return np.array([(g.weight, g.mean, g.standard_deviation) for g in prediction.mixture]).T


def log_evidence(groups, unit_variance):
    """Of values grouped by state, from the joint density of each group: normal or Student."""
    options = []
    for log_weight, scale, strength in gaussian.Gaussian(1, unit_variance)._priors:
        total = log_weight
        for group in (group for group in groups if len(group)):
            shape = np.eye(len(group)) + 1 / strength
            if unit_variance:
                total += stats.multivariate_normal(cov=shape).logpdf(group)
            else:
                total += stats.multivariate_t(shape=shape * scale / 2, df=4).logpdf(group)
        options.append(total)
    return special.logsumexp(options)


@pytest.mark.parametrize("unit_variance", [False, True])
def test_one_state_gives_the_conjugate_evidence(unit_variance):
    values = np.random.default_rng(1).normal(0.5, 1.2, 30)
    sampled = gaussian_hmm(1, 1, unit_variance, 0).start().absorb(values[:, None])
    assert sampled == pytest.approx(log_evidence([values], unit_variance), abs=0.25)


def test_two_states_give_the_evidence_summed_over_paths():
    values, paths = np.array([-2.1, -1.7, 2.4, 1.6, 2.2, -1.9]), []
    for path in map(np.array, product((0, 1), repeat=len(values))):
        counts = np.zeros((2, 2))
        np.add.at(counts, (path[:-1], path[1:]), 1)
        chance = 0.0
        for prior in transition_priors("adaptive", 2):
            rows = prior.pseudocount + prior.stickiness * np.eye(2)
            ratios = special.beta(*(rows + counts).T) / special.beta(*rows.T)
            chance += prior.weight * ratios.prod() / 2
        paths.append(np.log(chance) + log_evidence([values[path == 0], values[path == 1]], True))
    scores = [nextsym.score_real(values, states=2, variance="unit", seed=s) for s in range(8)]
    sampled = np.log(np.mean(np.exp([score.total_log_density for score in scores])))
    assert sampled == pytest.approx(special.logsumexp(paths), abs=0.15)


@pytest.mark.parametrize(("coordinates", "variance"), [(1, "learned"), (3, "learned"), (2, "unit")])
def test_approaches_the_true_predictor(coordinates, variance):
    values, source = regimes(600, coordinates=coordinates)
    prediction = nextsym.predict_real(values, variance=variance)
    assert prediction.mean == pytest.approx(source.predict(values) @ source.means, abs=0.25)


def test_a_score_is_the_density_that_was_predicted():
    values = regimes(60)[0][:, 0] * 7 + 100
    scored = nextsym.score_real(values).log_densities
    for position in (8, 30, 59):
        weights, means, deviations = terms(nextsym.predict_real(values[:position]))
        density = weights @ stats.norm.pdf(values[position], means, deviations)
        assert scored[position] == pytest.approx(np.log(density), abs=0.05)


@pytest.mark.parametrize("averaging", ["none", "tail", "cesaro"])
def test_the_summaries_are_those_of_the_mixture(averaging):
    prediction = nextsym.predict_real(regimes(80)[0][:, 0], averaging=averaging)
    weights, means, deviations = terms(prediction)
    assert len(weights) <= LISTED_TERMS
    assert weights.sum() == pytest.approx(1, abs=1e-9)
    assert prediction.mean == pytest.approx(weights @ means, abs=1e-9)
    assert 0 <= prediction.standard_error < 0.2
    for quantile in prediction.quantiles:
        below = weights @ stats.norm.cdf(quantile.value, means, deviations)
        assert below == pytest.approx(quantile.probability, abs=1e-9)


def test_an_average_is_the_mean_of_its_windows():
    values = regimes(14)[0][:, 0]
    fields = {"states": 2, "variance": "unit"}
    windows = [nextsym.predict_real(values[start:], **fields).mean for start in range(8)]
    averaged = nextsym.predict_real(values, averaging="tail", **fields)
    assert averaged.mean == pytest.approx(np.mean(windows), abs=0.08)


def test_merging_keeps_the_distribution():
    rng = np.random.default_rng(0)
    weights, means = rng.dirichlet(np.ones(3000)), rng.normal(size=(3000, 1)) * 3
    full = RealForecast(weights, means, rng.uniform(0.5, 2, (3000, 1)), np.zeros((1, 1)))
    for probability in (0.01, 0.3, 0.95):
        merged = full.merged(LISTED_TERMS).quantile(probability)
        assert merged == pytest.approx(full.quantile(probability), abs=0.03)


@pytest.mark.parametrize("flat_start", [0, 20])
def test_changing_units_changes_only_the_units(flat_start):
    values = np.r_[np.full(flat_start, 1.5), regimes(80)[0][:, 0]]
    changed = 1e6 * values - 3e5
    first, second = nextsym.predict_real(values), nextsym.predict_real(changed)
    for before, after in zip(first.quantiles, second.quantiles, strict=True):
        assert after.value == pytest.approx(1e6 * before.value - 3e5, abs=1.0)
    scores = [nextsym.score_real(data).log_densities[-60:] for data in (values, changed)]
    assert np.subtract(*scores) == pytest.approx(np.log(1e6), abs=1e-5)


def test_no_score_sees_the_future():
    values = regimes(70, coordinates=2)[0]
    values[:25, 0] = 3.0
    whole = nextsym.score_real(values).log_densities
    assert [t for t, density in enumerate(whole) if density is None] == [*range(8), 25]
    for length in (5, 20, 26, 50):
        assert nextsym.score_real(values[:length]).log_densities == pytest.approx(whole[:length])


@pytest.mark.parametrize(
    "values",
    [
        [4.2],
        [0.0] * 300,
        [1e-30] * 100 + [5.0] * 100,
        [0, 1, 1, 0, 1, 2, 1, 1] * 30,
        [0.1, 0.3, 0.2] * 20 + [1e9] + [0.2] * 200,
        [1e190, -1e190, 3e189] * 10,
        list(range(200)),
    ],
)
def test_awkward_data_give_finite_answers(values):
    prediction = nextsym.predict_real(values)
    assert np.isfinite(terms(prediction)).all()
    assert np.all(np.diff([quantile.value for quantile in prediction.quantiles]) > 0)
    score = nextsym.score_real(values)
    assert score.scored >= len(values) - 9
    assert np.isfinite(score.total_log_density)


def test_one_wild_value_does_not_spoil_the_rest():
    values = regimes(400)[0][:, 0]
    spiked = values.copy()
    spiked[100] = 1e5
    clean, after = (nextsym.score_real(data).log_densities for data in (values, spiked))
    assert -60 < after[100] < -15
    assert np.mean(after[200:]) > np.mean(clean[200:]) - 0.1


def test_follows_a_growing_scale():
    values = np.random.default_rng(0).normal(size=900) * np.geomspace(1, 300, 900)
    prediction = nextsym.predict_real(values)
    assert prediction.quantiles[-1].value == pytest.approx(1.645 * 300, rel=0.3)


def test_missing_values_pass_time_and_are_not_scored():
    values = regimes(100, coordinates=2)[0].tolist()
    values[50], values[60][1] = None, None
    score = nextsym.score_real(values)
    assert score.log_densities[50] is None
    assert score.scored == 91
    now, later = (nextsym.predict_real(values + [None] * gap, states=2) for gap in (0, 60))
    assert later.standard_deviation[0] > 1.2 * now.standard_deviation[0]


def test_no_transition_crosses_from_one_run_to_the_next():
    """Each run stays in its regime, so only a run's own values tell which one that is."""
    rng = np.random.default_rng(0)
    runs = [rng.normal(5 * (index % 2), 1, 20) for index in range(30)]
    predictor = nextsym.RealPredictor(history=runs, states=2)
    assert predictor.predict().mean == pytest.approx(2.5, abs=0.5)
    assert predictor.predict([5.2]).mean == pytest.approx(5, abs=0.3)
    assert predictor.predict([-0.3]).mean == pytest.approx(0, abs=0.3)
    with pytest.raises(nextsym.InvalidRequest, match=r"^history\[1\]\[0\]: It is not a number"):
        nextsym.predict_real([1.0], history=[[1.0], ["x"]])
    with pytest.raises(nextsym.InvalidRequest, match=r"^sequence\[1\]: It lies over"):
        predictor.update([0.0, 1e99])


def test_takes_pandas():
    series = pd.Series([1.0, np.nan, 2.5, 0.5])
    assert nextsym.predict_real(series) == nextsym.predict_real([1.0, None, 2.5, 0.5])


def test_a_cached_prefix_gives_the_same_answer():
    class Cache(dict):
        def longest(self, family, stream):
            return self.get(family)

        def put(self, family, stream, arrays, seconds):
            self[family] = (len(stream), arrays)

    values, cache = regimes(90)[0].tolist(), Cache()
    plan(RealPredictRequest(sequence=values[:50])).run(cache)
    warm = plan(RealPredictRequest(sequence=values)).run(cache).result
    assert warm.cached_symbols == 50
    assert warm.mean == pytest.approx(nextsym.predict_real(values).mean, abs=1e-9)


@pytest.mark.parametrize(
    ("sequence", "field"),
    [
        ([], "sequence"),
        ([None], "sequence"),
        ("123", "sequence"),
        ([[]], "sequence"),
        ([[1.0, None]], "sequence"),
        ([[0.0] * 101], "sequence"),
        ([1.0, float("nan")], "sequence[1]"),
        (np.array([[1.0, 2.0], [3.0, np.inf]]), "sequence[1][1]"),
        ([1, 10**400], "sequence[1]"),
        ([1.0, True], "sequence[1]"),
        ([1.0, "2"], "sequence[1]"),
        ([1.0, [2.0]], "sequence[1]"),
        ([[1.0, 2.0], [3.0]], "sequence[1]"),
        ([[1.0], [[2.0]]], "sequence[1][0]"),
        ([0, 1] * 5 + [1e99], "sequence[10]"),
    ],
)
def test_refuses_bad_sequences(sequence, field):
    with pytest.raises(nextsym.RequestError) as refusal:
        nextsym.predict_real(sequence)
    assert refusal.value.field == field


def test_refuses_work_over_the_limit():
    with pytest.raises(nextsym.OverLimit, match="would fit"):
        nextsym.score_real(np.arange(1e5), limits=nextsym.Limits(seconds=1))
