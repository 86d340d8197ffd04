"""A renewal model made from an estimator of hazards."""

from abc import abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextsym.core.contract import (
    Averageable,
    Branches,
    Cost,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    spans,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Floats, Integers, Shape, Stream
from nextsym.models.mixture.branches import branch_in_groups
from nextsym.models.renewal.ages import (
    AGE,
    CLOCK_SIZE,
    Ages,
    Outcomes,
    Rules,
    backward_clocks,
    follow,
    follow_each,
    rewind,
    settle,
    wait_hazard,
)

# Symbols or trials between ticks.
_PIECE = 1 << 16
_CALL_SECONDS = 2e-5


def event_forecast(event: int, hazards: Floats, weights: Floats) -> Forecast:
    """Σ weight × prediction, for weights of shape (rows, hazards)."""
    rows = np.empty((len(weights), 2))
    # A matrix product would wake BLAS's threads, which costs far more than this sum.
    rows[:, event] = (weights * hazards).sum(axis=1)
    rows[:, 1 - event] = (weights * (1 - hazards)).sum(axis=1)
    return Forecast(rows)


def event_branches(event: int, logs: Floats, hazards: Floats | None) -> Branches:
    """From the log probabilities as predicted and as charged, and the hazard after each piece."""
    if hazards is None:
        return Branches(logs[0], logs[-1])
    rows = np.empty((len(hazards), 1, 2))
    rows[:, 0, event], rows[:, 0, 1 - event] = hazards, 1 - hazards
    return Branches(logs[0], logs[-1], rows, np.zeros((len(hazards), 1)))


class HazardModel(Averageable[Forecast]):
    """Subclasses keep what they learn in one small *table*, whatever the length of the data."""

    _branch_overhead = 0.1  # each piece copies the table

    def __init__(self, rules: Rules, empty_table: Floats) -> None:
        self.rules = rules
        self.empty_table = empty_table
        self.key = str(rules.event)

    @abstractmethod
    def learn(self, table: Floats, ages: Ages, outcomes: Outcomes) -> tuple[Floats, Floats]:
        """A new table, and the hazard predicted at each trial: NaN at those passed over."""

    @abstractmethod
    def learn_each(self, table: Floats, ages: Ages, outcomes: Outcomes, stops: Integers) -> Floats:
        """The hazards of `learn` for each piece of the trials, all from the same table."""

    @abstractmethod
    def trial_seconds(self, shape: Shape) -> float:
        """About how long one trial takes."""

    def start(self) -> "HazardState":
        clock = np.zeros(CLOCK_SIZE)
        return HazardState(self, self.empty_table, clock, wait_hazard(clock, self.rules))

    def load(self, arrays: Arrays) -> "HazardState":
        table, clock = arrays["table"].copy(), arrays["clock"].copy()
        return HazardState(self, table, clock, float(arrays["hazard"][0]))

    def windows(self, stream: Stream) -> "HazardWindows":
        return HazardWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        seconds = shape.length * self.trial_seconds(shape)
        working = 2e5 + 60 * min(shape.length, _PIECE)
        if purpose == "average":
            seconds = 2 * seconds + 4e-8 * shape.length
        per_symbol = {"predict": 0, "score": 16, "average": 40}[purpose]
        return Cost(_CALL_SECONDS + seconds, working + per_symbol * shape.length, _CALL_SECONDS)


@dataclass(slots=True)
class HazardState(State[Forecast]):
    """Advancing replaces the arrays and never writes to them, so copies share everything."""

    model: HazardModel
    table: Floats
    clock: Floats
    hazard: float  # of the next symbol

    def advance(self, stream: Stream, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Stream, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        logs = np.empty((2, len(stream)))
        for span, _ in spans(len(stream), _PIECE, tick):
            np.log(self._learn(stream[span]), out=logs[:, span])
        return logs[0], logs[1]

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> float:
        gain = 0.0
        for span, _ in spans(len(stream), _PIECE, tick):
            gain += float(np.log(self._learn(stream[span])[1]).sum())
        return gain

    def branch(
        self, stream: Stream, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        return branch_in_groups(self, stream, stops, forecasts, tick, self._at_once)

    def _at_once(self, stream: Stream, stops: Integers, forecasts: bool, _: Tick) -> Branches:
        rules, probes = self.model.rules, stops + np.arange(len(stops))
        ages, outcomes, probabilities, waiting = follow_each(stream, stops, rules, self.clock)
        hazards = self.model.learn_each(self.table, ages, outcomes, probes + 1)
        settle(ages, outcomes, hazards, probabilities)
        logs = np.log(np.delete(probabilities, probes, axis=1))
        after = np.where(ages[probes] > 0, hazards[probes], waiting)
        return event_branches(rules.event, logs, after if forecasts else None)

    def _learn(self, piece: Stream) -> Floats:
        """Each entry's probability, as predicted and as charged."""
        self.clock = self.clock.copy()
        ages, outcomes, probabilities = follow(piece, self.model.rules, self.clock)
        self.table, hazards = self.model.learn(self.table, ages, outcomes)
        settle(ages, outcomes, hazards, probabilities)
        self.hazard = hazards[-1] if self.clock[AGE] else wait_hazard(self.clock, self.model.rules)
        return probabilities

    def predict(self) -> Forecast:
        pair = [1 - self.hazard, self.hazard]
        return Forecast(np.array([pair if self.model.rules.event else pair[::-1]]))

    def copy(self) -> Self:
        return copy(self)

    def dump(self) -> Arrays:
        return {"table": self.table, "clock": self.clock, "hazard": np.array([self.hazard])}


class HazardWindows(Windows[Forecast]):
    """The windows' gaps, learned from the last to the first."""

    def __init__(self, model: HazardModel, stream: Stream) -> None:
        self._model = model
        self._stream = stream
        self._stop = len(stream)
        self._ages = np.empty(len(stream) + 1, np.int64)
        clock = np.zeros(CLOCK_SIZE)
        for span, _ in spans(len(stream), _PIECE, no_tick):
            self._ages[span.start : span.stop + 1] = follow(stream[span], model.rules, clock)[0]
        self._clocks = backward_clocks(len(stream))
        self._table = model.empty_table
        # In the longest window so far: the gaps' log evidence, and the hazard once it has an age.
        self._gap_evidence, self._hazard = 0.0, np.nan
        self._hazards = np.empty(0)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        rules = self._model.rules
        ages, outcomes, held, (wait_evidences, wait_hazards) = rewind(
            self._stream, self._ages, start, self._stop, rules, self._clocks
        )
        # Entry i is as things stood after i of the new trials.
        hazards, probabilities = np.full(len(ages) + 1, self._hazard), np.ones((1, len(ages) + 1))
        for span, _ in spans(len(ages), _PIECE, tick):
            self._table, hazards[1:][span] = self._model.learn(
                self._table, ages[span], outcomes[span]
            )
        settle(ages, outcomes, hazards[1:], probabilities[:, 1:])
        gap_evidences = self._gap_evidence + np.log(probabilities[0]).cumsum()
        self._stop, self._gap_evidence, self._hazard = start, gap_evidences[-1], hazards[-1]
        probed = hazards[held]
        self._hazards = np.where(np.isnan(probed), wait_hazards, probed)
        log_evidences: Floats = gap_evidences[held] + wait_evidences
        return log_evidences[None]

    def blend(self, weights: Floats) -> Forecast:
        return event_forecast(self._model.rules.event, self._hazards, weights)
