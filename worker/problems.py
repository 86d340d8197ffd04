"""Everything that can go wrong for a caller, as RFC 9457 problem documents."""

from enum import Enum

from pydantic import BaseModel, Field

from nextsym.errors import OverLimit, RequestError


class Trouble(Enum):
    """Each kind of problem: its HTTP status and its title."""

    NO_KEY = 401, "The API key is missing or wrong"
    CROSS_SITE = 403, "The request comes from another site"
    NOT_FOUND = 404, "There is no such job or route"
    WRONG_METHOD = 405, "The route does not take this method"
    SLOW_BODY = 408, "The body stopped arriving"
    STATE_LOST = 410, "The state is no longer kept"
    BODY_TOO_LARGE = 413, "The body is too large"
    INVALID_REQUEST = 422, "The request is invalid"
    OVER_LIMIT = 422, "The request is over a limit"
    BUSY = 429, "Too much is under way at once"
    INTERNAL = 500, "The service failed"
    UNAVAILABLE = 503, "The service cannot do this now"

    def __init__(self, status: int, title: str) -> None:
        self.status = status
        self.title = title


class Problem(BaseModel):
    """An RFC 9457 problem document that names the field, the cause and the fix."""

    type: str = Field(description="The kind of problem, such as `urn:nextsym:over-limit`.")
    title: str
    status: int
    detail: str = Field(description="The field, the cause and the fix as one text.")
    field: str | None = Field(description="What is at fault, such as `sequence[3]`, if any is.")
    cause: str
    fix: str


class Refusal(Exception):
    """A problem that the service raises. The library raises `RequestError`."""

    def __init__(self, trouble: Trouble, field: str | None, cause: str, fix: str) -> None:
        super().__init__(trouble, field, cause, fix)
        self.trouble = trouble


class Unreachable(Refusal):
    """Redis did not do what it was asked."""

    def __init__(self, *_pickled: object) -> None:
        fix = "Try again shortly. Requests that need no job and no state still work."
        super().__init__(Trouble.UNAVAILABLE, None, "Redis is not answering, or is full.", fix)


def internal_error() -> Refusal:
    fix = "The service's log holds the details, under the id of the request or the job."
    return Refusal(Trouble.INTERNAL, None, "Something unexpected went wrong.", fix)


def problem_of(error: Refusal | RequestError) -> Problem:
    if isinstance(error, Refusal):
        trouble, field, cause, fix = error.args
    else:
        trouble = Trouble.OVER_LIMIT if isinstance(error, OverLimit) else Trouble.INVALID_REQUEST
        field, cause, fix = error.field, error.cause, error.fix
    return Problem(
        type=f"urn:nextsym:{trouble.name.lower().replace('_', '-')}",
        title=trouble.title,
        status=trouble.status,
        detail=f"{field}: {cause} {fix}" if field else f"{cause} {fix}",
        field=field,
        cause=cause,
        fix=fix,
    )
