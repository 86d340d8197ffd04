"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from nextsym_app.access import Access
from nextsym_app.access_log import AccessLog, AccessLogMiddleware
from nextsym_app.openapi import extend_document
from nextsym_app.problems import EXCEPTION_HANDLERS
from nextsym_app.routes import jobs, models, monitoring, page, reading, work
from nextsym_app.service import Service
from nextsym_worker.logs import default_logs
from nextsym_worker.settings import Settings, comma_separated

_ABOUT = """\
Given a sequence, nextsym answers with the distribution of the next symbol. It fits nothing and \
needs no tuning.

Cheap work is answered at once. Other work becomes a job: the request waits `wait` seconds for it, \
and otherwise answers 202 with the job's address in `Location`. Both answers are the same \
envelope. Errors are RFC 9457 problem documents that name the field, the cause and the fix."""


def create_app(settings: Settings | None = None) -> FastAPI:
    """Settings default to the environment's. Nothing starts until the lifespan is entered."""
    settings = settings or Settings.from_environment()
    app = FastAPIOffline(
        title="nextsym",
        version=version("nextsym"),
        description=_ABOUT,
        lifespan=lifespan,
        exception_handlers=EXCEPTION_HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,  # requests and results share the model specs
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings, app.state.access = settings, Access(settings)
    app.state.access_log, app.state.service = AccessLog(), None
    for routes in (work, models, jobs, monitoring, reading, page):
        app.include_router(routes.router)
    extend_document(app)
    app.add_middleware(AccessLogMiddleware, access_log=app.state.access_log)
    if origins := comma_separated(settings.cors_origins):
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "Idempotency-Key"],
            expose_headers=["Location", "Retry-After", "X-Request-Id", "Nextsym-Revision"],
        )
    return app


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Runs the service behind `app`. An application that mounts `app` enters this in its own."""
    with default_logs(app.state.settings.log_level):
        service = app.state.service = Service(app.state.settings)
        try:
            yield
        finally:
            await service.close()
            app.state.service = None
            app.state.access_log.flush()
