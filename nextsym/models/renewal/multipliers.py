"""A hazard that each run multiplies by a factor of its own, fitted to a fleet of runs.

A trial falls in a *band*: a third of an octave of ages, or of the time waited so far. Under the
multiplier m_g of a fixed grid, the odds of an event in band b are m_g · exp(level_b). In a wait m_g
is raised to a *power* from 0 to 1, since when a unit first appears may say nothing of its rate.
After each event a unit goes *dormant* with some chance, and has no more.

The levels, power, dormancy and grid's weights are fitted together by EM over the finished runs. It
starts afresh each time, so the fit does not depend on their order. Neighbouring levels are tied by
a Gaussian random walk, which fills in the bands that have few trials. The fit's evidence is
Laplace's approximation over the levels, less log(runs) for the weights.
"""

from math import log, log2
from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.core.contract import Tick
from nextsym.data.stream import Floats, Integers

LOG_MULTIPLIERS = (np.arange(24) - 11.5) / 2
# One imagined run, so that no multiplier is ever ruled out.
_PRIOR_RUNS = np.exp(-(LOG_MULTIPLIERS**2) / 8) / np.exp(-(LOG_MULTIPLIERS**2) / 8).sum()

_BANDS_AN_OCTAVE = 3
WAIT_BANDS = 14 * _BANDS_AN_OCTAVE  # as many follow for ages
BANDS = 2 * WAIT_BANDS
# Records have a row for each band of a run: the band, its quiet trials, its events, and those quiet
# trials that follow the run's last event. A row with this band ends the run.
END_OF_RUN = -1

_ROUNDS = 20
_TIE, _ANCHOR = 16.0, 0.01  # precisions: between neighbouring levels, and around the overall one


@inlined
def band_of(age: int, waited: int) -> int:
    """An age of 0 is a wait, of which the run has had `waited` trials."""
    band = min(int(_BANDS_AN_OCTAVE * log2(age if age else waited + 1) + 1e-9), WAIT_BANDS - 1)
    return band + WAIT_BANDS if age else band


class Fit(NamedTuple):
    hazards: Floats  # (bands, multipliers)
    runs: Floats  # expected of each multiplier
    dormancy: float
    log_evidence: float


def fitted(records: Integers, tick: Tick) -> Fit:
    _, quiet, events, _ = records.sum(axis=0).tolist()
    overall = log((events + 0.5) / (quiet + 0.5))
    levels, power, dormancy, runs = np.full(BANDS, overall), 0.5, 0.02, _PRIOR_RUNS
    for done in range(_ROUNDS):
        hazards = _hazards(levels, power)
        trials, runs, dormant, log_likelihood = _expected(records, hazards, runs, dormancy)
        dormancy = (dormant + 0.02) / (events + 1)
        power, complexity = _improve(levels, power, hazards, trials, overall)
        tick((done + 1) / _ROUNDS)
    return Fit(
        _hazards(levels, power), runs, dormancy, log_likelihood - complexity - log(runs.sum())
    )


@kernel
def _hazards(levels: Floats, power: float) -> Floats:
    hazards = np.empty((BANDS, len(LOG_MULTIPLIERS)))
    in_waits, in_gaps = np.exp(power * LOG_MULTIPLIERS), np.exp(LOG_MULTIPLIERS)
    for band in range(BANDS):
        base = np.exp(min(levels[band], 25.0))  # so that no hazard rounds to 1
        for point in range(len(in_gaps)):
            odds = base * (in_waits[point] if band < WAIT_BANDS else in_gaps[point])
            hazards[band, point] = odds / (1 + odds)
    return hazards


