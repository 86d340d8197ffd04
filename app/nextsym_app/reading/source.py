"""A file's bytes and text, which can be read again and again without being held."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePath
from typing import BinaryIO, cast

from nextsym_app.reading.options import ReadError

BLOCK = 4 << 20
_SAMPLE_CHARACTERS = 100_000
_BYTES_A_CELL = 16  # about what an empty cell or a short symbol takes once it is read
_AS_UTF8 = "Save it as UTF-8 text (from a spreadsheet, as CSV UTF-8), or read it as bytes."


class Source:
    """`room` is the most bytes to which anything packed may unpack."""

    def __init__(self, data: bytes | Path, name: str, room: int) -> None:
        self._data, self.room, self.is_gzip = data, room, False
        self.suffix = PurePath(name.lower().removesuffix(".gz")).suffix

    def unpack(self) -> None:
        """From here on, a gzip file stands for what it holds."""
        self.is_gzip = self.start(2) == b"\x1f\x8b"
        if self.is_gzip:
            try:
                with self.open() as file:
                    size = lines = 0
                    while block := file.read(BLOCK):
                        size, lines = size + len(block), lines + block.count(b"\n")
                        self.check_room(size, lines)
            except (OSError, EOFError, zlib.error) as error:
                raise damaged("gzip", error) from None

    def check_room(self, size: int = 0, cells: int = 0) -> None:
        most = self.room // _BYTES_A_CELL
        if size > self.room or cells > most:
            limit = f"{self.room >> 20:,} MiB" if size > self.room else f"{most:,} values"
            raise ReadError(f"It unpacks to over the limit of {limit}.", "Read a part of it.")

    def fits(self, size: float, cells: float) -> bool:
        return max(size, cells * _BYTES_A_CELL) <= self.room

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with self._data.open("rb") if isinstance(self._data, Path) else io.BytesIO(self._data) as f:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=f)) if self.is_gzip else f

    def start(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    @contextmanager
    def _decoding(self) -> Iterator[io.TextIOWrapper]:
        try:
            with self.open() as file:
                yield io.TextIOWrapper(file, encoding="utf-8-sig")
        except UnicodeDecodeError:
            with self.open() as file:
                sound = (line.decode(errors="ignore").encode() == line for line in file)
                line = next(number for number, is_utf8 in enumerate(sound, 1) if not is_utf8)
            raise ReadError(f"Line {line} is not UTF-8.", _AS_UTF8) from None

    def text(self, size: int = -1) -> str:
        with self._decoding() as file:
            text = file.read(size)
        if "\0" in text:
            raise ReadError("It holds NUL bytes, as UTF-16 and binary files do.", _AS_UTF8)
        return text

    def lines(self) -> Iterator[str]:
        with self._decoding() as file:
            yield from file

    @cached_property
    def sample(self) -> list[str]:
        """The first lines that are not blank, and whole unless there is only one."""
        text = self.text(_SAMPLE_CHARACTERS)
        lines = [line.strip(" ") for line in text.split("\n") if line.strip()]
        if not lines:
            raise ReadError("It is empty.", "Give it a sequence, such as one symbol a line.")
        return (len(text) == _SAMPLE_CHARACTERS and lines[:-1]) or lines


def damaged(kind: str, error: BaseException) -> ReadError:
    detail = str(error).partition("\n")[0][:100].rstrip(".")
    return ReadError(f"It is not a sound {kind} file: {detail}.", "Save or fetch it again.")
