"""What FastAPI cannot see for its OpenAPI document, since bodies and answers pass as bytes."""

import operator
from functools import cache, reduce
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import FastAPI
from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from nextsym.schemas.kinds import KINDS
from nextsym.schemas.named import LESSONS, NamedModel
from nextsym.schemas.results import Answer
from nextsym_app.problems import PROBLEM_TYPE, RETRY_STATUSES, STATUS_AND_TITLE, Problem
from nextsym_worker.jobs.job import Status
from nextsym_worker.problems import ProblemType

if TYPE_CHECKING:
    AnyResult = Answer
else:
    AnyResult = reduce(operator.or_, (kind.result for kind in KINDS.values())) | NamedModel

GUARDED = (ProblemType.NO_KEY, ProblemType.CROSS_SITE, ProblemType.INTERNAL)
RETRY_AFTER = {
    "Retry-After": {"description": "Seconds to wait first.", "schema": {"type": "integer"}}
}
_REFERENCE = "#/components/schemas/{model}"


class Job(Answer):
    """The envelope of every answer, whether the work was done at once or is a job."""

    id: str | None = Field(description="The job's id, or null if there was no need for a job.")
    status: Status
    progress: float = Field(ge=0, le=1, description="The fraction of the work that is done.")
    error: Problem | None = Field(description="Why the job failed, if it did.")
    result: Annotated[AnyResult, Field(discriminator="kind")] | None = Field(
        description="Present once the job has succeeded. Its `kind` follows the route."
    )


def content(model: type[BaseModel], media_type: str = "application/json") -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}


def problems(*types: ProblemType) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    responses: dict[int | str, dict[str, Any]] = {}
    for status, title in sorted(STATUS_AND_TITLE[each] for each in types):
        earlier = responses.get(status, {}).get("description", "")
        responses[status] = {
            "description": f"{earlier} {title}.".lstrip(),
            "content": content(Problem, PROBLEM_TYPE),
            "headers": RETRY_AFTER if status in RETRY_STATUSES else None,
        }
    return responses


def extend_document(app: FastAPI) -> None:
    """Add the requests' schemas, and a key that is optional."""
    generate = app.openapi

    def extended() -> dict[str, Any]:
        document = generate()
        schemas = document["components"]["schemas"]
        schemas |= _request_schemas()
        for kind in KINDS.values():  # a result has every field, those with defaults too
            result = schemas[kind.result.__name__]
            result["required"] = list(result["properties"])
        about = "One of the service's NEXTSYM_API_KEYS. A service with no keys needs none."
        key = {"type": "http", "scheme": "bearer", "description": about}
        document["components"].setdefault("securitySchemes", {})["key"] = key
        return document | {"security": [{"key": []}, {}]}

    app.openapi = extended  # type: ignore[method-assign]


@cache
def _request_schemas() -> Any:
    bodies = [kind.request for kind in KINDS.values()] + [each.body for each in LESSONS.values()]
    inputs: Any = [(body, "validation") for body in bodies]
    return models_json_schema(inputs, ref_template=_REFERENCE)[1]["$defs"]
