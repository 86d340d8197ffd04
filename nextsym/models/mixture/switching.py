"""A mixture that can follow a source whose best model changes along the way.

After symbol t a share 1 / (t · log² t) of the weight returns to the prior. Those shares have a
finite sum, so never switching costs under half a bit in all, and a switch about log₂ t bits plus
a little. Windows are mixed without switching.

A new run starts from the weights that all earlier runs have earned: see `earned`.

One costly part may be put to sleep when it falls far behind. It has no weight while it sleeps.
When the position has doubled it takes up the data from there as a new run, and must earn its
weight back through the switching share, so a part that is of no use costs only O(√n) symbols.
These reviews, and the parts' own, wait while a run is short: see `upkeep`.
"""

import sys
from collections.abc import Sequence
from math import sqrt

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import Branches, Cost, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape
from nextsym.models.mixture.branches import GROUP
from nextsym.models.mixture.earned import EVIDENCE, SHARES, start_run
from nextsym.models.mixture.forward import MixtureState
from nextsym.models.mixture.model import Mixture
from nextsym.models.mixture.parts import Part
from nextsym.models.mixture.upkeep import SHORT_RUN, Gate, Reviewing, gate_for

_LEAST_REVIEW_GAP = 256
_PATIENCE = 50.0  # nats, to which √position is added


