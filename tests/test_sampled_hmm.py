"""The sampled HMM, against the exact program, known distributions and known sources."""

import itertools

import numpy as np
import pytest
from scipy import stats

import nextsym
from nextsym.core.contract import no_tick
from nextsym.data.stream import BREAK, MISSING, Shape
from nextsym.models.hmm.exact import ExactHmm
from nextsym.models.hmm.priors import DirichletPrior, row_priors
from nextsym.models.hmm.sampled import gibbs, sampled_hmm
from nextsym.models.hmm.sampled.categorical import Categorical
from nextsym.models.hmm.sampled.dirichlet import draw_rows, prior_table
from nextsym.models.hmm.sampled.effort import FULL
from nextsym.models.hmm.sampled.halves import Halves
from nextsym.models.hmm.sampled.lanes import WIDTH, lane_zeros
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.particles import POPULATIONS, ancestors
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.variates import counter_for
from nextsym.models.mixture.suspension import Suspension
from nextsym.risk.sources.chains import Hmm
from tests.answers import in_alphabet_order

STICKY = Hmm(np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([[0.85, 0.15], [0.25, 0.75]]))
THREE = Hmm(0.85 * np.roll(np.eye(3), 1, axis=1) + 0.05, 0.7 * np.eye(3) + 0.1)


def sample(source, length, seed=0):
    return source.sample(length, np.random.default_rng(seed))


def drawn_rows(counts, priors, blocks=300):
    """Many draws of one row, indexed [outcome, draw]."""
    cells = lane_zeros(blocks, len(counts), 1)
    cells += np.array(counts)[:, None, None]
    draw_rows(cells, prior_table(priors, len(counts)), counter_for(1), False)
    return cells.swapaxes(0, 1).reshape(len(counts), -1)


@pytest.mark.parametrize(
    ("counts", "pseudocount"), [((0, 0), 0.3), ((0, 0), 1), ((2, 7), 0.5), ((3e4, 9e4), 1)]
)
def test_rows_have_their_posterior_distribution(counts, pseudocount):
    draws = drawn_rows(counts, [DirichletPrior("", 1, pseudocount)])[0]
    assert stats.kstest(draws, stats.beta(*np.add(counts, pseudocount)).cdf).pvalue > 1e-3


def test_priors_are_drawn_by_their_evidence():
    counts, priors = (4, 0, 1), [DirichletPrior("", 0.7, 2.0), DirichletPrior("", 0.3, 0.1, 3.0)]
    rows = np.array([[2.0, 2.0, 2.0], [3.1, 0.1, 0.1]])
    weights = [0.7, 0.3] * stats.dirichlet_multinomial.pmf(counts, rows, 5)
    means = (rows + counts) / (rows + counts).sum(axis=1, keepdims=True)
    expected = weights @ means / weights.sum()
    assert drawn_rows(counts, priors).mean(axis=1) == pytest.approx(expected, abs=0.005)


def test_resampling_is_proportional_and_stays_within_populations():
    weights = np.random.default_rng(0).dirichlet(np.ones(2 * WIDTH)).reshape(2, WIDTH)
    chosen = ancestors(weights, 100 * POPULATIONS, counter_for(0))
    by_population = weights.reshape(POPULATIONS, -1)
    expected = 100 * by_population / by_population.sum(axis=1, keepdims=True)
    assert np.bincount(chosen, minlength=weights.size) == pytest.approx(expected.ravel(), abs=1)


def gapped(length):
    codes = sample(STICKY, length)
    codes[[3, 4, 17]], codes[[9, 22]] = MISSING, BREAK
    return codes


