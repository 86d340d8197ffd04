"""When the costly parts of a mixture run.

The parts are rungs of growing size and cost, such as state counts. The leading rung runs, and so
do the two above it and any below it that are still in the race. The rest are suspended, and catch
up on what they missed when they are wanted again. Decisions fall at fixed positions, so they
depend on the prefix alone.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextsym.data.stream import Floats

Mask = NDArray[np.bool_]

FIRST_REVIEW = 8
_FAR = 12.0  # nats behind the leader
# A rung that leads by less than this may be merely lucky, or as good as a smaller one.
_CLEAR_LEAD = 1.0
_LOOK_AHEAD = 2


@dataclass(frozen=True, slots=True)
class Suspension:
    """The rule that suspends and wakes rungs. Parts after the last rung always run."""

    opens: tuple[int, ...]  # for each rung, the least position at which it may run
    tried: int  # so many of the lowest rungs run for as long as they are not far behind

    def at_start(self, parts: int) -> Mask:
        return self._with_others(np.array(self.opens) < FIRST_REVIEW, parts)

    def _with_others(self, rungs: Mask, parts: int) -> Mask:
        return np.concatenate([rungs, np.ones(parts - len(rungs), bool)])

    def next_review(self, position: int) -> int:
        """The next position that is a power of two, or one and a half times one."""
        if position < FIRST_REVIEW:
            return FIRST_REVIEW
        step = 1 << (position.bit_length() - 2)
        return (position // step + 1) * step

    def wanted(self, log_weights: Floats, position: int) -> Mask:
        """The rungs to run from here, given weights that are −∞ for those suspended.

        It is asked again each time that a woken rung has caught up.
        """
        of_rungs = log_weights[: len(self.opens)]
        behind = of_rungs.max() - of_rungs
        leader = int((behind < _CLEAR_LEAD).argmax())
        rungs, opens = np.arange(len(behind)), np.array(self.opens)
        just_opened = (opens >= position / 2) & np.isinf(behind)
        racing = (behind < _FAR) & (rungs < max(self.tried, leader))
        ahead = (leader <= rungs) & (rungs <= max(leader + _LOOK_AHEAD, behind.argmin()))
        wanted = (racing | ahead | just_opened & (rungs < self.tried)) & (opens <= position)
        return self._with_others(wanted, len(log_weights))
