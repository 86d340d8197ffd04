"""A `Store` in Redis, shared by every API process and worker."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import numpy as np
import redis

from nextsym.data.stream import Arrays
from nextsym.io.packing import CHUNK_BYTES, as_array, pack, unpack
from nextsym_worker.problems import Unreachable
from nextsym_worker.storage.store import FAVOURED_USES, size_of

_SCRIPT = files(__package__).joinpath("store.lua").read_text()
_ACCOUNTS = ("sizes", "uses", "renewed", "ordinary", "favoured")


class RedisStore:
    """Each value is a list of chunks. After a timeout, calls fail at once for a few timeouts.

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
            data = np.empty(len(first) + (count - 1) * (CHUNK_BYTES + 16), np.uint8)
            end = 0
            for index in range(count):
                chunk = self._redis.lindex(name, index) if index else first
                if chunk is None or end + len(chunk) > len(data):
                    return None
                data[end : end + len(chunk)] = as_array(chunk)
                end += len(chunk)
        return unpack(key, data[:end])

    def put(self, key: str, value: Arrays, replace: bool = True) -> bool:
        size = size_of(value)
        if size > self._budget // 2:
            return False
        draft = f"{self._prefix}draft:{secrets.token_hex(8)}"
        chunks = pack(key, value)
        last, count = next(chunks), 1
        for chunk in chunks:
            self._call([draft], "draft", last)
            last, count = chunk, count + 1
        names, put = [draft, self._value(key)], ("put", key, size, int(replace), count)
        leaving = self._call(names, *put, last)
        while leaving:
            leaving = self._call([*names, *(self._value(old.decode()) for old in leaving)], *put)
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

    def _call(self, names: list[str], *arguments: str | bytes | int) -> Any:
        accounts = [self._prefix + name for name in _ACCOUNTS]
        policy = (self._prefix, self._budget, self._lifetime_ms, FAVOURED_USES)
        with self._reaching():
            return self._script(accounts + names, (*policy, *arguments))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if time.monotonic() < self._paused_until:
            raise Unreachable
        try:
            yield
        except redis.RedisError as error:
            if isinstance(error, redis.TimeoutError):
                self._paused_until = time.monotonic() + self._pause
            raise Unreachable from error
