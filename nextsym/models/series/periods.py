"""Which periods the forecasters try: a few common ones, and those that the spectrum shows.

A period's evidence is the sum, over its harmonics, of a log Bayes factor for a line standing above
the spectrum around it. A jagged season has too many lines for that, and shows instead in how much
the phases' means differ. A false find costs only time, as its forecasters must earn weight.
"""

from functools import cache

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats, Integers
from nextsym.models.series.designs import harmonics

COMMON = (4, 7, 12)  # tried until a run is long enough to show that they are absent
LONG_RUN = 512
LONGEST_FOUND = 400
MOST_FOUND = 2
# Of calendars and clocks. These are preferred to their neighbours.
_FAMILIAR = (*COMMON, 5, 24, 48, 52, 60, 96, 144, 168, 288, 336, 365)
_ENOUGH = 7.0  # nats
_PADDING, _BAND = 8, 16  # points a natural frequency, and frequencies that share a background


@cache
def _frequencies() -> tuple[Integers, Floats]:
    """For every harmonic of every period: the period, and its frequency."""
    pairs = [(period, k) for period in range(2, LONGEST_FOUND + 1) for k in harmonics(period)]
    periods, multiples = np.array(pairs).T
    return periods, multiples / periods


def _whitened(column: Floats) -> Floats:
    """Without its gaps, its line, what each value takes from the last, and its extremes."""
    time, seen = np.arange(len(column)), np.isfinite(column)
    if seen.sum() < len(column) / 4:
        return np.zeros(len(column) - 1)
    values = np.interp(time, time[seen], column[seen])
    values, centred = values - values.mean(), time - time.mean()
    values -= centred * (centred @ values) / (centred @ centred)
    carried = max(values[1:] @ values[:-1], 0.0) / (values @ values + 1e-300)
    whitened = values[1:] - carried * values[:-1]
    limit = 3 * np.sort(np.abs(whitened))[-1 - len(whitened) // 50]
    clipped = whitened.clip(-limit, limit)
    return np.asarray(clipped - clipped.mean())


@kernel
def _folded(values: Floats) -> Floats:
    """For each period, the gain in log likelihood from giving every phase a random mean."""
    gains, count, total = np.zeros(LONGEST_FOUND + 1), len(values), (values**2).sum() + 1e-20
    for period in range(2, min(count // 2, LONGEST_FOUND) + 1):
        sums, between = np.zeros(period), 0.0
        for start in range(0, count, period):
            for phase in range(min(period, count - start)):
                sums[phase] += values[start + phase]
        for phase in range(period):
            between += sums[phase] ** 2 / (count // period + (phase < count % period))
        share, expected = min(between / total, 1 - 1e-6), period / count
        if share > expected:
            gains[period] = -(count - period) / 2 * np.log((1 - share) / (1 - expected))
            gains[period] -= period / 2 * np.log(share / expected)
    return gains


def _peaks(values: Floats) -> Floats:
    """The periodogram over its background, from frequency 0 to ½."""
    power = np.abs(np.fft.rfft(values, _PADDING * (len(values) + 1))) ** 2
    bands = max(len(power) // (_PADDING * _BAND), 1)
    width = len(power) // bands
    medians = np.sort(power[: bands * width].reshape(bands, width))[:, width // 2]
    background = np.interp(np.arange(len(power)), (np.arange(bands) + 0.5) * width, medians)
    return np.asarray(np.log(2) * power / (background + 1e-6 * power.mean() + 1e-20))


def found_periods(run: Floats) -> list[int]:
    """Those that repeat over twice in the rows of one run."""
    periods, frequencies = _frequencies()
    count = np.searchsorted(periods, len(run) / 2)
    if len(run) < _BAND:
        return []
    periods, frequencies = periods[:count], frequencies[:count]
    places = np.rint(frequencies * _PADDING * len(run)).astype(int)
    columns = [_whitened(column) for column in run.T]
    peaks = np.array([_peaks(column)[places] for column in columns])
    gains = np.logaddexp(np.log(0.5), np.log(0.05) + 0.9 * peaks).sum(axis=0)
    folded = np.sum([_folded(column) for column in columns], axis=0)
    evidence = np.maximum(_evidence(periods, gains), folded)
    best = int(evidence.argmax())
    if evidence[best] < _ENOUGH:
        return []
    # A multiple of the true period fits too, so take the least divisor that does about as well.
    folds_well = folded >= max(0.8 * folded.max(), _ENOUGH)
    close = np.flatnonzero((evidence >= 0.8 * evidence[best]) | folds_well)
    first = int(close[best % close == 0][0])
    # A strong line leaks into its neighbours, so only a familiar period is believed beside it.
    cycles = frequencies * first
    gains[np.abs(cycles - np.rint(cycles)) * len(run) < 1.5 * first] = 0.0
    evidence = _evidence(periods, gains)
    second = max(_FAMILIAR, key=lambda period: evidence[period])
    return [first, second] if evidence[second] >= _ENOUGH else [first]


def _evidence(periods: Integers, gains: Floats) -> Floats:
    evidence = np.bincount(periods, gains, LONGEST_FOUND + 1).astype(float)
    evidence[[*_FAMILIAR]] = 1.1 * evidence[[*_FAMILIAR]] + 2
    return evidence
