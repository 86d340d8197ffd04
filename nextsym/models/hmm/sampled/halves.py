"""A sweep of long data that two threads can share, with nothing approximated.

The first half is filtered forward and the second backward, which is forward over the reversed data
with the transitions transposed. Their product gives the state in the middle. Given a draw of that,
the halves' paths are independent, and each is drawn outward.
"""

import numpy as np

from nextsym.core.contract import Tick, no_tick, portion
from nextsym.core.threads import side_by_side
from nextsym.data.stream import Stream
from nextsym.models.hmm.sampled.gibbs import PIECE, Sweeper, Tallies
from nextsym.models.hmm.sampled.lanes import LaneArray, lane_copy
from nextsym.models.hmm.sampled.variates import Counter, counter_for

HALVED_FROM = 4 * PIECE


class Halves:
    def __init__(self, states: int, stream: Stream) -> None:
        middle = len(stream) // 2
        self._sides = Sweeper(states, stream[:middle]), Sweeper(states, stream[:middle:-1].copy())
        self._middle = Sweeper(states, stream[middle : middle + 1])

    def tallies(
        self, transitions: LaneArray, emissions: LaneArray, counter: Counter, tick: Tick
    ) -> Tallies:
        """As `Sweeper.tallies`."""
        moves = transitions, lane_copy(transitions.swapaxes(1, 2))

        def inward(side: int, side_tick: Tick) -> list[LaneArray]:
            return self._sides[side].checkpoints(moves[side], emissions, side_tick)

        def outward(side: int, side_tick: Tick) -> Tallies:
            given = checkpoints[side], state.copy(), counter_for(int(counter[0]), side)
            return self._sides[side].drawn_back(moves[side], emissions, *given, side_tick)

        checkpoints = side_by_side(inward, (0, 1), portion(tick, 0, 0.25), are_long=True)
        both = checkpoints[0].pop() * checkpoints[1].pop()
        both /= both.sum(axis=1, keepdims=True)
        state = np.zeros(both.shape)
        _, statistics = self._middle.drawn_back(
            transitions, emissions, [both], state, counter, no_tick
        )
        before, after = side_by_side(outward, (0, 1), portion(tick, 0.25, 1), are_long=True)
        counts = before[0]
        counts += after[0].swapaxes(1, 2)
        statistics += before[1] + after[1]
        return counts, statistics
