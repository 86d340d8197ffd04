"""A mixture's parts: their prior weights, and which of them run."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log
from typing import Generic

import numpy as np

from nextsym.core.contract import F, Model
from nextsym.data.stream import Floats
from nextsym.models.mixture.sleep import Sleep
from nextsym.models.mixture.suspension import Mask, Suspension
from nextsym.models.mixture.weights import normalised


@dataclass(frozen=True, slots=True)
class Part(Generic[F]):
    """A model and its prior weight, which need not be normalised."""

    name: str
    weight: float
    model: Model[F]
    sleep: Sleep | None = None  # for a costly part of a switching mixture


class Parts(Generic[F]):
    """All that a mixture's state and windows know of it. A `suspension` lets parts rest."""

    def __init__(self, parts: Sequence[Part[F]], suspension: Suspension | None) -> None:
        self.parts = tuple(parts)
        self.suspension = suspension
        self.keeps_tape = suspension is not None  # for parts to catch up on
        total = sum(part.weight for part in parts)
        self.log_prior = np.array([log(part.weight / total) for part in parts])
        self.window_block = min(part.model.window_block for part in parts)

    def next_review(self, position: int) -> int:
        return self.suspension.next_review(position) if self.suspension else sys.maxsize

    def running_at_start(self) -> list[int]:
        count = len(self.parts)
        return _indices(self.suspension.at_start(count)) if self.suspension else list(range(count))

    def climb(
        self,
        running: list[int],
        log_weights: Floats,
        position: int,
        catch_up: Callable[[int], None],
    ) -> list[int]:
        """The parts to run next. `catch_up` brings one, and its log weight, up to the position."""
        assert self.suspension
        current = np.full(len(self.parts), -np.inf)
        while True:
            current[running] = log_weights[running]
            wanted = _indices(self.suspension.wanted(current, position))
            woken = [index for index in wanted if index not in running]
            if not woken:
                return wanted
            catch_up(woken[0])
            running = [*running, woken[0]]

    def named_weights(self, running: list[int], log_weights: Floats) -> dict[str, float]:
        weights = normalised(log_weights.take(running)[None])[0].tolist()
        named = {part.name: 0.0 for part in self.parts}
        for index, weight in zip(running, weights, strict=True):
            named[self.parts[index].name] = weight
        return named


def _indices(mask: Mask) -> list[int]:
    indices: list[int] = np.flatnonzero(mask).tolist()
    return indices
