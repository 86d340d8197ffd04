"""`nextsym predict`, `score` and `generate`."""

import json
from typing import Annotated, Any

from rich.console import Console
from typer import Exit, Option

from nextsym_app.cli.asking import ask
from nextsym_app.cli.batches import ask_each, wants_each
from nextsym_app.cli.display import show
from nextsym_app.cli.flags import BatchFlags, DataFlags, ModelFlags, RunFlags, with_flag_groups
from nextsym_app.cli.request import CommandError, read_files, request_fields
from nextsym_app.cli.rows import csv_rows, show_rows
from nextsym_app.cli.spreadsheet import check_target, write_csv
from nextsym_app.cli.wording import plain
from nextsym_app.reading.options import ReadOptions, counted, shown


@with_flag_groups
def predict(
    data_flags: DataFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    batch_flags: BatchFlags,
    horizon: Annotated[int | None, Option(help="Also predict this many steps ahead.")] = None,
    rollouts: Annotated[int | None, Option(help="Futures sampled for a long horizon.")] = None,
    averaging: Annotated[str | None, Option(help="none (default), tail or cesaro.")] = None,
    top_k: Annotated[int | None, Option(help="How many symbols to list.")] = None,
) -> None:
    """Print the distribution of the symbol after a file's sequence."""
    more = {"horizon": horizon, "rollouts": rollouts, "averaging": averaging, "top_k": top_k}
    _run("predict", data_flags, read_options, model_flags, run_flags, batch_flags, more)


@with_flag_groups
def score(
    data_flags: DataFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    batch_flags: BatchFlags,
    per_symbol: Annotated[
        bool, Option("--per-symbol", help="Give each symbol's surprise.")
    ] = False,
    finished: Annotated[
        bool | None,
        Option(
            "--finished/--unfinished",
            help="Whether to score where a run stops. Default: not for one run, and for each of "
            "many if runs have ends.",
        ),
    ] = None,
) -> None:
    """Print how surprising a file's sequence is, or with --group each run, oddest first."""
    more = {"per_symbol": per_symbol or None, "finished": finished}
    _run("score", data_flags, read_options, model_flags, run_flags, batch_flags, more)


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
        BatchFlags(each=False),
        {"length": length, "count": count},
    )


def _run(
    kind: str,
    data: DataFlags,
    options: ReadOptions,
    model: ModelFlags,
    flags: RunFlags,
    batch: BatchFlags,
    more: dict[str, Any],
) -> None:
    errors = Console(stderr=True, soft_wrap=True)
    remarks = errors if flags.json else Console(soft_wrap=True)
    try:
        if batch.csv:
            check_target(batch.csv, [data.file, *(data.history or ())])
        reading, earlier, notes = read_files(data, options)
        each = wants_each(kind, reading, data, batch)
        if reading.ids and not each and data.given is None:
            notes.append(f"This is about the last run, {shown(reading.ids[-1])}.")
        for note in notes:
            remarks.print(plain(note), style="dim")
        fields = request_fields(reading, data, model)
        fields |= {name: value for name, value in more.items() if value is not None}
        if reading.step:
            fields.pop("top_k", None)  # the event is shown even where it is the less likely
        if reading.is_real:
            if kind == "generate":
                raise CommandError("The values are real, and only symbols can be generated.")
            kind += "_real"
            fields.pop("per_symbol", None)
        if not each:
            result = ask(kind, fields, flags)
            if flags.json:
                print(result)
            else:
                show(json.loads(result), fields, reading.step)
            return
        answers = ask_each(kind, fields, reading, earlier, flags)
        remarks.print(answers.how, style="dim")
        if batch.csv:
            write_csv(batch.csv, csv_rows(answers))
            wrote = f"Wrote {counted(len(answers.runs), 'row')} to {batch.csv}."
            remarks.print(plain(wrote), style="dim")
        if flags.json:
            print(json.dumps(answers.result, ensure_ascii=False, separators=(",", ":")))
        else:
            show_rows(answers, every_row=not batch.csv)
    except CommandError as error:
        errors.print(plain(f"nextsym: {error}"), style="red")
        raise Exit(1) from None
