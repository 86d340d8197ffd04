"""The mixer's state: back-off from the start, and a `Corrector` while that is worth its time.

The corrector joins once there are data to learn from. At a *review* it goes to sleep if it has
failed its `trial`, and is tried again when the position has grown fourfold.

While the data are a modest number of short runs, one pass teaches the network too little. So each
time that they double it *rehearses*: it keeps its weights, drops its counts and learns them again.
It then goes on from halfway between the old weights and the new, which overfit less.
"""

import copy
import sys
from typing import Self

import numpy as np

from nextsym.core.contract import Branches, State, Tick, no_tick, portion
from nextsym.core.forecast import Forecast
from nextsym.data.stream import (
    BREAK,
    Arrays,
    Codes,
    Floats,
    Integers,
    Tape,
    arrays_under,
    filed_under,
)
from nextsym.models.counts.backoff import BackoffState
from nextsym.models.mixer.blocks import BLOCK, block_ends, end_of_run, room_in_block
from nextsym.models.mixer.contexts import WINDOW
from nextsym.models.mixer.corrector import Corrector
from nextsym.models.mixer.network import GAIN
from nextsym.models.mixer.trial import Rivals, Trial
from nextsym.models.mixer.weights import halfway, untrained
from nextsym.models.mixture.branches import branch_in_groups

REHEARSES_UNTIL = 20_000
_TRIAL, _LONGEST_TRIAL = 7000, 32768  # entries
_SLEEP = 4
_AT_ONCE = 512  # examples, which take 5 kB each
_NO_ENDS = np.empty(0, np.int64)


def has_short_runs(entries: int, breaks: int) -> bool:
    return breaks * WINDOW >= entries


class MixerState(State[Forecast]):
    position = rehearsed = 0
    labels = 0  # a bound on the codes so far
    corrector: Corrector | None = None  # asleep, it is shared with copies
    trial = Trial(())
    is_awake = False
    recent: Codes = np.empty(0, np.int32)  # the end of the run
    tape = Tape()  # all the data, for as long as it may rehearse
    learns = True

    def __init__(self, backoff: BackoffState, rivals: Rivals, due: int) -> None:
        self.backoff = backoff
        self.rivals = rivals
        self.due = due  # the next review is at the first block's end from here on

    @property
    def awake(self) -> Corrector | None:
        return self.corrector if self.is_awake else None

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        self.labels = self._labels_with(stream)
        logs, done, work = np.empty(len(stream)), 0, None
        while done < len(stream):
            piece, ends = self._next_piece(stream[done:])
            span = slice(done, done + len(piece))
            piece_tick = portion(tick, span.start / len(stream), span.stop / len(stream))
            if corrector := self.awake:
                if len(ends):
                    work = work or corrector.start_learning(self.labels)
                learning = (ends, work) if work and len(ends) else None
                found = corrector.advance(self.backoff, self.recent, piece, self.labels, learning)
                if self.learns:
                    self.trial = self.trial.extended(piece, found)
                else:
                    corrector.pending = ()
            else:
                found = self.backoff.advance(piece, piece_tick)
            logs[span], done, self.position = found, span.stop, self.position + len(piece)
            self.recent = end_of_run(self.recent, piece)
            self.tape = self.tape.extended(piece) if self.position <= REHEARSES_UNTIL else Tape()
            if len(ends) and self.position >= self.due:
                self._review(portion(piece_tick, 1, 1))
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
        ahead = self.due - self.position - 1 if self.learns else len(stream)
        if not self.is_awake and ahead > 0:
            return stream[:ahead], _NO_ENDS
        piece = np.array(stream[:_AT_ONCE])
        ends = block_ends(piece, len(self.recent), self._pending()) if self.learns else _NO_ENDS
        if len(ends) == 0:
            return piece, ends
        ends = ends[: ends.searchsorted(ahead, "right") + 1]
        return piece[: ends[-1]], ends

    def _review(self, tick: Tick) -> None:
        position, corrector = self.position, self.corrector
        self.due = position + min(position, max(position // 4, _TRIAL), _LONGEST_TRIAL)
        if corrector is None:
            corrector, self.trial = Corrector.around(untrained()), self.rivals.first_trial()
        elif not self.is_awake:
            corrector = corrector.copy()
        elif len(self.trial.codes) >= _TRIAL:
            corrector.prune()
            rivals, gained = self.rivals.count(self.backoff), corrector.network.tally[GAIN]
            passed, self.trial = self.trial.judged(rivals, gained, corrector.clock)
            if not passed:
                self.is_awake, self.due = False, _SLEEP * position
                return
        data = self.tape.read()
        if position >= 2 * self.rehearsed and has_short_runs(position, int((data == BREAK).sum())):
            corrector, self.rehearsed = self._rehearse(corrector, data, tick), position
        self.corrector, self.is_awake = corrector, True

    def _rehearse(self, corrector: Corrector, data: Codes, tick: Tick) -> Corrector:
        again, fresh = (
            MixerState(self.backoff.model.start(), self.rivals, sys.maxsize),
            Corrector.around(corrector.network),
        )
        again.corrector, again.is_awake = fresh, True
        again.advance(data, tick)
        fresh.network = halfway(corrector.network, fresh.network)
        return fresh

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
            self, stream, stops, forecasts, tick, at_once, longest=room, group=4 * _AT_ONCE
        )

    def predict(self) -> Forecast:
        forecast = self.backoff.predict()
        if corrector := self.awake:
            corrector.correct(forecast.rows, self.recent, self.labels)
        return forecast

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.backoff = self.backoff.copy()
        if corrector := self.awake:
            twin.corrector = corrector.copy()
        return twin

    def rollout_copy(self) -> Self:
        """It goes on counting, but its network stays as it is."""
        twin = self.copy()
        twin.learns = False
        return twin

    def dump(self) -> Arrays:
        counters = np.array([self.position, self.due, self.rehearsed, self.labels, self.is_awake])
        arrays = {"counters": counters, "recent": self.recent, "tape": self.tape.read()}
        if self.corrector:
            arrays |= filed_under("corrector/", self.corrector.dump())
            arrays |= filed_under("trial/", self.trial.dump())
        return arrays | filed_under("backoff/", self.backoff.dump())

    def restore(self, arrays: Arrays) -> None:
        """Take back all that was dumped apart from back-off."""
        self.position, self.due, self.rehearsed, self.labels, is_awake = arrays["counters"].tolist()
        self.recent, self.tape = arrays["recent"].copy(), Tape.of(arrays["tape"].copy())
        if learned := arrays_under("corrector/", arrays):
            self.corrector, self.is_awake = Corrector.load(learned), bool(is_awake)
            self.trial = self.rivals.load_trial(arrays_under("trial/", arrays))
