"""Path counts for any number of states and runs, as a sparse matrix.

Far fewer count matrices exist than pairs of them. So each distinct T (a *group*) and each distinct
M with its current state (a *chain*) is stored once, and a cell is a chain's number and a count of
paths, filed under its group. A step works out where each group and each chain goes for each next
state, and then adds up cells as a sparse matrix product does: no cell is hashed or sorted.

States are named in the order in which a path first visits them. That keeps one of the up to k!
relabelled copies of each path, and a cell counts all of them.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel
from nextsym.core.contract import Tick, no_tick, portion, spans
from nextsym.data.stream import BREAK, Arrays, Floats
from nextsym.models.hmm.exact.reading import CELL, DIAGONAL, ROW, Counts, Indices, Priors, fold

# A record of a group or chain opens with the number of states visited and a chain's current state.
# Its counts follow, as (slot, state) for a group and (from, to) for a chain, in the order fed.
_USED, _HEAD, _COUNTS = range(3)
_BY_HEAD, _NO_COUNT = -1, -2
# Work between ticks, in cells or in entries of records.
_TICK_WORK = 4_000_000
_TICK_GROUPS = 1 << 15

Numbers = NDArray[np.int32]


@dataclass(frozen=True, slots=True)
class SparseTable:
    """Never changed: a step makes a new table."""

    states: int
    between_runs: bool
    groups: Counts
    chains: Counts
    starts: Indices  # where each group's cells begin
    cell_chains: Numbers
    cell_paths: Floats
    break_first: bool = False  # only a backward table is fed a break before any symbol

    @classmethod
    def empty(cls, states: int) -> "SparseTable":
        groups = np.zeros((1, _COUNTS + states), np.int16)
        chains = np.zeros((1, _COUNTS + states**2), np.int16)
        return cls(states, True, groups, chains, np.arange(2), np.zeros(1, np.int32), np.ones(1))

    @classmethod
    def load(cls, states: int, between_runs: bool, arrays: Arrays) -> "SparseTable":
        # Copying read-only arrays costs far less than a step, and spares compiling for them.
        stored = (np.require(arrays[name], requirements="W") for name in _STORED)
        groups, chains, starts, cell_chains, cell_paths = stored
        return cls(states, between_runs, groups, chains, starts, cell_chains, cell_paths)

    def dump(self) -> Arrays:
        return {name: getattr(self, name) for name in _STORED}

    def extended(self, slots: Indices, tick: Tick) -> "SparseTable":
        table = self
        for slot, step_tick in zip(slots.tolist(), _step_ticks(len(slots), tick), strict=True):
            table = table._step(slot, step_tick)
        return table

    def traced(
        self, slots: Indices, priors: Priors, backward: bool, tick: Tick
    ) -> tuple["SparseTable", Floats]:
        """As `extended`, with a reading after every step."""
        table = replace(self, groups=self._groups_with_room(slots.max()))
        readings = []
        for slot, step_tick in zip(slots.tolist(), _step_ticks(len(slots), tick), strict=True):
            table = table._step(slot, portion(step_tick, 0, 0.5))
            readings.append(table.read(priors, backward, portion(step_tick, 0.5, 1)))
        return table, np.array(readings)

    def read(self, priors: Priors, backward: bool, tick: Tick = no_tick) -> Floats:
        uniform, states = self.break_first if backward else self.between_runs, self.states
        kinds = len(priors.transition)
        onward = np.empty((len(self.chains), kinds, states))
        batch = max(1, _TICK_WORK // (kinds * self.chains.shape[1]))
        for span, _ in spans(len(self.chains), batch, portion(tick, 0, 0.5)):
            onward[span] = _chain_weights(self.chains[span], states, priors, backward, uniform)
        # Pieces are cut by groups and cells alone, so that equal tables round alike.
        cells, readings, first = max(1, _TICK_WORK // kinds), [], 0
        while first < len(self.groups):
            tick(0.5 + 0.5 * first / len(self.groups))
            last = min(first + _TICK_GROUPS, len(self.groups))
            last = first + int(self.starts[first:last].searchsorted(self.starts[first] + cells))
            reach = _reach(self.starts[first : last + 1], self.cell_chains, self.cell_paths, onward)
            emitted = self.groups[first:last, _COUNTS:].reshape(last - first, -1, states)
            readings.append(fold(np.ascontiguousarray(emitted.T), reach, last - first, priors))
            first = last
        return _joined(readings)

    def _groups_with_room(self, slot: int) -> Counts:
        width = _COUNTS + (slot + 1) * self.states
        if width <= self.groups.shape[1]:
            return self.groups
        groups = np.zeros((len(self.groups), width), np.int16)
        groups[:, : self.groups.shape[1]] = self.groups
        return groups

    def _step(self, slot: int, tick: Tick) -> "SparseTable":
        if slot == BREAK:
            is_empty = self.chains[0, _USED] == 0
            return replace(self, between_runs=True, break_first=self.break_first or bool(is_empty))
        groups, next_group = _branch(self._groups_with_room(slot), self.states, slot, tick)
        row = _NO_COUNT if self.between_runs else _BY_HEAD
        chains, next_chain = _branch(self.chains, self.states, row, tick)
        parents, most = _parents(next_group, len(groups), self.starts)
        starts = np.zeros(len(groups) + 1, np.int64)
        # Pages that are never written are never taken from the system.
        cell_chains, cell_paths = np.empty(most, np.int32), np.empty(most)
        old, new = (
            (self.starts, self.cell_chains, self.cell_paths),
            (starts, cell_chains, cell_paths),
        )
        start_probability = 1 / self.states if self.between_runs else 1.0
        sums = np.zeros(len(chains))
        done = 0
        while done < len(groups):
            tick(done / len(groups))
            done = _gather(
                old, self.groups, parents, next_chain, start_probability, sums, new, done
            )
        cell_chains.resize(starts[-1], refcheck=False)
        cell_paths.resize(starts[-1], refcheck=False)
        return SparseTable(self.states, False, groups, chains, *new, self.break_first)


_STORED = ("groups", "chains", "starts", "cell_chains", "cell_paths")


def _joined(readings: list[Floats]) -> Floats:
    """The reading of a table from those of its pieces, of which some may have underflowed."""
    if len(readings) == 1:
        return readings[0]
    pieces = np.array([reading for reading in readings if np.isfinite(reading).all()])
    largest = pieces[:, 0].max()
    shares = np.exp(pieces[:, 0] - largest)
    total = shares.sum()
    rest = (shares[:, None] * pieces[:, 1:]).sum(axis=0) / total
    return np.concatenate([[largest + np.log(total)], rest])


def _step_ticks(steps: int, tick: Tick) -> list[Tick]:
    """Tables grow as a high power of the length, so the last steps are most of the work."""
    return [portion(tick, (step / steps) ** 6, ((step + 1) / steps) ** 6) for step in range(steps)]


def _branch(records: Counts, states: int, row: int, tick: Tick) -> tuple[Counts, Numbers]:
    """The distinct records one step on, and which of them follows each (next state, record).

    `row` of the counts gains one: a group's slot, `_BY_HEAD` or `_NO_COUNT`.
    """
    most = len(records) * min(int(records[:, _USED].max()) + 1, states)
    children = np.empty((most, records.shape[1]), np.int16)
    buckets = np.zeros(1 << (3 * most // 2).bit_length(), np.int32)
    successors = np.full((states, len(records)), -1, np.int32)
    batch = max(1, _TICK_WORK // (states * records.shape[1]))
    found = 0
    for first in range(0, len(records), batch):
        tick(0.0)
        found = _intern(records, first, first + batch, row, buckets, children, found, successors)
    children.resize((found, records.shape[1]), refcheck=False)
    return children, successors


@kernel
def _intern(
    records: Counts,
    first: int,
    last: int,
    row: int,
    buckets: Numbers,
    children: Counts,
    found: int,
    successors: Numbers,
) -> int:
    """Look up each child in an open-addressed table of record numbers plus one."""
    states, width, mask = len(successors), records.shape[1], np.uint64(len(buckets) - 1)
    multipliers = np.empty(width, np.uint64)
    multiplier = np.uint64(1)
    for column in range(width):
        multiplier = (multiplier ^ (multiplier >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
        multipliers[column] = multiplier
    for parent in range(first, min(last, len(records))):
        used = records[parent, _USED]
        counted = records[parent, _HEAD] if row == _BY_HEAD else row
        for state in range(min(used + 1, states)):
            for column in range(width):
                children[found, column] = records[parent, column]
            children[found, _USED] = max(used, state + 1)
            children[found, _HEAD] = state if row < 0 else 0
            if row != _NO_COUNT:
                children[found, _COUNTS + counted * states + state] += 1
            code = np.uint64(0)
            for column in range(width):
                code += np.uint64(children[found, column]) * multipliers[column]
            bucket = (code >> np.uint64(32)) & mask
            while buckets[bucket]:
                other, column = buckets[bucket] - 1, 0
                while column < width and children[other, column] == children[found, column]:
                    column += 1
                if column == width:
                    break
                bucket = (bucket + np.uint64(1)) & mask
            if not buckets[bucket]:
                found += 1
                buckets[bucket] = found
            successors[state, parent] = buckets[bucket] - 1
    return found


@kernel
def _parents(next_group: Numbers, groups: int, starts: Indices) -> tuple[Numbers, int]:
    """The group that leads to each (group, state), or −1, and the most cells that can result."""
    parents = np.empty((groups, len(next_group)), np.int32)
    parents.fill(-1)
    most = 1
    for state in range(len(next_group)):
        for parent in range(next_group.shape[1]):
            if next_group[state, parent] >= 0:
                parents[next_group[state, parent], state] = parent
                most += starts[parent + 1] - starts[parent]
    return parents, most


@kernel
def _gather(
    old: tuple[Indices, Numbers, Floats],
    old_groups: Counts,
    parents: Numbers,
    next_chain: Numbers,
    start_probability: float,
    sums: Floats,
    new: tuple[Indices, Numbers, Floats],
    group: int,
) -> int:
    """Fill in new groups from `group` on until a tick is due. `sums` is all zero between groups."""
    old_starts, old_chains, old_paths = old
    starts, chains, paths = new
    states = len(next_chain)
    filled = np.uint64(starts[group])
    limit = starts[group] + _TICK_WORK
    while group < len(parents) and starts[group] < limit:
        for state in range(states):
            parent = parents[group, state]
            if parent < 0:
                continue
            # A state not visited yet stands for all such states.
            copies = states - state if state == old_groups[parent, _USED] else 1
            factor = copies * start_probability
            for cell in range(np.uint64(old_starts[parent]), np.uint64(old_starts[parent + 1])):
                chain = np.uint32(next_chain[state, np.uint32(old_chains[cell])])
                chains[filled] = chain
                filled += np.uint64(sums[chain] == 0.0)
                sums[chain] += factor * old_paths[cell]
        for cell in range(np.uint64(starts[group]), filled):
            chain = np.uint32(chains[cell])
            paths[cell] = sums[chain]
            sums[chain] = 0.0
        group += 1
        starts[group] = filled
    return group


@kernel
def _chain_weights(
    chains: Counts, states: int, priors: Priors, backward: bool, uniform: bool
) -> Floats:
    """The prior probability of one path of each chain and then each next state.

    Fed backward, the counts are transposed and it is state 0 that moves next.
    """
    pseudocount, rising = priors.transition, priors.transition_rising
    onward = np.empty((len(chains), len(rising), states))
    from_stride, to_stride = (1, states) if backward else (states, 1)
    for chain in range(len(chains)):
        used = chains[chain, _USED]
        last = 0 if backward else chains[chain, _HEAD]
        for kind in range(len(rising)):
            exponent, departures = 0.0, 0
            for source in range(used):
                total = 0
                for target in range(used):
                    count = chains[chain, _COUNTS + source * from_stride + target * to_stride]
                    exponent += rising[kind, DIAGONAL if source == target else CELL, count]
                    total += count
                exponent -= rising[kind, ROW, total]
                departures = total if source == last else departures
            probability = np.exp(exponent)
            unit = probability / (departures + pseudocount[kind, ROW])
            for target in range(states):
                count = chains[chain, _COUNTS + last * from_stride + target * to_stride]
                moves = count + pseudocount[kind, DIAGONAL if last == target else CELL]
                onward[chain, kind, target] = probability / states if uniform else unit * moves
    return onward


@kernel
def _reach(starts: Indices, chains: Numbers, paths: Floats, onward: Floats) -> Floats:
    _, kinds, states = onward.shape
    reach = np.empty((kinds, states, len(starts) - 1))
    for group in range(len(starts) - 1):
        for kind in range(kinds):
            for state in range(states):
                total = 0.0
                for cell in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                    total += paths[cell] * onward[np.uint32(chains[cell]), kind, state]
                reach[kind, state, group] = total
    return reach
