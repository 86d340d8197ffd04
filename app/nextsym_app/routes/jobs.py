"""Polling and cancelling jobs."""

import asyncio
import json
import re
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response

from nextsym_app.access_log import entry_of
from nextsym_app.dependencies import Caller, RunningService, Wait
from nextsym_app.openapi import GUARDED, Job, problems
from nextsym_app.problems import Problem
from nextsym_app.service import Service
from nextsym_worker.jobs.job import View
from nextsym_worker.problems import ProblemType, Refusal

_PROBLEMS = (*GUARDED, ProblemType.NOT_FOUND, ProblemType.INVALID_REQUEST, ProblemType.UNAVAILABLE)

router = APIRouter(tags=["jobs"], responses=problems(*_PROBLEMS))


async def _job_id(
    request: Request, id: Annotated[str, Path(min_length=1, description="An envelope's `id`.")]
) -> str:
    if not re.fullmatch("[0-9a-f]{32}", id):  # other text stays out of logs and stores
        return "unknown"
    entry_of(request).job_id = id
    return id


JobId = Annotated[str, Depends(_job_id)]


@router.get(
    "/jobs/{id}", summary="Poll a job", response_model=Job, responses=problems(ProblemType.BUSY)
)
async def get_job(
    request: Request, caller: Caller, job: JobId, service: RunningService, wait: Wait = 0
) -> Response:
    """Answers as soon as the job has finished, or after `wait` seconds."""
    return job_response(await long_poll(request, service, caller, job, wait))


@router.delete("/jobs/{id}", summary="Cancel a job", response_model=Job)
async def cancel_job(caller: Caller, job: JobId, service: RunningService) -> Response:
    """Stops it, also mid-run. A job that has finished stays as it is."""
    return job_response(await service.queue.cancel(caller, job))


async def long_poll(
    request: Request, service: Service, caller: str, job_id: str, wait: float
) -> View:
    """The wait ends, and its slot is free, as soon as the caller hangs up."""

    async def hanging_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    if wait:
        looking = asyncio.create_task(service.look(caller, job_id, wait))
        tasks = looking, asyncio.create_task(hanging_up())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if looking.done():
                return looking.result()
        finally:
            for task in tasks:
                task.cancel()
    return await service.look(caller, job_id, 0)


def job_response(view: View) -> Response:
    """The envelope, with the error of a job that failed as a whole problem document."""
    body = view.envelope
    if view.has_failed:
        job = json.loads(body)
        error = job["error"]
        refusal = Refusal(ProblemType(error["type"]), error["field"], error["cause"], error["fix"])
        body = json.dumps({**job, "error": Problem.of(refusal).model_dump()}).encode()
    headers = {"Cache-Control": "no-store"} | ({} if view.is_finished else {"Retry-After": "1"})
    return Response(body, headers=headers, media_type="application/json")
