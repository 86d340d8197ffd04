"""The OpenAPI document, written for people and for client generators."""

import operator
from functools import reduce
from importlib.metadata import version
from inspect import getdoc
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from nextsym.schemas.kinds import KINDS, Kind
from nextsym.schemas.results import Answer
from nextsym_app.call import LONGEST_WAIT, PROBLEM_TYPE
from nextsym_app.problems import STATUS_AND_TITLE, Problem
from nextsym_app.routes import JOB_ROUTE, SUBMIT_WAIT, route_of
from nextsym_worker.jobs.job import Status
from nextsym_worker.problems import ProblemType

Json: TypeAlias = dict[str, Any]

if TYPE_CHECKING:
    AnyResult = Answer
else:
    AnyResult = reduce(operator.or_, (kind.result for kind in KINDS.values()))

_ABOUT = """\
Given a sequence, nextsym answers with the distribution of the next symbol. It fits nothing and \
needs no tuning.

Cheap work is answered at once. Other work becomes a job: the request waits `wait` seconds for it, \
and otherwise answers 202 with the job's address in `Location`. Both answers are the same \
envelope. Errors are RFC 9457 problem documents that name the field, the cause and the fix."""

_GUARDED = (ProblemType.NO_KEY, ProblemType.CROSS_SITE, ProblemType.INTERNAL)
_OF_JOBS = (*_GUARDED, ProblemType.NOT_FOUND, ProblemType.UNAVAILABLE)
_OF_WAITING = (ProblemType.INVALID_REQUEST, ProblemType.BUSY)
_OF_WORK = (
    ProblemType.SLOW_BODY,
    ProblemType.BODY_TOO_LARGE,
    ProblemType.OVER_LIMIT,
    ProblemType.UNAVAILABLE,
)
_RETRY_AFTER = {
    "Retry-After": {"description": "Seconds to wait first.", "schema": {"type": "integer"}}
}
_PENDING = {"id": "9f" * 16, "status": "running", "progress": 0.4, "error": None, "result": None}
_JOB_ID = {
    "name": "id",
    "in": "path",
    "required": True,
    "description": "The `id` of an envelope.",
    "schema": {"type": "string", "minLength": 1},
    "example": _PENDING["id"],
}


class Job(Answer):
    """The envelope of every answer, whether the work was done at once or is a job."""

    id: str | None = Field(description="The job's id, or null if there was no need for a job.")
    status: Status
    progress: float = Field(ge=0, le=1, description="The fraction of the work that is done.")
    error: Problem | None = Field(description="Why the job failed, if it did.")
    result: Annotated[AnyResult, Field(discriminator="kind")] | None = Field(
        description="Present once the job has succeeded. Its `kind` follows the route."
    )


class Health(BaseModel):
    """All is well."""

    status: Literal["ok"]


def document() -> Json:
    """Requests and results share the model specs, so one mode gives each a single schema."""
    mode: JsonSchemaMode = "validation"
    models: list[type[BaseModel]] = [Job, Health, *(kind.request for kind in KINDS.values())]
    _, found = models_json_schema(
        [(model, mode) for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas = found["$defs"]
    for kind in KINDS.values():  # a result has every field, those with defaults too
        result = schemas[kind.result.__name__]
        result["required"] = list(result["properties"])
    bearer = "One of the service's NEXTSYM_API_KEYS. A service with no keys needs none."
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextsym", "version": version("nextsym"), "description": _ABOUT},
        "paths": {
            **{route_of(n): {"post": _work(route_of(n), kind)} for n, kind in KINDS.items()},
            JOB_ROUTE: _job_operations(),
            **_service_paths(),
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": bearer}},
        },
        "security": [{"key": []}, {}],
    }


def _work(route: str, kind: Kind) -> Json:
    lost = [ProblemType.STATE_LOST] * ("after" in kind.request.model_fields)
    location = {"Location": {"description": "Where to poll.", "schema": {"type": "string"}}}
    pending = _response("The work is a job that has not finished yet.", Job)
    pending["content"]["application/json"]["example"] = _PENDING
    return {
        "operationId": route.strip("/").replace("/", "_"),
        "tags": ["work"],
        "summary": kind.summary,
        "description": getdoc(kind.request),
        "parameters": [_wait(SUBMIT_WAIT)],
        "requestBody": {"required": True, "content": _content(kind.request)},
        "responses": {
            "200": _response("The work has finished. A job that failed has an `error`.", Job),
            "202": {**pending, "headers": location | _RETRY_AFTER},
            **_problems(*_GUARDED, *_OF_WAITING, *_OF_WORK, *lost),
        },
    }


def _job_operations() -> Json:
    job = _response("The job as it is now.", Job)
    return {
        "get": {
            "operationId": "get_job",
            "tags": ["jobs"],
            "summary": "Poll a job",
            "description": "Answers as soon as the job has finished, or after `wait` seconds.",
            "parameters": [_JOB_ID, _wait(0)],
            "responses": {"200": job, **_problems(*_OF_JOBS, *_OF_WAITING)},
        },
        "delete": {
            "operationId": "cancel_job",
            "tags": ["jobs"],
            "summary": "Cancel a job",
            "description": "Stops it, also mid-run. A job that has finished stays as it is.",
            "parameters": [_JOB_ID],
            "responses": {"200": job, **_problems(*_OF_JOBS)},
        },
    }


def _service_paths() -> Json:
    def path(name: str, summary: str, responses: Json, **more: object) -> Json:
        about = {"operationId": name, "tags": ["service"], "summary": summary}
        return {"get": {**about, "responses": responses, **more}}

    alive = {"200": _response("The process is answering.", Health)}
    ready = {
        "200": _response("Kernels are compiled, and Redis answers if there is one.", Health),
        **_problems(ProblemType.UNAVAILABLE),
    }
    text = {"text/plain": {"schema": {"type": "string"}}}
    metrics = {"200": {"description": "Prometheus text.", "content": text}, **_problems(*_GUARDED)}
    return {
        "/healthz": path("get_health", "Check that the process is alive", alive, security=[]),
        "/readyz": path("get_readiness", "Check that it is ready for work", ready, security=[]),
        "/metrics": path("get_metrics", "Read the metrics", metrics),
    }


def _wait(default: float) -> Json:
    return {
        "name": "wait",
        "in": "query",
        "description": "How many seconds to wait for the job to finish.",
        "schema": {"type": "number", "minimum": 0, "maximum": LONGEST_WAIT, "default": default},
    }


def _content(model: type[BaseModel], media_type: str = "application/json") -> Json:
    return {media_type: {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}


def _response(description: str, model: type[BaseModel]) -> Json:
    return {"description": description, "content": _content(model)}


def _problems(*problem_types: ProblemType) -> Json:
    def by_status(each: ProblemType) -> int:
        return STATUS_AND_TITLE[each][0]

    return {
        str(status): {
            "description": " ".join(f"{STATUS_AND_TITLE[each][1]}." for each in group),
            "content": _content(Problem, PROBLEM_TYPE),
            **({"headers": _RETRY_AFTER} if status in (429, 503) else {}),
        }
        for status, group in groupby(sorted(problem_types, key=by_status), by_status)
    }
