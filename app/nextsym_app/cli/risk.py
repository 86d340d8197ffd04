"""`nextsym risk`: KL risk against n, by simulation."""

import json
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    from nextsym.risk import Risk

_SOURCES = (
    "NAME or NAME:FIELD=VALUE,… Repeat for several. The names and their fields: iid (symbols); "
    "markov, the default (symbols, order, gap); hmm (states, symbols); symmetric_hmm (switch, "
    "noise); gaussian (states, dimensions, spread); renewal (shape, mean); lazy (states, symbols); "
    "lazy_binary; hard_renewal (scale); parity (bits, keys, noise)."
)
_PREDICTORS = (
    "A model's type, its fields and averaging, as in markov:prior=1,averaging=cesaro. Repeat for "
    "several. Default: markov. For real numbers: gaussian (states, variance)."
)


def _in_a_folder(path: Path | None) -> Path | None:
    """Checked first, so that a mistyped path does not waste the simulation."""
    if path and not path.parent.is_dir():
        raise typer.BadParameter("Its folder does not exist.")
    return path


def an_image(path: Path | None) -> Path | None:
    if path and path.suffix not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("End it in .png, .svg or .pdf.")
    if path and not find_spec("matplotlib"):
        raise typer.BadParameter("Plots need matplotlib. Install nextsym[plot].")
    return _in_a_folder(path)


def risk(
    source: Annotated[list[str] | None, typer.Option(help=_SOURCES)] = None,
    predictor: Annotated[list[str] | None, typer.Option(help=_PREDICTORS)] = None,
    length: Annotated[
        list[int] | None,
        typer.Option("--length", "-n", min=0, help="Repeat for several. Default: 10, 100, 1000."),
    ] = None,
    trials: Annotated[int, typer.Option(min=2, help="Sequences for each source and length.")] = 200,
    seed: Annotated[int, typer.Option(min=0, help="For the sources.")] = 0,
    csv: Annotated[
        Path | None, typer.Option(dir_okay=False, callback=_in_a_folder, help="Write a table here.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(dir_okay=False, callback=an_image, help="Draw a plot here.")
    ] = None,
    power: Annotated[
        float, typer.Option(min=0, max=2, help="Plot n to this power times the risk.")
    ] = 0.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Measure predictors' KL risk on simulated sources, with 95% confidence intervals."""
    lengths = sorted(set(length or (10, 100, 1000)))
    if plot and not lengths[0]:
        raise typer.BadParameter("The plot's axis is logarithmic, so lengths must be at least 1.")
    risks = _simulate(source or ["markov"], predictor or ["markov"], lengths, trials, seed)
    if as_json:
        typer.echo(json.dumps({"kind": "risk", "risks": [asdict(each) for each in risks]}))
    else:
        Console().print(_table(risks))
    try:
        if csv:
            from nextsym.risk import write_csv

            write_csv(risks, csv)
        if plot:
            from nextsym.risk.plot import plot as draw

            draw(risks, power).savefig(plot)
    except OSError as error:
        raise typer.BadParameter(f"Cannot write {error.filename}: {error.strerror}.") from None


def _simulate(
    sources: list[str], predictors: list[str], lengths: list[int], trials: int, seed: int
) -> list["Risk"]:
    from nextsym.errors import RequestError
    from nextsym.risk import measure, named_predictor, named_source

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Simulating", total=1)
        try:
            return measure(
                {name: named_source(name) for name in sources},
                {name: named_predictor(name) for name in predictors},
                lengths,
                trials,
                seed,
                lambda done: bar.update(task, completed=done),
            )
        except RequestError as error:
            raise typer.BadParameter(str(error)) from None


def _table(risks: list["Risk"]) -> Table:
    names = (Column(name, overflow="fold") for name in ("source", "predictor"))
    numbers = (
        Column(name, justify="right", no_wrap=True) for name in ("n", "risk, bits", "95% interval")
    )
    table = Table(*names, *numbers, box=None)
    for each in risks:
        interval = f"{each.low_bits:.3g} – {each.high_bits:.3g}"
        cells = each.source, each.predictor, str(each.length), f"{each.bits:.3g}", interval
        table.add_row(*map(Text, cells))
    return table
