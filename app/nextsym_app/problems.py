"""Refusals as RFC 9457 problem documents."""

from typing import Self

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.routing import Match

from nextsym.errors import InvalidRequest, RequestError
from nextsym_worker.problems import ProblemType, Refusal

PROBLEM_TYPE = "application/problem+json"
RETRY_STATUSES = (429, 503)
STATUS_AND_TITLE = {
    ProblemType.NO_KEY: (401, "The API key is missing or wrong"),
    ProblemType.CROSS_SITE: (403, "The request comes from another site"),
    ProblemType.NOT_FOUND: (404, "There is no such job, model or route"),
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
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    **{status: {"Retry-After": "1"} for status in RETRY_STATUSES},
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


def problem_response(error: Refusal | RequestError) -> Response:
    problem = Problem.of(error)
    headers = _HEADERS.get(problem.status)
    return Response(problem.model_dump_json(), problem.status, headers, PROBLEM_TYPE)


async def _refused(_request: Request, error: Refusal | RequestError) -> Response:
    return problem_response(error)


async def _bad_parameter(_request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    field = str(fault["loc"][-1])
    fix = "Correct it, and poll again to wait longer." if field == "wait" else "Correct it."
    return problem_response(InvalidRequest(field, f"{fault['msg']}.", fix))


async def _no_route(_request: Request, _error: HTTPException) -> Response:
    fix = "The routes are listed at /docs."
    return problem_response(Refusal(ProblemType.NOT_FOUND, None, "No route has this path.", fix))


async def _wrong_method(request: Request, _error: HTTPException) -> Response:
    def is_routed(method: str) -> bool:  # the error names the methods of one route alone
        scope = {**request.scope, "method": "GET" if method == "HEAD" else method}
        return any(route.matches(scope)[0] is Match.FULL for route in request.app.routes)

    allowed = ", ".join(filter(is_routed, ("GET", "HEAD", "POST", "PUT", "DELETE")))
    refusal = Refusal(ProblemType.WRONG_METHOD, None, "The method is wrong.", f"Use {allowed}.")
    response = problem_response(refusal)
    response.headers["Allow"] = allowed
    return response


EXCEPTION_HANDLERS = {
    Refusal: _refused,
    RequestError: _refused,
    RequestValidationError: _bad_parameter,
    404: _no_route,
    405: _wrong_method,
}
