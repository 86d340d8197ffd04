"""Kernels that follow one unit's weights over the multipliers, and tally its trials."""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import BREAK, Codes, Floats, Integers
from nextsym.models.renewal.ages import Rules, follow
from nextsym.models.renewal.multipliers import BANDS, END_OF_RUN, band_of

REDRAWN = 0.1

# Counters: of this run, of the finished runs, and the values of those at which to fit again.
WAITED, _OWN_EVENTS, RUNS, _EVENTS, FIT_AT_RUNS, _FIT_AT_EVENTS, COUNTERS = range(7)
# After a band's two outcomes, a tally has its quiet trials since an event, and that event's number.
_SINCE, _EVENT_NUMBER, TALLIED = range(2, 5)


@kernel
def _follow_run(
    codes: Codes,
    ages: Integers,
    event: int,
    hazards: Floats,
    dormancy: float,
    runs: Floats,
    belief: Floats,
    tally: Integers,
    counters: Integers,
    logs: Floats,
) -> int:
    """Learn up to the first break, and return its index."""
    fleet = runs.sum()
    for index, code in enumerate(codes):
        if code == BREAK:
            return index
        if code < 0:
            continue
        band, outcome = band_of(ages[index], counters[WAITED]), int(code == event)
        tally[band, outcome] += 1
        if tally[band, _EVENT_NUMBER] != counters[_OWN_EVENTS]:
            tally[band, _SINCE], tally[band, _EVENT_NUMBER] = 0, counters[_OWN_EVENTS]
        tally[band, _SINCE] += 1 - outcome
        counters[WAITED] += ages[index] == 0
        counters[_OWN_EVENTS] += outcome
        chance = 0.0
        for point in range(len(runs)):
            belief[0, point] *= hazards[band, point] if outcome else 1 - hazards[band, point]
            chance += belief[0, point] + (1 - outcome) * belief[1, point]
        logs[index] = np.log(chance)
        # The least share keeps weights clear of subnormal numbers, which are slow.
        share = REDRAWN / counters[_OWN_EVENTS] if outcome else 1e-200
        kept, drawn = (1 - share) / chance, share / fleet
        for point in range(len(runs)):
            weight = kept * belief[0, point] + drawn * runs[point]
            belief[0, point] = weight * (1 - dormancy * outcome)
            belief[1, point] = weight * dormancy if outcome else kept * belief[1, point]
    return len(codes)


@kernel
def learn(
    codes: Codes,
    ages: Integers,
    event: int,
    hazards: Floats,
    dormancy: float,
    runs: Floats,
    belief: Floats,
    tally: Integers,
    counters: Integers,
    logs: Floats,
) -> tuple[int, Integers, bool]:
    """Learn until a fit is due. Returns the entries taken, the new records and whether it is."""
    records = np.zeros((len(codes) + BANDS, 4), np.int64)
    rows, taken, is_due = 0, 0, False
    while taken < len(codes) and not is_due:
        own = dormancy, runs, belief, tally, counters, logs[taken:]
        taken += _follow_run(codes[taken:], ages[taken:], event, hazards, *own)
        if taken == len(codes):
            break
        for band in range(BANDS):
            if tally[band, 0] or tally[band, 1]:
                records[rows, 0] = band
                records[rows, 1], records[rows, 2] = tally[band, 0], tally[band, 1]
                if tally[band, _EVENT_NUMBER] == counters[_OWN_EVENTS]:
                    records[rows, 3] = tally[band, _SINCE]
                tally[band] = 0
                rows += 1
        records[rows, 0] = END_OF_RUN
        rows, taken = rows + 1, taken + 1
        fleet = runs.sum() + 1
        for point in range(len(runs)):
            runs[point] += belief[0, point] + belief[1, point]
            belief[0, point], belief[1, point] = runs[point] / fleet, 0.0
        counters[RUNS] += 1
        counters[_EVENTS] += counters[_OWN_EVENTS]
        counters[WAITED] = counters[_OWN_EVENTS] = 0
        is_due = (
            counters[RUNS] >= counters[FIT_AT_RUNS] or counters[_EVENTS] >= counters[_FIT_AT_EVENTS]
        )
    return taken, records[:rows].copy(), is_due


@kernel
def learn_each(
    codes: Codes,
    stops: Integers,
    rules: Rules,
    hazards: Floats,
    dormancy: float,
    runs: Floats,
    belief: Floats,
    counters: Integers,
    clock: Floats,
) -> tuple[Floats, Floats]:
    """The log probabilities along each piece, and the hazard after it."""
    logs, after, start = np.zeros(len(codes)), np.zeros(len(stops)), 0
    unused_tally = np.zeros((BANDS, TALLIED), np.int64)
    for piece, stop in enumerate(stops):
        weights, own = belief.copy(), counters.copy()
        ages = follow(codes[start:stop], rules, clock.copy())[0]
        written = weights, unused_tally, own, logs[start:]
        _follow_run(codes[start:stop], ages, rules.event, hazards, dormancy, runs, *written)
        band, start = band_of(ages[-1], own[WAITED]), stop
        for point in range(len(runs)):
            after[piece] += weights[0, point] * hazards[band, point]
    return logs, after
