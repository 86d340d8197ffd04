"""One HTTP request and its reply, on plain ASGI.

A short prediction takes less time than a framework's request and response objects would.
"""

import asyncio
import secrets
from collections.abc import Mapping
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from nextsym.errors import InvalidRequest, RequestError
from nextsym_app.problems import Problem
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import ANYONE, Quota
from nextsym_worker.settings import variable

LONGEST_WAIT = 60.0
RETRY_AFTER = (b"retry-after", b"1")
PROBLEM_TYPE = "application/problem+json"
_STALL_SECONDS = 30
_SMALL_BYTES = 64 << 10  # less than a connection's own buffers, so not worth counting
_PROCESS, _NUMBERS = secrets.token_hex(4), count(1)
_PROBLEM_HEADERS: Mapping[ProblemType, tuple[tuple[bytes, bytes], ...]] = {
    ProblemType.NO_KEY: ((b"www-authenticate", b"Bearer"),),
    ProblemType.SLOW_BODY: ((b"connection", b"close"),),
    ProblemType.BUSY: (RETRY_AFTER,),
    ProblemType.UNAVAILABLE: (RETRY_AFTER,),
}


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: tuple[tuple[bytes, bytes], ...] = ()
    content_type: bytes = b"application/json"

    @classmethod
    def refusing(cls, error: Refusal | RequestError) -> "Reply":
        problem = Problem.of(error)
        headers = _PROBLEM_HEADERS.get(error.type, ()) if isinstance(error, Refusal) else ()
        body = problem.model_dump_json().encode()
        return cls(problem.status, body, headers, PROBLEM_TYPE.encode())


class Call:
    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope = scope
        self._receive = receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.method: str = scope["method"]
        self.id = f"{_PROCESS}-{next(_NUMBERS)}"
        self.caller = ANYONE
        self.job_id: str | None = None
        self._upload_bytes = 0

    def wait(self, default: float) -> float:
        query = self.scope["query_string"]
        given = parse_qs(query.decode("latin-1"), True).get("wait") if query else None
        try:
            seconds = float(given[-1]) if given else default
        except ValueError:
            seconds = -1
        if not 0 <= seconds <= LONGEST_WAIT:
            cause = f"It is not a number of seconds from 0 to {LONGEST_WAIT:g}."
            raise InvalidRequest("wait", cause, "Correct it, and poll again to wait longer.")
        return seconds

    async def body(self, limit: int, uploads: Quota) -> bytes:
        """Refused as soon as it is known to be too large, whether or not it says its length."""
        _check_size(int(self.headers.get(b"content-length", 0)), limit)
        message = await self._receive()
        if not message.get("more_body", True) and len(message["body"]) <= min(limit, _SMALL_BYTES):
            return bytes(message["body"])
        chunks: list[bytes] = []
        while message["type"] != "http.disconnect":
            chunks.append(chunk := message["body"])
            _check_size(self._upload_bytes + len(chunk), limit)
            uploads.take(self.caller, len(chunk))
            self._upload_bytes += len(chunk)
            if not message["more_body"]:
                # Joining many megabytes releases the interpreter lock.
                return await asyncio.to_thread(b"".join, chunks)
            try:
                message = await asyncio.wait_for(self._receive(), _STALL_SECONDS)
            except TimeoutError:
                cause = f"Nothing arrived for {_STALL_SECONDS} s."
                raise Refusal(ProblemType.SLOW_BODY, "body", cause, "Send it again.") from None
        raise ClientDisconnect

    def release(self, uploads: Quota) -> None:
        """Give back what `body` took from the quota, whether or not it returned."""
        if self._upload_bytes:
            uploads.give_back(self.caller, self._upload_bytes)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        cause = f"It is over the limit of {limit:,} bytes ({variable('max_body_bytes')})."
        fix = "Send it in parts with `keep` and `after`, or use shorter labels."
        raise Refusal(ProblemType.BODY_TOO_LARGE, "body", cause, fix)
