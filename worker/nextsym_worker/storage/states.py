"""The states behind `keep` and `after`.

A state is stored as a snapshot of the model, or as the name of a snapshot and a short tail of
its stream to replay on it. So a small step writes a few hundred bytes, however large the model is.
Each process also holds the states that it has lately used, ready to run.
"""

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isqrt
from threading import Lock

import numpy as np

from nextsym.core.compilation import CODE_STAMP
from nextsym.data.stream import Arrays, Stream
from nextsym.inference.learned import Learned
from nextsym.io.packing import as_array
from nextsym.schemas.specs import Label
from nextsym_worker.problems import ProblemType, Refusal, Unreachable
from nextsym_worker.settings import MIB, Settings, variable
from nextsym_worker.storage.footprint import footprint
from nextsym_worker.storage.shared import renewal_interval
from nextsym_worker.storage.store import FAVOURED_USES, MemoryStore, Store, size_of

_LONGEST_REPLAY_SECONDS = 0.25
_QUICK_STEP_SECONDS = 1e-3  # too short to have allocated much
_ANCESTORS = 8  # another process has usually seen one of these
_LOADING_LOCKS = 64


@dataclass(frozen=True, slots=True)
class _Lineage:
    """How to rebuild a state."""

    snapshot: str
    snapshot_bytes: int
    tail: Stream = field(default_factory=lambda: np.empty(0, np.int32))
    replay_seconds: float = 0.0
    ancestors: tuple[tuple[str, int], ...] = ()  # keys and the lengths of their tails, newest first
    labels: tuple[Label, ...] = ()  # that the tail added to an open alphabet

    def extended(
        self, parent: str, added: Stream, labels: Sequence[Label], seconds: float
    ) -> "_Lineage":
        return _Lineage(
            self.snapshot,
            self.snapshot_bytes,
            np.concatenate((self.tail, added)) if len(self.tail) else added,
            self.replay_seconds + seconds,
            ((parent, len(self.tail)), *self.ancestors[: _ANCESTORS - 1]),
            (*self.labels, *labels),
        )

    def is_short(self) -> bool:
        """Tails of up to T codes and snapshots of S bytes write 2T + S/T bytes a step."""
        quick = self.replay_seconds <= _LONGEST_REPLAY_SECONDS
        return quick and self.tail.nbytes // 4 <= isqrt(self.snapshot_bytes // 2)

    def dump(self) -> Arrays:
        about = self.snapshot, self.snapshot_bytes, self.replay_seconds, self.ancestors, self.labels
        return {"lineage": as_array(json.dumps(about).encode()), "tail": self.tail}

    @classmethod
    def load(cls, arrays: Arrays) -> "_Lineage":
        snapshot, size, seconds, ancestors, labels = json.loads(arrays["lineage"].tobytes())
        return cls(
            snapshot, size, arrays["tail"], seconds, tuple(map(tuple, ancestors)), tuple(labels)
        )


@dataclass(slots=True)
class OpenState:
    """A state in this process."""

    key: str
    learned: Learned
    lineage: _Lineage
    bytes: int  # that it holds
    renewed: float = -np.inf
    uses: int = 0
    reported_uses: int = 0


