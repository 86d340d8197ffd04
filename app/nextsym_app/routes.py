"""What each route of the API does."""

import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TypeAlias

from prometheus_client import CONTENT_TYPE_LATEST

from nextsym.schemas.kinds import KINDS
from nextsym_app.access import Access
from nextsym_app.call import RETRY_AFTER, Call, Reply
from nextsym_app.metrics import Metrics
from nextsym_app.page.upload import read_upload
from nextsym_app.problems import shown
from nextsym_app.service import Service
from nextsym_worker.engine import Done, Submission
from nextsym_worker.jobs.job import Job, View, envelope
from nextsym_worker.problems import Refusal
from nextsym_worker.quota import Quota

Handler: TypeAlias = Callable[[Call], Awaitable[Reply]]

JOBS = "/jobs/"
JOB_ROUTE = JOBS + "{id}"
JOB_ID = re.compile("[0-9a-f]{32}")
SUBMIT_WAIT = 1.0
_NO_STORE = (b"cache-control", b"no-store")
_OK = Reply(200, b'{"status":"ok"}')


def route_of(kind: str) -> str:
    return "/" + kind.replace("_", "/")


class Routes:
    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service = service
        self._queue = service.board
        self._metrics = metrics
        self._access = Access(service.settings)
        self._uploads = Quota(service.settings, "upload_bytes")
        self._polls = Quota(service.settings, "long_polls")
        self.handlers: dict[str, dict[str, Handler]] = {
            **{route_of(kind): {"POST": partial(self._submit, kind)} for kind in KINDS},
            JOB_ROUTE: {"GET": self._get_job, "DELETE": self._cancel_job},
            "/read": {"POST": self._read_upload},
            "/healthz": {"GET": self._health},
            "/readyz": {"GET": self._readiness},
            "/metrics": {"GET": self._read_metrics},
        }

    async def _submit(self, kind: str, call: Call) -> Reply:
        caller = call.caller = self._access.caller(call.headers)
        wait, settings = call.wait(SUBMIT_WAIT), self._service.settings
        try:
            body = await call.body(settings.max_body_bytes, self._uploads)
            submission = Submission(kind, caller, body)
            outcome = await self._service.attempt(submission)
            if isinstance(outcome, Done):
                if counter := self._metrics.lookups.get(outcome.cache):
                    counter.inc()
                return Reply(200, envelope(None, "succeeded", 1.0, outcome.result))
            job = Job.of(submission, outcome, settings)
            await self._queue.submit(job, body)
        finally:
            call.release(self._uploads)
        del body, submission  # they may be large, and the wait long
        call.job_id = job.id
        view = await self._first_look(job, wait)
        if view.is_finished:
            return Reply(200, shown(view))
        return Reply(202, view.envelope, ((b"location", (JOBS + job.id).encode()), RETRY_AFTER))

    async def _first_look(self, job: Job, wait: float) -> View:
        """The job is accepted, so its id must reach the caller even if it cannot be waited for."""
        try:
            with self._polling(job.caller, wait):
                return await self._queue.look(job.caller, job.id, wait)
        except Refusal:
            return View(envelope(job.id, "queued", 0.0), is_finished=False)

    async def _get_job(self, call: Call) -> Reply:
        job_id, wait = self._job_named(call), call.wait(0.0)
        with self._polling(call.caller, wait):
            view = await self._queue.look(call.caller, job_id, wait)
        headers = (_NO_STORE,) if view.is_finished else (_NO_STORE, RETRY_AFTER)
        return Reply(200, shown(view), headers)

    async def _cancel_job(self, call: Call) -> Reply:
        job_id = self._job_named(call)
        return Reply(200, shown(await self._queue.cancel(call.caller, job_id)))

    async def _read_upload(self, call: Call) -> Reply:
        caller = call.caller = self._access.caller(call.headers)
        try:
            body = await call.body(self._service.settings.max_body_bytes, self._uploads)
            reading = partial(read_upload, body, call.scope["query_string"])
            return Reply(200, await self._service.with_large_body(caller, reading))
        finally:
            call.release(self._uploads)

    async def _health(self, _call: Call) -> Reply:
        return _OK

    async def _readiness(self, _call: Call) -> Reply:
        await self._service.check_ready()
        return _OK

    async def _read_metrics(self, call: Call) -> Reply:
        call.caller = self._access.caller(call.headers)
        return Reply(200, await self._metrics.render(), (), CONTENT_TYPE_LATEST.encode())

    def _job_named(self, call: Call) -> str:
        call.caller = self._access.caller(call.headers)
        job_id: str = call.scope["path"].removeprefix(JOBS)
        call.job_id = job_id if JOB_ID.fullmatch(job_id) else None  # other text stays out of logs
        return call.job_id or "unknown"

    def _polling(self, caller: str, wait: float) -> AbstractContextManager[None]:
        return self._polls.holding(caller) if wait else nullcontext()
