"""The Bayesian mixture of hazards that are constant on ranges of ages.

Ranges form a binary tree. The *spine* holds ages 1 … 2^j, and splits into the spine's next node
and an *octave*, which is halved again and again. Each node either gives its whole range one hazard,
with a Beta prior, or leaves it to its two children. As in context-tree weighting, one number at
each node, the posterior odds of stopping there, sums over all such partitions. A trial visits one
path, so it takes O(log of the longest gap).

Spine nodes share one prior. Those above the longest age so far have also seen the same data, so
one node, the *top*, stands for them all: it is the constant hazard of geometric gaps.
"""

from functools import cache
from math import log2

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import Floats, Integers, Shape
from nextsym.models.renewal.ages import PROBE, Ages, Outcomes, Rules
from nextsym.models.renewal.model import HazardModel

_OCTAVES = 40
# Octaves are halved at most this often, which keeps the table small: ages up to 512 can be told
# apart exactly, and later ones to within 0.4%.
_DEPTH = 8

# The priors, chosen on simulated gaps of many shapes, scales and numbers.
_SPINE_STOP, _SPINE_EVENTS, _SPINE_QUIET = 0.05, 1 / 3, 3.0
_OCTAVE_STOP, _OCTAVE_EVENTS, _OCTAVE_QUIET = 0.5, 0.5, 1.0

# A node's counts include its prior. Odds far from 1 are held as _ODDS × _SHIFT ** _SHIFTS.
_EVENTS, _TRIALS, _ODDS, _SHIFTS = range(4)
_SHIFT = 2.0**200
# After these two rows come the octaves, each as its spine node and then a binary heap.
_TOP, _AGE_ONE = range(2)
_STARTS = 2 + np.cumsum([0, *(2 << min(octave, _DEPTH) for octave in range(_OCTAVES))])


class HazardTree(HazardModel):
    """The age keeps running through a few missing symbols, which are not trials."""

    def __init__(self, event: int) -> None:
        rules = Rules(event, 0.5, pools_runs=True, borrowed_events=4.0, bridges=True)
        super().__init__(rules, _prior_table()[: _STARTS[0]])

    def learn(self, table: Floats, ages: Ages, outcomes: Outcomes) -> tuple[Floats, Floats]:
        return _learn(table, ages, outcomes, _prior_table(), _SPINE_STOP)

    def learn_each(self, table: Floats, ages: Ages, outcomes: Outcomes, stops: Integers) -> Floats:
        return _learn_each(table, ages, outcomes, stops, _prior_table(), _SPINE_STOP)

    def trial_seconds(self, shape: Shape) -> float:
        mean_gap = (shape.length + 1) / (shape.counts[self.rules.event] + 1)
        return 2e-8 + 6e-9 * min(log2(mean_gap) + 4, 14)


@cache
def _prior_table() -> Floats:
    table = np.zeros((_STARTS[-1], 4))
    table[: _STARTS[0], :_ODDS] = _SPINE_EVENTS, _SPINE_EVENTS + _SPINE_QUIET
    table[_TOP, _ODDS] = (1 - _SPINE_STOP) ** -_OCTAVES - 1
    for octave in range(_OCTAVES):
        nodes = table[_STARTS[octave] + 1 : _STARTS[octave + 1]]
        depths = np.log2(np.arange(1, len(nodes) + 1)).astype(int)
        # Whatever its width, a range expects a gap that enters it to end there fairly often.
        widths = 2.0 ** (octave - depths)
        nodes[:, _EVENTS] = _OCTAVE_EVENTS
        nodes[:, _TRIALS] = _OCTAVE_EVENTS + _OCTAVE_QUIET * widths
        nodes[:, _ODDS] = _OCTAVE_STOP / (1 - _OCTAVE_STOP)
    return table


@kernel
def _with_room(old: Floats, oldest: int, priors: Floats, stop: float) -> tuple[Floats, int]:
    """A copy of the table that reaches this age, and its number of octaves."""
    octaves = 0
    for start in _STARTS:
        octaves += start < len(old) or 1 << octaves < oldest
    table = np.empty((_STARTS[octaves], 4))
    for row in range(len(table)):
        for column in range(4):
            table[row, column] = old[row, column] if row < len(old) else priors[row, column]
    for octave in range(octaves):
        spine = _STARTS[octave]
        if spine < len(old):
            continue
        # The lowest of the nodes that the top stands for becomes a node of its own.
        for column in range(4):
            table[spine, column] = table[_TOP, column]
        share = stop / (1 - stop) / ((1 - stop) ** (octave - _OCTAVES) - 1)
        table[spine, _ODDS] *= share
        table[_TOP, _ODDS] *= (1 - share) / (1 + table[spine, _ODDS])
        table[_TOP, _SHIFTS] = min(table[_TOP, _SHIFTS], 0.0)
    return table, octaves


@inlined
def _visit(table: Floats, row: int, below: float, outcome: int) -> float:
    """A node's hazard, given that of its child on the path. The node learns the outcome."""
    node = np.uint64(row)
    own, odds = table[node, _EVENTS] / table[node, _TRIALS], table[node, _ODDS]
    hazard = below + (own - below) * (odds / (1 + odds))
    if outcome != PROBE:
        table[node, _EVENTS] += outcome
        table[node, _TRIALS] += 1
        odds *= (1 - outcome - own) / (1 - outcome - below)
        shifts = table[node, _SHIFTS]
        if odds > (1 / _SHIFT if shifts < 0 else _SHIFT**2):
            odds, table[node, _SHIFTS] = odds / _SHIFT, shifts + 1
        elif odds < (_SHIFT if shifts > 0 else 1 / _SHIFT**2):
            odds, table[node, _SHIFTS] = odds * _SHIFT, shifts - 1
        table[node, _ODDS] = odds
    return float(hazard)


@kernel
def _learn(
    old: Floats, ages: Ages, outcomes: Outcomes, priors: Floats, stop: float
) -> tuple[Floats, Floats]:
    table, octaves = _with_room(old, max(ages), priors, stop)
    hazards = np.empty(len(ages))
    for trial in range(len(ages)):
        elapsed, outcome = ages[trial] - 1, outcomes[trial]
        if elapsed < 0:
            hazards[trial] = np.nan
            continue
        octave = -1
        while elapsed >> (octave + 1):
            octave += 1
        start = _STARTS[octave] if elapsed else _AGE_ONE
        place = elapsed >> max(octave - _DEPTH, 0)
        hazard = table[start + place, _EVENTS] / table[start + place, _TRIALS]
        if outcome != PROBE:
            table[start + place, _EVENTS] += outcome
            table[start + place, _TRIALS] += 1
        while place > 1:
            place >>= 1
            hazard = _visit(table, start + place, hazard, outcome)
        for spine in range(max(octave, 0), octaves):
            hazard = _visit(table, _STARTS[spine], hazard, outcome)
        hazards[trial] = _visit(table, _TOP, hazard, outcome)
    return table, hazards


@kernel
def _learn_each(
    table: Floats,
    ages: Ages,
    outcomes: Outcomes,
    stops: Integers,
    priors: Floats,
    spine_stop: float,
) -> Floats:
    hazards, start = np.empty(len(ages)), 0
    for stop in stops:
        found = _learn(table, ages[start:stop], outcomes[start:stop], priors, spine_stop)[1]
        for trial in range(start, stop):
            hazards[trial] = found[trial - start]
        start = stop
    return hazards
