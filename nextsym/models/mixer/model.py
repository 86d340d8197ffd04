"""The mixer as a model: back-off from the start, and a `Corrector` while that is worth its time.

The corrector joins once there are data to learn from. At each *review* it goes to sleep if it has
gained next to nothing since the last, and is tried again when the position has grown fourfold.
"""

import copy
from typing import Self

import numpy as np

from nextsym.core.contract import Branches, Cost, Model, Purpose, State, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import (
    BREAK,
    Arrays,
    Codes,
    Floats,
    Integers,
    Shape,
    arrays_under,
    filed_under,
)
from nextsym.models.counts.backoff import Backoff, BackoffState
from nextsym.models.counts.table import table_bytes
from nextsym.models.mixer.blocks import BLOCK, block_ends, room_in_block
from nextsym.models.mixer.contexts import SLOT, WINDOW
from nextsym.models.mixer.corrector import MOST_CONTEXTS, Corrector
from nextsym.models.mixer.examples import CANDIDATES
from nextsym.models.mixer.network import GAIN, MOST_LABELS
from nextsym.models.mixture.branches import branch_in_groups

JOINS_AT = 1024
_TRIAL, _LONGEST_TRIAL = 8192, 32768  # entries between reviews
_SLEEP = 4
_LEAST_GAIN = 0.003  # nats an entry
_AT_ONCE = 1024  # examples, which take 5 kB each
_NO_ENDS = np.empty(0, np.int64)


class Mixer(Model[Forecast]):
    """Its forecasts are laid out as those of its `Backoff`, which may have no alphabet."""

    _branch_overhead = 0.1

    def __init__(self, backoff: Backoff, joins_at: int = JOINS_AT) -> None:
        self.backoff = backoff
        self.joins_at = joins_at

    def start(self) -> "MixerState":
        return MixerState(self.backoff.start(), self.joins_at)

    def load(self, arrays: Arrays) -> "MixerState":
        state = MixerState(self.backoff.load(arrays_under("backoff/", arrays)), 0)
        state.position, state.due, state.judged_at, state.labels = arrays["counters"].tolist()
        state.gained, state.recent = float(arrays["gained"][0]), arrays["recent"].copy()
        if learned := arrays_under("corrector/", arrays):
            corrector = Corrector.load(learned)
            state.awake, state.asleep = (
                (corrector, None) if arrays["awake"][0] else (None, corrector)
            )
        return state

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """As if it never slept."""
        cost, length = (
            self.backoff.cost(shape, purpose),
            shape.length + shape.breaks - self.joins_at,
        )
        if length <= 0:
            return cost
        labels = len(shape.counts)
        each = 3e-6 + 1.6e-7 * min(labels, CANDIDATES)
        memory = table_bytes(min(4 * length, 2 * MOST_CONTEXTS), SLOT)
        return cost + Cost(each * length, memory + 1.2e7 + 6e3 * min(labels, MOST_LABELS), 1e-4)


