"""A mixture that can follow a source whose best model changes along the way.

After symbol t a share 1 / (t · log² t) of the weight returns to the prior. Those shares have a
finite sum, so never switching costs under half a bit in all, and a switch about log₂ t bits plus
a little. Windows are mixed without switching.

A new run starts from the weights that all earlier runs have earned: see `earned`. Once there are
enough data, a learned `blend` of the parts is one more thing to switch to. Costly parts may
`sleep`, and one that wakes must earn its weight back. Those reviews, and the parts' own, wait while
a run is short: see `upkeep`.
"""

import sys
from collections.abc import Sequence
from functools import cache

import numpy as np

from nextsym.core.contract import Branches, Cost, Purpose, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape, filed_under
from nextsym.models.mixture import blend
from nextsym.models.mixture.branches import GROUP
from nextsym.models.mixture.earned import EVIDENCE, SHARES
from nextsym.models.mixture.forward import MixtureState
from nextsym.models.mixture.model import Mixture
from nextsym.models.mixture.parts import Part
from nextsym.models.mixture.sleep import PATIENCE, end_of_idleness, is_judgement
from nextsym.models.mixture.switching_kernels import switch_each, switch_runs
from nextsym.models.mixture.upkeep import SHORT_RUN, Gate, Reviewing, gate_for, is_long

_LEAST_REVIEW_GAP = 256
_BLEND_PRIOR = 0.2
_BLEND_SECONDS = 3e-8  # for each part and symbol
# The rows of the accounts, in nats. A part's lag is what it has lost to the mixture since it last
# kept up. Its gain for the blend and its loss are counted from the last judgement.
_LAG, _GAIN, _LOSS = range(3)


