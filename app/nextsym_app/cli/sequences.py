"""`nextsym predict`, `score` and `generate`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nextsym_app.cli.asking import ask
from nextsym_app.cli.batches import ask_each, wants_each
from nextsym_app.cli.display import show
from nextsym_app.cli.faults import CommandError, remarking
from nextsym_app.cli.flags import (
    BatchFlags,
    DataFlags,
    ModelFlags,
    RunFlags,
    UsingFlags,
    with_flag_groups,
)
from nextsym_app.cli.request import read_files, request_fields
from nextsym_app.cli.rows import csv_rows, show_rows
from nextsym_app.cli.saved import open_model
from nextsym_app.cli.spreadsheet import check_target, write_csv
from nextsym_app.cli.wording import plain
from nextsym_app.reading.options import ReadOptions, counted, shown


@with_flag_groups
def predict(
    data_flags: DataFlags,
    using_flags: UsingFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    batch_flags: BatchFlags,
    horizon: Annotated[int | None, Option(help="Also predict this many steps ahead.")] = None,
    rollouts: Annotated[int | None, Option(help="Futures sampled for a long horizon.")] = None,
    averaging: Annotated[str | None, Option(help="none (default), tail or cesaro.")] = None,
    top_k: Annotated[int | None, Option(help="How many symbols to list.")] = None,
    quantiles: Annotated[
        str | None, Option(help="Of real values, or of the time to an event: such as 0.1,0.5,0.9.")
    ] = None,
) -> None:
    """Print the distribution of the symbol after a file's sequence."""
    more: dict[str, Any] = {
        "horizon": horizon,
        "rollouts": rollouts,
        "averaging": averaging,
        "top_k": top_k,
    }
    more["quantiles"] = quantiles
    _run(
        "predict", data_flags, using_flags, read_options, model_flags, run_flags, batch_flags, more
    )


@with_flag_groups
def score(
    data_flags: DataFlags,
    using_flags: UsingFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    batch_flags: BatchFlags,
    per_symbol: Annotated[
        bool, Option("--per-symbol", help="List the most surprising positions.")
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
    _run("score", data_flags, using_flags, read_options, model_flags, run_flags, batch_flags, more)


@with_flag_groups
def generate(
    data_flags: DataFlags,
    using_flags: UsingFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    length: Annotated[int | None, Option(help="Symbols or values in each. Default: 20.")] = None,
    count: Annotated[int | None, Option(help="How many. Default: 1.")] = None,
) -> None:
    """Print sampled continuations of a file's sequence."""
    _run(
        "generate",
        data_flags,
        using_flags,
        read_options,
        model_flags,
        run_flags,
        BatchFlags(each=False),
        {"length": length, "count": count},
    )


def _run(
    kind: str,
    data: DataFlags,
    using: UsingFlags,
    options: ReadOptions,
    model: ModelFlags,
    flags: RunFlags,
    batch: BatchFlags,
    more: dict[str, Any],
) -> None:
    with remarking(flags.json) as remarks:
        if batch.csv:
            model_file = Path(using.using) if using.using and not flags.url else None
            inputs = [data.file, model_file, *(data.history or ())]
            check_target(batch.csv, list(filter(None, inputs)))
        if more.get("quantiles") is not None:
            more["quantiles"] = _quantiles(more["quantiles"])
        base = open_model(using.using, flags)
        reading, earlier, notes = read_files(data, options, base.vocabulary if base else None)
        each = wants_each(kind, reading, data, batch)
        if each and using.continues:
            raise CommandError("Each row is a new run. Leave out --continue.")
        if reading.ids and not each and data.given is None:
            notes.append(f"This is about the last run, {shown(reading.ids[-1])}.")
        fields = request_fields(reading, data, model, using)
        if base:
            if kind == "score" and data.file is None and data.given is None:
                raise CommandError("There is nothing to score. Name a FILE, or pass --given.")
            notes.append(f"Using {base.name}, of {base.size}.")
            if not each and fields["new_run"]:
                hint = "" if reading.step else " (to go on from its last, pass --continue)"
                notes[-1] += f" This is a new run{hint}."
            elif not each and "history" not in fields:
                notes[-1] += " This goes on from its last run."
        for note in notes:
            remarks.print(plain(note), style="dim")
        fields |= {name: value for name, value in more.items() if value is not None}
        if reading.step and kind == "predict" and not each:
            fields["stationary"] = False  # the record starts at its first event
        if reading.step:
            fields.pop("top_k", None)  # the event is shown even where it is the less likely
        if reading.is_real:
            kind += "_real"
            fields.pop("per_symbol", None)
        if not each:
            result = ask(kind, fields, flags, base)
            if flags.json:
                print(result)
            else:
                show(json.loads(result), fields, reading.step, bool(more.get("per_symbol")))
            return
        answers = ask_each(kind, fields, reading, earlier, flags, base)
        remarks.print(answers.how, style="dim")
        if batch.csv:
            write_csv(batch.csv, csv_rows(answers))
            wrote = f"Wrote {counted(len(answers.runs), 'row')} to {batch.csv}."
            remarks.print(plain(wrote), style="dim")
        if flags.json:
            print(json.dumps(answers.result, ensure_ascii=False, separators=(",", ":")))
        else:
            show_rows(answers, every_row=not batch.csv, takes_ends=not base)


def _quantiles(text: str) -> list[float]:
    try:
        return sorted(set(map(float, text.split(","))))
    except ValueError:
        raise CommandError(
            "--quantiles takes numbers between 0 and 1, as in 0.1,0.5,0.9."
        ) from None
