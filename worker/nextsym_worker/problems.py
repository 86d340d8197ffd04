"""Everything that can go wrong for a caller."""

from enum import StrEnum
from typing import Self

from nextsym.errors import OverLimit, RequestError


class ProblemType(StrEnum):
    NO_KEY = "urn:nextsym:no-key"
    CROSS_SITE = "urn:nextsym:cross-site"
    NOT_FOUND = "urn:nextsym:not-found"
    WRONG_METHOD = "urn:nextsym:wrong-method"
    SLOW_BODY = "urn:nextsym:slow-body"
    STATE_LOST = "urn:nextsym:state-lost"
    BODY_TOO_LARGE = "urn:nextsym:body-too-large"
    INVALID_REQUEST = "urn:nextsym:invalid-request"
    OVER_LIMIT = "urn:nextsym:over-limit"
    BUSY = "urn:nextsym:busy"
    INTERNAL = "urn:nextsym:internal"
    UNAVAILABLE = "urn:nextsym:unavailable"


class Refusal(Exception):
    """A problem that the service raises. The library raises `RequestError`."""

    def __init__(self, type: ProblemType, field: str | None, cause: str, fix: str) -> None:
        super().__init__(type, field, cause, fix)
        self.type = type
        self.field = field
        self.cause = cause
        self.fix = fix

    @classmethod
    def of(cls, error: Self | RequestError) -> Self:
        if not isinstance(error, RequestError):
            return error
        is_large = isinstance(error, OverLimit)
        type = ProblemType.OVER_LIMIT if is_large else ProblemType.INVALID_REQUEST
        return cls(type, error.field, error.cause, error.fix)

    def as_dict(self) -> dict[str, str | None]:
        return {"type": self.type, "field": self.field, "cause": self.cause, "fix": self.fix}


class Unreachable(Refusal):
    """Redis did not do what it was asked."""

    def __init__(
        self,
        cause: str = "Redis is not answering in time.",
        fix: str = "Try again shortly. Requests that need no job and no state still work.",
    ) -> None:
        super().__init__(ProblemType.UNAVAILABLE, None, cause, fix)
        self.args = cause, fix  # what pickling passes back


def internal_error() -> Refusal:
    fix = "The service's log holds the details, under the id of the request or the job."
    return Refusal(ProblemType.INTERNAL, None, "Something unexpected went wrong.", fix)
