"""From a stream to the trials that an estimator of hazards learns from.

A *trial* is an age and an outcome. An age of 0 or less tells the estimator to pass it over.

Waits have a constant hazard with a Beta prior, and every estimator is Bayesian, so the evidence
does not depend on the order of the gaps. Growing a window backward therefore only adds one gap
each time that it reaches an event, and all windows together take O(n).
"""

from math import log
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import BREAK, MISSING, Codes, Floats, Integers

Ages: TypeAlias = NDArray[np.int64]
Outcomes: TypeAlias = NDArray[np.int8]

# Outcomes. A probe asks for the hazard at an age and teaches nothing.
QUIET, EVENT, PROBE = range(3)
WAITING, UNOBSERVED = 0, -1

# A clock: the next symbol's age, the missing symbols just before it, and a tally of the events
# and trials in waits and in gaps.
AGE, _BLIND, _WAIT_EVENTS, _WAIT_TRIALS, _GAP_EVENTS, _GAP_TRIALS, CLOCK_SIZE = range(7)


class Rules(NamedTuple):
    """How an estimator treats what has no known age."""

    event: int
    pseudocount: float  # of either outcome of a wait
    pools_runs: bool  # waits learn from the waits of other runs
    borrowed_events: float  # the most that the rate of events in gaps counts for in a wait
    bridges: bool  # the age keeps running through a short stretch of missing symbols


@inlined
def _wait_evidence(clock: Floats, rules: Rules, outcome: int) -> float:
    """The probability that a wait's prior gives one more trial, which is added to the tally."""
    hazard = (clock[_WAIT_EVENTS] + rules.pseudocount) / (
        clock[_WAIT_TRIALS] + 2 * rules.pseudocount
    )
    clock[_WAIT_EVENTS] += outcome
    clock[_WAIT_TRIALS] += 1
    return float(hazard if outcome else 1 - hazard)


@inlined
def wait_hazard(clock: Floats, rules: Rules) -> float:
    """The chance of an event at an unknown age. Waits are few, so it backs off to the gaps."""
    share = min(1.0, rules.borrowed_events / max(clock[_GAP_EVENTS], 1.0))
    events = clock[_WAIT_EVENTS] + share * clock[_GAP_EVENTS] + rules.pseudocount
    trials = clock[_WAIT_TRIALS] + share * clock[_GAP_TRIALS] + 2 * rules.pseudocount
    return float(events / trials)


@kernel
def follow(stream: Codes, rules: Rules, clock: Floats) -> tuple[Ages, Outcomes, Floats]:
    """Run the clock over a stream. The trials end with a probe of the next symbol's age.

    Also returns the probabilities that the waits predicted and were charged, and 1 elsewhere.
    """
    ages, outcomes = np.empty(len(stream) + 1, np.int64), np.empty(len(stream) + 1, np.int8)
    waits = np.empty((2, len(stream)))
    for position, code in enumerate(stream):
        age, outcome = int(clock[AGE]), int(code == rules.event)
        ages[position], outcomes[position] = age if code >= 0 else UNOBSERVED, outcome
        waits[0, position] = waits[1, position] = 1.0
        clock[_BLIND] = clock[_BLIND] + 1 if code == MISSING else 0
        if code == BREAK and not rules.pools_runs:
            clock[_WAIT_EVENTS] = clock[_WAIT_TRIALS] = 0
        elif code >= 0 and age == WAITING:
            hazard = wait_hazard(clock, rules)
            waits[0, position] = hazard if outcome else 1 - hazard
            waits[1, position] = _wait_evidence(clock, rules, outcome)
        elif code >= 0:
            clock[_GAP_EVENTS] += outcome
            clock[_GAP_TRIALS] += 1
        # A stretch that is long beside the age may well have hidden an event.
        longest_bridge = 2 + age / 16 if rules.bridges else 0.0
        is_lost = age == WAITING or code == BREAK or clock[_BLIND] > longest_bridge
        clock[AGE] = 1 if outcome else WAITING if is_lost else age + 1
    ages[-1], outcomes[-1] = int(clock[AGE]), PROBE
    return ages, outcomes, waits


