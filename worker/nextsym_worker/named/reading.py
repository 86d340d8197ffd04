"""What a model's log says without anything being learned: its description, and its data."""

import json
from io import BytesIO
from math import inf

from nextsym.io import files
from nextsym.io.pieces import Piece
from nextsym.io.saved import SavedModel
from nextsym.limits import Limits
from nextsym.schemas.named import NamedModel
from nextsym_worker.named.log import Head, ModelLog, chained, no_model
from nextsym_worker.problems import ProblemType, Refusal

# What is stored was within the limits of its day, and must open under any others.
UNLIMITED = Limits(1 << 40, 1 << 40, 1 << 40, 1 << 40, 1 << 40, inf, 1 << 50)


def description(name: str, head: Head, about: str) -> NamedModel:
    fields = {"kind": "named_model", "name": name, **head._asdict(), **json.loads(about)}
    return NamedModel.model_validate(fields)


def descriptions(log: ModelLog, caller: str, name: str | None = None) -> list[NamedModel]:
    rows = sorted(log.described(caller, name))
    return [description(name, Head.load(head), about) for name, head, about in rows]


def current(log: ModelLog, caller: str, name: str, field: str) -> Head:
    if text := log.head(caller, name):
        return Head.load(text)
    raise no_model(field)


def whole(log: ModelLog, caller: str, name: str, field: str) -> tuple[Head, SavedModel]:
    """The model at its current revision."""
    head, tried = current(log, caller, name, field), None
    while head != tried:  # it may be replaced while it is being read
        entries = log.entries(caller, name, 0, head.entries)
        if chained("", entries) == head.checksum:
            first = files.read(BytesIO(entries[0]), field, UNLIMITED)
            return head, SavedModel(first.recipe, Piece.joined([first.data, *pieces(entries[1:])]))
        head, tried = current(log, caller, name, field), head
    cause, fix = "The stored model is damaged.", "Upload it again from a backup."
    raise Refusal(ProblemType.INTERNAL, field, cause, fix)


def pieces(entries: list[bytes]) -> list[Piece]:
    return [Piece.load(entry, UNLIMITED) for entry in entries]


def download(log: ModelLog, caller: str, name: str) -> tuple[int, bytes]:
    """The revision, and the file."""
    head, model = whole(log, caller, name, "name")
    return head.revision, b"".join(files.file_chunks(model))
