"""All the forecasters of one coordinate, weighed by how they have done.

After each value a small share of the weight returns to the prior, so that the lead can change,
and each weight is then multiplied by its density to the power ¾. A power under 1 keeps several good
forecasters in play, whose errors partly cancel.
"""

from math import sqrt

import numpy as np

from nextsym.core.compilation import inlined, kernel, uncounted
from nextsym.data.stream import Floats, Integers
from nextsym.models.series.filters import (
    AGE,
    FLOOR,
    HIGHEST,
    REACH,
    TIME,
    Layout,
    expect,
    learn,
    restart,
)
from nextsym.models.series.noise import KINDS, below, density, from_normal

# More facts: the number, mean and variance of all values; the last, and how many have been missing
# since; and the recent share of ties and mean squared change.
_COUNT, _MEAN, _VARIANCE, _LAST, _UNSEEN, _TIES, _CHANGES, FACTS = range(HIGHEST + 1, HIGHEST + 9)
_MEMORY = 100  # values
_LEAST_VARIANCE, _ROUNDING = 1e-18, 1e-28
_WIDEST = 64  # coefficients
LEAST_WEIGHT = 1e-60


def first_facts() -> Floats:
    facts = np.zeros(FACTS)
    facts[[_VARIANCE, REACH]] = 1.0
    facts[FLOOR] = _LEAST_VARIANCE
    return facts


@inlined
def _note(facts: Floats, value: float) -> None:
    facts[TIME] += 1
    if np.isnan(value):
        facts[AGE] += facts[AGE] > 0
        facts[_UNSEEN] += 1
        return
    facts[_COUNT] += 1
    rate, error = 1 / (facts[_COUNT] + 1), value - facts[_MEAN]
    facts[_MEAN] += rate * error
    facts[_VARIANCE] += rate * ((1 - rate) * error * error - facts[_VARIANCE])
    if facts[AGE]:
        change, rate = abs(value - facts[_LAST]), max(rate, 1 / _MEMORY)
        square = min(change * change, _MEMORY * facts[_CHANGES] + 1)
        facts[_TIES] += rate * ((change == 0) - facts[_TIES])
        facts[_CHANGES] += rate * (square - facts[_CHANGES])
        facts[REACH] = max(facts[REACH] * (1 - 0.1 / _MEMORY), change)
    # Where values repeat, a scale that shrank onto them would win on density and cover nothing.
    tied = 0.25 * facts[_TIES] * facts[_CHANGES]
    if not facts[_CHANGES]:  # nothing has varied yet, so there is no scale to learn
        tied = (facts[_COUNT] + 1) ** -4
    facts[FLOOR] = max(tied, _LEAST_VARIANCE, _ROUNDING * value * value)
    facts[HIGHEST] = max(facts[HIGHEST], value)
    facts[AGE] += 1
    facts[_LAST], facts[_UNSEEN] = value, 0.0


@inlined
def _term(own: Floats, facts: Floats, kind: int, mean: float, spread: float) -> tuple[float, float]:
    """A term's mean and variance. A run's first value is like any of those in earlier runs."""
    if facts[AGE]:
        return mean, spread * own[kind]
    return facts[_MEAN], facts[_VARIANCE]


@kernel
def begin_run(layout: Layout, cells: Floats, facts: Floats, is_first: bool) -> None:
    facts[TIME] = facts[AGE] = 0.0
    for design in layout.designs:
        restart(design, layout.terms, cells[design.start : design.stop], is_first)


@inlined
def reweighed(weight: float, prior: float, ratio: float, count: float) -> float:
    """Unnormalised, after the count-th value, whose density was `ratio` times the mixture's.

    One that did badly gets less of the share, or its wide spread would swell the mixture's.
    """
    share = 0.5 / (count + 50)
    root = sqrt(ratio)
    return ((1 - share) * weight + share * prior * min(ratio, 1.0) ** 2) * root * sqrt(root)


