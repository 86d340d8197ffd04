"""An explanation for a person to read."""

from itertools import groupby
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nextsym_app.cli.wording import percent, symbol_name
from nextsym_app.reading.options import Step, counted

_MOST_SYMBOLS, _LEAST_SHARE = 4, 0.02
_MOST_VISITS = 6
_WIDEST_MATRIX = 8  # more states do not fit a terminal


def show_regimes(result: dict[str, Any], step: Step | None) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    if result["caution"]:
        console.print(f"Caution: {result['caution']}", style="yellow")
    console.print(_states(result, step), "")
    if result["states"] == 1:
        console.print("One state, so no regimes.")
        return
    if result["states"] <= _WIDEST_MATRIX:
        console.print(_transitions(result["transition"]), "")
    if result["path"]:
        console.print(f"Latest visits, by {step or 'position'} from 1: {_visits(result['path'])}.")
    state = result["current"].index(chance := max(result["current"]))
    console.print(f"Now in state {state} ({percent(chance)}).", style="bold")


def _states(result: dict[str, Any], step: Step | None) -> Table:
    headers = ["Emits"] if "emission" in result else ["Mean", "Standard deviation"]
    if result["intervals"] and "means" in result:
        headers[0] += " (90% interval)"
    numbers = (Column(name, justify="right") for name in ("Share", f"Lasts, {step or 'step'}s"))
    table = Table("State", *numbers, *headers, box=None, pad_edge=False)
    for state, duration in enumerate(result["mean_duration"]):
        cells = [_symbols(result, state, step)] if "emission" in result else _values(result, state)
        share, lasts = percent(result["occupancy"][state]), f"{duration:,.1f}" if duration else "∞"
        table.add_row(str(state), share, lasts, *map(Text, cells))
    return table


def _symbols(result: dict[str, Any], state: int, step: Step | None) -> str:
    pairs = zip(result["alphabet"], result["emission"][state], strict=True)
    first, *others = sorted(pairs, key=lambda pair: -pair[1])[:_MOST_SYMBOLS]
    listed = [first, *(pair for pair in others if pair[1] >= _LEAST_SHARE or step)]
    return ", ".join(f"{symbol_name(symbol, step)} {percent(share)}" for symbol, share in listed)


def _values(result: dict[str, Any], state: int) -> list[str]:
    """One line a coordinate."""
    means, deviations = result["means"][state], result["standard_deviations"][state]
    ends = result["intervals"] and result["intervals"]["means"][state]
    if not isinstance(means, list):
        means, deviations, ends = [means], [deviations], ends and [ends]
    lines = []
    for axis, (mean, deviation) in enumerate(zip(means, deviations, strict=True)):
        digits = 3 + min(len(f"{abs(mean) / deviation:.0f}") - 1, 9)  # enough to tell states apart
        interval = f" ({ends[axis][0]:.{digits}g} to {ends[axis][1]:.{digits}g})" if ends else ""
        lines.append(f"{mean:.{digits}g}{interval}")
    return ["\n".join(lines), "\n".join(f"{deviation:.3g}" for deviation in deviations)]


def _transitions(rows: list[list[float]]) -> Table:
    columns = (Column(f"to {state}", justify="right") for state in range(len(rows)))
    table = Table("From", *columns, box=None, pad_edge=False)
    for state, row in enumerate(rows):
        table.add_row(str(state), *map(percent, row))
    return table


def _visits(path: list[int]) -> str:
    visits, first = [], 1
    for state, steps in groupby(path):
        visits.append((state, first, length := sum(1 for _ in steps)))
        first += length
    latest = visits[-_MOST_VISITS:]
    listed = (f"state {k} at {i:,}" + f"–{i + n - 1:,}" * (n > 1) for k, i, n in latest)
    return f"{', '.join(listed)} ({counted(len(visits) - 1, 'change')} in all)"
