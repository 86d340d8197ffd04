"""Arrays as bytes, with a version and a checksum. Reading them never runs code.

    header length (4 bytes) | JSON header | each array, aligned to 64 bytes | checksum (16 bytes)

The checksum covers the key too, so a value under the wrong key counts as damaged.
"""

import json
from collections.abc import Iterator
from math import prod

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from nextsym.data.stream import Arrays

FORMAT_VERSION = 1
# Redis takes values up to 512 MB, but reads pieces of this size twice as fast.
CHUNK_BYTES = 4 << 20
_ALIGNMENT = 64
_CHECKSUM_BYTES = 16


def as_array(data: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data, np.uint8)


def pack(key: str, arrays: Arrays) -> Iterator[bytes]:
    """Chunks of `CHUNK_BYTES`, then a shorter one that ends with the checksum."""
    checksum = xxh3_128(key.encode())
    parts: list[memoryview] = []
    room = CHUNK_BYTES
    for piece in _pieces(arrays):
        while len(piece) >= room:
            chunk = b"".join([*parts, piece[:room]])
            checksum.update(chunk)
            yield chunk
            piece, parts, room = piece[room:], [], CHUNK_BYTES
        parts.append(piece)
        room -= len(piece)
    last = b"".join(parts)
    checksum.update(last)
    yield last + checksum.digest()


def _pieces(arrays: Arrays) -> Iterator[memoryview]:
    layout = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    header = json.dumps({"version": FORMAT_VERSION, "arrays": layout}).encode()
    yield memoryview(len(header).to_bytes(4, "little") + header)
    offset = 4 + len(header)
    for array in arrays.values():
        padding = -offset % _ALIGNMENT
        yield memoryview(bytes(padding))
        yield np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        offset += padding + array.nbytes


def unpack(key: str, data: NDArray[np.uint8]) -> Arrays | None:
    """Views of the data, or None if it is damaged or in another format."""
    checksum = xxh3_128(key.encode())
    checksum.update(data[:-_CHECKSUM_BYTES].data)
    if checksum.digest() != data[-_CHECKSUM_BYTES:].tobytes():
        return None
    offset = 4 + int.from_bytes(data[:4].tobytes(), "little")
    header = json.loads(data[4:offset].tobytes())
    if header["version"] != FORMAT_VERSION:
        return None
    arrays = {}
    for name, (dtype, shape) in header["arrays"].items():
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(data.data, dtype, prod(shape), offset).reshape(shape)
        offset += arrays[name].nbytes
    return arrays
