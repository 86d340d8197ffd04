"""A job as it is stored, and the envelope in which callers see it."""

import json
import secrets
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, TypeAlias

from nextsym.errors import RequestError
from nextsym_worker.jobs.format_1 import upgraded
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import Settings
from nextsym_worker.submission import Done, Estimate, Submission, Target

FORMAT_VERSION = 2

Status: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Pool: TypeAlias = Literal["short", "long"]


@dataclass(frozen=True, slots=True)
class Job:
    """All but the body, which may be large and is stored apart."""

    id: str
    kind: str
    caller: str
    pool: Pool
    memory_bytes: int
    body_bytes: int
    version: int = FORMAT_VERSION
    target: Target | None = None

    @classmethod
    def of(cls, submission: Submission, estimate: Estimate, settings: Settings) -> "Job":
        is_short = (
            estimate.seconds <= settings.short_job_seconds
            and estimate.bytes <= settings.short_pool_bytes
        )
        pool: Pool = "short" if is_short else "long"
        kind, caller, body, target = submission
        job_id = secrets.token_hex(16)
        return cls(job_id, kind, caller, pool, estimate.bytes, len(body), target=target)

    def dump(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, text: bytes | str) -> "Job":
        """Fields that a later version adds are passed over, so that its jobs can be refused."""
        stored = upgraded(json.loads(text))
        stored["target"] = Target(*stored["target"][:3]) if stored.get("target") else None
        return cls(**{name: stored[name] for name in cls.__slots__})

    def check_version(self) -> None:
        if self.version != FORMAT_VERSION:
            cause = f"The job is in format {self.version}, and the worker reads {FORMAT_VERSION}."
            fix = "Upgrade the workers before the API, and send the request again."
            raise Refusal(ProblemType.INTERNAL, None, cause, fix)


class Attempt(NamedTuple):
    """One run of a job. Any before it ended with the death of their process."""

    job: Job
    number: int


class View(NamedTuple):
    """A job at one moment."""

    envelope: bytes
    is_finished: bool

    @property
    def has_failed(self) -> bool:
        return b'"status":"failed"' in self.envelope[:64]


class Ending(NamedTuple):
    status: Status
    result: bytes = b"null"
    error: bytes = b"null"
    cache: str = "unused"

    @classmethod
    def success(cls, done: Done) -> "Ending":
        return cls("succeeded", done.result, cache=done.cache)

    @classmethod
    def failure(cls, error: Refusal | RequestError) -> "Ending":
        return cls("failed", error=json.dumps(Refusal.of(error).as_dict()).encode())


def envelope(
    job_id: str | None,
    status: Status,
    progress: float,
    result: bytes = b"null",
    error: bytes = b"null",
) -> bytes:
    """Built around the result's JSON, which is never parsed again."""
    name = f'"{job_id}"' if job_id else "null"
    head = f'{{"id":{name},"status":"{status}","progress":{round(progress, 4)},"error":'
    return b"".join((head.encode(), error, b',"result":', result, b"}"))
