"""Calling a running service, and waiting for its jobs."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import RunFlags

if TYPE_CHECKING:
    import httpx

Report = Callable[[float], None]
_PAUSES = (0.5, 2)  # in seconds, before a change is sent again


class NoAnswer(CommandError):
    """The service may or may not have done what it was asked."""


def model_path(name: str) -> str:
    return "/models/" + quote(name, safe="").replace(".", "%2E")  # a URL's dots would be resolved


def get(flags: RunFlags, path: str) -> Any:
    with _client(flags) as client:
        return _document(client.get(path))


def submit(
    flags: RunFlags,
    method: str,
    path: str,
    fields: dict[str, Any],
    report: Report,
    headers: dict[str, str] | None = None,
) -> Any:
    """The result. Ctrl-C cancels the job."""
    with _client(flags) as client:
        body = json.dumps(fields)
        sent = client.request(method, path, params={"wait": 0}, content=body, headers=headers)
        job = _finished(client, _document(sent), report)
    if job["status"] != "succeeded":
        raise CommandError(job["error"]["detail"] if job["error"] else "The job was cancelled.")
    return job["result"]


def change(
    flags: RunFlags, method: str, path: str, fields: dict[str, Any], report: Report, key: str
) -> Any:
    """The key lets the service know a repeat, so the change is made once however often it goes."""
    headers = {"Idempotency-Key": key}
    for pause in _PAUSES:
        with suppress(NoAnswer):
            return submit(flags, method, path, fields, report, headers)
        time.sleep(pause)
    try:
        return submit(flags, method, path, fields, report, headers)
    except NoAnswer as error:
        again = f"The change may have been made, so run this again with --idempotency-key {key}."
        raise CommandError(f"{str(error).rstrip('.')}. {again}") from None


@contextmanager
def _client(flags: RunFlags) -> Iterator["httpx.Client"]:
    import httpx

    headers = {"Content-Type": "application/json"}
    if flags.key:
        headers["Authorization"] = f"Bearer {flags.key}"
    try:
        with httpx.Client(base_url=flags.url or "", headers=headers, timeout=120) as client:
            yield client
    except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
        raise CommandError(f"No answer from {flags.url}: {error}") from None
    except httpx.HTTPError as error:
        raise NoAnswer(f"No answer from {flags.url}: {error}") from None


def _finished(client: "httpx.Client", job: Any, report: Report) -> Any:
    import httpx

    try:
        while job["status"] in ("queued", "running"):
            report(job["progress"])
            job = _document(client.get(f"/jobs/{job['id']}", params={"wait": 1}))
    except KeyboardInterrupt:
        with suppress(httpx.HTTPError):
            client.delete(f"/jobs/{job['id']}", timeout=2)
        raise
    return job


def _document(response: "httpx.Response") -> Any:
    media_type = response.headers.get("content-type", "")
    fault = NoAnswer if response.is_server_error else CommandError
    if media_type.startswith("application/problem+json"):
        raise fault(response.json()["detail"])
    if not (response.is_success and media_type.startswith("application/json")):
        raise fault(f"{response.url} answered {response.status_code}, not as nextsym does.")
    return response.json()
