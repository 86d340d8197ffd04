"""Getting a request's result, here or from a service, with progress on the terminal."""

import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import RunFlags
from nextsym_app.cli.service import Report, submit
from nextsym_app.paths import path_of

if TYPE_CHECKING:
    from nextsym.inference.task import Outcome
    from nextsym_app.cli.saved import Saved


def ask(kind: str, fields: dict[str, Any], flags: RunFlags, base: "Saved | None" = None) -> str:
    """The result as JSON, after the `base` if there is one. `kind` is a key of `KINDS`."""
    with progress() as report:
        if not flags.url:
            return work_here(kind, fields, flags, report, base).result.model_dump_json()
        using = {"using": base.name} if base else {}
        result = submit(flags, "POST", path_of(kind), fields | using, report)
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


@contextmanager
def progress() -> Iterator[Report]:
    console = Console(stderr=True)
    # Ctrl-C ends the process on the spot, which would leave a hidden cursor hidden.
    vars(console)["show_cursor"] = lambda show=True: False
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Working (a model's first use compiles it)", total=None)
        yield lambda done: bar.update(task, description="Working", total=1, completed=done)


@contextmanager
def working_here(flags: RunFlags) -> Iterator[None]:
    # Python's own handler would wait for the compiler or a kernel to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from nextsym.core.threads import computing
    from nextsym.errors import RequestError

    try:
        with computing(flags.threads):
            yield
    except RequestError as error:
        raise CommandError(str(error)) from None


def work_here(
    kind: str, fields: dict[str, Any], flags: RunFlags, report: Report, base: "Saved | None"
) -> "Outcome":
    with working_here(flags):
        from nextsym.inference.planner import plan
        from nextsym.schemas.kinds import KINDS
        from nextsym.schemas.validation import from_fields

        request = from_fields(KINDS[kind].request, fields)
        return plan(request, after=base.learned if base else None).run(tick=report)
