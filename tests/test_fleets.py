"""Fleets: a unit's own past and the fleet's both count, and the units' order hardly does."""

import itertools
from math import floor, log2

import numpy as np
import pytest

import nextsym
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.auto import auto_model
from nextsym.models.renewal import pooled_model, renewal_model
from nextsym.models.renewal.multipliers import WAIT_BANDS
from nextsym.models.renewal.tree import HazardTree
from nextsym.models.renewal.units import Units

RENEWAL, UNITS = renewal_model("adaptive", 1, 0), Units(HazardTree(1).rules)


def after(model, runs):
    state = model.start()
    state.absorb(np.array([code for run in runs for code in (*run, BREAK)], np.int32))
    return state


def next_chances(state, runs):
    stops = np.cumsum([len(run) for run in runs])
    return state.branch(np.concatenate(runs).astype(np.int32), stops, True).rows[:, 0, 1]


def beta_fleet(count, seed):
    rng = np.random.default_rng(seed)
    return (rng.random((count, 100)) < rng.beta(0.7, 8, (count, 1))).astype(int)


def enumerated(run, hazards, weights, dormancy):
    """The chance of a run, summed over the multiplier of each stretch that ends in an event."""
    stretches, age, waited = [np.ones(len(weights))], 0, 0
    for bit in run:
        band = WAIT_BANDS + floor(log2(age**3)) if age else floor(log2((waited + 1) ** 3))
        stretches[-1] = stretches[-1] * (hazards[band] if bit else 1 - hazards[band])
        stretches += [np.ones(len(weights))] * bit
        age, waited = 1 if bit else age and age + 1, waited + 1
    if len(stretches) > 1:  # it stayed active after every event but perhaps the last
        stretches[-1] = dormancy + (1 - dormancy) * stretches[-1]
        stretches[0] = stretches[0] * (1 - dormancy) ** (len(stretches) - 2)
    total = 0.0
    for path in itertools.product(range(len(weights)), repeat=len(stretches)):
        chance = weights[path[0]] * stretches[0][path[0]]
        for k, (old, new) in enumerate(itertools.pairwise(path), 1):
            chance *= ((1 - 0.1 / k) * (old == new) + 0.1 / k * weights[new]) * stretches[k][new]
        total += chance
    return total


@pytest.mark.parametrize("run", ["0" * 40, "1", "0001000000001000", "11" + "0" * 70])
def test_a_run_sums_over_its_multipliers(run):
    state, bits = after(UNITS, beta_fleet(40, 0)), list(map(int, run))
    expected = enumerated(bits, state.hazards, state.runs / state.runs.sum(), state.dormancy[0])
    assert np.exp(state.advance(np.array(bits, np.int32)).sum()) == pytest.approx(
        expected, rel=1e-9
    )


def test_the_fit_finds_two_kinds_of_unit_that_both_wear_out():
    rng = np.random.default_rng(0)

    def hazard(age, is_frail):
        odds = (0.02 if is_frail else 0.002) * age
        return odds / (1 + odds)

    def unit(is_frail):
        run, age = [1], 1
        for draw in rng.random(200):
            run.append(int(draw < hazard(age, is_frail)))
            age = 1 if run[-1] else age + 1
        return run

    state = after(RENEWAL, [unit(index % 3 == 0) for index in range(300)])
    for is_frail, age in itertools.product([False, True], [9, 14]):  # the middles of two bands
        runs = [[*unit(is_frail), 1, *[0] * (age - 1)] for _ in range(30)]
        assert np.median(next_chances(state, runs)) == pytest.approx(hazard(age, is_frail), rel=0.2)


@pytest.mark.parametrize("order", [None, 1, -1], ids=["drawn", "rising", "falling"])
@pytest.mark.parametrize("model", [RENEWAL, auto_model(2, 0, False)], ids=["renewal", "auto"])
def test_beta_rates_get_their_posterior_mean(model, order):
    fleet, units = beta_fleet(400, 0), beta_fleet(200, 1)
    best = (0.7 + units.sum(axis=1)) / (8.7 + 100)
    if order:
        fleet = fleet[np.argsort(order * fleet.sum(axis=1), kind="stable")]
    assert np.abs(next_chances(after(model, fleet), units) - best).mean() < 0.01
    assert np.abs(next_chances(after(pooled_model(1), fleet), units) - best).mean() > 0.02


def test_the_fit_finds_how_often_units_go_dormant():
    rng = np.random.default_rng(0)
    days = rng.random((600, 300)) < rng.beta(4, 40, (600, 1))
    state = after(UNITS, days & (days.cumsum(axis=1) <= rng.geometric(0.15, (600, 1))))
    assert state.dormancy[0] == pytest.approx(0.15, abs=0.02)


def test_identical_units_are_pooled():
    fleet = np.random.default_rng(0).random((300, 100)) < 0.05
    lucky, unlucky = ([1] + [0] * 9) * 10, [0] * 90 + [1] + [0] * 9
    assert next_chances(after(RENEWAL, fleet), [lucky, unlucky]) == pytest.approx(0.05, abs=0.007)


def test_one_run_is_answered_by_the_pooled_model():
    run = beta_fleet(5, 0).ravel().astype(np.int32)
    run[::37] = MISSING
    ours, pooled = RENEWAL.start(), pooled_model(1).start()
    np.testing.assert_array_equal(ours.advance_charged(run), pooled.advance_charged(run))
    np.testing.assert_array_equal(ours.predict().rows, pooled.predict().rows)
    assert ours.components() == pooled.components()


def test_an_average_is_the_mean_of_the_pooled_model_s_windows():
    *history, sequence = runs = beta_fleet(3, 2)[:, :40].tolist()
    stream = np.array([code for run in runs for code in (BREAK, *run)], np.int32)
    windows = []
    for start in np.flatnonzero(stream != BREAK):
        state = pooled_model(1).start()
        state.absorb(stream[start:])
        windows.append(state.predict().probabilities[1])
    model = {"type": "renewal", "event": 1}
    result = nextsym.predict(sequence, history=history, model=model, averaging="cesaro")
    found = {entry.symbol: entry.probability for entry in result.distribution}
    assert found[1] == pytest.approx(np.mean(windows), abs=1e-9)


def test_a_few_odd_runs_do_not_set_the_next_run_s_weights():
    state = after(auto_model(4, 0, False), [[0, 1, 2, 3] * 5] * 300 + [[3] * 150] * 2)
    drift = sum(weight for name, weight in state.components().items() if name.startswith("drift"))
    assert drift < 0.05


def test_runs_that_change_for_good_are_followed():
    state = after(auto_model(4, 0, False), [[0, 1, 2]] * 5 + [[0, 3, 2]] * 100)
    assert np.exp(state.advance(np.array([0, 3], np.int32))[1]) > 0.94
