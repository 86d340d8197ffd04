"""The Bayesian mixture of models: Q(x) = Σ_j weight_j · Q_j(x).

It loses at most log(1/weight_j) to part j over a whole sequence. With averaging, the parts are
mixed within each window by that window's evidence.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log
from typing import Generic

import numpy as np

from nextsym.core.bounds import Bound
from nextsym.core.contract import (
    Averageable,
    Cost,
    F,
    Model,
    Purpose,
    State,
    Windows,
)
from nextsym.data.stream import Arrays, Floats, Shape, Stream, arrays_under
from nextsym.models.mixture.backward import MixtureWindows
from nextsym.models.mixture.forward import PIECE, MixtureState
from nextsym.models.mixture.suspension import Mask, Suspension
from nextsym.models.mixture.weights import normalised

_SECONDS_PER_TERM = 2e-8


@dataclass(frozen=True, slots=True)
class Part(Generic[F]):
    """A model and its prior weight, which need not be normalised."""

    name: str
    weight: float
    model: Model[F]


class Mixture(Averageable[F]):
    """A mixture whose bound is that of its first part. A `suspension` lets parts rest."""

    def __init__(self, parts: Sequence[Part[F]], suspension: Suspension | None = None) -> None:
        self.parts = tuple(parts)
        self.suspension = suspension
        total = sum(part.weight for part in parts)
        self.log_prior = np.array([log(part.weight / total) for part in parts])
        methods = {part.model.method for part in parts}
        if methods != {"closed_form"}:
            self.method = "sampled" if "sampled" in methods else "exact"
        self.window_block = min(part.model.window_block for part in parts)

    def start(self) -> MixtureState[F]:
        return self._state_of([part.model.start() for part in self.parts])

    def load(self, arrays: Arrays) -> MixtureState[F]:
        state = self._state_of(
            [part.model.load(arrays_under(f"{i}/", arrays)) for i, part in enumerate(self.parts)]
        )
        state.restore(arrays)
        return state

    def _state_of(self, states: list[State[F]]) -> MixtureState[F]:
        return MixtureState(self, states)

    def windows(self, stream: Stream) -> Windows[F]:
        return MixtureWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        count = len(self.parts)
        terms = count * shape.length * (purpose != "predict")
        total = Cost(terms * _SECONDS_PER_TERM, 16 * min(terms, count * PIECE), count * 4e-6)
        for part in self.parts:
            total += part.model.cost(shape, purpose)
        return total

    def bound(self, length: int) -> Bound | None:
        bound = self.parts[0].model.bound(length)
        return bound and bound.plus(-self.log_prior[0])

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
