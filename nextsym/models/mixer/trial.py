"""Whether the corrector has been worth its time since it was last judged.

It is not if a context of at most two symbols did as well, since the mixture around it has cheaper
parts for that. Nor is it if, well past its first steps, it gained next to nothing over back-off.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from nextsym.data.stream import Arrays, Codes, Floats, Tape, arrays_under, filed_under
from nextsym.models.counts.backoff import Backoff, BackoffState

# Whether, for so many labels, some other part of the mixture is a chain of this order.
Coverage: TypeAlias = Callable[[int, int], bool]

_ORDERS = (0, 1, 2)
_OPEN_SIZE = 256  # rivals miss some data, so they cannot tell which codes are new
_PATIENCE = 65536  # entries that the network has learned from
# The least gain that counts: nats for each entry, plus a share of the loss.
_LEAST_GAIN, _LEAST_SHARE = 3e-4, 3e-3


@dataclass(frozen=True, slots=True)
class Trial:
    rivals: tuple[BackoffState, ...]  # which learn only when it is judged
    gained: float = 0.0  # the network's whole gain over back-off when this began
    codes: Tape = field(default_factory=Tape)
    logs: Tape = field(default_factory=Tape)

    def extended(self, codes: Codes, logs: Floats) -> "Trial":
        return Trial(self.rivals, self.gained, self.codes.extended(codes), self.logs.extended(logs))

    def judged(self, rivals: int, gained: float, learned: int) -> tuple[bool, "Trial"]:
        """Whether it passed against the first so many rivals, and the next trial."""
        codes, loss = self.codes.read(), -self.logs.read().sum()
        states = tuple(state.copy() for state in self.rivals[:rivals])
        gains = [-state.advance(codes).sum() - loss for state in states]
        if learned >= _PATIENCE:
            gains.append(gained - self.gained)
        passed = min(gains, default=np.inf) > _LEAST_GAIN * len(codes) + _LEAST_SHARE * loss
        return passed, Trial(states + self.rivals[rivals:], gained)

    def dump(self) -> Arrays:
        arrays: Arrays = {"gained": np.array([self.gained])}
        for order, state in enumerate(self.rivals):
            arrays |= filed_under(f"{order}/", state.dump())
        return arrays | {"codes": self.codes.read(), "logs": self.logs.read()}


class Rivals:
    """The short contexts that the corrector must beat."""

    def __init__(self, backoff: Backoff, is_covered: Coverage) -> None:
        self.size, self.is_covered = backoff.alphabet_size, is_covered
        self.models = [Backoff(self.size or _OPEN_SIZE, order) for order in _ORDERS]

    def count(self, backoff: BackoffState) -> int:
        """How many of them the mixture has a part for."""
        return sum(self.is_covered(self.size or backoff.symbols_seen(), order) for order in _ORDERS)

    def first_trial(self) -> Trial:
        return Trial(tuple(model.start() for model in self.models))

    def load_trial(self, arrays: Arrays) -> Trial:
        states = (model.load(arrays_under(f"{i}/", arrays)) for i, model in enumerate(self.models))
        codes, logs = (Tape.of(arrays[name].copy()) for name in ("codes", "logs"))
        return Trial(tuple(states), float(arrays["gained"][0]), codes, logs)
