"""Getting a request's result, here or from a service, with progress on the terminal."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from nextsym_app.cli.flags import RunFlags
from nextsym_app.cli.request import CommandError
from nextsym_app.paths import path_of

if TYPE_CHECKING:
    import httpx

Report = Callable[[float], None]


def ask(kind: str, fields: dict[str, Any], flags: RunFlags) -> str:
    """The result as JSON. `kind` is a key of `KINDS`."""
    with _progress() as report:
        if flags.url:
            return _ask_service(flags.url, flags.key, path_of(kind), fields, report)
        return _work_here(kind, fields, report)


@contextmanager
def _progress() -> Iterator[Report]:
    console = Console(stderr=True)
    # Ctrl-C ends the process on the spot, which would leave a hidden cursor hidden.
    vars(console)["show_cursor"] = lambda show=True: False
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Working (a model's first use compiles it)", total=None)
        yield lambda done: bar.update(task, description="Working", total=1, completed=done)


def _work_here(kind: str, fields: dict[str, Any], report: Report) -> str:
    # Python's own handler would wait for the compiler or a kernel to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from nextsym.errors import RequestError
    from nextsym.inference.planner import plan
    from nextsym.schemas.kinds import KINDS
    from nextsym.schemas.validation import from_fields

    try:
        task = plan(from_fields(KINDS[kind].request, fields))
        return task.run(tick=report).result.model_dump_json()
    except RequestError as error:
        raise CommandError(str(error)) from None


def _ask_service(
    url: str, key: str | None, path: str, fields: dict[str, Any], report: Report
) -> str:
    import httpx

    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
            job = _envelope(client.post(path, params={"wait": 0}, content=json.dumps(fields)))
            job = _finished(client, job, report)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CommandError(f"No answer from {url}: {error}") from None
    if job["status"] != "succeeded":
        raise CommandError(job["error"]["detail"] if job["error"] else "The job was cancelled.")
    return json.dumps(job["result"], ensure_ascii=False, separators=(",", ":"))


def _finished(client: "httpx.Client", job: Any, report: Report) -> Any:
    import httpx

    try:
        while job["status"] in ("queued", "running"):
            report(job["progress"])
            job = _envelope(client.get(f"/jobs/{job['id']}", params={"wait": 1}))
    except KeyboardInterrupt:
        with suppress(httpx.HTTPError):
            client.delete(f"/jobs/{job['id']}", timeout=2)
        raise
    return job


def _envelope(response: "httpx.Response") -> Any:
    media_type = response.headers.get("content-type", "")
    if media_type.startswith("application/problem+json"):
        raise CommandError(response.json()["detail"])
    if not (response.is_success and media_type.startswith("application/json")):
        raise CommandError(f"{response.url} answered {response.status_code}, not as nextsym does.")
    return response.json()