class Switching(Mixture[Forecast]):
    """With `is_fleet`, the order of the runs is taken to mean nothing."""

    def __init__(self, parts: Sequence[Part[Forecast]], is_fleet: bool = False) -> None:
        super().__init__(parts)
        self.is_fleet = is_fleet
        self.sleeps = {index: part.sleep for index, part in enumerate(parts) if part.sleep}
        self.keeps_tape = any(sleep.catches_up for sleep in self.sleeps.values())
        self._joinings = {0, *(sleep.joins_at for sleep in self.sleeps.values())}
        self._joined_by = cache(self._mixture_by)
        # The blend comes after the parts, here and in a state's weights.
        self.prior = np.append(np.exp(self.log_prior), _BLEND_PRIOR)

    def _state_of(self, states: list[State[Forecast]]) -> "_SwitchingState":
        return _SwitchingState(self, states)

    def _joined(self, shape: Shape) -> Mixture[Forecast]:
        """The parts that may have run over such data."""
        position = shape.length + shape.breaks
        if self.is_fleet and position < blend.JOINS_AT * shape.breaks:
            position = min(position, blend.JOINS_AT)
        return self._joined_by(max(at for at in self._joinings if at <= position))

    def _mixture_by(self, position: int) -> Mixture[Forecast]:
        return Mixture([p for p in self.parts if not p.sleep or p.sleep.joins_at <= position])

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        length = shape.length + shape.breaks
        blended = len(self.parts) * max(length - blend.JOINS_AT, 0)
        own = Cost(_BLEND_SECONDS * blended, 8 * length * self.keeps_tape, 2e-5 * bool(blended))
        return self._joined(shape).cost(shape, "score") + own

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        if self.sleeps and is_long(shape, pieces, length):
            return super().branch_cost(shape, pieces, length)
        position = shape.length + shape.breaks
        blended = len(self.parts) * (length + 4 * pieces) * (position >= blend.JOINS_AT)
        own = Cost(_BLEND_SECONDS * blended, 0, 0)
        return self._joined(shape).branch_cost(shape, pieces, length) + own

    def bound(self, length: int) -> None:
        return None

    def running_at_start(self) -> list[int]:
        return [j for j, part in enumerate(self.parts) if not (part.sleep and part.sleep.joins_at)]

    def next_review(self, position: int) -> int:
        if not self.sleeps:
            return blend.JOINS_AT if position < blend.JOINS_AT else sys.maxsize
        gap = max(_LEAST_REVIEW_GAP, 1 << max(position.bit_length() - 7, 0))
        return (position // gap + 1) * gap


class _SwitchingState(MixtureState[Forecast]):
    """`earned`, `accounts`, `wakes_at` and `blend` are shared with copies, so never changed."""

    mixture: Switching
    runs = 0  # that have finished
    run_began = 0  # the position after the last break
    judged_at = 0  # the last review, at which `is_judgement` was asked
    leader = 0  # the part with the least loss at the last judgement

    def __init__(self, mixture: Switching, states: list[State[Forecast]]) -> None:
        super().__init__(mixture, states)
        self.log_weights = np.append(mixture.log_prior, -np.inf)
        self.earned = np.array([self.log_weights, np.zeros(len(states) + 1)])
        self.accounts = np.zeros((3, len(states)))
        self.wakes_at = [part.sleep.joins_at if part.sleep else 0 for part in mixture.parts]
        self.blend: blend.Blend | None = None

    @property
    def _rivals(self) -> list[int]:
        """What there is to switch between."""
        return [*self.running, len(self.states)] if self.blend else self.running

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
        logs, rivals, shares = np.array([p.log_probabilities for p in parts]), self._rivals, None
        if self.blend:
            running = np.array(self.running)
            blended, shares = blend.learn_each(self.blend, running, stream, logs, stops)
            logs = np.vstack((logs, blended))
        log_weights = np.tile(self.log_weights[rivals], (len(stops), 1))
        mixed = switch_each(log_weights, self.mixture.prior[rivals], logs, self.position, stops)
        return mixed, mixed, _of_parts(log_weights, shares)[:, None]

    def _weigh(self, piece: Codes, logs: Floats, charges: Floats) -> tuple[Floats, Floats]:
        rivals, losses = np.array(self._rivals), -logs.sum(axis=1)
        running, self.accounts = rivals[: len(logs)], self.accounts.copy()
        if self.blend:
            self.blend, gains = blend.copied(self.blend), self.accounts[_GAIN]
            blended = blend.learn(self.blend, running, np.array(piece), logs, 0, gains)
            logs, charges = np.vstack((logs, blended)), np.vstack((charges, blended))
        breaks, prior = np.flatnonzero(piece == BREAK), self.mixture.prior[rivals]
        weights, earned = self.log_weights[rivals], self.earned.take(rivals, axis=1)
        mixed = switch_runs(
            weights,
            earned,
            prior,
            logs,
            charges,
            self.position,
            breaks,
            self.runs,
            self.mixture.is_fleet,
        )
        self.earned, self.runs = self.earned.copy(), self.runs + len(breaks)
        self.log_weights[rivals], self.earned[:, rivals] = weights, earned
        self.accounts[_LAG][running] += mixed.sum() + losses
        self.accounts[_LOSS][running] += losses
        return mixed, mixed

    def _review(self, tick: Tick) -> None:
        self.accounts, self.earned = self.accounts.copy(), self.earned.copy()
        self.wakes_at, position, lags = self.wakes_at.copy(), self.position, self.accounts[_LAG]
        if is_judgement(self.judged_at, position):
            self._judge()
        self.judged_at, leader = position, self.mixture.parts[self.leader].name
        for index, sleep in self.mixture.sleeps.items():
            if index in self.running:
                lags[index] = max(lags[index], 0.0)
                if sleep.is_far_behind(lags[index], position):
                    self._put_to_sleep(index, 2 * position)
            elif self._may_wake(index) and sleep.follows in (None, leader):
                self._wake(index, sleep.catches_up, tick)
        # A blend follows the latest runs, which in a sorted fleet would mislead it.
        is_fleet = self.mixture.is_fleet and self.runs > 0
        if not (self.blend or is_fleet) and position >= blend.JOINS_AT:
            self.blend = blend.fresh_blend(len(self.states))
            self._enter(len(self.states))

    def _may_wake(self, index: int) -> bool:
        is_wanted = self.blend is not None or not self.mixture.sleeps[index].catches_up
        return is_wanted and self.position >= self.wakes_at[index]

    def _judge(self) -> None:
        """Put idle parts to sleep. Two that are alike both seem idle, so the best part stays."""
        gains, losses = self.accounts[_GAIN], self.accounts[_LOSS]
        best, *others = sorted(self.running, key=losses.__getitem__)
        self.leader = best
        if others:
            gains[best] = max(gains[best], losses[others[0]] - losses[best])
            for index in (*reversed(others), best):
                sleep = self.mixture.sleeps.get(index)
                if sleep and sleep.is_idle(gains[index], losses[best], self.position):
                    self._put_to_sleep(index, end_of_idleness(self.position))
                    rest = (losses[j] for j in self.running if j != best)
                    gains[best] = max(gains[best], min(rest, default=np.inf) - losses[best])
        self.accounts[_GAIN:] = 0.0

    def _put_to_sleep(self, index: int, until: int) -> None:
        self.running = [other for other in self.running if other != index]
        self.wakes_at[index] = until
        if self.mixture.sleeps[index].catches_up:
            self.states[index] = self.mixture.parts[index].model.start()

    def _wake(self, index: int, catches_up: bool, tick: Tick) -> None:
        missed = self.tape.read() if catches_up else [BREAK]
        self.states[index] = self.states[index].copy()
        self.states[index].absorb(np.asarray(missed, np.int32), tick)
        if self.blend:
            self.blend = blend.joined_by(self.blend, index, self.running)
        # Losses are compared over the same symbols.
        self.accounts[:, index] = self.accounts[_LOSS] = 0.0
        self._enter(index)
        self.running = sorted([*self.running, index])

    def _enter(self, rival: int) -> None:
        """It missed data, so its evidence starts again as far behind as patience lasts."""
        self.earned[EVIDENCE, rival] = self.earned[EVIDENCE, self._rivals].max() - PATIENCE
        self.earned[SHARES, rival], self.log_weights[rival] = 0.0, -np.inf

    def _row_log_weights(self) -> Floats:
        # Switching forgets old evidence, and with it most of that evidence's sampling error.
        shares = None
        if self.blend:
            shares = np.empty((1, len(self.running)))
            blend.share_out(self.blend, np.array(self.running), shares[0])
        return _of_parts(self.log_weights.take(self._rivals)[None], shares)

    def components(self) -> dict[str, float]:
        """The blend's weight goes to the parts by their recent use, not by the next symbol's.

        A part that catches up is not named until it has joined.
        """
        log_weights, shares = np.empty(len(self.states)), None
        if self.blend:
            shares = self.blend.use[None, self.running] / self.blend.use[self.running].sum()
        log_weights[self.running] = _of_parts(self.log_weights[None, self._rivals], shares)[0]
        named = self.mixture.named_weights(self.running, log_weights)
        for index, sleep in self.mixture.sleeps.items():
            if sleep.catches_up and (not self.blend or self.reviewed_at < sleep.joins_at):
                del named[self.mixture.parts[index].name]
        return named

    def dump(self) -> Arrays:
        counters = [self.runs, self.run_began, self.judged_at, self.leader, *self.wakes_at]
        own = {"accounts": self.accounts, "earned": self.earned, "counters": np.array(counters)}
        blended = filed_under("blend/", self.blend._asdict()) if self.blend else {}
        return super().dump() | own | blended

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.accounts, self.earned = arrays["accounts"].copy(), arrays["earned"].copy()
        self.runs, self.run_began, self.judged_at, self.leader, *self.wakes_at = arrays[
            "counters"
        ].tolist()
        if "blend/cursor" in arrays:
            self.blend = blend.Blend(*(arrays[f"blend/{n}"].copy() for n in blend.Blend._fields))


def _of_parts(log_weights: Floats, shares: Floats | None) -> Floats:
    """The rivals' log weights, with the blend's shared out among the parts."""
    if shares is None:
        return log_weights
    joint: Floats = np.logaddexp(log_weights[:, :-1], log_weights[:, -1:] + np.log(shares))
    return joint