@kernel
def _expected(
    records: Integers, hazards: Floats, runs: Floats, dormancy: float
) -> tuple[Floats, Floats, float, float]:
    """The trials, (outcomes, bands, multipliers), the runs of each multiplier, the dormant runs.

    Also the log likelihood.
    """
    points, first, all_events, dormant_runs, log_likelihood = len(runs), 0, 0, 0.0, 0.0
    log_quiet, log_event = np.log(1 - hazards), np.log(hazards * (1 - dormancy))
    log_runs, log_odds = np.log(runs / runs.sum()), log(dormancy / (1 - dormancy))
    trials, new_runs = np.zeros((2, BANDS, points)), _PRIOR_RUNS.copy()
    active, dormant = log_runs.copy(), log_runs.copy()
    for row in range(len(records)):
        band, quiet, events, last = (
            records[row, 0],
            records[row, 1],
            records[row, 2],
            records[row, 3],
        )
        if band != END_OF_RUN:
            all_events += events
            for point in range(points):
                either = (quiet - last) * log_quiet[band, point] + events * log_event[band, point]
                active[point] += either + last * log_quiet[band, point]
                dormant[point] += either
            continue
        shift = log_odds if all_events else -np.inf
        peak, total = max(active.max(), dormant.max() + shift), 0.0
        for point in range(points):
            active[point] = np.exp(active[point] - peak)
            dormant[point] = np.exp(dormant[point] + shift - peak)
            total += active[point] + dormant[point]
        for own in range(first, row):
            band, quiet, events = records[own, 0], records[own, 1] / total, records[own, 2] / total
            earlier = quiet - records[own, 3] / total
            for point in range(points):
                trials[0, band, point] += quiet * active[point] + earlier * dormant[point]
                trials[1, band, point] += events * (active[point] + dormant[point])
        for point in range(points):
            new_runs[point] += (active[point] + dormant[point]) / total
            dormant_runs += dormant[point] / total
            active[point] = dormant[point] = log_runs[point]
        first, all_events, log_likelihood = row + 1, 0, log_likelihood + peak + log(total)
    return trials, new_runs, dormant_runs, log_likelihood


@kernel
def _improve(
    levels: Floats, power: float, hazards: Floats, trials: Floats, overall: float
) -> tuple[float, float]:
    """One damped Newton step on the levels, in place. Returns the next power, and their cost."""
    slopes, curvatures = np.empty(BANDS), np.empty(BANDS)
    power_slope, moments = 1 - power, np.zeros(3)  # the power has a unit Gaussian prior around 1
    for band in range(BANDS):
        slopes[band], curvatures[band] = _ANCHOR * (overall - levels[band]), _ANCHOR
        for point, size in enumerate(LOG_MULTIPLIERS):
            count, hazard = trials[0, band, point] + trials[1, band, point], hazards[band, point]
            surplus = trials[1, band, point] - count * hazard
            variance = count * hazard * (1 - hazard)
            slopes[band] += surplus
            curvatures[band] += variance
            if band < WAIT_BANDS:
                power_slope += surplus * size
                moments[0] += variance
                moments[1] += variance * size
                moments[2] += variance * size * size
    # The power turns about the waits' mean multiplier, which leaves their levels to move alone.
    pivot = moments[1] / (moments[0] + 1e-9)
    turn = (power_slope - pivot * slopes[:WAIT_BANDS].sum()) / (1 + moments[2] - pivot * moments[1])
    turn = min(max(turn, -power, -0.25), 1 - power, 0.25)
    complexity = _ANCHOR * ((levels - overall) ** 2).sum() / 2
    complexity -= 2 * _step_chain(
        np.zeros(WAIT_BANDS), np.zeros(WAIT_BANDS), np.full(WAIT_BANDS, _ANCHOR)
    )
    for chain in (slice(0, WAIT_BANDS), slice(WAIT_BANDS, BANDS)):
        complexity += _step_chain(levels[chain], slopes[chain], curvatures[chain])
    for band in range(WAIT_BANDS):
        levels[band] -= turn * pivot
    return float(power + turn), float(complexity)


@kernel
def _step_chain(levels: Floats, slopes: Floats, curvatures: Floats) -> float:
    """Add the ties, and solve the tridiagonal system by elimination. No level moves by over 1.

    Returns the ties' penalty plus half the log determinant of the curvature.
    """
    cost = 0.0
    for band in range(1, len(levels)):
        pull = _TIE * (levels[band] - levels[band - 1])
        cost += pull**2 / _TIE
        slopes[band - 1] += pull
        curvatures[band - 1] += _TIE
        slopes[band] += _TIE * slopes[band - 1] / curvatures[band - 1] - pull
        curvatures[band] += _TIE - _TIE**2 / curvatures[band - 1]
    step = 0.0
    for band in range(len(levels) - 1, -1, -1):
        step = (slopes[band] + _TIE * step) / curvatures[band]
        levels[band] += min(max(step, -1.0), 1.0)
        cost += log(curvatures[band])
    return cost / 2
