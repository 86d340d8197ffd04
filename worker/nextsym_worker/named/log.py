"""The stored form of named models. It is a released format: docs/saved-models.md describes it.

A model is a list of entries: a saved model's file with no arrays, and then a `Piece` for each
update. Its head says how many there are, and has a running checksum of them. A change adds an
entry, replaces the head and leaves a receipt in one atomic step, which is refused unless the head
is still the one that it was planned on.
"""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias

from xxhash import xxh3_128_hexdigest

from nextsym_worker.problems import ProblemType, Refusal

FORMAT = 1
ROW_BYTES = 64  # charged for the bookkeeping of an entry or a receipt

Verdict: TypeAlias = Literal["done", "overtaken", "barred", "full"]


class Head(NamedTuple):
    """A model at one revision."""

    revision: int
    entries: int
    origin: str  # the checksum after the first entry
    checksum: str
    stored_bytes: int
    observations: int
    runs: int
    seconds: float  # that learning all the entries took
    memory_bytes: int  # that it was estimated to take
    created: float
    updated: float
    format: int = FORMAT

    def dump(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def load(cls, text: str) -> "Head":
        stored = json.loads(text)
        check_format(stored["format"])
        return cls(**stored)


class Receipt(NamedTuple):
    """The record that a change was made, with its answer."""

    id: str
    value: bytes
    expires: float

    @property
    def size(self) -> int:
        return len(self.value) + ROW_BYTES


class Commit(NamedTuple):
    caller: str
    name: str
    expected: str  # the head as it must still be, or empty if there must be none
    head: str
    entry: bytes
    about: str  # the settings as JSON if the entry begins the model anew, and otherwise empty
    growth: int  # in stored bytes
    receipt: Receipt
    barrier: str  # the id of a receipt that forbids the change
    turn: str


class ModelLog(Protocol):
    """Safe to call from several threads. Any call may block, or be refused as unavailable."""

    def head(self, caller: str, name: str) -> str:
        """Empty if there is no such model."""
        ...

    async def head_soon(self, caller: str, name: str) -> str:
        """The same, for an event loop."""
        ...

    def entries(self, caller: str, name: str, start: int, stop: int) -> list[bytes]: ...

    def described(self, caller: str, name: str | None) -> list[tuple[str, str, str]]:
        """The name, head and settings of one model, or of all."""
        ...

    def commit(self, change: Commit) -> Verdict:
        """`overtaken` if the head differs, the receipt exists or the turn is another's."""
        ...

    def delete(self, caller: str, name: str) -> bool: ...

    def receipt(self, receipt_id: str) -> bytes | None: ...

    def leave(self, receipt: Receipt) -> None:
        """Store a receipt with no change, whatever room there is."""
        ...

    def claim(self, caller: str, name: str, turn: str, seconds: float) -> str:
        """Hold the model for so long, unless a turn that sorts earlier does. Returns the holder.

        With no seconds, give it up.
        """
        ...

    def size(self) -> int:
        """The bytes of all models and receipts."""
        ...

    def close(self) -> None: ...

    async def aclose(self) -> None:
        """Release what `head_soon` opened."""
        ...


def chained(checksum: str, entries: Sequence[bytes]) -> str:
    for entry in entries:
        checksum = xxh3_128_hexdigest(checksum.encode() + entry)
    return checksum


def check_format(version: int) -> None:
    if version > FORMAT:
        cause = f"Models are stored in format {version}, and this release reads {FORMAT}."
        raise Refusal(ProblemType.INTERNAL, None, cause, "Upgrade nextsym.")


def no_model(field: str) -> Refusal:
    fix = "Create it first. `GET /models` lists the models of this key."
    return Refusal(ProblemType.NOT_FOUND, field, "No model has this name.", fix)
