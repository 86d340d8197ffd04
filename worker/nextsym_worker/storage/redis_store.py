"""A `Store` in Redis, shared by every API process and worker."""

import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import numpy as np
import redis

from nextsym.data.stream import Arrays
from nextsym.io.packing import as_array, pack, unpack
from nextsym_worker.logs import log
from nextsym_worker.problems import Unreachable
from nextsym_worker.redis_link import in_pieces, reaching
from nextsym_worker.storage.store import FAVOURED_USES, size_of

_SCRIPT = files(__package__).joinpath("store.lua").read_text()
_ACCOUNTS = ("sizes", "uses", "renewed", "holders", "lines", "places")
_DECLARED_AT_ONCE = 1024


class RedisStore:
    """Each value is a list of pieces. After a timeout, calls fail at once for a few timeouts.

    With `when_full`, it is written to even past Redis's `maxmemory`, within its own budget.
    """

    def __init__(
        self,
        url: str,
        name: str,
        budget: int,
        lifetime: float,
        timeout: float,
        when_full: bool = False,
    ) -> None:
        self._redis: Any = redis.Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=timeout
        )
        self._script = self._redis.register_script("#!lua flags=allow-oom\n" * when_full + _SCRIPT)
        self._prefix = f"nextsym:{name}:"
        self._budget = budget
        self._lifetime_ms = round(1000 * lifetime)
        self._pause = 3 * timeout
        self._paused_until = 0.0

    def get(self, key: str) -> Arrays | None:
        name = self._value(key)
        with self._reaching():
            reads = self._redis.pipeline(transaction=False)  # a full Redis refuses transactions
            count, first = reads.llen(name).lindex(name, 0).execute()
            if not count or first is None:
                return None
            # Only the last may be longer than the first, by its checksum.
            data = np.empty(count * len(first) + 16, np.uint8)
            end = 0
            for index in range(count):
                piece = self._redis.lindex(name, index) if index else first
                if piece is None or end + len(piece) > len(data):
                    return None
                data[end : end + len(piece)] = as_array(piece)
                end += len(piece)
        return unpack(key, data[:end])

    def put(self, key: str, value: Arrays, replace: bool = True) -> bool:
        size = size_of(value)
        if size > self._budget // 2:
            return False
        draft = f"{self._prefix}draft:{secrets.token_hex(8)}"
        pieces = (piece for chunk in pack(key, value) for piece in in_pieces(chunk))
        last, count = next(pieces), 1
        for piece in pieces:
            self._call([draft], "draft", last)
            last, count = piece, count + 1
        names, put = [draft, self._value(key)], ("put", key, size, int(replace), count)
        self._repeat(self._call(names, *put, last), names, *put)
        return True

    def renew(self, keys: Sequence[str], uses: int = 0) -> bool:
        return bool(self._call([self._value(key) for key in keys], "renew", uses, *keys))

    def supersede(self, key: str) -> None:
        self._call([], "supersede", key)

    def size(self) -> int:
        return int(self._call([], "size"))

    def close(self) -> None:
        self._redis.close()

    def _value(self, key: str) -> str:
        return f"{self._prefix}value:{key}"

    def _repeat(self, leaving: list[bytes], names: list[str], *arguments: str | int) -> None:
        """A script may touch only the keys that it is given, so it asks for those it must evict."""
        values: list[str] = []
        while leaving:
            values = [*(self._value(key.decode()) for key in leaving), *values][:_DECLARED_AT_ONCE]
            leaving = self._call(names + values, *arguments)

    def _call(self, names: list[str], *arguments: str | memoryview | int) -> Any:
        accounts = [self._prefix + name for name in _ACCOUNTS]
        policy = (self._prefix, self._budget, self._lifetime_ms, FAVOURED_USES)
        with self._reaching():
            return self._script(accounts + names, (*policy, *arguments))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if time.monotonic() < self._paused_until:
            raise Unreachable
        with reaching():
            try:
                yield
            except redis.TimeoutError:
                self._paused_until = time.monotonic() + self._pause
                raise


class GuestStore(RedisStore):
    """A cache in the queue's Redis, where `promised` bytes of `maxmemory` belong to the rest.

    It takes at most half of what is left. The other half covers drafts and the allocator's waste.
    """

    def __init__(
        self, url: str, name: str, budget: int, lifetime: float, timeout: float, promised: int
    ) -> None:
        super().__init__(url, name, budget, lifetime, timeout, when_full=True)
        self._wanted, self._promised = budget, promised

    def put(self, key: str, value: Arrays, replace: bool = True) -> bool:
        self.shrink()
        return super().put(key, value, replace)

    def shrink(self) -> None:
        """Follow `maxmemory`, which can change while Redis runs."""
        with self._reaching():
            memory = self._redis.info("memory")
        budget = self._wanted
        if memory["maxmemory"]:
            others = max(self._promised, memory["used_memory"] - self.size())
            budget = min(budget, max(memory["maxmemory"] - others, 0) // 2)
        if budget < self._budget == self._wanted:
            log("cache limited by maxmemory", logging.WARNING, bytes=budget)
        self._budget, trim = budget, ("make_room", "", 0)
        self._repeat(self._call([], *trim), [], *trim)