@kernel
def advance(
    layout: Layout, cells: Floats, weights: Floats, facts: Floats, values: Floats, ranked: bool
) -> tuple[Floats, Floats]:
    """Each value's log density and, if `ranked`, the chance of a smaller one or else NaN."""
    logs, ranks = np.zeros(len(values)), np.full(len(values), np.nan)
    work, heights = np.empty((2, _WIDEST)), np.empty_like(weights)
    for t, value in enumerate(values):
        if np.isinf(value):
            begin_run(layout, cells, facts, False)
            continue
        mixed, rank = _step(layout, cells, weights, facts, value, ranked, work, heights)
        if not np.isnan(value):
            logs[t], ranks[t] = np.log(mixed), rank
        if facts[AGE]:
            _reweigh(layout, weights, facts, heights, mixed)
        _note(facts, value)
    return logs, ranks


@uncounted
def _step(
    layout: Layout,
    cells: Floats,
    weights: Floats,
    facts: Floats,
    value: float,
    ranked: bool,
    work: Floats,
    heights: Floats,
) -> tuple[float, float]:
    """Teach all a value. Writes each term's density, and returns the mixture's and the rank."""
    mixed, rank = 0.0, 0.0
    for index in range(len(weights)):
        design = layout.designs[index]
        own = cells[design.start : design.stop]
        mean, spread = expect(design, layout.terms, layout.waves, own, facts, work)
        for kind in range(KINDS):
            centre, variance = _term(own, facts, kind, mean, spread)
            heights[index, kind] = density(kind, value - centre, variance)
            mixed += weights[index, kind] * heights[index, kind]
            if ranked and weights[index, kind] > 1e-9:
                rank += weights[index, kind] * below(kind, value - centre, variance)
        learn(design, layout.terms, own, facts, work, value, mean, spread)
    return mixed, rank


@uncounted
def _reweigh(layout: Layout, weights: Floats, facts: Floats, heights: Floats, mixed: float) -> None:
    total, count = 0.0, facts[_COUNT]
    for index in range(len(weights)):
        for kind in range(KINDS):
            weight, prior = weights[index, kind], layout.prior[index, kind]
            if not np.isnan(mixed):
                weight = reweighed(weight, prior, heights[index, kind] / mixed, count)
            elif layout.designs[index].lags and facts[_UNSEEN]:
                weight /= 2  # only trackers know how doubt grows over a long gap
            weights[index, kind] = max(weight, LEAST_WEIGHT)
            total += weights[index, kind]
    for index in range(len(weights)):
        for kind in range(KINDS):
            weights[index, kind] *= 1 / total


@kernel
def next_terms(layout: Layout, cells: Floats, facts: Floats) -> tuple[Floats, Floats]:
    """The mean and scale of each term, (forecasters, kinds)."""
    means, scales = np.empty_like(layout.prior), np.empty_like(layout.prior)
    work = np.empty((2, _WIDEST))
    for index, design in enumerate(layout.designs):
        own = cells[design.start : design.stop]
        mean, spread = expect(design, layout.terms, layout.waves, own, facts, work)
        for kind in range(KINDS):
            means[index, kind], variance = _term(own, facts, kind, mean, spread)
            scales[index, kind] = sqrt(variance)
    return means, scales


@kernel
def roll_out(
    layout: Layout, cells: Floats, facts: Floats, chosen: Integers, scores: Floats
) -> None:
    """Turn normal scores, (futures, steps), into values. Each future follows its chosen term."""
    designs, terms, waves, _ = layout
    work, spare, imagined = np.empty((2, _WIDEST)), np.empty_like(cells), facts.copy()
    for future in range(len(chosen)):
        design, kind = designs[chosen[future] // KINDS], chosen[future] % KINDS
        own = spare[design.start : design.stop]
        for index in range(len(own)):
            own[index] = cells[design.start + index]
        imagined[TIME], imagined[AGE] = facts[TIME], facts[AGE]
        for step in range(scores.shape[1]):
            mean, spread = expect(design, terms, waves, own, imagined, work)
            centre, variance = _term(own, imagined, kind, mean, spread)
            value = centre + sqrt(variance) * from_normal(kind, scores[future, step])
            learn(design, terms, own, imagined, work, value, mean, spread)
            # A scale that fed on its own draws would in time collapse, or explode in a few futures.
            for each in range(KINDS):
                start = cells[design.start + each]
                own[each] = min(max(own[each], start / 2), start * 2)
            scores[future, step] = value
            imagined[TIME] += 1
            imagined[AGE] += 1
