"""Request bodies, read raw: a large one is parsed in another process, or by a worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Request

from nextsym_app.service import Service
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import variable

_IN_PARTS = "Send it in parts with `keep` and `after`, or use shorter labels."
_STALL_SECONDS = 30
_SMALL_BYTES = 64 << 10  # less than a connection's own buffers, so not worth counting


@asynccontextmanager
async def raw_body(
    request: Request, service: Service, caller: str, advice: str = _IN_PARTS
) -> AsyncIterator[bytes]:
    """It counts as an upload until the block ends, and is refused once known to be too large."""
    limit, declared = service.settings.max_body_bytes, int(request.headers.get("content-length", 0))
    _check_size(declared, limit, advice)
    chunks, size, counted = [], 0, 0
    try:
        try:
            async with asyncio.timeout(_STALL_SECONDS) as stall:
                async for chunk in request.stream():
                    chunks.append(chunk)
                    _check_size(size := size + len(chunk), limit, advice)
                    if size > _SMALL_BYTES:
                        service.uploads.take(caller, size - counted)
                        counted = size
                    if size != declared:
                        stall.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
        except TimeoutError:
            cause = f"Nothing arrived for {_STALL_SECONDS} s."
            raise Refusal(ProblemType.SLOW_BODY, "body", cause, "Send it again.") from None
        # Joining many megabytes releases the interpreter lock.
        body = await asyncio.to_thread(b"".join, chunks) if counted else b"".join(chunks)
        chunks.clear()
        yield body
    finally:
        if counted:
            service.uploads.give_back(caller, counted)


def _check_size(size: int, limit: int, fix: str) -> None:
    if size > limit:
        cause = f"It is over the limit of {limit:,} bytes ({variable('max_body_bytes')})."
        raise Refusal(ProblemType.BODY_TOO_LARGE, "body", cause, fix)
