"""One forecaster's step. Each is a Kalman filter on the coefficients of a few features.

A *tracker* sees the value as level + swing + season + noise. The level moves by a damped slope and
a lasting drift, the swing decays, and the season is a sum of waves. Its covariance is in units of
the noise's variance (West and Harrison, *Bayesian Forecasting and Dynamic Models*, chapter 4).

A *regression* predicts the next change from earlier ones, less their usual size at that point of
the season. Its coefficients have no units, so its covariance has none.

A step with p coefficients costs O(p²). A forecaster's numbers lie in one array: the cells named
below, p means, p × p covariances, and for a regression p sums, its last changes and its profile.
"""

from math import sqrt
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, uncounted
from nextsym.data.stream import Floats
from nextsym.models.series.noise import KINDS, QUICK, STEADY, followed

Record: TypeAlias = Any
Records: TypeAlias = NDArray[np.void]

DESIGN = np.dtype(
    [(name, np.int64) for name in ("start", "stop", "first_term", "size", "period", "waves")]
    + [("lags", np.int64)]  # how many changes a regression remembers. A tracker has 0.
    + [(name, np.float64) for name in ("noise", "growth", "profile_rate")]
)
# A coefficient: its prior, the variance that a step adds, and what it multiplies.
TERM = np.dtype(
    [("feature", np.int64)]
    + [(name, np.float64) for name in ("setting", "mean", "variance", "wander")]
)
# A tracker's first coefficients. The `setting` of each is the share that a step keeps.
LEVEL, SLOPE, DRIFT, SWING, WAVES = range(5)
# A regression's features: the change `setting` steps ago; the distance from an average of the
# values, and an average of the changes, that forget at that rate; the season's usual change; and
# the last error.
LAG, DISTANCE, PACE, PROFILE, ERROR = range(5)

# After the variance of each kind of noise: how many errors there have been, the last if it was
# wild, how many in a row were wild or (if negative) tiny, and a regression's last value and how
# many have been missing since.
SEEN, WILD, STREAK, LAST, UNSEEN, HEAD = range(KINDS, KINDS + 6)

# What all forecasters know of a coordinate: the steps in this run, and since its first value; the
# least variance; and the largest change and value.
TIME, AGE, FLOOR, REACH, HIGHEST = range(5)

_WILD, _TINY = 3.5, 0.05  # scales
_SETTLED = 6  # errors, before any is called wild
_LEAST_SIZE = 0.3


class Layout(NamedTuple):
    designs: Records
    terms: Records
    waves: Floats  # from a design's `waves` on: each wave's value at each phase
    prior: Floats  # (forecasters, kinds)


@inlined
def _size(design: Record, own: Floats, facts: Floats) -> float:
    """The factor on the drift, season and noise, where they grow with the level."""
    level = min(own[HEAD + LEVEL], 2 * facts[HIGHEST])
    return float(max(1 + design.growth * level, _LEAST_SIZE))


@uncounted
def expect(
    design: Record, terms: Records, waves: Floats, own: Floats, facts: Floats, work: Floats
) -> tuple[float, float]:
    """The next value's mean, and its variance over the noise's. `work` is for `learn`."""
    size, time = design.size, int(facts[TIME])
    features, gains = work[0], work[1]
    if design.lags:
        sums = HEAD + size + size * size
        for index in range(size):
            term = terms[design.first_term + index]
            if term.feature == LAG:
                features[index] = own[sums + size + (time - int(term.setting)) % design.lags]
            elif term.feature == PROFILE:
                features[index] = own[sums + size + design.lags + time % design.period]
            else:
                features[index] = own[sums + index]
    else:
        features[LEVEL], features[SLOPE], features[DRIFT], features[SWING] = 1.0, 0.0, 0.0, 1.0
        factor = _size(design, own, facts)
        first = design.waves + time % design.period * (size - WAVES) - WAVES
        for index in range(WAVES, size):
            features[index] = factor * waves[first + index]
    mean, doubt = 0.0, 0.0
    for index in range(size):
        gains[index] = 0.0
    for row in range(size):
        feature, cells = features[row], own[HEAD + size + row * size :]
        mean += feature * own[HEAD + row]
        for index in range(size):
            gains[index] += feature * cells[index]
    for index in range(size):
        doubt += features[index] * gains[index]
    doubt = max(doubt, 0.0)
    if not design.lags:
        return mean, design.noise * _size(design, own, facts) ** 2 + doubt
    # With its change bounded by those seen, an explosive regression grows no faster than a line.
    reach = 1.5 * facts[REACH]
    return own[LAST] + min(max(mean, -reach), reach), 1 + own[UNSEEN] + doubt / own[STEADY]


@inlined
def _condition(own: Floats, size: int, gains: Floats, error: float, variance: float) -> None:
    inverse = 1 / variance
    for row in range(size):
        gain, cells = gains[row], own[HEAD + size + row * size :]
        own[HEAD + row] += gain * inverse * error
        for index in range(size):
            cells[index] -= gain * gains[index] * inverse


