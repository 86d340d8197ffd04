"""`nextsym predict`, `score` and `generate`."""

import json
from typing import Annotated, Any

from rich.console import Console
from typer import Exit, Option

from nextsym_app.cli.asking import ask
from nextsym_app.cli.display import plain, show
from nextsym_app.cli.flags import DataFlags, ModelFlags, RunFlags, with_flag_groups
from nextsym_app.cli.request import CommandError, read_files, request_fields
from nextsym_app.reading.options import ReadOptions


@with_flag_groups
def predict(
    data_flags: DataFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    horizon: Annotated[int | None, Option(help="Also predict this many steps ahead.")] = None,
    rollouts: Annotated[int | None, Option(help="Futures sampled for a long horizon.")] = None,
    averaging: Annotated[str | None, Option(help="none (default), tail or cesaro.")] = None,
    top_k: Annotated[int | None, Option(help="How many symbols to list.")] = None,
) -> None:
    """Print the distribution of the symbol after a file's sequence."""
    more = {"horizon": horizon, "rollouts": rollouts, "averaging": averaging, "top_k": top_k}
    _run("predict", data_flags, read_options, model_flags, run_flags, more)


@with_flag_groups
def score(
    data_flags: DataFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    per_symbol: Annotated[
        bool, Option("--per-symbol", help="Give each symbol's surprise.")
    ] = False,
) -> None:
    """Print how well a file's sequence is predicted. Of several runs, the last is scored."""
    _run(
        "score",
        data_flags,
        read_options,
        model_flags,
        run_flags,
        {"per_symbol": per_symbol or None},
    )


@with_flag_groups
def generate(
    data_flags: DataFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    length: Annotated[int | None, Option(help="Symbols in each. Default: 20.")] = None,
    count: Annotated[int | None, Option(help="How many. Default: 1.")] = None,
) -> None:
    """Print sampled continuations of a file's sequence."""
    _run(
        "generate",
        data_flags,
        read_options,
        model_flags,
        run_flags,
        {"length": length, "count": count},
    )


def _run(
    kind: str,
    data: DataFlags,
    options: ReadOptions,
    model: ModelFlags,
    flags: RunFlags,
    more: dict[str, Any],
) -> None:
    errors = Console(stderr=True, soft_wrap=True)
    try:
        reading, notes = read_files(data, options)
        for note in notes:
            (errors if flags.json else Console(soft_wrap=True)).print(plain(note), style="dim")
        fields = request_fields(reading, data, model)
        fields |= {name: value for name, value in more.items() if value is not None}
        if reading.step:
            fields.pop("top_k", None)  # the event is shown even where it is the less likely
        if reading.is_real:
            if kind == "generate":
                raise CommandError("The values are real, and only symbols can be generated.")
            kind += "_real"
            fields.pop("per_symbol", None)
        result = ask(kind, fields, flags)
    except CommandError as error:
        errors.print(plain(f"nextsym: {error}"), style="red")
        raise Exit(1) from None
    if flags.json:
        print(result)
    else:
        show(json.loads(result), reading.step, every_row="top_k" in fields)
