"""An engine in a child process, for work that would hold the API's interpreter lock.

Parsing a large body holds that lock from start to end, and a job's Python would take it at every
turn of the event loop. The child dies with its parent, and is started again if it dies alone or
freezes.
"""

import atexit
import logging
import multiprocessing
import os
import secrets
import shutil
import signal
import tempfile
from dataclasses import fields
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from threading import Lock, Thread
from typing import Any, NoReturn, cast

from nextsym.errors import RequestError
from nextsym_worker.engine import Engine
from nextsym_worker.logs import configure_logs, log, log_fault
from nextsym_worker.problems import Refusal, internal_error
from nextsym_worker.remote import Remote, serve
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores
from nextsym_worker.submission import Done, Estimate, Stopped, Submission

_PULSE_SECONDS = 0.25
_START_SECONDS = 120


class EngineDied(Exception):
    """The child ended in the middle of a call."""


def _start_pulse(pulse: Connection) -> None:
    """A timer's signal writes to the pipe, as a thread could not while a body is parsed."""
    os.set_blocking(pulse.fileno(), False)
    signal.set_wakeup_fd(pulse.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, 1e-3, _PULSE_SECONDS)


def _kill_if_frozen(process: BaseProcess, pulse: Connection, seconds: float) -> None:
    """Silence is counted in short waits, so that pausing both processes kills neither."""
    patience: float = _START_SECONDS
    with pulse:
        while patience > 0:
            if not pulse.poll(_PULSE_SECONDS):
                patience -= _PULSE_SECONDS
            elif os.read(pulse.fileno(), 4096):
                patience = seconds
            else:
                return
    log("engine frozen", logging.WARNING)
    process.kill()


def _child(
    settings: Settings, sockets: str, name: str, ready: Connection, pulse: Connection
) -> NoReturn:
    def call(method: str, *arguments: Any) -> object:
        if method in ("attempt", "run"):
            arguments = (*arguments[:-2], arguments[-2]._replace(body=arguments[-1]))
        try:
            return getattr(engine, method)(*arguments)
        except (Refusal, RequestError, Stopped):
            raise
        except Exception:
            log_fault("engine failed")  # here, since a stack does not cross to the parent
            raise internal_error() from None

    configure_logs(settings.log_level)
    # A signal to the whole group must leave the parent time to finish its jobs.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    theirs = (cast(Any, Remote(f"{sockets}/stores", each.name)) for each in fields(Stores))
    stores = Stores.open(settings) if settings.redis_url else Stores(*theirs)
    engine = Engine(settings, stores, runs_jobs=not settings.redis_url)
    serve(f"{sockets}/{name}", call)
    _start_pulse(pulse)
    ready.send(True)
    cast(BaseProcess, multiprocessing.parent_process()).join()
    shutil.rmtree(sockets, ignore_errors=True)
    os._exit(0)


class EngineProcess:
    """The parent's side. Every call blocks, and the first one starts the child."""

    def __init__(self, settings: Settings, stores: Stores) -> None:
        def call_store(name: str, method: str, *arguments: object) -> object:
            return getattr(getattr(stores, name), method)(*arguments)

        self._settings = settings
        self._sockets = tempfile.mkdtemp(prefix="nextsym-")
        # At exit multiprocessing waits for its children, and this one would wait for us.
        atexit.register(self.close)
        self._listener = serve(f"{self._sockets}/stores", call_store)
        self._starting = Lock()
        self._child: tuple[BaseProcess, Remote] | None = None
        self._is_closed = False

    def attempt(self, submission: Submission) -> Done | Estimate:
        return cast(Done | Estimate, self._submit("attempt", submission=submission))

    def run(self, job_id: str, submission: Submission) -> Done:
        return cast(Done, self._submit("run", job_id, submission=submission))

    def progress(self, job_id: str) -> float:
        return float(self._call("progress", job_id))

    def stop(self, job_id: str) -> None:
        self._call("stop", job_id)

    def warm_up(self) -> None:
        self._call("warm_up")

    def cache_bytes(self) -> int:
        return int(self._call("cache_bytes")) if self._child else 0

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._starting:
            self._is_closed = True
            if self._child:
                _end(self._child[0])
        self._listener.close()
        shutil.rmtree(self._sockets, ignore_errors=True)

    def _submit(self, method: str, *arguments: str, submission: Submission) -> Any:
        return self._call(method, *arguments, submission._replace(body=b""), raw=(submission.body,))

    def _call(self, method: str, *arguments: object, raw: tuple[bytes, ...] = ()) -> Any:
        process = None
        try:
            process, engine = self._running()
            return getattr(engine, method)(*arguments, raw=raw)
        except (EOFError, OSError) as error:
            if process:
                _end(process)
            raise EngineDied from error

    def _running(self) -> tuple[BaseProcess, Remote]:
        with self._starting:
            if self._is_closed:
                raise EngineDied
            if not (self._child and self._child[0].is_alive()):
                context, name = multiprocessing.get_context("spawn"), secrets.token_hex(4)
                is_ready, ready = context.Pipe(duplex=False)
                heard, pulse = context.Pipe(duplex=False)
                process = context.Process(
                    target=_child, args=(self._settings, self._sockets, name, ready, pulse)
                )
                process.start()
                self._child = process, Remote(f"{self._sockets}/{name}")
                ready.close()
                pulse.close()
                watching = process, heard, self._settings.lease_seconds
                Thread(target=_kill_if_frozen, args=watching, daemon=True).start()
                is_ready.recv()
            return self._child


def _end(process: BaseProcess) -> None:
    process.kill()
    process.join()
