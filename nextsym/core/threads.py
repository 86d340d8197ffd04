"""How one request uses idle cores.

The process counts its threads that are computing. Work that `side_by_side` is given is done by the
caller, from the front, and by borrowed threads, from the back. A thread is borrowed only while the
count is under the request's `threads`, and one stands aside at its next tick when other requests
push the count over that. A request always keeps one thread, and nobody waits for a job that has
not begun, so calls may nest.

Jobs are cut by the work alone and their results are kept in order. The clock and the number of
threads decide only who does them.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from threading import Condition, Lock
from time import perf_counter, thread_time
from typing import Any, Generic, TypeVar

from nextsym.core.contract import Tick, equal_portions, no_tick

Item = TypeVar("Item")
Result = TypeVar("Result")

# Shorter jobs are mostly Python, so two threads would only take turns at the interpreter lock.
_WORTH_A_THREAD_SECONDS = 2e-4
_MOST_THREADS = 1024  # the pool starts one only when all that it has are taken


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Process:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A forked child has none of its parent's threads, and may have a lock that one held."""
        self.changed = Condition()  # guards every count in this module
        self.computing = 0
        self.pool = ThreadPoolExecutor(_MOST_THREADS, "nextsym")


_PROCESS = _Process()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_PROCESS.reset)


class _Request:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.computing = 0
        self.borrowed_seconds = 0.0

    def has_room(self) -> bool:
        return _PROCESS.computing < self.threads

    def count(self, change: int) -> None:
        with _PROCESS.changed:
            self.computing += change
            _PROCESS.computing += change
            if change < 0:
                _PROCESS.changed.notify_all()

    def is_crowding(self) -> bool:
        return _PROCESS.computing > self.threads and self.computing > 1

    def give_way(self) -> None:
        with _PROCESS.changed:
            if self.is_crowding():
                self.idle_until(lambda: self.has_room() or not self.computing)

    def idle_until(self, is_over: Callable[[], bool]) -> None:
        """Lend this thread's core meanwhile."""
        with _PROCESS.changed:
            self.count(-1)
            try:
                _PROCESS.changed.wait_for(is_over)
            finally:
                self.count(1)


_REQUEST: ContextVar[_Request | None] = ContextVar("request", default=None)


@contextmanager
def computing(threads: int | None = None) -> Iterator[None]:
    """Count this thread as busy, and let it borrow others. Inside another, it changes nothing."""
    if _REQUEST.get():
        yield
        return
    request = _Request(threads or usable_cores())
    token = _REQUEST.set(request)
    request.count(1)
    try:
        yield
    finally:
        request.count(-1)
        _REQUEST.reset(token)


def processor_seconds() -> float:
    """A clock of this thread's work and, inside `computing`, that of those it borrowed."""
    request = _REQUEST.get()
    return thread_time() + (request.borrowed_seconds if request else 0.0)


def in_turn(tick: Tick) -> Tick:
    """A tick for any thread. The given one is called by one at a time, and never goes back."""
    lock, furthest = Lock(), 0.0

    def ordered(fraction: float) -> None:
        nonlocal furthest
        with lock:
            furthest = max(furthest, fraction)
            tick(furthest)

    return tick if tick is no_tick else ordered


def side_by_side(
    work: Callable[[Item, Tick], Result],
    items: Sequence[Item],
    tick: Tick,
    *,
    are_long: bool = False,
    most: int = _MOST_THREADS,
) -> list[Result]:
    """What a loop over the items would return or raise, with at `most` so many under way.

    Unless the jobs are known to be long, no thread is borrowed until one has proved so.
    """
    request = _REQUEST.get()
    if request is None or min(request.threads, len(items), most) < 2:
        if tick is no_tick:
            return [work(item, tick) for item in items]
        return list(map(work, items, equal_portions(tick, len(items))))
    return _Jobs(request, work, items, tick, are_long, most).results()


class _Abandoned(Exception):
    """Ends a job that a loop would not have reached."""


class _Jobs(Generic[Item, Result]):
    def __init__(
        self,
        request: _Request,
        work: Callable[[Item, Tick], Result],
        items: Sequence[Item],
        tick: Tick,
        are_long: bool,
        most: int,
    ) -> None:
        self._request, self._work, self._items, self._tick = request, work, items, tick
        self._are_long, self._most = are_long, most
        self._pending = deque(range(len(items)))
        self._results: list[Any] = [None] * len(items)
        self._fractions = [0.0] * len(items)
        self._progress = 0.0  # their sum
        self._errors: dict[int, BaseException] = {}
        self._first_failed = len(items)
        self._helpers = 0
        self._is_asking = False  # for a thread that has yet to start

    def results(self) -> list[Result]:
        try:
            while (index := self._take(self._pending.popleft)) is not None:
                self._run(index, Exception)
            if self._helpers:
                self._request.idle_until(lambda: not self._helpers)
        except BaseException:  # such as Ctrl-C
            self._first_failed = -1
            raise
        if self._errors:
            raise self._errors[self._first_failed]
        return self._results

    def _take(self, pop: Callable[[], int]) -> int | None:
        with suppress(IndexError):
            while (index := pop()) > self._first_failed:
                pass
            return index
        return None

    def _run(self, index: int, caught: type[BaseException]) -> None:
        long_at = perf_counter() + _WORTH_A_THREAD_SECONDS

        def tick(fraction: float) -> None:
            if index > self._first_failed:
                raise _Abandoned
            if self._tick is not no_tick:
                with _PROCESS.changed:
                    self._progress += fraction - self._fractions[index]
                    self._fractions[index] = fraction
                self._tick(min(self._progress / len(self._items), 1.0))
            if self._request.is_crowding():
                self._request.give_way()
            elif self._pending and (self._are_long or perf_counter() > long_at):
                self._borrow()

        try:
            if self._are_long and self._pending:
                self._borrow()
            self._results[index] = self._work(self._items[index], tick)
            tick(1.0)
        except caught as error:
            with _PROCESS.changed:
                self._errors[index] = error
                self._first_failed = min(self._first_failed, index)

    def _has_room(self) -> bool:
        return self._request.has_room() and self._helpers + 1 < self._most

    def _borrow(self) -> None:
        if not self._is_asking and self._has_room():
            self._is_asking = True
            with suppress(RuntimeError):  # Python is exiting, or can start no more threads
                _PROCESS.pool.submit(copy_context().run, self._help)

    def _help(self) -> None:
        request, began = self._request, thread_time()
        with _PROCESS.changed:
            self._is_asking = False
            if not (self._pending and self._has_room()):
                return
            self._helpers += 1
            request.count(1)
        try:
            while (index := self._take(self._pending.pop)) is not None:
                self._run(index, BaseException)
        finally:
            with _PROCESS.changed:
                self._helpers -= 1
                request.borrowed_seconds += thread_time() - began
                request.count(-1)
