"""A `ModelLog` in the queue's Redis, shared by every API process and worker."""

import secrets
import time
from importlib.resources import files
from typing import Any, cast

import redis
import redis.asyncio

from nextsym_worker.named.log import Commit, Receipt, Verdict
from nextsym_worker.redis_link import UPLOAD_SECONDS, in_pieces, reaching

_SCRIPT = files(__package__).joinpath("redis_log.lua").read_text()
_PREFIX = "nextsym:models:"
_TIMEOUT_SECONDS = 10
_ENTRIES_AT_ONCE = 2000


class RedisLog:
    def __init__(self, url: str, budget: int) -> None:
        timeouts: Any = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": 3}
        self._redis: Any = redis.Redis.from_url(url, **timeouts)
        pool = redis.asyncio.BlockingConnectionPool.from_url(url, timeout=3, **timeouts)
        self._async_redis: Any = redis.asyncio.Redis.from_pool(pool)
        # A full Redis refuses a change whole, and still lets models be deleted and jobs end.
        self._commit = self._redis.register_script("#!lua\n" + _SCRIPT)
        self._script = self._redis.register_script("#!lua flags=allow-oom\n" + _SCRIPT)
        self._budget = budget

    def head(self, caller: str, name: str) -> str:
        with reaching():
            return (self._redis.hget(f"{_PREFIX}heads:{caller}", name) or b"").decode()

    async def head_soon(self, caller: str, name: str) -> str:
        with reaching():
            return (await self._async_redis.hget(f"{_PREFIX}heads:{caller}", name) or b"").decode()

    def entries(self, caller: str, name: str, start: int, stop: int) -> list[bytes]:
        key, found = f"{_PREFIX}entries:{caller}:{name}", []
        with reaching():
            for first in range(start, stop, _ENTRIES_AT_ONCE):
                found += self._redis.lrange(key, first, min(first + _ENTRIES_AT_ONCE, stop) - 1)
        return found

    def described(self, caller: str, name: str | None) -> list[tuple[str, str, str]]:
        rows = self._call("described", caller, "", *[name] * bool(name))
        return [(name.decode(), head.decode(), about.decode()) for name, head, about in rows]

    def commit(self, change: Commit) -> Verdict:
        *pieces, last = in_pieces(change.entry)
        draft = f"draft:{secrets.token_hex(8)}"
        with reaching():
            for piece in pieces:
                upload = self._redis.pipeline().append(_PREFIX + draft, piece)
                upload.expire(_PREFIX + draft, UPLOAD_SECONDS).execute()
        stored = change.expected, change.head, last, len(change.entry), change.about, change.growth
        rest = change.barrier, change.turn, *change.receipt, change.receipt.size
        model = change.caller, change.name
        verdict = self._call(
            "commit", *model, self._budget, change.name, *stored, *rest, draft=draft
        )
        return cast(Verdict, verdict.decode())

    def delete(self, caller: str, name: str) -> bool:
        return bool(self._call("delete", caller, name, name))

    def receipt(self, receipt_id: str) -> bytes | None:
        with reaching():
            return cast(bytes | None, self._redis.hget(f"{_PREFIX}receipts", receipt_id))

    def leave(self, receipt: Receipt) -> None:
        self._call("leave", "", "", *receipt, receipt.size)

    def claim(self, caller: str, name: str, turn: str, seconds: float) -> str:
        return str(self._call("claim", caller, name, turn, round(1000 * seconds)).decode())

    def size(self) -> int:
        return int(self._call("size", "", ""))

    def close(self) -> None:
        self._redis.close()

    async def aclose(self) -> None:
        await self._async_redis.aclose()

    def _call(
        self, operation: str, caller: str, name: str, *arguments: Any, draft: str = "draft"
    ) -> Any:
        keys = ["usage", "receipts", "expiry", f"heads:{caller}", f"abouts:{caller}"]
        keys += [f"entries:{caller}:{name}", f"turn:{caller}:{name}", draft]
        script = self._commit if operation == "commit" else self._script
        with reaching():
            return script([_PREFIX + key for key in keys], (operation, time.time(), *arguments))
