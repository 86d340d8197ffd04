"""A request as the engine gets it, the ways it can come back, and the watch on its progress."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import inf
from threading import Event, Lock
from typing import NamedTuple
from weakref import WeakValueDictionary

from nextsym.core.contract import Cost
from nextsym.limits import Limits
from nextsym.schemas.results import Answer
from nextsym_worker.settings import MIB

# Seconds and bytes to parse and encode a body: for any byte, and for those that mark an item, an
# end of a string and a list.
_PARSING = {b"": (1e-8, 4), b",": (1e-7, 50), b'"': (2e-7, 20), b"[": (1.2e-6, 150)}


class Target(NamedTuple):
    """The named model that a request changes, and what makes that happen only once."""

    name: str
    receipt: str  # the id under which the change is recorded
    digest: str  # of the request, if the caller chose that id, and otherwise empty


class Estimate(NamedTuple):
    """What a submission needs as a job."""

    seconds: float
    bytes: int


class Submission(NamedTuple):
    """A request as it arrived."""

    kind: str
    caller: str
    body: bytes
    target: Target | None = None

    def parsing(self) -> Estimate:
        marks = [(self.body.count(mark), *cost) for mark, cost in _PARSING.items()]
        return Estimate(sum(n * s for n, s, _ in marks), sum(n * size for n, _, size in marks))

    def estimate(self, cost: Cost) -> Estimate:
        parsing = self.parsing()
        return Estimate(cost.seconds + parsing.seconds, int(cost.bytes) + parsing.bytes)

    def within(self, limits: Limits) -> Limits:
        """A large parsed body takes its share of the job's memory."""
        if len(self.body) <= MIB:
            return limits
        return replace(limits, memory_bytes=max(limits.memory_bytes - self.parsing().bytes, 0))


class Done(NamedTuple):
    result: bytes  # JSON
    cache: str  # what the cache gave: "answer", "prefix" or "miss", or "unused"


class Stopped(Exception):
    """The work was told to stop."""


class NeedsJob(Exception):
    """The work is not for an inline attempt, which has changed nothing."""

    def __init__(self, seconds: float, memory_bytes: float) -> None:
        self.cost = Cost(seconds, memory_bytes, 0)


class Watch:
    """The tick of one run: it records progress, and raises to stop the work."""

    def __init__(self, seconds: float, late: Exception, job_id: str | None = None) -> None:
        self.job_id = job_id
        self.progress = 0.0
        self.stopped = Event()
        self._deadline = time.monotonic() + seconds
        self.late = late

    def __call__(self, fraction: float) -> None:
        self.progress = min(max(self.progress, fraction), 1.0)
        if self.stopped.is_set():
            raise Stopped
        if time.monotonic() > self._deadline:
            raise self.late

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """A job's clock stands still. An inline attempt's never does."""
        left = self._deadline - time.monotonic()
        if self.job_id:
            self._deadline = inf
        try:
            yield
        finally:
            self._deadline = min(self._deadline, time.monotonic() + left)


class Locks:
    """A lock for each key. Whoever waits for one can still be stopped."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._guard = Lock()

    @contextmanager
    def holding(self, key: str, watch: Watch) -> Iterator[None]:
        with self._guard:
            lock = self._locks.setdefault(key, Lock())
        while not lock.acquire(timeout=0.25):
            watch(0)
        try:
            yield
        finally:
            lock.release()


def as_json(result: Answer) -> bytes:
    return result.__pydantic_serializer__.to_json(result)