class Switching(Mixture[Forecast]):
    """With `last_joins_at`, the last part is the costly one, and sleeps until that position.

    With `is_fleet`, the order of the runs is taken to mean nothing.
    """

    def __init__(
        self,
        parts: Sequence[Part[Forecast]],
        last_joins_at: int | None = None,
        is_fleet: bool = False,
    ) -> None:
        super().__init__(parts)
        self.last_joins_at = last_joins_at
        self.is_fleet = is_fleet

    def _state_of(self, states: list[State[Forecast]]) -> "_SwitchingState":
        return _SwitchingState(self, states)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        if shape.length + shape.breaks < (self.last_joins_at or 0):
            return Mixture(self.parts[:-1]).cost(shape, "score")
        return super().cost(shape, "score")

    def bound(self, length: int) -> None:
        return None

    def next_review(self, position: int) -> int:
        if self.last_joins_at is None:
            return sys.maxsize
        gap = max(_LEAST_REVIEW_GAP, 1 << max(position.bit_length() - 7, 0))
        return (position // gap + 1) * gap


class _SwitchingState(MixtureState[Forecast]):
    lag = 0.0  # what the last part has lost to the mixture since it last kept up, in nats
    runs = 0  # that have finished
    run_began = 0  # the position after the last break

    def __init__(self, mixture: Switching, states: list[State[Forecast]]) -> None:
        super().__init__(mixture, states)
        self.prior = np.exp(mixture.log_prior)
        self.is_fleet = mixture.is_fleet
        self.earned = np.array([mixture.log_prior, np.zeros(len(states))])
        if mixture.last_joins_at:
            self.running.pop()
            self.suspended_at[-1] = mixture.last_joins_at // 2

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        # Switching needs every symbol's probability, so the parts cannot just absorb.
        return State.absorb(self, stream, tick)

    def advance_gated(self, stream: Codes, gate: Gate, tick: Tick) -> tuple[Floats, Floats]:
        own, self.run_began = gate_for(stream, self.position, self.run_began)
        return super().advance_gated(stream, own if gate is None else own & gate, tick)

    def _longest_without_upkeep(self) -> int:
        if not self.reviewing:
            return GROUP
        shut = self.run_began + self.run_began // SHORT_RUN
        # A sampled part may have a review of its own at any position.
        if all(self.mixture.parts[j].model.method != "sampled" for j in self.running):
            shut = max(shut, self.mixture.next_review(self.reviewed_at))
        return max(shut - self.position - 1, 0)

    def _branching(self, index: int) -> State[Forecast]:
        state = self.states[index]
        return state.rollout_copy() if isinstance(state, Reviewing) else state

    def _weigh_each(
        self, parts: list[Branches], stream: Codes, stops: Integers
    ) -> tuple[Floats, Floats, Floats]:
        logs = np.array([part.log_probabilities for part in parts])
        log_weights = np.tile(self.log_weights[: len(parts)], (len(stops), 1))
        mixed = _switch_each(log_weights, self.prior[: len(parts)], logs, self.position, stops)
        return mixed, mixed, log_weights[:, None]

    def _weigh(
        self, piece: Codes, log_probabilities: Floats, charges: Floats
    ) -> tuple[Floats, Floats]:
        running = len(self.running)
        breaks = np.flatnonzero(piece == BREAK)
        self.earned = self.earned.copy()  # copies of the state share it
        weights, prior = self.log_weights[:running], self.prior[:running]
        mixed = _switch_runs(
            weights,
            self.earned,
            prior,
            log_probabilities,
            charges,
            self.position,
            breaks,
            self.runs,
            self.is_fleet,
        )
        self.runs += len(breaks)
        if running == len(self.states):
            self.lag += float(mixed.sum() - log_probabilities[-1].sum())
        return mixed, mixed

    def _review(self, tick: Tick) -> None:
        last = len(self.states) - 1
        if last in self.running:
            self.lag = max(self.lag, 0.0)
            if self.lag > _PATIENCE + sqrt(self.position):
                self.running, self.suspended_at[last] = self.running[:-1], self.position
        elif self.position >= 2 * self.suspended_at[last]:
            self.states[last] = self.states[last].copy()
            self.states[last].absorb(np.array([BREAK], np.int32), tick)
            self.running, self.log_weights[last], self.lag = [*self.running, last], -np.inf, 0.0
            # It missed data, so its evidence starts again as far behind as its patience lasts.
            self.earned = self.earned.copy()
            self.earned[EVIDENCE, last] = self.earned[EVIDENCE, :last].max() - _PATIENCE
            self.earned[SHARES, last] = 0.0

    def _row_log_weights(self) -> Floats:
        # Switching forgets old evidence, and with it most of that evidence's sampling error.
        return self.log_weights[None, : len(self.running)]

    def dump(self) -> Arrays:
        own = {"lag": [self.lag], "earned": self.earned, "runs": [self.runs, self.run_began]}
        return super().dump() | {name: np.array(values) for name, values in own.items()}

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.lag = float(arrays["lag"][0])
        self.earned = arrays["earned"].copy()
        self.runs, self.run_began = arrays["runs"].tolist()


@kernel
def _switch(log_weights: Floats, prior: Floats, log_probabilities: Floats, position: int) -> Floats:
    """The mixture's log probabilities along a (parts, symbols) array. Updates the log weights."""
    parts, length = log_probabilities.shape
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    prior = prior / prior.sum()
    mixed = np.empty(length)
    for index in range(length):
        total = 0.0
        for part in range(parts):
            weights[part] *= np.exp(log_probabilities[part, index])
            total += weights[part]
        mixed[index] = np.log(total)
        time = position + index + 32.0
        share = 1 / (time * np.log(time) ** 2)
        kept = (1 - share) / total
        for part in range(parts):
            weights[part] = weights[part] * kept + share * prior[part]
    for part in range(parts):
        log_weights[part] = np.log(weights[part])
    return mixed


@kernel
def _switch_runs(
    log_weights: Floats,
    earned: Floats,
    prior: Floats,
    log_probabilities: Floats,
    charges: Floats,
    position: int,
    breaks: Integers,
    runs: int,
    is_fleet: bool,
) -> Floats:
    """`_switch`, with the weights that the runs have earned after each break. Updates those too."""
    mixed, start = np.empty(log_probabilities.shape[1]), 0
    for run in range(len(breaks) + 1):
        stop = breaks[run] + 1 if run < len(breaks) else len(mixed)
        found = _switch(log_weights, prior, log_probabilities[:, start:stop], position + start)
        for index in range(start, stop):
            mixed[index] = found[index - start]
        for part in range(len(prior)):
            earned[EVIDENCE, part] += charges[part, start:stop].sum()
        start = stop
        if run < len(breaks):
            start_run(log_weights, earned, prior, runs + run + 1.0, is_fleet)
    return mixed


@kernel
def _switch_each(
    log_weights: Floats, prior: Floats, log_probabilities: Floats, position: int, stops: Integers
) -> Floats:
    """`_switch` over each piece, which has its own row of the log weights."""
    mixed, start = np.empty(log_probabilities.shape[1]), 0
    for piece, stop in enumerate(stops):
        found = _switch(log_weights[piece], prior, log_probabilities[:, start:stop], position)
        for index in range(start, stop):
            mixed[index] = found[index - start]
        start = stop
    return mixed
