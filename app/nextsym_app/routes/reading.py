"""`POST /read`, by which the page reads a pasted text or a file just as the command line would."""

import json
from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError

from nextsym.errors import InvalidRequest, OverLimit
from nextsym_app.bodies import raw_body
from nextsym_app.dependencies import Caller, RunningService
from nextsym_app.reading import read
from nextsym_app.reading.options import ReadError, ReadOptions

# Larger files are for the command line: a browser struggles with their results.
_LARGEST_UPLOAD = 4 << 20

_OPTIONS = TypeAdapter(ReadOptions)

router = APIRouter(include_in_schema=False)


@router.post("/read")
async def read_upload(request: Request, caller: Caller, service: RunningService) -> Response:
    """The query holds the file's `name` and the fields of `ReadOptions`."""
    async with raw_body(request, service, caller) as body:
        reading = partial(_described, body, dict(request.query_params))
        described = await service.with_large_body(caller, reading)
    return Response(described, media_type="application/json")


def _described(body: bytes, query: dict[str, str]) -> bytes:
    if len(body) > _LARGEST_UPLOAD:
        cause = f"It is over the page's limit of {_LARGEST_UPLOAD >> 20} MiB."
        raise OverLimit("data", cause, "Run `nextsym predict FILE`, with --url for this service.")
    given = {name: value for name, value in query.items() if value}
    name, columns = given.pop("name", ""), [given.pop("column")] if "column" in given else None
    try:
        reading = read(body, name, _OPTIONS.validate_python({**given, "column": columns}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(str(fault["loc"][0]), f"{fault['msg']}.", "Correct it.") from None
    except ReadError as error:
        fix = "The page has these options under “How to read it”." if "--" in str(error) else ""
        raise InvalidRequest("data", str(error), fix) from None
    described = {"how": reading.how, "is_real": reading.is_real, "step": reading.step}
    return json.dumps({**described, "fields": reading.request_fields()}).encode()
