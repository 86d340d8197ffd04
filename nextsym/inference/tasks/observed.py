"""What all tasks on one kind of observation share."""

from collections.abc import Sequence
from typing import Any, ClassVar

from nextsym.core.contract import Cost, Purpose, State, Tick, portion
from nextsym.core.real_forecast import RealForecast
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Shape
from nextsym.errors import InvalidRequest
from nextsym.inference import horizon, rare_events
from nextsym.inference.learned import Learned
from nextsym.inference.listing import Fields, component_list
from nextsym.inference.predictions import horizon_fields
from nextsym.inference.real_figures import LISTED_TERMS, horizon_steps, prediction_fields
from nextsym.inference.source import Source
from nextsym.inference.task import Task, output_cost
from nextsym.limits import Limits, check_output
from nextsym.schemas.specs import Label

_MERGE_SECONDS = 2e-3  # for each coordinate


class SymbolTask(Task[Alphabet]):
    _number_seconds = 8e-9
    _number_bytes: ClassVar[dict[Purpose, int]] = {"predict": 14, "average": 14, "score": 36}
    text_bytes = 0  # of the labels that the result lists

    def _check_text(self, field: str, lists: int, each: int, limits: Limits) -> None:
        """For so many lists, in each of which the labels differ."""
        self.text_bytes = lists * self.setup.encoding.text_bytes(each)
        check_output(field, self.text_bytes, limits.output_bytes, "bytes of labels")

    def _output_cost(self, numbers: int) -> Cost:
        return output_cost(numbers + self.setup.spec.numbers(), self.text_bytes)

    def _walking_cost(self, shape: Shape, steps: int, width: int) -> Cost:
        """Of imagining `width` futures, each `steps` long."""
        model, size = self.setup.model, len(shape.counts)
        longest = self._whole_cost(shape.lengthened(steps), "score")
        branches = horizon.branch_count(size, steps, width)
        # Only an exact table is copied whole, once for each fork that is still open.
        copies = min(steps, width.bit_length()) if model.method == "exact" else 0
        seconds = branches * (longest.step_seconds + 2e-5 + 1e-8 * size)
        return Cost(seconds, longest.bytes * copies, 0)

    def _horizon_cost(self, shape: Shape, steps: int, rollouts: int) -> Cost:
        size = len(shape.counts)
        width = rollouts * (4 if horizon.is_enumerated(size, steps, rollouts) else 1)
        formula = None if self._may_end(shape) else self.setup.model.look_ahead_cost(steps)
        events = steps * (shape.counts.min() + 1) / (shape.length + 2)
        are_rare = size == 2 and events <= rare_events.MOST_EVENTS / 2 and width == rollouts
        if not formula and are_rare and self._replays and rare_events.fits(steps, rollouts):
            futures, rounds = int(2 + 2 * events * rollouts), 3 + 3 * events
            scoring = self.setup.model.branch_cost(shape, futures, futures * steps).seconds
            calls = 2 * rounds * self._whole_cost(shape, "score").step_seconds
            return Cost(scoring + calls, 100 * steps * rollouts, 0)
        return (formula or self._walking_cost(shape, steps, width)) + Cost(0, 96 * steps * size, 0)

    @property
    def _replays(self) -> bool:
        """A count table, or a model that may rule a future out, is better walked step by step."""
        model = self.setup.model
        return model.method != "exact" and model.look_ahead_cost(1) is None

    def _horizon(
        self, source: Source, labels: Sequence[Label], rollouts: int, tick: Tick
    ) -> Fields:
        request, seed = self.request, self.setup.seed
        size, walking_tick = max(len(labels), 2), portion(tick, 0, 0.9)
        outlook = horizon.look_ahead(
            source, size, request.horizon, rollouts, seed, self._replays, walking_tick
        )
        listing_tick = portion(tick, 0.9, 1)
        return horizon_fields(outlook, labels, request.top_k, request.quantiles, listing_tick)

    def _check_finished(self) -> None:
        if self.request.finished and self.setup.ends is False:
            cause = "Records that are cut have no end to score."
            raise InvalidRequest("finished", cause, "Leave it out, or set `ends` to true.")

    def _common_fields(self, learned: Learned, cached: int) -> dict[str, Any]:
        setup = self.setup
        return {
            "alphabet_size": setup.encoding.size,
            "model": setup.spec,
            "method": setup.model.method,
            "components": component_list(learned.state.components(), setup.encoding.names),
            "ends": learned.ending is not None,
            "cached_symbols": cached,
            "unknown_symbols": self.data.unknown_symbols,
        }


class RealTask(Task[Coordinates]):
    _number_seconds = 1e-7
    _number_bytes: ClassVar[dict[Purpose, int]] = {"predict": 64, "average": 64, "score": 64}

    def _check_has_values(self) -> None:
        if self.shape.length == self.shape.missing and not self.keeps:
            raise InvalidRequest("sequence", "It holds no value.", "Send at least one.")

    def _check_listing(self, predictions: int, limits: Limits) -> None:
        steps, size = self.request.horizon or 0, self.setup.encoding.size
        each = 2 * LISTED_TERMS + (1 + steps) * (2 + len(self.request.quantiles))
        self.listed = predictions * size * (each + size)
        check_output("horizon" if steps else "sequences", self.listed, limits.output, "figures")

    def _simulation_cost(self, shape: Shape, steps: int, count: int) -> Cost:
        numbers = steps * count * self.setup.encoding.size
        simulating = self.setup.model.simulation_cost(shape, steps, count)
        return simulating + Cost(5e-8 * numbers, 32 * numbers, 0)

    def _prediction_cost(self, shape: Shape) -> Cost:
        """Of one prediction's figures."""
        cost, steps = Cost(_MERGE_SECONDS * self.setup.encoding.size, 0, 0), self.request.horizon
        return cost + self._simulation_cost(shape, steps, self.request.rollouts) if steps else cost

    def _prediction(self, forecast: RealForecast, state: State[RealForecast], tick: Tick) -> Fields:
        request, coordinates = self.request, self.setup.encoding
        fields = prediction_fields(forecast, coordinates, request.quantiles)
        if request.horizon:
            sampling = request.horizon, request.rollouts, self.setup.seed
            fields["horizon"] = horizon_steps(state, fields, coordinates, *sampling, tick)
        return fields

    def _common_fields(self, learned: Learned, cached: int) -> dict[str, Any]:
        return {
            **self.setup.spec.model_dump(exclude={"type"}),
            "method": self.setup.model.method,
            "components": component_list(learned.state.components()),
            "cached_symbols": cached,
        }
