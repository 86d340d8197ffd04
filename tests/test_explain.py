"""Regimes: decoding against an enumeration, and fits against the sources that made the data."""

import itertools

import numpy as np
import pytest
from scipy.stats import norm

import nextsym
from nextsym.inference.planner import plan
from nextsym.models.regimes import climbing, decoding
from nextsym.models.regimes.emissions import Categorical
from nextsym.risk.sources.chains import Hmm
from nextsym.schemas.explanations import ExplainRequest

MOVES = {
    "start": [0.2, 0.0, 0.8],
    "transition": [[0.7, 0.3, 0.0], [0.1, 0.5, 0.4], [0.25, 0.15, 0.6]],
}
KNOWN = MOVES | {"emission": [[0.6, 0.4, 0.0], [0.1, 0.2, 0.7], [0.3, 0.35, 0.35]]}
KNOWN_REAL = MOVES | {"means": [0.0, 1.0, 3.0], "standard_deviations": [0.5, 2.0, 1.0]}
STICKY = np.array([[0.97, 0.02, 0.01], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]])
SOURCE = Hmm(STICKY, np.array([[0.8, 0.1, 0.05, 0.05], [0.05, 0.8, 0.1, 0.05], [0.1, 0, 0.4, 0.5]]))


def enumerated(likelihoods):
    """Every path of `MOVES`, and its share of the probability."""
    paths = np.array(list(itertools.product(range(3), repeat=len(likelihoods))))
    weights = np.array(MOVES["start"])[paths[:, 0]]
    weights *= np.array(MOVES["transition"])[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    weights *= np.array(likelihoods)[np.arange(len(likelihoods)), paths].prod(axis=1)
    return paths, weights / weights.sum()


def marginals(likelihoods):
    paths, weights = enumerated(likelihoods)
    return np.array([np.bincount(states, weights, 3) for states in paths.T])


def assert_enumerated(found, earlier, likelihoods):
    filtered = [marginals(likelihoods[: n + 1])[-1] for n in range(len(likelihoods))]
    paths, weights = enumerated(likelihoods)
    both = np.vstack([marginals(earlier), marginals(likelihoods)])
    np.testing.assert_allclose(found.filtered, filtered, atol=1e-12)
    np.testing.assert_allclose(found.smoothed, marginals(likelihoods), atol=1e-12)
    np.testing.assert_allclose(found.current, filtered[-1], atol=1e-12)
    np.testing.assert_allclose(found.occupancy, both.mean(axis=0), atol=1e-12)
    chosen = weights[(paths == found.path).all(axis=1)].item()
    assert chosen == pytest.approx(weights.max(), rel=1e-12)
    assert found.intervals is None


@pytest.fixture(params=[1 << 21, 40], ids=["whole", "in pieces"])
def _pieces(request, monkeypatch):
    monkeypatch.setattr(decoding, "_TERMS_PER_TICK", request.param)
    monkeypatch.setattr(climbing, "_TERMS_PER_PULSE", request.param)


@pytest.mark.usefixtures("_pieces")
@pytest.mark.parametrize("seed", range(4))
def test_a_known_hmm_decodes_as_an_enumeration(seed):
    generator, columns = np.random.default_rng(seed), np.array(KNOWN["emission"]).T
    runs = [generator.choice([*"cab", None], n).tolist() for n in (3, 7)]
    rows = [[columns["cab".index(s)] if s else np.ones(3) for s in run] for run in runs]
    fields = {"history": runs[:1], "alphabet": "cab", "known_hmm": KNOWN, "per_symbol": True}
    assert_enumerated(nextsym.explain(runs[1], **fields), *rows)


def test_known_gaussians_decode_as_an_enumeration():
    runs = [[3.1, None, 0.2], [None, 0.1, -0.3, None, 4.0, 2.5, 1.0]]
    densities = norm(KNOWN_REAL["means"], KNOWN_REAL["standard_deviations"]).pdf
    rows = [[np.ones(3) if x is None else densities(x) for x in run] for run in runs]
    found = nextsym.explain_real(runs[1], history=runs[:1], known_hmm=KNOWN_REAL, per_symbol=True)
    assert_enumerated(found, *rows)


@pytest.mark.usefixtures("_pieces")
def test_expected_counts_are_an_enumerations():
    moves, emission = np.vstack([MOVES["transition"], MOVES["start"]]), np.array(KNOWN["emission"])
    runs, counts, weights = [[0, -1, 2], [-1, 1, 2, 2, 0]], np.zeros((4, 3)), np.zeros((4, 3))
    for run in runs:
        likelihoods = [emission[:, code] if code >= 0 else np.ones(3) for code in run]
        for path, weight in zip(*enumerated(likelihoods), strict=True):
            np.add.at(counts, ([3, *path[:-1]], path), weight)
            np.add.at(weights, (run, path), weight)
    emissions = Categorical(np.array([*runs[0], -2, *runs[1]], np.int32), 3)
    hmm = climbing.Hmm(moves + 1e-30, emission + 1e-30)
    found = climbing.Climber(emissions, lambda: None).expect(hmm)
    np.testing.assert_allclose(found.counts, counts, atol=1e-12)
    np.testing.assert_allclose(found.weights, weights[:3], atol=1e-12)


def test_a_state_that_falls_far_behind_comes_back():
    known = {"start": [0.5, 0.5], "transition": np.eye(2), "emission": [[1, 0], [0.01, 0.99]]}
    found = nextsym.explain("a" * 500 + "b", alphabet="ab", known_hmm=known)
    assert (set(found.path), found.mean_duration) == ({1}, [None, None])


@pytest.mark.parametrize("length", [3000, 30_000])
def test_finds_the_source(length):
    generator = np.random.default_rng(0)
    truth = SOURCE.hidden.sample(length, generator)
    found = nextsym.explain(SOURCE.emit(truth, generator))
    assert (found.states, found.alphabet, found.caution) == (3, [0, 1, 2, 3], None)
    assert np.mean(found.path == truth) > 0.88
    assert found.mean_duration == pytest.approx([33, 10, 5], rel=0.3)
    low, high = np.moveaxis(found.intervals.transition, -1, 0)
    assert ((low <= STICKY) & (high >= STICKY)).sum() >= 6
    assert (high - low).max() < 9 / length**0.5


def test_intervals_match_the_spread_of_the_estimates():
    """The states overlap, so intervals that took them as seen would be far too narrow."""
    generator, hidden = (
        np.random.default_rng(0),
        Hmm(STICKY[:2, :2] + np.diag([0.01, 0.05]), STICKY),
    )
    fits = [
        nextsym.explain_real(generator.normal(1.2 * hidden.hidden.sample(800, generator)), states=2)
        for _ in range(30)
    ]
    width = np.median([np.ptp(max(fit.intervals.means)) for fit in fits])
    spread = np.std([max(fit.means) for fit in fits])
    assert width == pytest.approx(2 * 1.645 * spread, rel=0.3)


def test_a_result_goes_back_as_a_known_hmm():
    sequence = ["zyxw"[code] for code in SOURCE.sample(600, np.random.default_rng(1))]
    found = nextsym.explain(sequence, alphabet="zyxwv", per_symbol=True)
    fields = {"alphabet": found.alphabet, "per_symbol": True}
    again = nextsym.explain(sequence, known_hmm=found.known_hmm, **fields)
    assert (found.alphabet, again.path) == ([*"zyxwv"], found.path)
    np.testing.assert_allclose(again.smoothed, found.smoothed, atol=1e-9)
    following = np.array(found.current) @ found.transition @ found.emission
    first = nextsym.predict(sequence, alphabet=found.alphabet, model=found.known_hmm).distribution[
        0
    ]
    assert first.probability == pytest.approx(following[found.alphabet.index(first.symbol)])


@pytest.mark.parametrize(("location", "scale"), [(0, 1), (1e9, 1e-3), (0, 1e-200), (0, 1e190)])
def test_real_values_in_any_units(location, scale):
    values = np.random.default_rng(0).normal(np.repeat([100, 200], [40, 20])) * scale + location
    found = nextsym.explain_real(values, per_symbol=True)
    assert (found.path, found.caution) == ([0] * 40 + [1] * 20, None)
    assert (np.array(found.means) - location) / scale == pytest.approx([100, 200], abs=0.5)
    assert np.array(found.standard_deviations) / scale == pytest.approx([1, 1], abs=0.3)
    again = nextsym.explain_real(values, known_hmm=found.known_hmm, per_symbol=True)
    np.testing.assert_allclose(again.smoothed, found.smoothed, atol=1e-9)


def test_vectors_with_gaps():
    rows = np.random.default_rng(0).normal(np.repeat([[0, 50], [8, 50]], [60, 30], axis=0)).tolist()
    rows[5], rows[70][1] = None, None
    found = nextsym.explain_real(rows)
    assert found.path == [0] * 60 + [1] * 30
    np.testing.assert_allclose(found.means, [[0, 50], [8, 50]], atol=0.5)
    low, high = np.moveaxis(found.intervals.means, -1, 0)
    assert ((low < found.means) & (found.means < high)).all()


def test_a_short_episode_in_long_data_is_found():
    values = np.random.default_rng(0).normal(size=25_000)
    values[500:520] += 6
    assert np.flatnonzero(nextsym.explain_real(values).path).tolist() == list(range(500, 520))


def test_no_transition_crosses_a_break():
    found = nextsym.explain("bbbb", history=["aaaa", "bbbb", "aaaa"] * 30)
    assert (found.states, found.path) == (2, [1] * 4)
    assert min(np.diag(found.transition)) > 0.99
    assert found.start == pytest.approx([0.66, 0.34], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_independent_data_have_one_state(seed):
    generator = np.random.default_rng(seed)
    assert nextsym.explain(generator.integers(3, size=400)).states == 1
    assert nextsym.explain(generator.zipf(1.5, 400)).states == 1
    for values in (
        generator.normal(size=400),
        generator.standard_t(2, 400),
        generator.poisson(2, 400),
    ):
        found = nextsym.explain_real(values)
        assert (found.states, found.caution) == (1, None)


def test_a_trend_and_a_walk_come_with_a_caution():
    noise = np.random.default_rng(0).normal(size=200)
    for values in (noise.cumsum(), noise + np.arange(200)):
        assert "random walk" in nextsym.explain_real(values).caution


@pytest.mark.parametrize("states", [None, 3])
@pytest.mark.parametrize("run", [[7], [7, 7, 7], [None, 7, 8], [0, 0]])
def test_hardly_any_data(run, states):
    for call in (nextsym.explain, nextsym.explain_real):
        found = call(run, states=states)
        assert (found.states, len(found.path)) == (states or 1, len(run))
        assert "null" not in found.intervals.model_dump_json()


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"known_hmm": KNOWN}, "alphabet"),
        ({"known_hmm": KNOWN, "alphabet": "ab"}, "known_hmm.emission[0]"),
        ({"known_hmm": KNOWN, "alphabet": "abc", "states": 2}, "states"),
        ({"known_hmm": KNOWN | {"start": [1, 0, 0]}, "alphabet": "cba"}, "sequence[0]"),
        ({"states": 33}, "states"),
        ({"limits": nextsym.Limits(output=100), "states": 1}, "sequence"),
        ({"limits": nextsym.Limits(output=1000), "per_symbol": True}, "per_symbol"),
        ({"limits": nextsym.Limits(seconds=1e-3)}, "sequence"),
    ],
)
def test_refusals(fields, field):
    with pytest.raises(nextsym.RequestError) as raised:
        nextsym.explain("ab" * 100, **fields)
    assert raised.value.field == field


