"""Results for a person to read. Labels are shown as text, never as markup or control codes."""

from typing import Any

from rich.bar import Bar
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nextsym_app.cli import real_values
from nextsym_app.cli.wording import (
    chance_of,
    median_time,
    percent,
    place,
    plain,
    spaced_indices,
    symbol_name,
)
from nextsym_app.reading.options import Step, counted

_BAR_WIDTH = 30
_MOST_ROWS = 20
_HORIZON_SYMBOLS = 4
_LENGTH = 20  # of a continuation, by default


def _table(*headers: str | Text) -> Table:
    columns = [Column(header, justify="right" if i else "left") for i, header in enumerate(headers)]
    return Table(*columns, box=None, pad_edge=False)


def print_table(rows: list[dict[str, str]]) -> None:
    """A `rich` table would cut ids and numbers short, and take seconds over thousands of rows."""
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    lines = [headers, *([row[header] for header in headers] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())


def show(
    result: dict[str, Any], request: dict[str, Any], step: Step | None, per_symbol: bool
) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    match result["kind"]:
        case "prediction":
            _show_prediction(console, result, step, "top_k" in request)
        case "score":
            _show_score(console, result, request["sequence"], step)
        case "generation":
            for symbols in result["continuations"]:
                joint = "" if all(isinstance(s, str) and len(s) == 1 for s in symbols) else " "
                line = plain(joint.join("?" if s is None else str(s) for s in symbols))
                if len(symbols) < request.get("length", _LENGTH):
                    line.append(" (end)" if symbols else "(end)", "dim")
                console.print(line, soft_wrap=True)
        case "real_prediction":
            print_table(real_values.prediction_rows(result))
            print()
        case "real_score":
            if per_symbol and result["scored"]:
                print_table(real_values.surprise_rows(result, request["sequence"]))
                print()
            print(*real_values.score_lines(result, request["sequence"]), sep="\n")
        case "real_generation":
            print(*real_values.continuation_lines(result["continuations"]), sep="\n")
    is_saved = "new_run" in request  # and so takes no --ends
    if "history" in request and "ends" in result and not (step or is_saved):
        show_ends(console, result)
    show_model(console, result)


def show_ends(console: Console, result: dict[str, Any]) -> None:
    if result["ends"]:
        console.print("Runs are taken as finished where they stop (if cut, pass --no-ends).")
    else:
        console.print("Runs are taken as cut where they stop (if finished, pass --ends).")


def show_model(console: Console, result: dict[str, Any]) -> None:
    if "model" in result:
        options = ", ".join(
            f"{k} {v}"
            for k, v in result["model"].items()
            if k != "type" and isinstance(v, str | int | float)
        )
        console.print(plain(f"Model: {result['model']['type']}{options and f' ({options})'}."))
    parts = [f"{p['name']} {p['weight']:.0%}" for p in result["components"] if p["weight"] >= 0.01]
    if parts:
        console.print(f"Explained by: {'; '.join(parts[:5])}.")


def _show_prediction(
    console: Console, result: dict[str, Any], step: Step | None, every_row: bool
) -> None:
    def name(symbol: object) -> Text:
        return Text(symbol_name(symbol, step))

    entries = result["distribution"][: None if every_row else _MOST_ROWS]
    rows = [(name(entry["symbol"]), entry["probability"]) for entry in entries]
    if len(entries) < result["alphabet_size"]:
        rows.append((Text("(others)", "dim"), max(1 - sum(p for _, p in rows), 0)))
    heading = f"Next {step or 'symbol'}"
    if result["end_probability"] is not None:
        console.print(f"Chance that the run ends here: {percent(result['end_probability'])}.")
        heading += ", if it goes on"
    table = _table(heading, "Probability", "")
    for label, probability in rows:
        table.add_row(
            label, percent(probability), Bar(1, 0, probability, width=_BAR_WIDTH, color="cyan")
        )
    console.print(table, "")
    if steps := result["horizon"]:
        symbols = [1] if step else [e["symbol"] for e in steps[-1]["occurred"][:_HORIZON_SYMBOLS]]
        console.print(_horizon(steps, {symbol: name(symbol) for symbol in symbols}, step), "")
        if step:
            chance = percent(chance_of(steps[-1]["occurred"], 1) or 0.0)
            console.print(
                f"Chance of an event in the next {counted(len(steps), step)}: {chance}",
                style="bold",
            )
        elif error := steps[-1]["standard_error"]:
            console.print(f"The last step's standard error is at most {percent(error)}.")
        _show_times(console, result, step)
    console.print(f"Entropy: {result['entropy_bits']:.3f} bits.")
    if (result["standard_error"] or 0) >= 0.0005:
        console.print(f"Sampling error: ±{percent(result['standard_error'])}.")
    if result["novel_probability"] is not None:
        console.print(
            f"Chance of a symbol not seen so far: {percent(result['novel_probability'])}."
        )
    if bound := result["guarantee"]:
        scope = "here" if bound["scope"] == "this_prediction" else "on average over positions"
        console.print(
            f"Guarantee: at most {bound['excess_bits']:.3g} bits of expected error {scope}, "
            f"for {bound['sources']}."
        )


def _show_times(console: Console, result: dict[str, Any], step: Step | None) -> None:
    """Of the event, or else of the symbol that is slower to come."""
    times = [time for time in result["time_to_next"] or () if not step or time["symbol"] == 1]
    if not times:
        return
    time, unit = times[0], step or "step"
    median = median_time(time["median"], len(result["horizon"]), unit)
    console.print(f"Median time to the next {symbol_name(time['symbol'], step)}: {median}.")
    known = [each for each in time["quantiles"] if each["steps"]]
    if chances := [f"{q['probability']:.0%} within {counted(q['steps'], unit)}" for q in known]:
        console.print(f"Its chance reaches {', '.join(chances)}.")


def _horizon(steps: list[dict[str, Any]], names: dict[object, Text], step: Step | None) -> Table:
    headers = [name + suffix for name in names.values() for suffix in (" then", " by then")]
    has_ends = steps[-1]["ended"] is not None
    headers += [Text("ended by then")] * has_ends
    table = _table((step or "step").capitalize(), *headers)
    for index in spaced_indices(len(steps)):
        lists = steps[index]["distribution"], steps[index]["occurred"]
        chances = [chance_of(entries, symbol) for symbol in names for entries in lists]
        chances += [steps[index]["ended"]] * has_ends
        table.add_row(str(index + 1), *("" if p is None else percent(p) for p in chances))
    return table


def _show_score(console: Console, result: dict[str, Any], run: Any, step: Step | None) -> None:
    if surprises := result["surprise_bits"]:
        table = _table("Most surprising position (from 1)", "Symbol", "Bits")
        ranked = sorted(range(len(surprises)), key=lambda index: -(surprises[index] or 0))
        for index in ranked[:10]:
            if (bits := surprises[index]) is not None:
                symbol = symbol_name(run[index], step) if index < len(run) else "(end)"
                table.add_row(f"{index + 1:,}", Text(symbol), f"{bits:.2f}")
        console.print(table, "")
    console.print(
        f"{result['bits_per_symbol']:.4f} bits a symbol: {result['total_bits']:,.1f} bits for "
        f"{counted(result['symbols'], 'symbol')} of an alphabet of {result['alphabet_size']:,}."
    )
    if result["end_bits"] is not None:
        console.print(f"Ending here accounts for {result['end_bits']:.2f} bits.")
    if result["max_surprise_bits"] is not None:
        where = place(run, result["max_surprise_position"], step)
        console.print(f"Largest surprise: {result['max_surprise_bits']:.2f} bits, at {where}.")
    if (share := result["p_value"]) is not None:
        console.print(f"p-value {share:.2g}: {percent(share)} of normal runs are at least as odd.")
