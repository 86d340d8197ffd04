"""Calling an object in another process, over a Unix socket."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing import current_process
from multiprocessing.connection import Client, Connection, Listener
from threading import Thread, local
from typing import Any


def serve(address: str, call: Callable[..., object]) -> Listener:
    """Answer each connection on a thread of its own, until the listener is closed."""

    def answer(connection: Connection) -> None:
        with suppress(EOFError, OSError), connection:
            while True:
                arguments, count = connection.recv()
                raw = [connection.recv_bytes() for _ in range(count)]
                try:
                    outcome = call(*arguments, *raw)
                except Exception as error:
                    outcome = error
                connection.send(outcome)
                del raw, outcome  # they may be large, and the wait long

    def accept() -> None:
        with suppress(OSError):
            while True:
                Thread(target=answer, args=(listener.accept(),), daemon=True).start()

    listener = Listener(address, backlog=64, authkey=current_process().authkey)
    Thread(target=accept, daemon=True).start()
    return listener


class Remote:
    """Its attributes are calls, served as `call(*names, attribute, *arguments)`."""

    def __init__(self, address: str, *names: str) -> None:
        self._address = address
        self._names = names
        self._thread = local()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, *self._names, method)

    def _call(self, *arguments: object, raw: tuple[bytes, ...] = ()) -> Any:
        """`raw` arguments come last. Pickling a large one would hold the interpreter lock."""
        if not hasattr(self._thread, "connection"):
            self._thread.connection = Client(self._address, authkey=current_process().authkey)
        connection = self._thread.connection
        connection.send((arguments, len(raw)))
        for data in raw:
            connection.send_bytes(data)
        if isinstance(outcome := connection.recv(), Exception):
            raise outcome
        return outcome