@pytest.mark.parametrize("prior", ["adaptive", 1.0, 0.2])
@pytest.mark.parametrize(
    ("states", "size", "codes"),
    [(2, 2, sample(STICKY, 120)), (2, 2, gapped(26)), (3, 3, sample(THREE, 12))],
    ids=["long", "nulls and runs", "three states"],
)
def test_agrees_with_the_exact_program(states, size, codes, prior):
    exact = ExactHmm(states, size, row_priors(prior, states, size)).start()
    evidence = exact.absorb(codes)
    runs = [sampled_hmm(states, size, prior, seed).start() for seed in range(6)]
    assert np.mean([run.absorb(codes) for run in runs]) == pytest.approx(evidence, abs=0.15)
    mean = np.mean([run.predict().probabilities for run in runs], axis=0)
    assert mean == pytest.approx(exact.predict().probabilities, abs=0.008)


@pytest.mark.parametrize("averaging", ["tail", "cesaro"])
def test_windows_agree_with_the_exact_program(averaging):
    fields = {"history": [sample(STICKY, 15, 1)], "alphabet": [0, 1], "averaging": averaging}
    exact, sampled = (
        nextsym.predict(
            sample(STICKY, 45), model={"type": "hmm", "states": 2, "method": m}, **fields
        )
        for m in ("exact", "sampled")
    )
    expected = in_alphabet_order(exact, [0, 1])
    assert in_alphabet_order(sampled, [0, 1]) == pytest.approx(expected, abs=0.005)


def test_the_standard_error_is_the_spread_over_seeds():
    codes, forecasts = sample(STICKY, 80), []
    for seed in range(60):
        state = sampled_hmm(2, 2, "adaptive", seed).start()
        state.absorb(codes)
        forecasts.append(state.predict())
    spread = np.std([forecast.probabilities[0] for forecast in forecasts])
    stated = np.sqrt(np.mean([forecast.standard_error**2 for forecast in forecasts]))
    assert stated == pytest.approx(spread, rel=0.3)


def test_cutting_long_data_into_pieces_changes_no_draw(monkeypatch):
    codes, forecasts = gapped(60), []
    refresh = Sampler.refreshed

    def one_block(self, particles, stream, previous, tick):
        # Blocks take turns at the random stream within each piece, so only one can match.
        monkeypatch.setattr(self.schedule, "particles", lambda _: WIDTH)
        return refresh(self, particles, stream, previous, tick)

    monkeypatch.setattr(Sampler, "refreshed", one_block)
    for piece in (1000, 5, 1):
        monkeypatch.setattr(gibbs, "PIECE", piece)
        state = sampled_hmm(3, 2, "adaptive", 0).start()
        state.absorb(codes)
        forecasts.append(state.predict().probabilities)
    assert np.ptp(forecasts, axis=0).max() < 1e-12


@pytest.mark.parametrize(("states", "tolerance"), [(3, 0.03), (8, 0.06), (None, 0.03)])
def test_approaches_the_true_predictor(states, tolerance):
    codes = sample(THREE, 5000)
    state = sampled_hmm(states, 3, "adaptive", 0).start()
    state.absorb(codes)
    assert state.predict().probabilities == pytest.approx(THREE.predict(codes), abs=tolerance)
    if states is None:
        weights = state.components()
        assert weights["1 state"] + weights["2 states"] < 1e-9
        assert weights["32 states"] == 0


def test_climbs_to_a_state_count_that_the_data_need():
    codes = np.tile(np.arange(11, dtype=np.int32), 60)
    state = sampled_hmm(None, 11, "adaptive", 0).start()
    state.absorb(codes)
    assert state.predict().probabilities[0] > 0.9


def test_the_suspension_runs_the_leader_and_its_rivals():
    suspension = Suspension(opens=(0, 0, 0, 0, 0, 0, 5000), tried=2)
    log_weights = np.array([-90, -5, -np.inf, -2, 0, -np.inf, -np.inf, -300])
    assert np.flatnonzero(suspension.wanted(log_weights, 1024)).tolist() == [1, 3, 4, 5, 7]


