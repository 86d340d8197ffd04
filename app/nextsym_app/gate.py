"""The ASGI application: it gives each call to its route, and logs and times the reply.

Paths outside the API, such as the page and the reference, go on to FastAPI.
"""

import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from nextsym.errors import RequestError
from nextsym_app.call import Call, Reply
from nextsym_app.metrics import Metrics
from nextsym_app.routes import JOB_ROUTE, JOBS, Handler, Routes
from nextsym_app.service import Service
from nextsym_worker.logs import log_fault
from nextsym_worker.problems import ProblemType, Refusal, internal_error


def wrong_method(allowed: str) -> Reply:
    refusal = Refusal(ProblemType.WRONG_METHOD, None, "The method is wrong.", f"Use {allowed}.")
    return Reply.refusing(refusal)._replace(headers=((b"allow", allowed.encode()),))


class Gate:
    def __init__(self, service: Service, site: ASGIApp) -> None:
        metrics = Metrics(service)
        self.access_log = metrics.access_log
        self._handlers = Routes(service, metrics).handlers
        self._site = site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = JOB_ROUTE if scope["path"].startswith(JOBS) else scope["path"]
        handlers = self._handlers.get(route)
        if handlers is None:
            return await self._site(scope, receive, send)
        began, call = time.perf_counter(), Call(scope, receive)
        try:
            reply = await _answer(call, handlers)
        except ClientDisconnect:
            return None
        headers = [
            (b"content-type", reply.content_type),
            (b"content-length", b"%d" % len(reply.body)),
            (b"x-request-id", call.id.encode()),
            *reply.headers,
        ]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})
        return self.access_log.add(call, route, reply.status, time.perf_counter() - began)


async def _answer(call: Call, handlers: dict[str, Handler]) -> Reply:
    handler = handlers.get(call.method)
    if handler is None:
        return wrong_method(", ".join(handlers))
    try:
        return await handler(call)
    except (Refusal, RequestError) as error:
        return Reply.refusing(error)
    except ClientDisconnect:
        raise
    except Exception:
        log_fault("request failed", request_id=call.id)
        return Reply.refusing(internal_error())
