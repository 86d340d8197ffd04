"""Each run as a unit with its own multiplier of the hazard, mixed over a grid.

A run starts from the weights that the fleet has taught, and Bayes' rule weighs the multipliers by
its own trials. After its k-th event a share `REDRAWN` / k returns to the fleet's weights: a unit
may have changed there. `multipliers` fits the hazards and the weights again each
time that the runs or the events have grown by a quarter. In between, a finished run only adds its
posterior to the weights.

How well a lagging fit predicted the next runs depends on their order. So the charge at a break that
brings a fit sets the total evidence to that fit's own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import Arrays, Codes, Floats, Integers, Shape, Tape
from nextsym.models.mixture.branches import GROUP, branch_in_groups
from nextsym.models.renewal.ages import AGE, CLOCK_SIZE, Rules, follow
from nextsym.models.renewal.model import event_branches, event_forecast
from nextsym.models.renewal.multipliers import (
    BANDS,
    LOG_MULTIPLIERS,
    band_of,
    fitted,
)
from nextsym.models.renewal.unit_kernels import (
    COUNTERS,
    FIT_AT_RUNS,
    RUNS,
    TALLIED,
    WAITED,
    learn,
    learn_each,
)

_GROWTH = 1.25


def _fresh(runs: Floats) -> Floats:
    return np.array([runs / runs.sum(), np.zeros(len(runs))])


class Units(Model[Forecast]):
    """It has nothing to say until a run has finished, and predicts ½ until then."""

    _branch_overhead = 0.03

    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    def start(self) -> "UnitState":
        points = len(LOG_MULTIPLIERS)
        return UnitState(
            self.rules,
            Tape(),
            hazards=np.full((BANDS, points), 0.5),
            runs=np.ones(points),
            dormancy=np.zeros(1),
            belief=_fresh(np.ones(points)),
            tally=np.zeros((BANDS, TALLIED), np.int64),
            counters=np.zeros(COUNTERS, np.int64),
            clock=np.zeros(CLOCK_SIZE),
            evidence=np.zeros(1),
        )

    def load(self, arrays: Arrays) -> "UnitState":
        own = {name: array.copy() for name, array in arrays.items()}
        records = own.pop("records")
        return UnitState(self.rules, Tape((records,) if len(records) else ()), **own)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        records = min(shape.length + shape.breaks, BANDS // 2 * shape.breaks)
        fits = min(shape.breaks, 40) * 8e-4 + shape.breaks * 3e-5 + records * 2e-6
        return Cost(2e-5 + 5e-8 * shape.length + fits, 3e6 + 72 * records, 2e-5)


@dataclass(slots=True)
class UnitState(State[Forecast]):
    rules: Rules
    records: Tape  # of the finished runs
    hazards: Floats  # (bands, multipliers); never written, so copies share it
    runs: Floats  # how many have each multiplier
    dormancy: Floats  # its chance, alone
    belief: Floats  # this run's weights: (active or dormant, multipliers)
    tally: Integers  # this run's trials in each band
    counters: Integers
    clock: Floats
    evidence: Floats  # the sum of the charges

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        return self.advance_charged(stream, tick)[0]

    def advance_charged(self, stream: Codes, tick: Tick = no_tick) -> tuple[Floats, Floats]:
        logs, corrections, done = np.zeros(len(stream)), np.zeros(len(stream)), 0
        while done < len(stream):
            piece = stream[done : done + GROUP]
            ages = follow(piece, self.rules, self.clock.copy())[0]
            written = (
                self.dormancy[0],
                self.runs,
                self.belief,
                self.tally,
                self.counters,
                logs[done:],
            )
            taken, records, is_due = learn(piece, ages, self.rules.event, self.hazards, *written)
            follow(piece[:taken], self.rules, self.clock)
            if len(records):
                self.records = self.records.extended(records)
            start, done = done, done + taken
            self.evidence += logs[start:done].sum()
            if is_due:
                corrections[done - 1] = self._fit(
                    portion(tick, start / len(stream), done / len(stream))
                )
            tick(done / len(stream))
        return logs, logs + corrections

    def _fit(self, tick: Tick) -> float:
        """Returns the change in log evidence."""
        self.hazards, self.runs, self.dormancy[0], evidence = fitted(self.records.read(), tick)
        self.belief = _fresh(self.runs)
        self.counters[FIT_AT_RUNS:] = _GROWTH * self.counters[RUNS:FIT_AT_RUNS] + 1
        change, self.evidence[0] = evidence - float(self.evidence[0]), evidence
        return change

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        return branch_in_groups(self, stream, stops, forecasts, tick, self._at_once)

    def _at_once(self, stream: Codes, stops: Integers, forecasts: bool, _: Tick) -> Branches:
        own = self.dormancy[0], self.runs, self.belief, self.counters, self.clock
        logs, after = learn_each(stream, stops, self.rules, self.hazards, *own)
        return event_branches(self.rules.event, logs[None], after if forecasts else None)

    def predict(self) -> Forecast:
        band = band_of(int(self.clock[AGE]), int(self.counters[WAITED]))
        hazard = (self.hazards[band] * self.belief[0]).sum(keepdims=True)
        return event_forecast(self.rules.event, hazard, np.ones((1, 1)))

    def _written(self) -> Arrays:
        names = ("runs", "dormancy", "belief", "tally", "counters", "clock", "evidence")
        return {name: getattr(self, name).copy() for name in names}

    def copy(self) -> Self:
        return replace(self, rules=self.rules, records=self.records, **self._written())

    def dump(self) -> Arrays:
        return self._written() | {"hazards": self.hazards, "records": self.records.read()}
