"""What routes ask FastAPI for. All are async, so that none costs a trip to a thread."""

from typing import Annotated

from fastapi import Depends, Query, Request

from nextsym_app.access_log import entry_of
from nextsym_app.service import Service
from nextsym_worker.problems import ProblemType, Refusal


async def current_caller(request: Request) -> str:
    """Whose jobs, states and cache entries these are. Override it to use your own sign-in."""
    caller: str = request.app.state.access.caller(request)
    entry_of(request).caller = caller[:8]
    return caller


async def current_service(request: Request) -> Service:
    service: Service | None = request.app.state.service
    if service is None:
        cause = "The service has not been started: a mounted app's lifespan does not run by itself."
        fix = "In the outer app's lifespan, enter `nextsym_app.lifespan(the mounted app)`."
        raise Refusal(ProblemType.INTERNAL, None, cause, fix)
    return service


Caller = Annotated[str, Depends(current_caller)]
RunningService = Annotated[Service, Depends(current_service)]
Wait = Annotated[
    float, Query(ge=0, le=60, description="How many seconds to wait for the job to finish.")
]
