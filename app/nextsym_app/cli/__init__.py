"""The `nextsym` command. Imports sit inside the commands, so that `--help` appears at once."""

import io
import sys
from typing import Annotated

import typer

from nextsym_app.cli.explain import explain
from nextsym_app.cli.learning import learn
from nextsym_app.cli.risk import risk
from nextsym_app.cli.sequences import generate, predict, score

cli = typer.Typer(
    help="Predict the next symbol of a sequence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (predict, score, generate, explain, learn, risk):
    cli.command()(command)


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Run the service. Without NEXTSYM_REDIS_URL it also runs its own jobs."""
    from nextsym_app import server

    server.serve(host, port)


@cli.command()
def worker() -> None:
    """Run jobs from the Redis at NEXTSYM_REDIS_URL."""
    from nextsym_worker.main import work

    work()


@cli.command()
def health() -> None:
    """Succeed if a worker on this host has lately reached the Redis at NEXTSYM_REDIS_URL."""
    from nextsym_worker.health import check

    check()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels are UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    cli()