@kernel
def follow_each(
    stream: Codes, stops: Integers, rules: Rules, clock: Floats
) -> tuple[Ages, Outcomes, Floats, Floats]:
    """`follow` over each piece from the same clock, so that a probe ends each piece's trials.

    The waits' probabilities are aligned with the trials. Also returns a wait's hazard after each.
    """
    trials = len(stream) + len(stops)
    ages, outcomes = np.empty(trials, np.int64), np.empty(trials, np.int8)
    waits, hazards, start = np.ones((2, trials)), np.empty(len(stops)), 0
    for piece, stop in enumerate(stops):
        own = clock.copy()
        own_ages, own_outcomes, own_waits = follow(stream[start:stop], rules, own)
        for index in range(stop - start + 1):
            trial = start + piece + index
            ages[trial], outcomes[trial] = own_ages[index], own_outcomes[index]
            if index < stop - start:
                waits[0, trial], waits[1, trial] = own_waits[0, index], own_waits[1, index]
        hazards[piece], start = wait_hazard(own, rules), stop
    return ages, outcomes, waits, hazards


@kernel
def settle(ages: Ages, outcomes: Outcomes, hazards: Floats, probabilities: Floats) -> None:
    """Write each known-age trial's probability into every row."""
    for position in range(probabilities.shape[1]):
        if ages[position] > 0 and outcomes[position] != PROBE:
            hazard = hazards[position]
            for row in range(len(probabilities)):
                probabilities[row, position] = hazard if outcomes[position] else 1 - hazard


# Going backward, a clock's AGE is where the part that the windows have settled begins, and _BLIND
# is the waits' log evidence. Three clocks are kept: the settled part's, the whole window's, and
# the one that predicts a wait, which without pooling stops at the last run's beginning.
_EDGE, _EVIDENCE = AGE, _BLIND
_SETTLED, _WINDOW, _PREDICTING = range(3)


def backward_clocks(length: int) -> Floats:
    clocks = np.zeros((3, CLOCK_SIZE))
    clocks[:, _EDGE] = length
    return clocks


@inlined
def _assign(target: Floats, source: Floats) -> None:
    for index in range(CLOCK_SIZE):
        target[index] = source[index]


@kernel
def rewind(
    stream: Codes, ages: Ages, start: int, stop: int, rules: Rules, clocks: Floats
) -> tuple[Ages, Outcomes, Ages, Floats]:
    """Grow the windows from `stream[stop:]` to `stream[start:]`, given the ages from `follow`.

    Returns the new trials, a gap at a time with a probe after each. Then, for each window, how
    many of those trials it holds, and its waits' log evidence and hazard.
    """
    settled, window, predicting = clocks[_SETTLED], clocks[_WINDOW], clocks[_PREDICTING]
    most = int(settled[_EDGE]) + stop - 2 * start
    trial_ages, outcomes = np.empty(most, np.int64), np.empty(most, np.int8)
    held, waits = np.empty(stop - start, np.int64), np.empty((2, stop - start))
    trials = 0
    for index in range(stop - start):
        position = stop - 1 - index
        code = stream[position]
        if code == rules.event:
            # What was the window's first wait now follows an event.
            for later in range(position + 1, int(settled[_EDGE])):
                outcome = int(stream[later] == rules.event)
                if ages[later] == WAITING:
                    settled[_EVIDENCE] += log(_wait_evidence(settled, rules, outcome))
                elif ages[later] > 0:
                    settled[_GAP_EVENTS] += outcome
                    settled[_GAP_TRIALS] += 1
                    trial_ages[trials], outcomes[trials] = ages[later], outcome
                    trials += 1
            trial_ages[trials], outcomes[trials] = ages[-1], PROBE
            trials += 1
            settled[_EDGE] = position + 1
            _assign(window, settled)
        if code >= 0:
            window[_EVIDENCE] += log(_wait_evidence(window, rules, int(code == rules.event)))
        if predicting[_EDGE] >= 0:
            _assign(predicting, window)
        if code == BREAK:
            if not rules.pools_runs:
                window[_WAIT_EVENTS] = window[_WAIT_TRIALS] = 0
                predicting[_EDGE] = -1
            window[_EDGE] = position
            _assign(settled, window)
        held[index] = trials
        waits[0, index], waits[1, index] = window[_EVIDENCE], wait_hazard(predicting, rules)
    return trial_ages[:trials], outcomes[:trials], held, waits
