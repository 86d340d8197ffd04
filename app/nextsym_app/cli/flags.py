"""Flags that the commands share, declared once as dataclasses."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _model_option(text: str) -> Any:
    return Option(help=text, rich_help_panel="Model", show_default=False)


@dataclass(frozen=True)
class FileFlags:
    file: Annotated[
        Path | None, Argument(help="The sequence, or - for standard input.", allow_dash=True)
    ] = None
    history: Annotated[
        list[Path] | None, Option(help="A file of earlier runs. Repeat it for several.")
    ] = None
    alphabet: Annotated[
        str | None, Option(help="All possible symbols: a,b,c or abc or a JSON list.")
    ] = None
    ends: Annotated[
        bool | None,
        Option(
            "--ends/--no-ends",
            help="Earlier runs finished where they stop, or were merely cut. Default: auto.",
        ),
    ] = None
    seed: Annotated[int | None, Option(help="For sampled methods. Default: 0.")] = None


@dataclass(frozen=True)
class DataFlags(FileFlags):
    given: Annotated[
        str | None,
        Option(help='Take the file as history, and these symbols (a,b or "") as a new run.'),
    ] = None


@dataclass(frozen=True)
class UsingFlags:
    using: Annotated[
        str | None,
        Option(help="Start from a saved model: a file, or with --url a name. Runs are new ones."),
    ] = None
    continues: Annotated[
        bool, Option("--continue", help="With --using: the data continue the model's last run.")
    ] = False


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[
        str | None,
        _model_option(
            "auto (default), iid, markov, hmm, large_hmm, renewal, context, known_hmm, or a JSON "
            "object."
        ),
    ] = None
    order: Annotated[int | None, _model_option("markov: how many earlier symbols matter.")] = None
    states: Annotated[int | None, _model_option("hmm and real values: hidden states.")] = None
    prior: Annotated[str | None, _model_option("adaptive (default), or a pseudocount.")] = None
    method: Annotated[
        str | None,
        _model_option(
            "hmm: auto, exact, sampled, markov_approximation. renewal: adaptive, harmonic, nml."
        ),
    ] = None
    event: Annotated[str | None, _model_option("renewal: the symbol of an event.")] = None
    max_order: Annotated[int | None, _model_option("context: the longest context.")] = None
    start: Annotated[str | None, _model_option("known_hmm: a JSON list.")] = None
    transition: Annotated[str | None, _model_option("known_hmm: a JSON list of rows.")] = None
    emission: Annotated[str | None, _model_option("known_hmm: a JSON list of rows.")] = None
    period: Annotated[int | None, _model_option("Real values: the steps in a season.")] = None
    variance: Annotated[str | None, _model_option("Real values: learned (default) or unit.")] = None


@dataclass(frozen=True)
class BatchFlags:
    each: Annotated[
        bool | None,
        Option(
            "--each/--last",
            help="A row for each of the file's runs, or the last run alone. Default: each with "
            "--csv, and with --group for scores and for event dates.",
        ),
    ] = None
    csv: Annotated[Path | None, Option(help="Write a row for each run to this file.")] = None


@dataclass(frozen=True)
class RunFlags:
    json: Annotated[bool, Option("--json", help="Print the result object.")] = False
    threads: Annotated[
        int | None, Option(min=1, help="Threads for work done here.", show_default="the cores")
    ] = None
    url: Annotated[str | None, Option(help="Ask the service at this address.")] = None
    key: Annotated[str | None, Option(help="The service's API key.", envvar="NEXTSYM_API_KEY")] = (
        None
    )


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Present each dataclass parameter to typer as the flags that are its fields."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def flattened(**flags: Any) -> None:
        for name, group in groups.items():
            fields = inspect.signature(group).parameters
            flags[name] = group(**{field: flags.pop(field) for field in fields})
        command(**flags)

    flat = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for flag in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]
    vars(flattened)["__signature__"] = inspect.Signature(flat)
    flattened.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return flattened
