"""What all tasks on one kind of observation share."""

from typing import Any, ClassVar

from nextsym.core.contract import Cost, Purpose
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Shape
from nextsym.inference import horizon
from nextsym.inference.listing import component_list
from nextsym.inference.task import Task


class SymbolTask(Task[Alphabet]):
    _number_seconds = 8e-9
    _number_bytes: ClassVar[dict[Purpose, int]] = {"predict": 14, "average": 14, "score": 36}

    def _walking_cost(self, shape: Shape, steps: int, width: int) -> Cost:
        """Of imagining `width` futures, each `steps` long."""
        model, size = self.setup.model, len(shape.counts)
        longest = model.cost(shape.lengthened(steps), "score")
        branches = horizon.branch_count(size, steps, width)
        # Only an exact table is copied whole, once for each fork that is still open.
        copies = min(steps, width.bit_length()) if model.method == "exact" else 0
        seconds = branches * (longest.step_seconds + 2e-5 + 1e-8 * size)
        return Cost(seconds, longest.bytes * copies, 0)

    def _common_fields(self, components: dict[str, float], cached: int) -> dict[str, Any]:
        setup = self.setup
        return {
            "alphabet_size": setup.encoding.size,
            "model": setup.spec,
            "method": setup.model.method,
            "components": component_list(components, setup.encoding.labels),
            "cached_symbols": cached,
            "unknown_symbols": self.data.unknown_symbols,
        }


class RealTask(Task[Coordinates]):
    _number_seconds = 1e-7
    _number_bytes: ClassVar[dict[Purpose, int]] = {"predict": 64, "average": 64, "score": 64}

    def _common_fields(self, components: dict[str, float], cached: int) -> dict[str, Any]:
        return {
            **self.setup.spec.model_dump(exclude={"type"}),
            "method": self.setup.model.method,
            "components": component_list(components),
            "cached_symbols": cached,
        }
