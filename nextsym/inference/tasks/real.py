"""Planning and running real-valued requests."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np

from nextsym.core.contract import Averageable, Cost, State, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.core.real_forecast import RealForecast
from nextsym.data.observations import observations, refuse_first
from nextsym.data.stream import Floats, Shape
from nextsym.data.units import Units, settled_spans
from nextsym.inference.averaging import average
from nextsym.inference.task import Outcome, PrefixCache, Task, digest
from nextsym.limits import Limits, check_size
from nextsym.models.gaussian.drift import Drifting
from nextsym.models.gaussian.emissions import Gaussian
from nextsym.models.hmm.sampled.effort import FULL
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.models.hmm.sampled.state_counts import StateCounts
from nextsym.models.mixture import Part
from nextsym.schemas import real as schemas
from nextsym.schemas.results import component_list

LISTED_TERMS = 32
_DRIFTING_STATES = 4
# In scales from the location. Squares of more would overflow the sampler's single precision.
_FARTHEST = 1e12
_MERGE_SECONDS = 5e-3  # for each coordinate
_BYTES_PER_NUMBER = 64  # the rows, their standardised copies and the result


def plan_real(request: schemas.RealRequest, limits: Limits) -> Task:
    """Check a request and refuse it if it is over a limit."""
    check_size("states", request.states or 1, limits.states, "states")
    task = (_Predict if isinstance(request, schemas.RealPredictRequest) else _Score)(
        request, limits
    )
    shape = _shape(len(task.rows))
    task.cost = task.estimate(shape)
    limits.check_cost(task.cost, shape, task.estimate, "Setting `states` costs less.")
    return task


@lru_cache(maxsize=64)
def gaussian_hmm(
    states: int | None, coordinates: int, unit_variance: bool, seed: int
) -> Averageable[RealForecast]:
    """The model of standardised rows. With no `states`, the mixture over state counts."""
    family = Gaussian(coordinates, unit_variance)

    def with_states(count: int) -> Averageable[RealForecast]:
        return SampledHmm(Sampler(count, family, "adaptive", seed, FULL))

    if states:
        return with_states(states)
    if unit_variance:
        return StateCounts(with_states, FULL)
    drifting = Drifting(with_states(_DRIFTING_STATES), coordinates)
    name = f"{_DRIFTING_STATES} states, drifting scale"
    return StateCounts(with_states, FULL, [Part(name, 0.3, drifting)])


def _shape(length: int) -> Shape:
    return Shape(np.array([length]), length, 0, 0)


class _RealTask(Task):
    def __init__(self, request: Any, limits: Limits) -> None:
        self.request = request
        self.rows, self.vectors = observations(request.sequence, limits.symbols)
        self.coordinates = self.rows.shape[1]
        self.unit_variance = request.variance == "unit"
        self.model = gaussian_hmm(
            request.states, self.coordinates, self.unit_variance, request.seed
        )
        self.units = self._units(self.rows)
        refuse_first(
            np.abs(self.units.standardised(self.rows)) > _FARTHEST,
            self.vectors,
            f"It lies over {_FARTHEST:g} standard deviations from the first values' centre.",
            "Send null if it stands for a missing value, or else take logarithms.",
        )

    @abstractmethod
    def estimate(self, shape: Shape) -> Cost:
        """What this request would cost with so many rows."""

    def key(self) -> bytes:
        options = self.request.model_dump_json(exclude={"sequence"})
        return digest(
            f"{type(self).__name__} {self.vectors} {self.coordinates}", options, self.rows
        )

    def _units(self, rows: Floats) -> Units:
        return Units.natural(self.coordinates) if self.unit_variance else Units.of(rows)

    def _data_cost(self, shape: Shape) -> Cost:
        numbers = shape.length * self.coordinates
        return Cost(1e-7 * numbers, _BYTES_PER_NUMBER * numbers, 0)

    def _common_fields(self, components: dict[str, float]) -> dict[str, Any]:
        return {
            "states": self.request.states,
            "variance": self.request.variance,
            "method": "sampled",
            "components": component_list(components),
        }


class _Predict(_RealTask):
    request: schemas.RealPredictRequest

    def estimate(self, shape: Shape) -> Cost:
        averaged = self.request.averaging != "none"
        merges = 1 + averaged * (50 + shape.length / self.model.window_block)
        merging = Cost(merges * _MERGE_SECONDS * self.coordinates, 0, 0)
        learning = self.model.cost(shape, "average" if averaged else "predict")
        return learning + merging + self._data_cost(shape)

    def run(self, cache: PrefixCache | None = None, tick: Tick = no_tick) -> Outcome:
        stream, averaging = self.units.standardised(self.rows), self.request.averaging
        if averaging == "none":
            state, cached = self._learn(stream, cache, tick)
            return Outcome(self._result(state.predict(), state.components(), cached))
        averaged = average(self.model, stream, np.ones(len(stream), bool), averaging, tick)
        return Outcome(self._result(*averaged, cached=0))

    def _learn(
        self, stream: Floats, cache: PrefixCache | None, tick: Tick
    ) -> tuple[State[RealForecast], int]:
        options = self.request.model_dump_json(include={"states", "variance", "seed"})
        family = digest(f"real {self.coordinates}", options)
        found = cache.longest(family, stream) if cache is not None else None
        done, state = (found[0], self.model.load(found[1])) if found else (0, self.model.start())
        if done < len(stream):
            state.absorb(stream[done:], tick)
            if cache is not None:
                cache.put(family, stream, state.dump())
        return state, done

    def _value(self, vector: Floats) -> schemas.Value:
        value: schemas.Value = vector.tolist() if self.vectors else float(vector[0])
        return value

    def _result(
        self, forecast: RealForecast, components: dict[str, float], cached: int
    ) -> schemas.RealPrediction:
        listed, units, value = forecast.merged(LISTED_TERMS), self.units, self._value
        whole = listed.merged(1)
        errors = [Forecast(means[:, None]).standard_error for means in forecast.row_means.T]
        terms = zip(listed.weights, listed.means, listed.deviations, strict=True)
        return schemas.RealPrediction(
            kind="real_prediction",
            mixture=[
                schemas.Gaussian(
                    weight=weight,
                    mean=value(units.restored(mean)),
                    standard_deviation=value(units.scale * deviation),
                )
                for weight, mean, deviation in terms
            ],
            mean=value(units.restored(whole.means[0])),
            standard_deviation=value(units.scale * whole.deviations[0]),
            quantiles=[
                schemas.Quantile(probability=p, value=value(units.restored(listed.quantile(p))))
                for p in self.request.quantiles
            ],
            averaging=self.request.averaging,
            standard_error=value(units.scale * np.array(errors)),
            cached_symbols=cached,
            **self._common_fields(components),
        )


class _Score(_RealTask):
    def __init__(self, request: schemas.RealRequest, limits: Limits) -> None:
        super().__init__(request, limits)
        check_size("sequence", len(self.rows), limits.output, "log densities")
        self.spans = [slice(0, len(self.rows))] if self.unit_variance else settled_spans(self.rows)

    def estimate(self, shape: Shape) -> Cost:
        runs = [self.model.cost(_shape(min(s.stop, shape.length)), "score") for s in self.spans]
        peak = max((run.bytes for run in runs), default=0)
        return Cost(sum(run.seconds for run in runs), peak, 0) + self._data_cost(shape)

    def run(self, cache: PrefixCache | None = None, tick: Tick = no_tick) -> Outcome:
        densities = np.full(len(self.rows), np.nan)
        components: dict[str, float] = {}
        # There is one span unless a coordinate starts flat. Each has its own units and its own run.
        for index, span in enumerate(self.spans):
            rows, state = self.rows[: span.stop], self.model.start()
            units = self._units(rows)
            part = portion(tick, index / len(self.spans), (index + 1) / len(self.spans))
            log_densities = state.advance(units.standardised(rows), part)
            densities[span] = (log_densities - ~np.isnan(rows) @ np.log(units.scale))[span]
            components = state.components()
        densities[np.isnan(self.rows).all(axis=1)] = np.nan
        scored = densities[~np.isnan(densities)]
        result = schemas.RealScore(
            kind="real_score",
            log_densities=[None if entry != entry else entry for entry in densities.tolist()],
            total_log_density=scored.sum(),
            mean_log_density=scored.mean() if len(scored) else None,
            scored=len(scored),
            **self._common_fields(components),
        )
        return Outcome(result)
