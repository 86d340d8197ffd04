"""An engine in a child process, for work that would hold the API's interpreter lock.

Parsing a large body holds that lock from start to end, and a job's Python would take it at every
turn of the event loop. The child dies with its parent, and is started again if it dies alone.
"""

import multiprocessing
import os
import secrets
import shutil
import signal
import tempfile
from contextlib import suppress
from dataclasses import fields
from multiprocessing.managers import BaseManager, BaseProxy
from multiprocessing.process import BaseProcess
from threading import Event, Lock, Thread, get_ident
from typing import Any

from nextsym.errors import RequestError
from nextsym_worker.engine import Done, Engine, Estimate, Stopped, Submission
from nextsym_worker.logs import configure_logs, log_fault
from nextsym_worker.problems import Refusal, internal_error
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores

_PIECE_BYTES = 256 << 10


class EngineDied(Exception):
    """The child ended in the middle of a call."""


class _Child(BaseManager):
    """Serves the engine to the parent."""


class _Parent(BaseManager):
    """Serves the parent's stores to the child, where there is no Redis."""


class _Remote:
    """The child's side."""

    def __init__(self, settings: Settings, parent_address: str | None) -> None:
        if parent_address is None:
            stores = Stores.open(settings)
        else:
            _Parent.register("store")
            parent: Any = _Parent(parent_address)
            parent.connect()
            stores = Stores(*(parent.store(field.name) for field in fields(Stores)))
        self._engine = Engine(settings, stores, runs_jobs=parent_address is not None)
        self._pieces: dict[int, list[bytes]] = {}  # by thread: each of the parent's has its own

    def pid(self) -> int:
        return os.getpid()

    def receive(self, piece: bytes) -> None:
        self._pieces.setdefault(get_ident(), []).append(piece)

    def call(
        self, method: str, arguments: tuple[object, ...], submission: Submission | None
    ) -> object:
        """A submission, if any, is the last argument. It holds the last piece of its body."""
        try:
            if submission:
                body = b"".join([*self._pieces.pop(get_ident(), ()), submission.body])
                arguments += (submission._replace(body=body),)
            return getattr(self._engine, method)(*arguments)
        except (Refusal, RequestError, Stopped):
            raise
        except Exception:
            log_fault("engine failed")  # here, since a stack does not cross to the parent
            raise internal_error() from None


_Child.register("Remote", _Remote)


def _prepare_child(log_level: str, sockets: str) -> None:
    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        shutil.rmtree(sockets, ignore_errors=True)
        os._exit(0)

    configure_logs(log_level)
    # A signal to the whole group must leave the parent time to finish its jobs.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    Thread(target=exit_with_parent, daemon=True).start()


def _share(stores: Stores, address: str) -> Any:
    """Serve the stores until the listener that this returns is closed."""

    class Manager(BaseManager):
        """A registry belongs to its class, and a process may hold several services."""

    def accept() -> None:
        # `serve_forever` would mark the whole process as a manager's, and never lets go.
        with suppress(OSError):
            while connection := listener.accept():
                Thread(target=server.handle_request, args=(connection,), daemon=True).start()

    Manager.register("store", lambda name: getattr(stores, name))
    server: Any = Manager(address).get_server()
    server.stop_event, listener = Event(), server.listener
    Thread(target=accept, daemon=True).start()
    return listener


def _sent_ahead(remote: Any, submission: Submission) -> Submission:
    """Send all but the end of the body in pieces: pickling it whole would hold the lock."""
    *starts, last = range(0, len(submission.body) + 1, _PIECE_BYTES)
    for start in starts:
        remote.receive(submission.body[start : start + _PIECE_BYTES])
    return submission._replace(body=submission.body[last:])


class EngineProcess:
    """The parent's side. Every call blocks, and the first one starts the child."""

    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings = settings
        self._sockets = tempfile.mkdtemp(prefix="nextsym-")
        self._address = None if settings.redis_url else f"{self._sockets}/parent"
        self._listener = self._address and _share(stores, self._address)
        self._starting = Lock()
        self._child: Any = None
        self._process: BaseProcess | None = None
        self._remote: BaseProxy | None = None
        self._is_closed = False

    def attempt(self, submission: Submission) -> Done | Estimate:
        outcome: Done | Estimate = self._call("attempt", submission=submission)
        return outcome

    def run(self, job_id: str, submission: Submission) -> Done:
        done: Done = self._call("run", job_id, submission=submission)
        return done

    def progress(self, job_id: str) -> float:
        return float(self._call("progress", job_id))

    def stop(self, job_id: str) -> None:
        self._call("stop", job_id)

    def warm_up(self) -> None:
        self._call("warm_up")

    def cache_bytes(self) -> int:
        return int(self._call("cache_bytes")) if self._remote else 0

    def close(self) -> None:
        with self._starting:
            self._is_closed = True
            self._kill_child()
        if self._listener:
            self._listener.close()
        shutil.rmtree(self._sockets, ignore_errors=True)

    def _call(self, method: str, *arguments: object, submission: Submission | None = None) -> Any:
        remote = None
        try:
            remote = self._connected()
            return remote.call(method, arguments, submission and _sent_ahead(remote, submission))
        except (EOFError, OSError) as error:
            with self._starting:
                if self._remote is remote:
                    self._kill_child()
            raise EngineDied from error

    def _connected(self) -> Any:
        with self._starting:
            if self._is_closed:
                raise EngineDied
            if not (self._process and self._process.is_alive()):
                # Connections are remembered by address, so each child needs a new one.
                address = f"{self._sockets}/{secrets.token_hex(4)}"
                self._child = _Child(address, ctx=multiprocessing.get_context("spawn"))
                self._child.start(_prepare_child, (self._settings.log_level, self._sockets))
                remote = self._child.Remote(self._settings, self._address)
                children = {child.pid: child for child in multiprocessing.active_children()}
                self._remote, self._process = remote, children.get(remote.pid())
            return self._remote

    def _kill_child(self) -> None:
        """Only ours: an application that mounts the service may have children of its own."""
        if self._process:
            self._process.kill()
            self._process.join()
        self._remote = self._process = None
