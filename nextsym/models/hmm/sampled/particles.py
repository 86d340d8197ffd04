"""Weighted particles in independent populations, and the jackknife over those.

A particle is one HMM. Populations are equal runs of consecutive particles and never exchange any.
Row 0 of every result pools them all; row r leaves out population r − 1.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel
from nextsym.data.stream import Arrays, Floats
from nextsym.models.hmm.sampled.lanes import WIDTH, LaneArray, lane_array, lane_copy
from nextsym.models.hmm.sampled.variates import Counter, random_bits

POPULATIONS = 8
ROWS = POPULATIONS + 1

# Which populations each row pools, scaled so that equal populations give equal totals.
POOLED = np.vstack([np.ones(POPULATIONS), (1 - np.eye(POPULATIONS)) * POPULATIONS / (ROWS - 2)])


@dataclass(frozen=True, slots=True)
class Particles:
    """Only `ahead` and `weights` are ever written in place, so copies share the rest."""

    transitions: LaneArray  # [block, to, from, lane]
    emissions: LaneArray  # [block, cell, state, lane]
    ahead: LaneArray  # [block, state, lane]: the distribution of the next hidden state
    weights: LaneArray  # [block, lane], summing to 1
    offsets: Floats  # the part of each row's evidence shift that the weights no longer hold

    @classmethod
    def load(cls, arrays: Arrays) -> "Particles":
        *laned, offsets = (arrays[field.name] for field in fields(cls))
        transitions, emissions, ahead, weights = map(lane_copy, laned)
        return cls(transitions, emissions, ahead, weights, offsets)

    def dump(self) -> Arrays:
        snapshot = self.copy()
        return {field.name: getattr(snapshot, field.name) for field in fields(self)}

    def copy(self) -> "Particles":
        return replace(self, ahead=self.ahead.copy(), weights=self.weights.copy())

    def evidence_shift(self) -> Floats:
        shift: Floats = self.offsets + np.log(row_totals(self.weights))
        return shift - float(shift[0])

    def is_depleted(self) -> bool:
        """Whether the effective sample size within populations has halved."""
        return _effective_share(self.weights.reshape(POPULATIONS, -1)) < 0.5

    def levelled(self, count: int, kept: float) -> tuple[LaneArray, Floats]:
        """Weights and offsets after resampling. Populations keep a share of their log weight."""
        before = self.weights.reshape(POPULATIONS, -1).sum(axis=1)
        after = before**kept
        after /= after.sum()
        weights = np.repeat(after * (POPULATIONS / count), count // POPULATIONS)
        return weights.reshape(-1, WIDTH), self.offsets + np.log(POOLED @ before / (POOLED @ after))


def row_totals(weights: LaneArray) -> Floats:
    """Each row's total weight, for weights indexed [..., block, lane]. Rows come first."""
    totals: Floats = POOLED @ weights.reshape(*weights.shape[:-2], POPULATIONS, -1).sum(-1).T
    return totals


def row_weights(shares: Floats, trail: LaneArray) -> LaneArray:
    """Σ_t shares[row, t] × the weights `trail[t]`, pooled and normalised as each row has them."""
    summed = (shares / row_totals(trail)) @ trail.reshape(len(trail), -1)
    pooled: LaneArray = summed.reshape(ROWS, POPULATIONS, -1) * POOLED[:, :, None]
    return pooled.reshape(ROWS, -1, WIDTH)


@kernel
def _effective_share(weights: Floats) -> float:
    share = 0.0
    for population in weights:
        mass, squares = population.sum(), 0.0
        for weight in population:
            squares += (weight / mass) ** 2
        share += mass / (squares * len(population))
    return share


@kernel
def ancestors(weights: LaneArray, count: int, counter: Counter) -> NDArray[np.int64]:
    """Systematic resampling within each population, to `count` particles in all."""
    old, new = weights.size // POPULATIONS, count // POPULATIONS
    flat = weights.ravel()
    chosen = np.empty(count, np.int64)
    for population in range(POPULATIONS):
        first = index = population * old
        stride = flat[first : first + old].sum() / new
        remaining = stride * random_bits(counter) / 2.0**64
        for slot in range(new):
            while remaining > flat[index] and index < first + old - 1:
                remaining -= flat[index]
                index += 1
            chosen[population * new + slot] = index
            remaining += stride
    return chosen


@kernel
def _gather(source: LaneArray, chosen: NDArray[np.int64], target: LaneArray) -> None:
    blocks, cells, states, _ = target.shape
    origins, lanes = chosen // WIDTH, chosen % WIDTH
    for block in range(blocks):
        for cell in range(cells):
            for state in range(states):
                for lane in range(WIDTH):
                    slot = block * WIDTH + lane
                    origin, origin_lane = np.uint64(origins[slot]), np.uint64(lanes[slot])
                    target[block, cell, state, lane] = source[origin, cell, state, origin_lane]


def gathered(source: LaneArray, chosen: NDArray[np.int64]) -> LaneArray:
    """The chosen particles' matrices."""
    target = lane_array(len(chosen) // WIDTH, *source.shape[1:3])
    _gather(source, chosen, target)
    return target
