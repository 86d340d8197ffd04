"""The harmonic estimator: Bayes with a Beta(1, τ) prior on the hazard at each age τ.

Of the earlier gaps, N were at risk at age τ and m ended there, and P(event) = (m + 1)/(N + τ + 1).
On one run of n symbols it loses at most 2√(2n) + 2 log(n + 1) nats to the best renewal process:
`docs/estimators/renewal.md` has the proof.

Distinct lengths add up to at most n, so a table with one row for each has under √(2n) rows.
"""

import numpy as np

from nextsym.core.bounds import Bound, harmonic_regret, renewal_bound
from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats, Integers, Shape
from nextsym.models.renewal.ages import EVENT, QUIET, Ages, Outcomes, Rules
from nextsym.models.renewal.model import HazardModel

# Rows are sorted by length and end with an infinite one. A gap that was cut short has reached its
# length without ending. The last row has no use for _ENDED, and keeps the open gap's length there.
_LENGTH, _ENDED, _REACHED = range(3)


class Harmonic(HazardModel):
    """A missing symbol cuts the open gap short, and a new wait begins."""

    def __init__(self, event: int) -> None:
        rules = Rules(event, 1.0, pools_runs=False, borrowed_events=0.0, bridges=False)
        super().__init__(rules, np.array([[np.inf, 0.0, 0.0]]))

    def learn(self, table: Floats, ages: Ages, outcomes: Outcomes) -> tuple[Floats, Floats]:
        return _learn(table, ages, outcomes)

    def learn_each(self, table: Floats, ages: Ages, outcomes: Outcomes, stops: Integers) -> Floats:
        return _learn_each(table, ages, outcomes, stops)

    def trial_seconds(self, shape: Shape) -> float:
        return 2e-8

    def bound(self, length: int) -> Bound:
        return renewal_bound(length, harmonic_regret(length))


@kernel
def _learn(old: Floats, ages: Ages, outcomes: Outcomes) -> tuple[Floats, Floats]:
    rows = len(old)
    table = np.empty((rows + int(np.sqrt(2 * len(ages))) + 3, 3))
    for row in range(rows):
        for column in range(3):
            table[row, column] = old[row, column]
    hazards = np.empty(len(ages))
    open_length, row = old[-1, _ENDED], 0
    for trial in range(len(ages)):
        age = ages[trial]
        if age != open_length + 1 and open_length:
            rows = _record(table, rows, open_length, 0)
            open_length = 0
        if age <= 0:
            hazards[trial] = np.nan
            continue
        if table[row, _LENGTH] < age or (row and table[row - 1, _LENGTH] >= age):
            row = 0 if age == 1 else _first_reaching(table, rows, age, row)
        ended = table[row, _ENDED] if table[row, _LENGTH] == age else 0.0
        hazards[trial] = (ended + 1) / (table[row, _REACHED] + age + 1)
        if outcomes[trial] == EVENT:
            rows = _record(table, rows, float(age), 1)
            open_length = 0
        elif outcomes[trial] == QUIET:
            open_length = age
    table[rows - 1, _ENDED] = open_length
    return table[:rows], hazards


@kernel
def _first_reaching(table: Floats, rows: int, age: int, hint: int) -> int:
    """The first row of at least this length, which is usually the one after the hint."""
    if table[hint, _LENGTH] < age <= table[hint + 1, _LENGTH]:
        return hint + 1
    low, high = 0, rows - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if table[middle, _LENGTH] < age else (low, middle)
    return low


@kernel
def _record(table: Floats, rows: int, length: float, ended: int) -> int:
    """Add a gap and return the number of rows. It passes fewer rows than it has symbols."""
    row = 0
    while table[row, _LENGTH] < length:
        table[row, _REACHED] += 1
        row += 1
    if table[row, _LENGTH] != length:
        for later in range(rows, row, -1):
            for column in range(3):
                table[later, column] = table[later - 1, column]
        table[row, _LENGTH], table[row, _ENDED] = length, 0
        rows += 1
    table[row, _ENDED] += ended
    table[row, _REACHED] += 1
    return rows


@kernel
def _learn_each(table: Floats, ages: Ages, outcomes: Outcomes, stops: Integers) -> Floats:
    hazards, start = np.empty(len(ages)), 0
    for stop in stops:
        found = _learn(table, ages[start:stop], outcomes[start:stop])[1]
        for trial in range(start, stop):
            hazards[trial] = found[trial - start]
        start = stop
    return hazards
