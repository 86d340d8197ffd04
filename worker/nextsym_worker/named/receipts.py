"""Recognising a change that has been made, and barring one that must not be."""

import json
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from xxhash import xxh3_128_hexdigest

from nextsym_worker.named.log import ModelLog, Receipt
from nextsym_worker.problems import ProblemType, Refusal, Unreachable
from nextsym_worker.settings import DAY, Settings
from nextsym_worker.submission import Done, Target

# How long a receipt must last: for a job that waits to run again, and for a command sent again.
_JOB_RECEIPT_SECONDS, _INLINE_RECEIPT_SECONDS = 7 * DAY, 60.0


def receipt_for(target: Target, result: bytes, job_id: str | None, settings: Settings) -> Receipt:
    least = _JOB_RECEIPT_SECONDS if job_id else _INLINE_RECEIPT_SECONDS
    seconds = max(least, settings.result_seconds if target.digest else 0)
    value = zlib.compress(target.digest.encode() + b" " + result, 1)
    return Receipt(target.receipt, value, time.time() + seconds)


def answered(log: ModelLog, target: Target) -> Done | None:
    """The answer that the change got, if it has been made."""
    if (value := log.receipt(target.receipt)) is None:
        return None
    digest, _, result = zlib.decompress(value).partition(b" ")
    if digest.decode() != target.digest:
        cause, fix = "It was used for another request to this model.", "Use a new key."
        raise Refusal(ProblemType.INVALID_REQUEST, "Idempotency-Key", cause, fix)
    return Done(result, "unused")


def target_of(kind: str, caller: str, name: str, key: str | None, body: bytes) -> Target:
    """`key` is the caller's own name for the change, which holds for one model."""
    if key is None:
        return Target(name, secrets.token_hex(16), "")
    receipt = sha256(json.dumps([caller, name, key]).encode()).hexdigest()[:32]
    return Target(name, receipt, f"{kind}:{xxh3_128_hexdigest(body)}")


def settled(log: ModelLog, job_id: str, target: Target) -> Done | None:
    """Bar a job from making its change. Returns the answer if it has been made already."""
    with _unless_refused():  # a file that takes no barrier takes no change either
        log.leave(Receipt(barrier(job_id), b"", time.time() + _JOB_RECEIPT_SECONDS))
    with _unless_refused():  # the receipt may be another request's
        return answered(log, target)
    return None


@contextmanager
def _unless_refused() -> Iterator[None]:
    """A job must be able to end. Only an outage of Redis is worth waiting out."""
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, Unreachable):
            raise


def barrier(job_id: str | None) -> str:
    return f"barred:{job_id}"
