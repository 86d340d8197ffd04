"""The forecasters as a model of standardised rows.

Each coordinate has its own forecasters and weights. At reviews the latest rows are searched for
periods. If those change, new forecasters learn the latest rows from the start.
"""

import sys
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nextsym.core.contract import Cost, Model, Purpose, Tick, portion, spans
from nextsym.core.real_forecast import RealForecast
from nextsym.data.stream import Arrays, Floats, Shape
from nextsym.models.mixture.upkeep import Gate, Reviewing, is_long, review_after
from nextsym.models.series import bank, copula
from nextsym.models.series.designs import forecasters
from nextsym.models.series.noise import GAUSSIAN_DEVIATIONS, GAUSSIAN_WEIGHTS, KINDS
from nextsym.models.series.periods import COMMON, LONG_RUN, MOST_FOUND, found_periods

RECENT = 4096  # rows
_FIRST_REVIEW = 32
_AT_ONCE = 4096  # numbers between ticks
_NEGLIGIBLE = 1e-4  # of the heaviest term
_USED = 0.2  # the weight by which a period keeps its place
# For one number: without a season, with each period, and in a simulation.
_PLAIN_SECONDS, _PERIOD_SECONDS, _SIMULATED_SECONDS = 5e-6, 8e-6, 4e-7