class MixerState(State[Forecast]):
    position = 0
    labels = 0  # a bound on the codes so far
    judged_at = 0  # the position of the last review, and the network's whole gain until then
    gained = 0.0
    # The corrector is one of these, once it has joined. Asleep, it is shared with copies.
    awake: Corrector | None = None
    asleep: Corrector | None = None
    recent: Codes = np.empty(0, np.int32)  # the end of the run
    learns = True

    def __init__(self, backoff: BackoffState, due: int) -> None:
        self.backoff = backoff
        self.due = due  # the next review is at the first block's end from here on

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        self.labels = self._labels_with(stream)
        logs, done, work = np.empty(len(stream)), 0, None
        while done < len(stream):
            piece, ends = self._next_piece(stream[done:])
            span = slice(done, done + len(piece))
            piece_tick = portion(tick, span.start / len(stream), span.stop / len(stream))
            if self.awake is None:
                logs[span] = self.backoff.advance(piece, piece_tick)
            else:
                if len(ends):
                    work = work or self.awake.start_learning(self.labels)
                learning = (ends, work) if work and len(ends) else None
                logs[span] = self.awake.advance(
                    self.backoff, self.recent, piece, self.labels, learning
                )
                if not self.learns:
                    self.awake.pending = ()
            done, self.position = span.stop, self.position + len(piece)
            self.recent = _end_of_run(self.recent, piece)
            if len(ends) and self.position >= self.due:
                self._review()
                work = None
            piece_tick(1.0)
        return logs

    def _labels_with(self, stream: Codes) -> int:
        return max(self.labels, int(stream.max(initial=-1)) + 1)

    def _pending(self) -> int:
        """Without a corrector, a block ends wherever one may."""
        return sum(map(len, self.awake.pending)) if self.awake else BLOCK

    def _next_piece(self, stream: Codes) -> tuple[Codes, Integers]:
        """Whole blocks up to the next review and their ends, or entries in which none ends."""
        ahead = self.due - self.position - 1
        if self.awake is None and (ahead > 0 or not self.learns):
            return stream[:ahead] if self.learns else stream, _NO_ENDS
        piece = np.array(stream[:_AT_ONCE])
        ends = block_ends(piece, len(self.recent), self._pending()) if self.learns else _NO_ENDS
        if len(ends) == 0:
            return piece, ends
        ends = ends[: ends.searchsorted(ahead, "right") + 1]
        return piece[: ends[-1]], ends

    def _review(self) -> None:
        self.due = self.position + min(max(self.position // 4, _TRIAL), _LONGEST_TRIAL)
        if self.awake is None:
            self.awake, self.asleep = (
                self.asleep.copy() if self.asleep else Corrector.untrained(),
                None,
            )
        else:
            before, self.gained = self.gained, float(self.awake.network.tally[GAIN])
            self.awake.prune()
            if self.gained - before < _LEAST_GAIN * (self.position - self.judged_at):
                self.awake, self.asleep, self.due = None, self.awake, _SLEEP * self.position
        self.judged_at = self.position

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        room, corrector = room_in_block(len(self.recent), self._pending()), self.awake
        if corrector is None:
            room = max(room, self.due - self.position - 1)
            if len(stream) <= room or np.diff(stops, prepend=0).max() <= room:
                return self.backoff.branch(stream, stops, forecasts, tick)
            return branch_in_groups(
                self, stream, stops, forecasts, tick, self.backoff.branch, longest=room
            )
        labels = self._labels_with(stream)

        def at_once(stream: Codes, stops: Integers, forecasts: bool, _tick: Tick) -> Branches:
            return corrector.branch(self.backoff, self.recent, labels, stream, stops, forecasts)

        return branch_in_groups(
            self, stream, stops, forecasts, tick, at_once, longest=room, group=2 * _AT_ONCE
        )

    def predict(self) -> Forecast:
        forecast = self.backoff.predict()
        if self.awake:
            self.awake.correct(forecast.rows, self.recent, self.labels)
        return forecast

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.backoff, twin.awake = self.backoff.copy(), self.awake and self.awake.copy()
        return twin

    def rollout_copy(self) -> Self:
        """It goes on counting, but its network stays as it is."""
        twin = self.copy()
        twin.learns = False
        return twin

    def dump(self) -> Arrays:
        corrector = self.awake or self.asleep
        own = {
            "counters": np.array([self.position, self.due, self.judged_at, self.labels]),
            "gained": np.array([self.gained]),
            "awake": np.array([int(self.awake is not None)]),
            "recent": self.recent,
        }
        learned = filed_under("corrector/", corrector.dump() if corrector else {})
        return filed_under("backoff/", self.backoff.dump()) | learned | own


def _end_of_run(recent: Codes, piece: Codes) -> Codes:
    joined = np.concatenate((recent, piece[-WINDOW:]))[-WINDOW:]
    breaks = (joined == BREAK).nonzero()[0]
    return joined[breaks[-1] + 1 :] if len(breaks) else joined
