"""The largest request that is accepted."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite

from nextsym.core.contract import Cost
from nextsym.data.stream import Shape
from nextsym.errors import OverLimit


@dataclass(frozen=True, slots=True)
class Limits:
    """Checked before any work is done."""

    symbols: int = 50_000_000  # in the history and the sequence together
    alphabet: int = 1_000_000
    states: int = 32
    order: int = 64
    output: int = 2_000_000  # listed probabilities, surprises or generated symbols
    seconds: float = 900.0  # estimated
    memory_bytes: int = 4 << 30  # estimated
    output_bytes: int = 256 << 20  # of the labels that a result lists
    state_bytes: int | None = None  # estimated, of a state that is kept

    def allow(self, cost: Cost) -> bool:
        return cost.seconds <= self.seconds and cost.bytes <= self.memory_bytes

    def check_cost(
        self, cost: Cost, shape: Shape, estimate: Callable[[Shape], Cost], other_fix: str
    ) -> None:
        """Refuse work that is too large, saying how much of the same data would fit."""
        if self.allow(cost):
            return
        if not isfinite(cost.seconds + cost.bytes):
            cause = "This is more work than the method can do."
        elif cost.seconds > self.seconds:
            cause = f"The work would take about {cost.seconds:,.4g} s, "
            cause += f"over the time limit of {self.seconds:g} s."
        else:
            cause = f"The work would need about {cost.bytes / 2**20:,.0f} MiB, "
            cause += f"over the memory limit of {self.memory_bytes / 2**20:.0f} MiB."
        fitting = _fitting(shape, lambda shorter: self.allow(estimate(shorter)))
        raise OverLimit("sequence", cause, fitting + other_fix)

    def check_state(self, shape: Shape, estimate: Callable[[Shape], float]) -> None:
        most = self.state_bytes
        if most is not None and (size := estimate(shape)) > most:
            cause = f"The state would take about {size / 2**20:,.3g} MiB, "
            cause += f"over the limit of {most / 2**20:,.3g} MiB."
            fitting = _fitting(shape, lambda shorter: estimate(shorter) <= most)
            raise OverLimit("keep", cause, f"{fitting}A smaller model holds less.")


def _fitting(shape: Shape, is_allowed: Callable[[Shape], bool]) -> str:
    fits, too_long = 0, shape.length
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        fits, too_long = (
            (middle, too_long) if is_allowed(shape.shortened(middle)) else (fits, middle)
        )
    return f"About {fits:,} symbols would fit. " if fits else ""


DEFAULT_LIMITS = Limits()


def check_size(field: str, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise OverLimit(field, _excess(size, limit, unit), f"Use at most {limit:,}.")


def check_output(field: str, size: int, limit: int, unit: str) -> None:
    """The field is only one factor of the size, so the limit is not a value for it."""
    if size > limit:
        fix = f"Ask for at most {limit / size:.2g} times as much."
        raise OverLimit(field, _excess(size, limit, unit), fix)


def _excess(size: int, limit: int, unit: str) -> str:
    count = f"{size:,}" if size < 1e18 else "Too many"
    return f"{count} {unit} is over the limit of {limit:,}."
