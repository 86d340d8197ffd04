"""How a command ends when it cannot go on."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from typer import Exit

from nextsym_app.cli.wording import plain


class CommandError(Exception):
    """Ends the command with this message."""


@contextmanager
def remarking(as_json: bool) -> Iterator[Console]:
    """Gives the console for remarks, which stay out of JSON. A fault becomes one line."""
    errors = Console(stderr=True, soft_wrap=True)
    try:
        yield errors if as_json else Console(soft_wrap=True)
    except CommandError as error:
        errors.print(plain(f"nextsym: {error}"), style="red")
        raise Exit(1) from None
