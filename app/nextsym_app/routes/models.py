"""Named models. A name is only ever a value in a store: it reaches no file's path and no log."""

import asyncio
import re
from inspect import getdoc
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Request, Response

from nextsym.errors import InvalidRequest
from nextsym.schemas.named import LESSONS, UPLOAD, NamedModel, NamedModels
from nextsym.schemas.requests import NAME_PATTERN, NAME_RULE
from nextsym_app.bodies import raw_body
from nextsym_app.dependencies import Caller, RunningService, Wait, current_service
from nextsym_app.openapi import GUARDED, content, problems
from nextsym_app.routes.work import answer, envelope_options
from nextsym_worker.named.log import no_model
from nextsym_worker.named.reading import descriptions, download
from nextsym_worker.named.receipts import target_of
from nextsym_worker.problems import ProblemType
from nextsym_worker.submission import Submission

# The name takes slashes too, so that one is refused rather than routed elsewhere.
_MODEL = "/models/{name:path}"
_FILE_TYPE = "application/octet-stream"
_FILE = {_FILE_TYPE: {"schema": {"type": "string", "format": "binary"}}}
_SMALLER_FILE = "Save it with `arrays=False`, since the service does not use the arrays."
_REVISION = {"Nextsym-Revision": {"description": "Of the file.", "schema": {"type": "integer"}}}
_ANY = (*GUARDED, ProblemType.UNAVAILABLE)
_ONE = (*_ANY, ProblemType.NOT_FOUND, ProblemType.INVALID_REQUEST)
_FRESH = {"Cache-Control": "no-store"}

router = APIRouter(tags=["models"])


def _checked(request: Request, name: str) -> str:
    """Routing takes %2F for a slash, so `a%2Ffile` would stand for the file of `a`."""
    is_disguised = b"%2f" in (request.scope.get("raw_path") or b"").lower()
    if is_disguised or not re.fullmatch(NAME_PATTERN, name):
        raise InvalidRequest("name", "It is not a model's name.", f"Use {NAME_RULE}.")
    return name


_PathName = Annotated[
    str, Path(description=f"{NAME_RULE}.", json_schema_extra={"pattern": NAME_PATTERN})
]


async def _name(request: Request, _: Caller, name: _PathName) -> str:
    return _checked(request, name)


Name = Annotated[str, Depends(_name)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Your own name for this change. Sent again with the same body, it is not made "
        "again, and gets the same result.",
    ),
]


def _add_change(kind: str, method: str, path: str, summary: str, about: str = "") -> None:
    body: dict[str, Any] = _FILE if kind == UPLOAD else content(LESSONS[kind].body)
    advice = _SMALLER_FILE if kind == UPLOAD else "Send it in parts, as updates."

    @router.api_route(
        _MODEL + path,
        methods=[method],
        name=kind,
        summary=summary,
        description=about or getdoc(LESSONS[kind].body),
        **envelope_options(body, ProblemType.STATE_LOST),
    )
    async def change(
        request: Request,
        caller: Caller,
        name: _PathName,
        key: IdempotencyKey = None,
        wait: Wait = 1.0,
    ) -> Response:
        service, name = await current_service(request), _checked(request, name)
        async with raw_body(request, service, caller, advice) as body:
            target = target_of(kind, caller, name, key, body)
            outcome = await service.submit(Submission(kind, caller, body, target))
        del body  # it may be large, and the wait long
        return await answer(request, service, caller, outcome, wait)


_add_change("update_model", "POST", "/updates", "Update a model")
_add_change("update_real_model", "POST", "/updates/real", "Update a model of real values")
_add_change(
    UPLOAD,
    "PUT",
    "/file",
    "Create or replace a model from a file",
    "The file is a saved model. It is learned again from the data that it holds.",
)
_add_change("create_real_model", "PUT", "/real", "Create or replace a model of real values")
_add_change("create_model", "PUT", "", "Create or replace a model")


@router.get("/models", summary="List the models", responses=problems(*_ANY))
async def list_models(caller: Caller, service: RunningService, response: Response) -> NamedModels:
    response.headers.update(_FRESH)
    return NamedModels(models=await asyncio.to_thread(descriptions, service.stores.models, caller))


@router.get(
    f"{_MODEL}/file",
    summary="Download a model",
    response_class=Response,
    responses={200: {"content": _FILE, "headers": _REVISION}, **problems(*_ONE, ProblemType.BUSY)},
)
async def download_model(caller: Caller, name: Name, service: RunningService) -> Response:
    """A file for `nextsym.load` or for an upload. It holds all the data that were learned."""
    log = service.stores.models
    revision, file = await service.with_large_body(caller, lambda: download(log, caller, name))
    disposition = f'attachment; filename="{name}.nextsym"'
    headers = {"Content-Disposition": disposition, "Nextsym-Revision": str(revision), **_FRESH}
    return Response(file, headers=headers, media_type=_FILE_TYPE)


@router.get(_MODEL, summary="Describe a model", responses=problems(*_ONE))
async def get_model(
    caller: Caller, name: Name, service: RunningService, response: Response
) -> NamedModel:
    response.headers.update(_FRESH)
    if found := await asyncio.to_thread(descriptions, service.stores.models, caller, name):
        return found[0]
    raise no_model("name")


@router.delete(_MODEL, summary="Delete a model", status_code=204, responses=problems(*_ONE))
async def delete_model(caller: Caller, name: Name, service: RunningService) -> None:
    """States that were kept from it stay."""
    await asyncio.to_thread(service.engine.copies.delete, caller, name)
