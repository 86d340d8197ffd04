"""`POST /read`, by which the page reads a pasted text or a file just as the command line would."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import QueryParams

from nextsym.errors import InvalidRequest, OverLimit
from nextsym_app.bodies import raw_body
from nextsym_app.dependencies import Caller, RunningService
from nextsym_app.problems import PROBLEM_TYPE, Problem
from nextsym_app.reading import read
from nextsym_app.reading.given import add_given
from nextsym_app.reading.options import ReadError, ReadOptions

# Larger files are for the command line: a browser struggles with their results.
_LARGEST_UPLOAD = 4 << 20
_MOST_UNPACKED = 32 << 20

_OPTIONS = TypeAdapter(ReadOptions)
_REPEATED = ("column", "missing")
_DESCRIBED = ("how", "format", "is_real", "step", "ids", "lines", "table")

router = APIRouter(include_in_schema=False)


@router.post("/read")
async def read_upload(request: Request, caller: Caller, service: RunningService) -> Response:
    """The query holds the file's `name`, the path that is `given`, and `ReadOptions`' fields."""
    async with raw_body(request, service, caller) as body:
        return await service.with_large_body(caller, partial(_answer, body, request.query_params))


def _answer(body: bytes, query: QueryParams) -> Response:
    if len(body) > _LARGEST_UPLOAD:
        cause = f"It is over the page's limit of {_LARGEST_UPLOAD >> 20} MiB."
        raise OverLimit("data", cause, "Read it with the command `nextsym predict FILE`.")
    try:
        reading = read(body, query.get("name", ""), _options(query), _MOST_UNPACKED)
        if query.get("given"):
            add_given(reading, query["given"])
    except ReadError as error:
        problem = Problem.of(InvalidRequest(error.option, error.cause, error.fix))
        refusal = problem.model_dump() | {"table": error.table}
        return _json(refusal, problem.status, PROBLEM_TYPE)
    described = {name: getattr(reading, name) for name in _DESCRIBED}
    described["warnings"] = [warning.words for warning in reading.warnings]
    return _json(described | {"fields": reading.request_fields()}, 200, "application/json")


def _options(query: QueryParams) -> ReadOptions:
    options: dict[str, Any] = {name: value for name, value in query.items() if value}
    options |= {name: list(filter(None, query.getlist(name))) or None for name in _REPEATED}
    try:
        return _OPTIONS.validate_python(options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ReadError(f"{fault['msg']}.", "Correct it.", str(fault["loc"][0])) from None


def _json(document: dict[str, Any], status: int, media_type: str) -> Response:
    return Response(json.dumps(document, default=asdict), status, media_type=media_type)
