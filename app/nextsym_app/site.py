"""What browsers read: the page and the reference at /docs, served with no CDN."""

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from nextsym_app.call import Reply
from nextsym_app.gate import wrong_method
from nextsym_app.openapi import document
from nextsym_app.page import router
from nextsym_worker.problems import ProblemType, Refusal


def create_site() -> FastAPI:
    site = FastAPIOffline(
        title="nextsym",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={404: _unrouted, 405: _unrouted},
    )
    site.include_router(router)
    openapi = document()
    site.openapi = lambda: openapi  # type: ignore[method-assign]
    return site


async def _unrouted(_request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        reply = wrong_method("GET")
    else:
        fix = "The routes are listed at /docs."
        reply = Reply.refusing(Refusal(ProblemType.NOT_FOUND, None, "No route has this path.", fix))
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    return Response(reply.body, reply.status, headers, reply.content_type.decode())
