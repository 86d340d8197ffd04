"""Refusals as RFC 9457 problem documents."""

import json
from typing import Self

from pydantic import BaseModel, Field

from nextsym.errors import RequestError
from nextsym_worker.jobs.job import View
from nextsym_worker.problems import ProblemType, Refusal

STATUS_AND_TITLE = {
    ProblemType.NO_KEY: (401, "The API key is missing or wrong"),
    ProblemType.CROSS_SITE: (403, "The request comes from another site"),
    ProblemType.NOT_FOUND: (404, "There is no such job or route"),
    ProblemType.WRONG_METHOD: (405, "The route does not take this method"),
    ProblemType.SLOW_BODY: (408, "The body stopped arriving"),
    ProblemType.STATE_LOST: (410, "The state is no longer kept"),
    ProblemType.BODY_TOO_LARGE: (413, "The body is too large"),
    ProblemType.INVALID_REQUEST: (422, "The request is invalid"),
    ProblemType.OVER_LIMIT: (422, "The request is over a limit"),
    ProblemType.BUSY: (429, "Too much is under way at once"),
    ProblemType.INTERNAL: (500, "The service failed"),
    ProblemType.UNAVAILABLE: (503, "The service cannot do this now"),
}


class Problem(BaseModel):
    """An RFC 9457 problem document that names the field, the cause and the fix."""

    type: str = Field(description="The kind of problem, such as `urn:nextsym:over-limit`.")
    title: str
    status: int
    detail: str = Field(description="The field, the cause and the fix as one text.")
    field: str | None = Field(description="What is at fault, such as `sequence[3]`, if any is.")
    cause: str
    fix: str

    @classmethod
    def of(cls, error: Refusal | RequestError) -> Self:
        refusal = Refusal.of(error)
        status, title = STATUS_AND_TITLE[refusal.type]
        detail = f"{refusal.field}: " * bool(refusal.field) + f"{refusal.cause} {refusal.fix}"
        fields = {**refusal.as_dict(), "title": title, "status": status, "detail": detail}
        return cls.model_validate(fields)


def shown(view: View) -> bytes:
    """A job's envelope, with the error of one that failed as a whole problem document."""
    if not view.has_failed:
        return view.envelope
    job = json.loads(view.envelope)
    error = job["error"]
    refusal = Refusal(ProblemType(error["type"]), error["field"], error["cause"], error["fix"])
    return json.dumps({**job, "error": Problem.of(refusal).model_dump()}).encode()