@inlined
def _follow(own: Floats, error: float, floor: float) -> tuple[float, bool]:
    """Update the variances. Returns by what factor the error is past wild, and if the last was."""
    scales = abs(error) / sqrt(own[STEADY])
    excess = scales / _WILD if own[SEEN] >= _SETTLED else 0.0
    sign = int(excess > 1) - int(scales < _TINY)
    own[STREAK] = own[STREAK] + sign if own[STREAK] * sign > 0 else sign
    if abs(own[STREAK]) > 3:  # the scale itself has jumped
        own[QUICK] *= 8.0**sign
        own[STEADY] *= 8.0**sign
    earlier, own[WILD] = own[WILD], error if excess > 1 else 0.0
    for kind in range(KINDS):
        own[kind] = max(followed(kind, own, error, own[SEEN]), floor)
    own[SEEN] += 1
    return max(excess, 1.0), excess > 1 and earlier * error > 0


@uncounted
def learn(
    design: Record,
    terms: Records,
    own: Floats,
    facts: Floats,
    work: Floats,
    value: float,
    mean: float,
    spread: float,
) -> None:
    """Take a value, or NaN, given what `expect` said of it."""
    size, error = design.size, value - mean
    terms, factor = terms[design.first_term :], 1.0
    excess, again = 1.0, False
    if facts[AGE] and not np.isnan(value):
        noise = own[STEADY] if design.lags else 1.0
        excess, again = _follow(own, error / sqrt(spread), facts[FLOOR])
        if again and not design.lags:  # one wild value is an outlier, and two are a new level
            own[HEAD + LEVEL] += error
            own[HEAD + size] += spread
        else:
            _condition(own, size, work[1], error, noise * spread * excess**2)
    if design.lags:
        _remember(design, terms, own, facts, value, mean, excess)
    else:
        if not facts[AGE] and not np.isnan(value):
            _begin(design, own, work, error, spread)
        if facts[AGE] or not np.isnan(value):
            _move(terms, own, size, _size(design, own, facts))
        factor = _size(design, own, facts) ** 2
    for index in range(size):
        scaled = factor if index < WAVES else 1.0
        own[HEAD + size + index * (size + 1)] += scaled * terms[index].wander


@inlined
def _begin(design: Record, own: Floats, work: Floats, error: float, spread: float) -> None:
    """Condition on a run's first value, before which nothing at all is known of the level."""
    size = design.size
    own[HEAD + LEVEL] += error
    for index in range(1, size):
        own[HEAD + size + index] = own[HEAD + size + index * size] = -work[1, index]
    own[HEAD + size] = spread - own[HEAD + size]


@inlined
def _move(terms: Records, own: Floats, size: int, factor: float) -> None:
    """A tracker's transition, on its means and then the covariance's rows and columns."""
    for index in range(size + 1):
        _move_line(terms, own, HEAD + index * size, 1, factor)
    for index in range(size):
        _move_line(terms, own, HEAD + size + index, size, factor)


@inlined
def _move_line(terms: Records, own: Floats, first: int, stride: int, factor: float) -> None:
    own[first] += own[first + SLOPE * stride] + factor * own[first + DRIFT * stride]
    for index in range(SLOPE, WAVES):
        own[first + index * stride] *= terms[index].setting


@inlined
def _remember(
    design: Record,
    terms: Records,
    own: Floats,
    facts: Floats,
    value: float,
    mean: float,
    excess: float,
) -> None:
    """A regression's features after a value. The mean stands in for one that is missing."""
    if not facts[AGE]:
        own[LAST] = 0.0 if np.isnan(value) else value
        return
    size, time, missing = design.size, int(facts[TIME]), np.isnan(value)
    error = 0.0 if missing else (value - mean) / excess
    whole = mean - own[LAST] + error
    change = mean - own[LAST] + error / (1 + own[UNSEEN])
    own[LAST], own[UNSEEN] = (mean, own[UNSEEN] + 1) if missing else (value, 0.0)
    sums, usual = HEAD + size + size * size, 0.0
    if design.profile_rate:
        phase = sums + size + design.lags + time % design.period
        cycles = (facts[AGE] - 1) // design.period
        usual = own[phase] if cycles else change
        own[phase] = usual + max(design.profile_rate, 1 / (cycles + 1)) * (change - usual)
    own[sums + size + time % design.lags] = change - usual
    for index in range(size):
        rate, total = terms[index].setting, own[sums + index]
        if terms[index].feature == DISTANCE:
            own[sums + index] = (1 - max(rate, 1 / (facts[AGE] + 1))) * (total + whole - usual)
        elif terms[index].feature == PACE:
            own[sums + index] += max(rate, 1 / (facts[AGE] + 1)) * (change - usual - total)
        elif terms[index].feature == ERROR:
            own[sums + index] = error


@uncounted
def restart(design: Record, terms: Records, own: Floats, is_first: bool) -> None:
    """For a new run. Variances, a regression's coefficients and a season's shape carry over."""
    size = design.size
    own[WILD] = own[STREAK] = own[UNSEEN] = 0.0
    for index in range(HEAD + size + size * size, len(own)):
        own[index] = 0.0
    if design.lags and not is_first:
        return
    for index in range(size * size):
        own[HEAD + size + index] = 0.0
    for index in range(size):
        term = terms[design.first_term + index]
        own[HEAD + size + index * (size + 1)] = term.variance
        if is_first or index < WAVES:
            own[HEAD + index] = term.mean
