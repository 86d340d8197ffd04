"""A POST route for each kind of work."""

from inspect import getdoc
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from nextsym.schemas.kinds import KINDS, Kind
from nextsym_app.access_log import entry_of
from nextsym_app.bodies import raw_body
from nextsym_app.dependencies import Caller, Wait, current_service
from nextsym_app.openapi import RETRY_AFTER, Job, content, problems
from nextsym_app.paths import path_of
from nextsym_app.routes.jobs import job_response, long_poll
from nextsym_app.service import Service
from nextsym_worker.jobs.job import Job as QueuedJob
from nextsym_worker.jobs.job import View, envelope
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.submission import Done, Submission

router = APIRouter(tags=["work"])

_PROBLEMS = set(ProblemType) - {ProblemType.WRONG_METHOD}
_LOCATION = {"Location": {"description": "Where to poll.", "schema": {"type": "string"}}}
_PENDING = {
    "model": Job,
    "description": "The work is a job that has not finished yet.",
    "headers": _LOCATION | RETRY_AFTER,
}


def envelope_options(body: dict[str, Any], *never: ProblemType) -> dict[str, Any]:
    """For a route that reads its body raw, and answers with the envelope."""
    return {
        "response_model": Job,
        "response_description": "The work has finished. A job that failed has an `error`.",
        "responses": {202: _PENDING, **problems(*_PROBLEMS - set(never))},
        "openapi_extra": {"requestBody": {"required": True, "content": body}},
    }


async def answer(
    request: Request, service: Service, caller: str, outcome: Done | QueuedJob, wait: float
) -> Response:
    """The envelope of a result, or of a job once it has finished or the wait is over."""
    if isinstance(outcome, Done):
        entry_of(request).cache = outcome.cache
        body = envelope(None, "succeeded", 1.0, outcome.result)
        return Response(body, media_type="application/json")
    job_id = entry_of(request).job_id = outcome.id
    try:
        view = await long_poll(request, service, caller, job_id, wait)
    except Refusal:  # the job is accepted, so its id must reach the caller
        view = View(envelope(job_id, "queued", 0.0), is_finished=False)
    response = job_response(view)
    if not view.is_finished:
        root, path = request.scope.get("root_path", ""), f"/jobs/{job_id}"
        response.status_code, response.headers["Location"] = 202, quote(root + path)
    return response


def _add_route(name: str, kind: Kind) -> None:
    @router.post(
        path_of(name),
        name=name,
        summary=kind.summary,
        description=getdoc(kind.request),
        **envelope_options(content(kind.request)),
    )
    async def submit(request: Request, caller: Caller, wait: Wait = 1.0) -> Response:
        # Called directly, since solving a dependency is slow beside a short prediction.
        service = await current_service(request)
        async with raw_body(request, service, caller) as body:
            outcome = await service.submit(Submission(name, caller, body))
        del body  # it may be large, and the wait long
        return await answer(request, service, caller, outcome, wait)


for _name, _kind in KINDS.items():
    _add_route(_name, _kind)
