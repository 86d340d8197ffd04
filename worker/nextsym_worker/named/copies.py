"""Named models that are ready to run. All of this is disposable, since the log is the truth.

Every use reads the model's head. A copy that is behind it learns the entries that it lacks, from
a snapshot if that is nearer. If this would take long it is left to a job, and jobs are what write
snapshots. So a small update never writes one.
"""

from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

from nextsym.core.compilation import CODE_STAMP
from nextsym.core.contract import Tick
from nextsym.data.stream import Arrays
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan
from nextsym.inference.task import Task
from nextsym.io.packing import as_array
from nextsym.io.pieces import Piece
from nextsym.io.saved import extended
from nextsym.limits import Limits
from nextsym.schemas.requests import DataRequest
from nextsym_worker.named.log import Head, ModelLog, chained, no_model
from nextsym_worker.named.reading import UNLIMITED, current, pieces, whole
from nextsym_worker.problems import Unreachable
from nextsym_worker.settings import Settings
from nextsym_worker.storage.footprint import footprint
from nextsym_worker.storage.store import MemoryStore, Store
from nextsym_worker.submission import Locks, NeedsJob, Watch

# Seconds of learning: the most that an inline request makes up, and the least worth a snapshot.
_INLINE_LAG, _SNAPSHOT_LAG = 0.5, 0.25


class Copy(NamedTuple):
    head: Head
    text: str  # the head as it is stored
    learned: Learned

    @classmethod
    def of(cls, head: Head, learned: Learned) -> "Copy":
        return cls(head, head.dump(), learned)


class Copies:
    def __init__(self, settings: Settings, log: ModelLog, snapshots: Store) -> None:
        self._log = log
        self._snapshots = snapshots
        # However large a model is, it is held: the alternative is to learn it for each request.
        self._held: MemoryStore[Copy] = MemoryStore(
            settings.state_bytes,
            settings.state_seconds,
            lambda copy: footprint(copy.learned),
            any_size=True,
        )
        self._loading = Locks()

    async def at_hand(self, caller: str, name: str) -> Copy | None:
        """The model, if this process holds its current revision. It never blocks."""
        copy = self._used(_key(caller, name))
        return copy if copy and copy.text == await self._log.head_soon(caller, name) else None

    def open(self, caller: str, name: str, field: str, watch: Watch, tick: Tick) -> Copy:
        """The current revision. A refusal calls the name by `field`."""
        key = _key(caller, name)
        copy = self._used(key)
        if copy and copy.text == self._log.head(caller, name):
            return copy
        with watch.untimed(), self._loading.holding(key, watch):
            copy, head = self._held.get(key), current(self._log, caller, name, field)
            if _lag(copy and copy.head, head) > _SNAPSHOT_LAG:
                copy = self._nearer(key, copy, head)
                head = current(self._log, caller, name, field)  # a snapshot may have been newer
            if not watch.job_id and _lag(copy and copy.head, head) > _INLINE_LAG:
                raise NeedsJob(inf, head.memory_bytes)  # the request's own cost is not known yet
            copy = copy and self._caught_up(caller, name, copy, head, tick)
            if copy is None:
                head, saved = whole(self._log, caller, name, field)
                learned = saved.planned(UNLIMITED).run(tick=tick).learned
                assert learned
                copy = Copy.of(head, learned)
            self.hold(caller, name, copy)
            return copy

    def hold(self, caller: str, name: str, copy: Copy) -> None:
        self._held.put(_key(caller, name), copy)

    def share(self, caller: str, name: str, copy: Copy) -> None:
        """Write a snapshot, if other processes would otherwise have much to learn."""
        key = _key(caller, name)
        with suppress(Unreachable):
            shared = self._shared_head(key)
            if shared and not self._snapshots.renew([key, f"{key}/head"], 1):
                shared = None
            is_passed = shared and _leads_to(copy.head, shared)
            if not is_passed and _lag(shared, copy.head) > _SNAPSHOT_LAG:
                head = {"model_head": as_array(copy.text.encode())}
                if self._snapshots.put(key, copy.learned.dump() | head):
                    self._snapshots.put(f"{key}/head", head)

    def delete(self, caller: str, name: str) -> None:
        key = _key(caller, name)
        if not self._log.delete(caller, name):
            raise no_model("name")
        self._held.discard(key)
        with suppress(Unreachable):
            self._forget_snapshot(key)

    def _used(self, key: str) -> Copy | None:
        return self._held.get(key) if self._held.renew([key], 1) else None

    def _nearer(self, key: str, copy: Copy | None, head: Head) -> Copy | None:
        with suppress(Unreachable):
            shared = self._shared_head(key)
            if shared and shared.origin == head.origin:
                if max(head.seconds - shared.seconds, 0) >= _lag(copy and copy.head, head):
                    return copy
                if arrays := self._snapshots.get(key):
                    return Copy.of(_head_in(arrays), Learned.load(arrays))
                self._forget_snapshot(key)
        return copy

    def _caught_up(self, caller: str, name: str, copy: Copy, head: Head, tick: Tick) -> Copy | None:
        """None if the copy is not of an earlier revision of this very model."""
        if not _leads_to(copy.head, head):
            return None
        entries = self._log.entries(caller, name, copy.head.entries, head.entries)
        if chained(copy.head.checksum, entries) != head.checksum:
            return None
        if not entries:
            return Copy.of(head, copy.learned)
        return Copy.of(head, extended(copy.learned, Piece.joined(pieces(entries)), tick))

    def _shared_head(self, key: str) -> Head | None:
        arrays = self._snapshots.get(f"{key}/head")
        return _head_in(arrays) if arrays else None

    def _forget_snapshot(self, key: str) -> None:
        if self._shared_head(key):
            self._snapshots.put(f"{key}/head", {})
            self._snapshots.put(key, {})


def plan_using(request: DataRequest, limits: Limits, copy: Copy, field: str) -> Task[Any]:
    """The library knows a state only as `after`, so its refusals are given the right field."""
    try:
        return plan(request, limits, copy.learned)
    except InvalidRequest as error:
        if error.field != "after":
            raise
        raise InvalidRequest(field, error.cause.replace("state", "model"), error.fix) from None


def _key(caller: str, name: str) -> str:
    return f"{caller}:model.{CODE_STAMP}.{name}"


def _head_in(arrays: Arrays) -> Head:
    return Head.load(arrays["model_head"].tobytes().decode())


def _leads_to(earlier: Head, head: Head) -> bool:
    """As far as heads can tell. Only the entries between them prove it."""
    if earlier.entries == head.entries:
        return earlier.checksum == head.checksum
    is_same_model = earlier.origin == head.origin and earlier.created == head.created
    return is_same_model and earlier.entries < head.entries


def _lag(earlier: Head | None, head: Head) -> float:
    """The seconds of learning that it takes to reach the head."""
    if earlier is None or not _leads_to(earlier, head):
        return head.seconds
    return head.seconds - earlier.seconds if earlier.entries < head.entries else 0.0