class States:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._store = store
        self._settings = settings
        self._interval = renewal_interval(settings)
        # Each is charged in full, although states share most of their memory with their snapshot.
        self._open: MemoryStore[OpenState] = MemoryStore(
            settings.state_bytes, settings.state_seconds, lambda state: state.bytes, any_size=True
        )
        self._loading = [Lock() for _ in range(_LOADING_LOCKS)]

    def at_hand(self, caller: str, state_id: str) -> OpenState | None:
        """The state, if using it needs no call to the store. It never blocks."""
        state = self._open.get(_key(caller, state_id))
        if state is None or time.monotonic() - state.renewed > self._interval:
            return None
        if state.uses + 1 >= max(FAVOURED_USES, 2 * state.reported_uses):
            return None
        return self._used(state)

    def open(self, caller: str, state_id: str) -> OpenState:
        key = _key(caller, state_id)
        state = self._used(self._open.get(key) or self._load(key))
        uses, now = state.uses, time.monotonic()
        try:
            if not self._store.renew([key, state.lineage.snapshot], uses - state.reported_uses):
                self._open.discard(key)
                raise self._lost()
        except Unreachable:
            pass  # a state never changes, so this copy is still right
        state.reported_uses, state.renewed = uses, now
        return state

    def keep(
        self, caller: str, learned: Learned, parent: OpenState | None, added: Stream, seconds: float
    ) -> str:
        """Store a state that took `seconds` to learn `added` after `parent`. Returns its id."""
        state_id, now = secrets.token_urlsafe(18), time.monotonic()
        key = _key(caller, state_id)
        lineage, encoding = None, learned.setup.encoding
        labels: Sequence[Label] = ()
        if parent and encoding.keeps_codes(older := parent.learned.setup.encoding):
            labels = [] if encoding is older else encoding.given[len(older.given) :]
            lineage = parent.lineage.extended(parent.key, added, labels, seconds)
        if lineage is None or not self._store_tail(key, lineage):
            lineage = self._store_snapshot(key, learned)
        if parent:
            self._passed(parent)
        # Measuring would slow a stream's steps, and a quick one leaves the size much as it was.
        is_alike = len(lineage.tail) and not labels and seconds < _QUICK_STEP_SECONDS
        size = parent.bytes + added.nbytes if parent and is_alike else footprint(learned)
        self._open.put(key, OpenState(key, learned, lineage, size, renewed=now))
        return state_id

    def _store_tail(self, key: str, lineage: _Lineage) -> bool:
        return (
            lineage.is_short()
            and self._store.put(key, lineage.dump())
            and self._store.renew([lineage.snapshot])
        )

    def _store_snapshot(self, key: str, learned: Learned) -> _Lineage:
        arrays = learned.dump()
        size = size_of(arrays)
        if not self._store.put(key, arrays):
            cause = f"The state takes {size / MIB:.3g} MiB, over half of the budget for states "
            cause += f"({variable('state_bytes')})."
            raise Refusal(
                ProblemType.OVER_LIMIT, "keep", cause, "Use less data or a smaller model."
            )
        return _Lineage(key, size)

    def _used(self, state: OpenState) -> OpenState:
        state.uses += 1
        self._open.renew([state.key], 1)
        self._open.renew([state.lineage.snapshot])
        return state

    def _passed(self, state: OpenState) -> None:
        """A stream has moved on from this state, so it is seldom wanted again."""
        if state.key != state.lineage.snapshot and state.uses < FAVOURED_USES:
            self._open.discard(state.key)

    def _load(self, key: str) -> OpenState:
        # Requests that arrive together for a large state wait for one reading of it.
        with self._loading[hash(key) % _LOADING_LOCKS]:
            if state := self._open.get(key):
                return state
            arrays = self._store.get(key)
            if arrays is None:
                raise self._lost()
            if "lineage" not in arrays:
                return self._hold(key, Learned.load(arrays), _Lineage(key, size_of(arrays)))
        return self._replay(key, _Lineage.load(arrays))

    def _replay(self, key: str, lineage: _Lineage) -> OpenState:
        held = ((self._open.get(ancestor), done) for ancestor, done in lineage.ancestors)
        start, done = next((pair for pair in held if pair[0]), (None, 0))
        start = start or self._load(lineage.snapshot)
        encoding = start.learned.setup.encoding
        grown = encoding.including(lineage.labels) if lineage.labels else encoding
        learned = start.learned.replayed(lineage.tail[done:], grown)
        self._passed(start)
        return self._hold(key, learned, lineage)

    def _hold(self, key: str, learned: Learned, lineage: _Lineage) -> OpenState:
        state = OpenState(key, learned, lineage, footprint(learned))
        self._open.put(key, state)
        return state

    def _lost(self) -> Refusal:
        cause = "This state is unknown or gone. States last until they go unused for "
        cause += f"{self._settings.state_seconds:g} s, or their room is needed."
        fix = "Send all the data again, with `keep` and without `after`."
        return Refusal(ProblemType.STATE_LOST, "after", cause, fix)


def _key(caller: str, state_id: str) -> str:
    return f"{caller}:{CODE_STAMP}.{state_id}"
