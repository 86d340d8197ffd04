"""Health, readiness and metrics."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from nextsym_app.dependencies import Caller, RunningService
from nextsym_app.metrics import service_metrics
from nextsym_app.openapi import GUARDED, problems
from nextsym_worker.problems import ProblemType

router = APIRouter(tags=["service"])


class Health(BaseModel):
    """All is well."""

    status: Literal["ok"]


@router.get("/healthz", summary="Check that the process is alive", openapi_extra={"security": []})
async def get_health() -> Health:
    return Health(status="ok")


@router.get(
    "/readyz",
    summary="Check that it is ready for work",
    responses=problems(ProblemType.UNAVAILABLE),
    openapi_extra={"security": []},
)
async def get_readiness(service: RunningService) -> Health:
    """Ready means that kernels are compiled, and that Redis takes writes if there is one."""
    await service.check_ready()
    return Health(status="ok")


@router.get(
    "/metrics",
    summary="Read the metrics",
    response_class=PlainTextResponse,
    responses=problems(*GUARDED),
)
async def get_metrics(request: Request, _: Caller, service: RunningService) -> PlainTextResponse:
    shared, access_log = await service_metrics(service), request.app.state.access_log
    access_log.flush()
    text = generate_latest(access_log.registry) + shared
    return PlainTextResponse(text, media_type=CONTENT_TYPE_LATEST)