class Series(Model[RealForecast]):
    def __init__(self, coordinates: int, period: int | None) -> None:
        self.coordinates = coordinates
        self.given = () if period in (None, 1) else (period or 0,)
        self.first_periods = COMMON if period is None else self.given
        self.searches = period != 1

    def start(self) -> "SeriesState":
        return self.started(self.first_periods)

    def started(self, periods: tuple[int, ...]) -> "SeriesState":
        every, size = forecasters(periods), self.coordinates
        cells, facts, layout = np.zeros(every.cells), bank.first_facts(), every.layout
        cells[layout.designs["start"][:, None] + np.arange(KINDS)] = every.first_variances[:, None]
        bank.begin_run(layout, cells, facts, True)
        cells, weights, facts = (np.array([each] * size) for each in (cells, layout.prior, facts))
        products, trust = copula.first_products(size), np.array([0.5, 0.0])
        return SeriesState(
            self, periods, _Learning(cells, weights, facts, products, trust), np.empty((0, size))
        )

    def load(self, arrays: Arrays) -> "SeriesState":
        position, reviewed_at, *periods = arrays["positions"].tolist()
        learning = _Learning(*(arrays[name].copy() for name in _Learning.__match_args__))
        return SeriesState(self, tuple(periods), learning, arrays["recent"], position, reviewed_at)

    def _row_seconds(self, periods: int) -> float:
        size = self.coordinates
        return size * (_PLAIN_SECONDS + periods * _PERIOD_SECONDS) + 3e-10 * size**3

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """As if one period were found, and changed twice."""
        length, size = shape.length + shape.breaks, self.coordinates
        long_runs = length > LONG_RUN * (shape.breaks + 1)
        row = self._row_seconds(len(self.given if long_runs else self.first_periods) + 1)
        relearned = 2 * min(length, RECENT) * (length >= _FIRST_REVIEW)
        held = size * (3e5 * (1 + MOST_FOUND) + 300 * min(length, RECENT))
        held += size * 400 * sum(self.given)
        return Cost(3e-4 + (length + relearned) * row, held, 1e-4 * size)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if is_long(shape, pieces, length):
            return Cost(pieces * super().branch_cost(shape, 1, length // pieces).seconds, 0, 0)
        rows = length * self._row_seconds(len(self.first_periods))
        return Cost(rows + pieces * 1e-4 * self.coordinates, 0, 0)

    def simulation_cost(self, shape: Shape, steps: int, count: int) -> Cost:
        each = steps * _SIMULATED_SECONDS + 3e-7 + 2e-9 * sum(self.given)
        return Cost(self.coordinates * (1e-4 + count * each), 0, 0)


@dataclass(frozen=True, slots=True)
class _Learning:
    """What is written in place. The first three have a row for each coordinate."""

    cells: Floats
    weights: Floats
    facts: Floats
    products: Floats
    trust: Floats

    def arrays(self) -> Arrays:
        return {name: getattr(self, name).copy() for name in self.__match_args__}


@dataclass(slots=True)
class SeriesState(Reviewing[RealForecast]):
    model: Series
    periods: tuple[int, ...]
    learning: _Learning
    recent: Floats  # the latest rows
    position: int = 0
    reviewed_at: int = 0

    def advance_gated(self, stream: Floats, gate: Gate, tick: Tick) -> tuple[Floats, Floats]:
        logs, done = np.empty(len(stream)), 0
        while done < len(stream):
            review = review_after(self._next_review() - self.position + done, done, gate)
            stop = min(review, len(stream))
            own_tick = portion(tick, done / len(stream), stop / len(stream))
            logs[done:stop] = self._learn(stream[done:stop], own_tick)
            self.recent = np.concatenate((self.recent, stream[done:stop][-RECENT:]))[-RECENT:]
            self.position, done = self.position + stop - done, stop
            if stop == review:
                self._review(portion(own_tick, 1, 1))
        return logs, logs

    def _learn(self, rows: Floats, tick: Tick) -> Floats:
        layout, own, size = forecasters(self.periods).layout, self.learning, rows.shape[1]
        logs = np.zeros(len(rows))
        for span, _ in spans(len(rows), _AT_ONCE // size, tick):
            ranks = np.empty(rows[span].shape)
            for axis, column in enumerate(np.array(rows[span].T, order="C")):
                found, ranks[:, axis] = bank.advance(
                    layout, own.cells[axis], own.weights[axis], own.facts[axis], column, size > 1
                )
                logs[span] += found
            if size > 1:
                logs[span] += copula.couple(own.products, own.trust, ranks)
        return logs

    def _next_review(self) -> int:
        """There are four in each doubling."""
        if not self.model.searches:
            return sys.maxsize
        step = 1 << max(self.reviewed_at.bit_length() - 3, 0)
        return max((self.reviewed_at // step + 1) * step, _FIRST_REVIEW)

    def _review(self, tick: Tick) -> None:
        self.reviewed_at, weights = self.position, self.components()
        ends = np.r_[-1, np.flatnonzero(np.isinf(self.recent[:, 0])), len(self.recent)]
        longest = np.diff(ends).argmax()
        run = self.recent[ends[longest] + 1 : ends[longest + 1]]
        wanted = {*found_periods(run), *self.model.given}
        wanted |= {period for period in self.periods if weights[f"season of {period}"] > _USED}
        is_short = len(run) < LONG_RUN
        if is_short:
            wanted |= {*self.model.first_periods}
        # In a short run, dropping a period would not repay learning again.
        if wanted - {*self.periods} or (not is_short and wanted != {*self.periods}):
            self.periods = tuple(sorted(wanted))
            self.learning = self.model.started(self.periods).learning
            self._learn(self.recent, tick)

    def predict(self) -> RealForecast:
        layout, own, marginals = forecasters(self.periods).layout, self.learning, []
        for cells, weights, facts in zip(own.cells, own.weights, own.facts, strict=True):
            means, scales = bank.next_terms(layout, cells, facts)
            kept = np.nonzero(weights > _NEGLIGIBLE * weights.max())
            shares = weights[kept][:, None] * GAUSSIAN_WEIGHTS[kept[1]] / weights[kept].sum()
            centres = means[kept].repeat(shares.shape[1])[:, None]
            deviations = (scales[kept][:, None] * GAUSSIAN_DEVIATIONS[kept[1]]).reshape(-1, 1)
            flat = shares.ravel()
            marginals.append(RealForecast(flat, centres, deviations, (flat @ centres)[None]))
        if len(marginals) == 1:
            return marginals[0]
        return RealForecast.joined(marginals, own.trust[0] * copula.correlation(own.products))

    def simulate(
        self, steps: int, count: int, generator: np.random.Generator, tick: Tick
    ) -> Floats:
        """Each future follows one forecaster of each coordinate, drawn by its weight."""
        layout, own, size = forecasters(self.periods).layout, self.learning, self.model.coordinates
        futures = generator.standard_normal((count, steps, size))
        if size > 1:
            root = np.linalg.cholesky(copula.correlation(own.products))
            correlated = generator.random(count) < own.trust[0]
            futures[correlated] = futures[correlated] @ root.T
        for span, _ in spans(count, 64 * _AT_ONCE // (steps * size) + 1, tick):
            for axis, weights in enumerate(own.weights):
                scores = futures[span, :, axis].copy()
                chosen = generator.choice(weights.size, len(scores), p=weights.ravel())
                bank.roll_out(layout, own.cells[axis], own.facts[axis], chosen, scores)
                futures[span, :, axis] = scores
        return futures

    def components(self) -> dict[str, float]:
        """Averaged over the coordinates."""
        names, weights = forecasters(self.periods).names, self.learning.weights
        totals = dict.fromkeys(names, 0.0)
        for name, weight in zip(names, weights.sum(axis=(0, 2)).tolist(), strict=True):
            totals[name] += weight / len(weights)
        return totals

    def copy(self) -> Self:
        return replace(self, learning=_Learning(**self.learning.arrays()))

    def dump(self) -> Arrays:
        positions = np.array([self.position, self.reviewed_at, *self.periods])
        return self.learning.arrays() | {"recent": self.recent, "positions": positions}
