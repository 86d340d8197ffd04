"""When a costly part of a switching mixture sleeps. It has no weight while it does.

A part is *idle* if the whole mixture would have done as well without it. That is judged once a
doubling, at 1.5 times a power of two, and an idle part sleeps until a later power of two.

Parts wake in one of two ways. One that catches up holds nothing while it sleeps, and is then given
all the data. It wakes only where there is a blend to give it a say. Any other takes up the data
from there as a new run. That is cheap, so it also sleeps as soon as it has fallen far behind, until
the position has doubled: if it is of no use it then sees only O(√n) symbols.
"""

from dataclasses import dataclass
from math import sqrt

PATIENCE = 50.0  # nats, to which √position is added
_LEAST_GAIN = 1.0  # nats
_LONG = 1 << 17  # from here on an idle part sits out a doubling


@dataclass(frozen=True, slots=True)
class Sleep:
    joins_at: int = 0  # it sleeps until this position
    catches_up: bool = False
    worth: float = 0.0  # the share of the mixture's loss that it must save
    judged_from: int = 1 << 15  # before this position it is never found idle
    follows: str | None = None  # it wakes only if the part of this name led at the last judgement

    def is_far_behind(self, lag: float, position: int) -> bool:
        return not self.catches_up and lag > PATIENCE + sqrt(position)

    def is_idle(self, gain: float, loss: float, position: int) -> bool:
        return position >= self.judged_from and gain < _LEAST_GAIN + self.worth * loss


def is_judgement(previous: int, position: int) -> bool:
    """Whether 1.5 times a power of two lies after the previous review and not after this one."""
    return (position // 3).bit_length() > (previous // 3).bit_length()


def end_of_idleness(position: int) -> int:
    return 1 << (position.bit_length() + (position >= _LONG))