@pytest.mark.parametrize(
    ("states", "size", "prior"),
    [(2, 2, 1e-6), (2, 2, 1e6), (3, 3, 1e-30), (32, 2, "adaptive"), (2, 3000, "adaptive")],
)
def test_a_surprise_after_a_constant_run_stays_finite(states, size, prior):
    state = sampled_hmm(states, size, prior, 0).start()
    gains = state.advance(np.repeat([0, 1, MISSING, 0], [600, 3, 5, 1]).astype(np.int32))
    forecast = state.predict()
    assert np.isfinite(gains).all()
    assert forecast.rows.min() > 0
    assert forecast.rows.sum(axis=1) == pytest.approx(1, abs=1e-12)


def test_recovers_from_a_change_of_regime():
    codes = np.r_[np.zeros(20_000), np.ones(400)].astype(np.int32)
    assert sampled_hmm(2, 2, "adaptive", 0).start().advance(codes)[20_000:].sum() > -40


def test_a_rollout_never_refreshes(monkeypatch):
    state = sampled_hmm(None, 2, "adaptive", 0).start()
    state.absorb(sample(STICKY, 30))
    before = state.predict().rows
    monkeypatch.delattr(Sampler, "refreshed")
    assert np.isfinite(state.rollout_copy().advance(sample(STICKY, 200))).all()
    assert np.array_equal(state.predict().rows, before)


def test_ticks_inside_a_refresh():
    codes = sample(STICKY, 60_000)
    state = sampled_hmm(2, 2, "adaptive", 0).start()
    state.absorb(codes[:30_000])
    most = 0
    for piece in np.split(codes[30_000:], 300):
        ticks = []
        state.absorb(piece, ticks.append)
        most = max(most, len(ticks))
    assert most > 2 * 30_000 // gibbs.PIECE


def test_the_estimate_grows_about_linearly():
    model = sampled_hmm(None, 4, "adaptive", 0)
    short, long = (model.cost(Shape(np.ones(4), n, 0, 0), "score") for n in (10**5, 10**6))
    assert 2 < long.seconds / short.seconds < 11


def test_a_short_refresh_in_one_kernel_draws_what_the_general_loop_would():
    codes = np.random.default_rng(0).integers(-2, 3, 700).astype(np.int32)
    whole, looped = Categorical(3, "adaptive"), Categorical(3, "adaptive")
    looped.draw, looped.row_priors = whole.draw, None
    one, other = (
        SampledHmm(Sampler(4, family, "adaptive", 0, FULL)).start().advance(codes)
        for family in (whole, looped)
    )
    assert np.array_equal(one, other)


@pytest.mark.parametrize(
    "codes",
    [
        [0, 1, 1, 0, 1],
        [1, 0, 0, 1, 1, 0],
        [0, 1, BREAK, 1, 0],
        [0, BREAK, 1, 1, 0],
        [1, 0, MISSING, BREAK, 0],
    ],
)
def test_a_sweep_in_halves_tallies_what_enumeration_expects(codes):
    moves = np.array([[0.7, 0.25, 0.05], [0.1, 0.3, 0.6], [0.5, 0.1, 0.4]])
    emits = np.array([[0.9, 0.1], [0.3, 0.7], [0.5, 0.5]])
    counts, statistics, total = np.zeros((3, 3)), np.zeros((3, 2)), 0.0
    for path in itertools.product(range(3), repeat=len(codes)):
        steps = [path[t : t + 2] for t in range(len(codes) - 1) if BREAK not in codes[t : t + 2]]
        seen = [(state, code) for state, code in zip(path, codes, strict=True) if code >= 0]
        weight = np.prod([moves[step] for step in steps] + [emits[cell] for cell in seen])
        total += weight
        for table, cells in ((counts, steps), (statistics, seen)):
            for cell in cells:
                table[cell] += weight

    matrices = (np.tile(rows.T[:, :, None], (1000, 1, 1, WIDTH)) for rows in (moves, emits))
    found = Halves(3, np.array(codes, np.int32)).tallies(*matrices, counter_for(0), no_tick)
    for drawn, expected in zip(found, (counts, statistics), strict=True):
        assert pytest.approx(expected / total, abs=0.02) == drawn.mean(axis=(0, 3)).T