def test_work_reports_progress():
    fractions = []
    plan(ExplainRequest(sequence="aab" * 30)).run(tick=fractions.append)
    assert len(fractions) > 100
    assert (np.diff(fractions) > -1e-12).all()
    assert fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize("model", ["auto", "markov"])
def test_the_service_continues_from_a_state(model, embedded_server):
    old, new = "dddddddddcbcbbccb" * 9, "aaaaaaaaaaaaddddd"
    kept = embedded_server.result({"sequence": old, "model": model, "keep": True})
    request = {"after": kept["state_id"], "sequence": new, "states": 2, "new_run": True}
    found = embedded_server.result(request, "/explain")
    expected = nextsym.explain(new, history=[old], states=2)
    assert (found["alphabet"], found["path"]) == (expected.alphabet, expected.path)
    np.testing.assert_allclose(found["emission"], expected.emission, atol=1e-3)


def test_the_service_explains_real_values(embedded_server):
    values = np.random.default_rng(0).normal(np.repeat([0, 9], [40, 20])).tolist()
    found = embedded_server.result({"sequence": values}, "/explain/real")
    assert found == nextsym.explain_real(values).model_dump(mode="json")
    kept = embedded_server.result({"sequence": values[:50], "keep": True}, "/predict/real")
    request = {"after": kept["state_id"], "sequence": values[50:], "known_hmm": found["known_hmm"]}
    assert embedded_server.result(request, "/explain/real")["path"] == [1] * 10
