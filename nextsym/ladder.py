"""When the costly parts of a mixture run.

The parts are rungs of growing size and cost, such as state counts. A rung runs only while it, or
the one below it, is near the lead. Otherwise it is suspended, and catches up on what it missed
when it is wanted again. Decisions fall at fixed positions, so they depend on the prefix alone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextsym.stream import Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Ladder:
    """The rule that suspends and wakes rungs."""

    always: int = 2  # how many of the lowest rungs never stop
    first_review: int = 32
    near: float = 3.0  # nats behind the lead within which a rung wakes the next one
    far: float = 12.0  # nats behind the lead at which a rung is suspended

    def at_start(self, rungs: int) -> Mask:
        return np.arange(rungs) < self.always

    def next_review(self, position: int) -> int:
        """The next position that is a power of two, or one and a half times one."""
        if position < self.first_review:
            return self.first_review
        step = 1 << (position.bit_length() - 2)
        return (position // step + 1) * step

    def wanted(self, log_weights: Floats, position: int) -> Mask:
        """The rungs to run from here, given weights that are −∞ for those suspended.

        It is asked again each time that a woken rung has caught up.
        """
        behind = log_weights.max() - log_weights
        wanted: Mask = self.at_start(len(behind)) | (behind < self.far)
        wanted[1:] |= behind[:-1] < self.near
        if position.bit_count() == 1:
            # A larger model may win although the one between does not.
            leader = int(behind.argmin())
            wanted[leader : leader + 3] = True
        return wanted
