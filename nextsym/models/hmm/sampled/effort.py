"""How much work the sampler does, as a function of model size and position alone.

Refreshes are rationed: one is earned each time the data grow by a fixed share. Their total work
is thus a fixed multiple of the last one's, and can be stated before any of it is done. Seconds
here are nominal, fitted on one core with AVX-512. No clock is ever read.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, log, sqrt

from nextsym.models.hmm.sampled.gibbs import PIECE
from nextsym.models.hmm.sampled.lanes import WIDTH
from nextsym.models.hmm.sampled.particles import POPULATIONS

# Growth is counted as if this many symbols came first, or the first few would earn dozens.
_HEAD_START = 40
# Up to this position a sweep's time is level. After it, it grows as the square root.
_SHORT = 100
_MEDIUM, _LONG = 300, 2000
# Past `_MEDIUM` the posterior is narrow, and more particles a parameter than this add little.
_AMPLE = 80
# Once a sweep of the fewest particles takes this long, one block is kept and seldom refreshed.
_COSTLY_SWEEP_SECONDS = 0.03
_COSTLY_GROWTH = 0.3
_SAVED_AT_MOST = 2  # refreshes, for when a surprise needs several in a row
_REFRESH_OVERHEAD, _STEP_OVERHEAD = 1.2e-4, 4e-7  # seconds, whatever the number of particles
_MARGIN = 1.4  # for a slower or busier core
_SHARE_SECONDS = 1.2e-4  # the least sweep that is worth a thread
_MOST_SHARES = 8
_PATIENCE = 4  # refreshes that may go unused before one is made anyway


@dataclass(frozen=True, slots=True)
class Effort:
    growth: float  # the share by which the data grow to earn a refresh
    sweep_seconds: float  # on short data; it sets the number of particles
    fewest: int  # particles
    most: int
    most_states: int  # in the mixture over state counts
    tried_states: int  # counts up to this are tried even if no smaller one shows promise
    usual_states: int  # time is estimated as if the counts up to this ran


FULL = Effort(0.08, 1.6e-4, 2 * WIDTH, 64 * WIDTH, most_states=32, tried_states=6, usual_states=12)
LIGHT = Effort(0.2, 3e-5, WIDTH, 8 * WIDTH, most_states=8, tried_states=3, usual_states=3)


@dataclass(frozen=True, slots=True)
class Ration:
    """Where a run stands in its schedule."""

    refreshed: int = 0  # the position of the last refresh
    review: int = 1  # the next position at which one may be made
    spent: float = 0.0  # refreshes made, or let lapse


class Schedule:
    """An effort applied to one size of model."""

    def __init__(self, effort: Effort, states: int, cells: int, free: int, weigh: float) -> None:
        """Each state's emissions have `cells` numbers, `free` parameters and `weigh` seconds."""
        self._effort = effort
        self._remembered_seconds = lru_cache(maxsize=32)(self._seconds)
        self._free_parameters = states * (states - 1 + free)
        self.cells = states * (states + cells)
        # For one particle: to sweep over one position, and to draw its parameters.
        self._step_seconds = 0.3e-9 + states * (
            weigh + 0.1e-9 + states * (0.07e-9 + 2e-12 * states)
        )
        self._draw_seconds = 6e-9 * self.cells
        affordable = _COSTLY_SWEEP_SECONDS / effort.fewest - self._draw_seconds
        self._costly = max(affordable, 0) / self._step_seconds

    def particles(self, position: int) -> int:
        if position >= self._costly:
            return WIDTH
        affordable = int(self._budget(position) / self._particle_seconds(position))
        if position > _MEDIUM:
            affordable = min(affordable, _AMPLE * self._free_parameters)
        elif affordable // POPULATIONS < self._free_parameters:
            affordable //= 2  # too few to reweight anyway, and half as many do as well
        return min(max(affordable // WIDTH * WIDTH, self._effort.fewest), self._effort.most)

    def most_particles(self) -> int:
        """They peak at the start, or where the path comes to cost as much as the draws."""
        return max(self.particles(0), self.particles(int(self._draw_seconds / self._step_seconds)))

    def shares(self, position: int) -> list[slice]:
        """The blocks of a refresh, in groups that are moved apart and so by any thread."""
        least = _SHARE_SECONDS / (WIDTH * self._particle_seconds(position))
        blocks = self.particles(position) // WIDTH
        most = int(min(max(blocks // least, 1), blocks, _MOST_SHARES))
        count = 1 << most.bit_length() - 1  # a power of two, to divide among cores
        return [slice(blocks * cut // count, blocks * (cut + 1) // count) for cut in range(count)]

    def is_outrun(self, position: int) -> bool:
        """Whether a population is too small to follow the posterior by reweighting alone."""
        return self.particles(position) // POPULATIONS < 2 * self._free_parameters

    def sweeps(self, position: int) -> int:
        """Gibbs moves shrink as the data grow, and an outrun model has nothing else to go on."""
        if position <= _MEDIUM or position >= self._costly or not self.is_outrun(position):
            return 2
        return 3 if position <= _LONG else 5

    def reviewed(self, ration: Ration, is_depleted: bool) -> Ration:
        """The ration after its review. If a refresh is due, `refreshed` has moved up."""
        position = ration.review
        earned = self._earned(position)
        spent = max(ration.spent, earned - _SAVED_AT_MOST)
        overdue = earned - self._earned(ration.refreshed) >= _PATIENCE
        following = position + self._review_gap(position)
        if earned - spent >= 1 and (is_depleted or overdue or self.is_outrun(position)):
            return Ration(position, following, spent + 1)
        return Ration(ration.refreshed, following, spent)

    def most_seconds(self, length: int) -> float:
        """For a length rounded up by under 1%, since each step from a kept state asks again."""
        unit = 1 << max(length.bit_length() - 8, 0)
        return self._remembered_seconds(-(-length // unit) * unit)

    def _seconds(self, length: int) -> float:
        """The time of a run that makes every refresh that it earns, as late as it may."""
        seconds, start = 0.0, 0
        while start < length:
            stop = min(3 * start + _SHORT, length)
            middle = int(sqrt((start + _HEAD_START) * (stop + _HEAD_START))) - _HEAD_START
            seconds += (self._earned(stop) - self._earned(start)) * self._refresh_seconds(middle)
            seconds += (stop - start) * self.track_seconds(start)
            start = stop
        return _MARGIN * (seconds + _SAVED_AT_MOST * self._refresh_seconds(length))

    def track_seconds(self, position: int) -> float:
        """To reweight the particles by one observation."""
        return _STEP_OVERHEAD + self.particles(position) * self._step_seconds

    def _refresh_seconds(self, position: int) -> float:
        # Each sweep of long data filters it twice, and one more filter ends the refresh.
        passes = self.sweeps(position) * (1.35 if position > PIECE else 1) + 0.35
        return _REFRESH_OVERHEAD + passes * self.particles(position) * self._particle_seconds(
            position
        )

    def _budget(self, position: int) -> float:
        return self._effort.sweep_seconds * sqrt(max(position / _SHORT, 1))

    def _particle_seconds(self, position: int) -> float:
        return position * self._step_seconds + self._draw_seconds

    def _earned(self, position: float) -> float:
        knee = min(position, self._costly) + _HEAD_START
        early = log(knee / _HEAD_START) / log(1 + self._effort.growth)
        return early + log((position + _HEAD_START) / knee) / log(1 + _COSTLY_GROWTH)

    def _review_gap(self, position: int) -> int:
        """Twice for each refresh earned, and more often once that is cheap beside the rest."""
        half_gap = ceil((position + _HEAD_START) * self._effort.growth / 2)
        return min(half_gap, max(256, position >> 9))
