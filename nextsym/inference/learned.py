"""All that has been learned from a stream, and all that is needed to continue from it."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nextsym.core.contract import BadObservation, State, Tick, no_tick, portion, spans
from nextsym.data.encoding import Encoding
from nextsym.data.stream import (
    BREAK,
    Arrays,
    Floats,
    Integers,
    Shape,
    Stream,
    Tape,
    arrays_under,
    filed_under,
    insert_breaks,
    marks,
)
from nextsym.inference.run_record import UNRANKED_RUNS, RunRecord
from nextsym.inference.setup import Setup
from nextsym.models.ends import Ends, EndsState

ENDS = Ends()
_RANKED_AT_ONCE = 1 << 16


@dataclass(slots=True)
class Learned:
    """Others may be reading it: advance a copy."""

    setup: Setup[Any]
    state: State[Any]
    tape: Tape = field(default_factory=Tape)  # the whole stream
    breaks: int = 0
    ends: EndsState | None = None  # from the first break on, unless the runs are said to be cut
    record: RunRecord = field(default_factory=RunRecord)
    shape: Shape | None = None  # of the tape, once it has been worked out
    _closed: "Learned | None" = None

    @classmethod
    def start(cls, setup: Setup[Any]) -> "Learned":
        return cls(setup, setup.model.start(), ends=ENDS.start() if setup.ends is True else None)

    @property
    def run_is_empty(self) -> bool:
        """Whether the current run holds nothing, so that beginning a new one adds no break."""
        return not self.tape.pieces or bool(marks(self.tape.pieces[-1][-1:])[0] == BREAK)

    @property
    def ending(self) -> EndsState | None:
        """Where runs end, if they are taken as finished."""
        ends = self.ends
        return ends if ends and (self.setup.ends is True or ends.are_finished()) else None

    def measured(self) -> Shape:
        if self.shape is None:
            self.shape = Shape.of(self.tape.read(), self.setup.encoding.size)
        return self.shape

    def copy(self) -> "Learned":
        ends = self.ends and self.ends.copy()
        state = self.state.copy()
        return Learned(self.setup, state, self.tape, self.breaks, ends, self.record, self.shape)

    def closed(self) -> "Learned":
        """After a break. It is remembered, since upkeep waits for one and many may ask."""
        if self._closed is None:
            stream = insert_breaks(self.tape.pieces[-1][:0], 0)
            self._closed = self.replayed(stream, self.setup.encoding)
        return self._closed

    def under(self, setup: Setup[Any], tick: Tick = no_tick) -> "Learned":
        """A copy for an alphabet that may have grown. Unless it is open, all is learned again."""
        if setup.encoding.keeps_codes(self.setup.encoding):
            twin = self.copy()
            twin.setup = setup
            return twin
        again = Learned.start(setup)
        again.absorb(setup.encoding.recoded(self.tape.read(), self.setup.encoding), tick)
        return again

    def replayed(self, stream: Stream, encoding: Encoding, tick: Tick = no_tick) -> "Learned":
        """A copy that has learned what a task added: its `stream`, under its encoding."""
        twin = self.under(self.setup.grown(encoding), portion(tick, 0, 0.5))
        twin.absorb(stream, portion(tick, 0.5, 1))
        before = encoding.reshaped(self.measured(), self.setup.encoding)
        twin.shape = before + Shape.of(stream, encoding.size)
        return twin

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> None:
        """Learn the stream. Only runs that may be ranked need each symbol's probability."""
        breaks, first = self._breaks_in(stream), len(stream)
        if self.setup.ranks_runs and self.breaks + len(breaks) >= UNRANKED_RUNS:
            unranked = max(UNRANKED_RUNS - self.breaks, 0)
            first, breaks = breaks[unranked - 1] + 1 if unranked else 0, breaks[:unranked]
        middle = first / max(len(stream), 1)
        if first:
            self.state.absorb(stream[:first], portion(tick, 0, middle))
            if ends := self._ends_for(breaks):
                ends.absorb(stream[:first], portion(tick, middle, middle))
            self._record(stream[:first], breaks)
        if first == len(stream):
            return
        ranked = stream[first:]
        for span, span_tick in spans(len(ranked), _RANKED_AT_ONCE, portion(tick, middle, 1)):
            try:
                self.advance(ranked[span], span_tick)
            except BadObservation as error:
                error.index += first + span.start
                raise

    def advance(self, stream: Stream, tick: Tick = no_tick) -> tuple[Floats, Floats | None]:
        """Learn a stream that is not empty. Returns the log probabilities of its observations,
        and those of the run going on or stopping at each entry.

        Unless runs are being ranked already, it may hold a break only at its end.
        """
        breaks = self._breaks_in(stream)
        logs, ending = self.state.advance(stream, tick), None
        if ends := self._ends_for(breaks):
            ending = ends.advance(stream, portion(tick, 1, 1))
        if self.setup.ranks_runs and self.breaks >= UNRANKED_RUNS:
            if not self.record.labels:
                self.record = RunRecord.after(self.tape.read(), self.setup.model.is_open)
            self.record = self.record.extended(logs, ending, stream, breaks)
        self._record(stream, breaks)
        return logs, ending

    def _breaks_in(self, stream: Stream) -> Integers:
        breaks: Integers = (marks(stream) == BREAK).nonzero()[0]
        return breaks

    def _ends_for(self, breaks: Integers) -> EndsState | None:
        if self.ends is None and len(breaks) and self.setup.ends == "auto":
            self.ends = ENDS.start()
            self.ends.absorb(self.tape.read())
        return self.ends

    def _record(self, stream: Stream, breaks: Integers) -> None:
        self.tape, self.shape, self._closed = self.tape.extended(stream), None, None
        self.breaks += len(breaks)

    def arrays(self) -> Arrays:
        """What the setup and the stream do not say. Large ones share memory with the state."""
        arrays = filed_under("state/", self.state.dump()) | filed_under("runs/", self.record.dump())
        return arrays | filed_under("ends/", self.ends.dump()) if self.ends else arrays

    @classmethod
    def restored(cls, setup: Setup[Any], stream: Stream, arrays: Arrays) -> "Learned":
        state, ends = (
            setup.model.load(arrays_under("state/", arrays)),
            arrays_under("ends/", arrays),
        )
        breaks = int(np.count_nonzero(marks(stream) == BREAK))
        record = RunRecord.load(arrays_under("runs/", arrays))
        return cls(setup, state, Tape.of(stream), breaks, ENDS.load(ends) if ends else None, record)

    def dump(self) -> Arrays:
        header = np.frombuffer(json.dumps(self.setup.described()).encode(), np.uint8)
        return {"header": header, "stream": self.tape.read(), **self.arrays()}

    @classmethod
    def load(cls, arrays: Arrays) -> "Learned":
        setup = Setup.load(json.loads(arrays["header"].tobytes()))
        return cls.restored(setup, arrays["stream"], arrays)
