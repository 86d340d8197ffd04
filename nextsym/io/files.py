"""The file of a saved model.

    "NEXTSYM\\n" | format (4 bytes) | 3 lengths (8 bytes each) | recipe | data | arrays | checksum

The recipe is zlib of JSON, the data are a `Piece`, and the checksum is XXH3-128 of all before it.
Those two parts are the model. The arrays only save learning it again, and may be absent.

Kernels do not check bounds, so arrays are used only if they are provably ours: they begin with an
HMAC, under a secret of this user's, of the library's sources and of the rest of the file. Arrays
from another release, user or machine fail that test, and the model is learned again.
"""

import hmac
import json
import os
import secrets
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import BinaryIO

import numpy as np
from platformdirs import user_data_path
from xxhash import xxh3_128

from nextsym.core.compilation import CODE_STAMP
from nextsym.core.contract import Tick, no_tick
from nextsym.data.stream import Arrays
from nextsym.errors import InvalidRequest, RequestError
from nextsym.inference.learned import Learned
from nextsym.io.packing import pack, unpack
from nextsym.io.pieces import Piece, unpacked_json
from nextsym.io.saved import Recipe, SavedModel
from nextsym.limits import Limits, check_size

FORMAT = 1
_MAGIC = b"NEXTSYM\n"
_START = struct.Struct("<8sIQQQ")
_CHECKSUM_BYTES, _SECRET_BYTES = 16, 32
_AGAIN = "Copy it again, or restore it from a backup."


def file_chunks(model: SavedModel, arrays: Arrays | None = None) -> list[bytes]:
    recipe = zlib.compress(json.dumps(model.recipe.model_dump()).encode())
    parts, signed = [recipe, model.data.dump()], []
    if arrays is not None and (secret := _secret(create=True)):
        signed = list(pack("", arrays))
        signed.insert(0, _signature(secret, [*parts, *signed]))
    start = _START.pack(_MAGIC, FORMAT, *map(len, parts), sum(map(len, signed)))
    chunks, checksum = [start, *parts, *signed], xxh3_128()
    for chunk in chunks:
        checksum.update(chunk)
    return [*chunks, checksum.digest()]


def save(learned: Learned, path: Path, arrays: bool) -> None:
    write_whole(path, file_chunks(SavedModel.of(learned), learned.arrays() if arrays else None))


def write_whole(path: Path, chunks: Iterable[bytes], mode: int = 0o666) -> None:
    """Readers see the old file or the new one, also after a crash. It keeps its permissions."""
    path = path.resolve()
    draft = path.with_name(f".nextsym-{secrets.token_hex(8)}")
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode & 0o777
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def read(file: BinaryIO, name: str, limits: Limits) -> SavedModel:
    """The model in a file, whose arrays are passed over. Refusals call the file by `name`."""
    with refusals_about(name):
        return _parsed(_parts(file, limits), limits)


def load(path: Path, limits: Limits, tick: Tick = no_tick) -> Learned:
    """However long it takes: a model may have been learned over months."""
    with path.open("rb") as file, refusals_about(str(path)):
        parts = _parts(file, limits)
        task = _parsed(parts, limits).planned(replace(limits, seconds=inf))
        if (arrays := _trusted(parts)) is not None:
            return Learned.restored(task.setup, task.stream, arrays)
        learned = task.run(tick=tick).learned
        assert learned
        return learned


@contextmanager
def refusals_about(name: str) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        about = "" if error.field in ("file", "data", "sequence") else f"{error.field}: "
        raise type(error)(name, about + error.cause, error.fix) from None


def _parts(file: BinaryIO, limits: Limits) -> list[memoryview]:
    start = file.read(_START.size)
    if not start or not _MAGIC.startswith(start[: len(_MAGIC)]):
        fix = "Make one with `nextsym learn` or `Predictor.save`."
        raise InvalidRequest("file", "It is not a saved model.", fix)
    size = file.seek(0, os.SEEK_END)
    if len(start) < _START.size:
        raise InvalidRequest("file", "It is cut short.", _AGAIN)
    _, version, *lengths = _START.unpack(start)
    if version > FORMAT:
        cause = f"It is in format {version}, from a later release, and this one reads {FORMAT}."
        raise InvalidRequest("file", cause, "Upgrade nextsym.")
    if size < _START.size + sum(lengths) + _CHECKSUM_BYTES:
        raise InvalidRequest("file", "It is cut short.", _AGAIN)
    check_size("file", size, limits.memory_bytes, "bytes")
    file.seek(_START.size)
    parts, checksum = [np.empty(length, np.uint8).data for length in lengths], xxh3_128(start)
    for part in parts:
        file.readinto(part)  # type: ignore[attr-defined]
        checksum.update(part)
    if checksum.digest() != file.read(_CHECKSUM_BYTES + 1):
        raise InvalidRequest("file", "It is damaged: its checksum is wrong.", _AGAIN)
    return parts


def _parsed(parts: list[memoryview], limits: Limits) -> SavedModel:
    try:
        recipe = Recipe.model_validate(unpacked_json(parts[0], limits))
        return SavedModel(recipe, Piece.load(parts[1], limits))
    except RequestError:
        raise
    except ValueError:
        cause = "It is malformed, or has a model or setting from a later release."
        raise InvalidRequest("file", cause, "Upgrade nextsym, or save it again.") from None


def _trusted(parts: list[memoryview]) -> Arrays | None:
    signature, packed = parts[2][:_SECRET_BYTES], parts[2][_SECRET_BYTES:]
    secret = _secret(create=False) if len(packed) else None
    if secret and hmac.compare_digest(signature, _signature(secret, [*parts[:2], packed])):
        return unpack("", np.frombuffer(packed, np.uint8))
    return None


def _signature(secret: bytes, parts: list[bytes] | list[memoryview]) -> bytes:
    signature = hmac.new(
        secret, f"{CODE_STAMP} {len(parts[0])} {len(parts[1])} ".encode(), "sha256"
    )
    for part in parts:
        signature.update(part)
    return signature.digest()


def _secret(create: bool) -> bytes | None:
    """None where this user has nowhere to keep one."""
    with suppress(OSError, RuntimeError):
        path = user_data_path("nextsym") / "signing-key"
        if create and path.is_absolute() and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(path, [secrets.token_bytes(_SECRET_BYTES)], 0o600)
        if path.is_absolute() and len(secret := path.read_bytes()) == _SECRET_BYTES:
            return secret
    return None
