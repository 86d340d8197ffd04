"""What every use of Redis shares: large values go in pieces, and each failure has a name."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis import exceptions

from nextsym_worker.problems import Unreachable

# A timeout covers the whole of a command, so none may take long on a slow link.
PIECE_BYTES = 1 << 20
UPLOAD_SECONDS = 60  # how long the pieces so far wait for the next

_SETTING = "Correct the user and the password in the service's Redis address."
# Redis's own messages may quote an address or a command's data, so none is passed on.
_FAULTS: dict[type[Exception], tuple[str, ...]] = {
    exceptions.AuthenticationError: ("Redis's password is wrong or missing.", _SETTING),
    exceptions.NoPermissionError: ("Redis's ACL forbids a command or a key.", _SETTING),
    exceptions.OutOfMemoryError: (
        "Redis is full: it has reached its `maxmemory`.",
        "Raise that, or lower the service's budgets.",
    ),
    exceptions.ReadOnlyError: (
        "Redis is a read-only replica.",
        "Give the service the primary's address.",
    ),
    exceptions.BusyLoadingError: ("Redis is still loading its data.",),
    exceptions.TimeoutError: ("Redis is not answering in time.",),
    exceptions.ConnectionError: ("Redis is not answering: the connection failed.",),
}


def in_pieces(data: bytes) -> list[memoryview]:
    return [memoryview(data)[n : n + PIECE_BYTES] for n in range(0, len(data), PIECE_BYTES)]


@contextmanager
def reaching() -> Iterator[None]:
    try:
        yield
    except exceptions.RedisError as error:
        cause = "cannot write to its disk" if "MISCONF" in str(error) else "refused a command"
        other = f"Redis {cause}.", "See its log, and check that it is version 7.0 or later."
        fault = next((fault for kind, fault in _FAULTS.items() if isinstance(error, kind)), other)
        raise Unreachable(*fault) from error
