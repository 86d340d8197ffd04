"""How much work the sampler does, as a function of position alone.

Refreshes are rationed: one is earned each time the data grow by a fixed share, so their total
work is a fixed multiple of the last one's, and can be stated before any of it is done.
"""

from dataclasses import dataclass
from math import log

from nextsym.hmm.sampled.lanes import WIDTH


@dataclass(frozen=True, slots=True)
class Effort:
    growth: float  # the share by which the data grow from one refresh to the next
    sweeps: int  # Gibbs sweeps in a refresh
    sweep_seconds: float  # particles are halved until a sweep takes about this long
    fewest: int  # particles
    most: int
    most_states: int = 32
    centre: float = 3.0
    forget: float = 5.0
    head: float = 12
    power: float = 0.0
    patience: float = 3
    short: int = 0

    def particles(self, seconds_each: float, position: int) -> int:
        count = self.most
        while (
            count > self.fewest
            and count * seconds_each > self.sweep_seconds * (max(position, 100) / 100) ** self.power
        ):
            count //= 2
        return count

    def earned(self, start: int, stop: int) -> float:
        """The refreshes earned between two positions."""
        return log((stop + self.head) / (start + self.head)) / log(1 + self.growth)

    def next_review(self, position: int) -> int:
        """When next to ask whether a refresh is due. Often, once asking is cheap beside the rest."""
        half_gap = int((position + self.head) * self.growth / 2) + 1
        return position + min(half_gap, max(256, position >> 9))


FULL = Effort(growth=0.08, sweeps=2, sweep_seconds=2e-4, fewest=2 * WIDTH, most=32 * WIDTH, head=40, power=0.4, centre=2)
LIGHT = Effort(
    growth=0.35, sweeps=2, sweep_seconds=5e-5, fewest=WIDTH, most=8 * WIDTH, most_states=8
)
