"""A row for each run, on the terminal or for a spreadsheet."""

from typing import Any

from rich.cells import cell_len
from rich.console import Console

from nextsym_app.cli.batches import Answers, Entry, event_chance
from nextsym_app.cli.display import show_ends, show_model
from nextsym_app.cli.wording import escaped, median_time, percent, place, symbol_name
from nextsym_app.reading.options import Step, counted

_FIRST_ROWS = 20
_HORIZON_SYMBOLS = 3


def show_rows(answers: Answers, every_row: bool) -> None:
    result, step = answers.result, answers.step
    entries = result["results"][: None if every_row else _FIRST_ROWS]
    is_score = result["kind"] == "score_batch"
    if is_score:
        rows = [_score_cells(entry, answers.runs[entry["id"]], step) for entry in entries]
    else:
        rows = [_unit_cells(entry, step) if step else _prediction_cells(entry) for entry in entries]
    _print_table(
        [{"Id": escaped(entry["id"])} | row for entry, row in zip(entries, rows, strict=True)]
    )
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    if rest := len(answers.runs) - len(entries):
        console.print(f"… and {rest:,} more.")
    console.print()
    if is_score and entries[0]["p_value"] is None:
        console.print("Oddest first, by the largest surprise. A p-value needs 20 earlier runs.")
    elif is_score:
        console.print("Oddest first. The p-value is the share of normal runs at least as odd.")
    elif step:
        total = sum(map(event_chance, result["results"]))
        console.print(f"About {total:,.1f} of the {len(answers.runs):,} will have an event.")
    if not step:
        show_ends(console, result)
    show_model(console, result)


def _print_table(rows: list[dict[str, str]]) -> None:
    """A `rich` table would cut ids short, and take seconds over thousands of rows."""
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    lines = [headers, *([row[header] for header in headers] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())


def _score_cells(entry: Entry, run: Any, step: Step | None) -> dict[str, str]:
    bits, position = entry["max_surprise_bits"], entry["max_surprise_position"]
    return {
        "p-value": "" if entry["p_value"] is None else f"{entry['p_value']:.2g}",
        "Bits a symbol": f"{entry['bits_per_symbol']:.2f}",
        "Largest surprise": "" if bits is None else f"{bits:.1f} bits",
        "At": "" if bits is None else place(run, position, step),
    }


def _prediction_cells(entry: Entry) -> dict[str, str]:
    def listed(chances: list[Entry]) -> str:
        names = (f"{symbol_name(c['symbol'], None)} {percent(c['probability'])}" for c in chances)
        return ", ".join(names)

    def chance(probability: float | None) -> str:
        return "" if probability is None else percent(probability)

    ends = entry["end_probability"]
    cells = {
        "Ends here": chance(ends),
        "Next" if ends is None else "Next, if it goes on": listed(entry["distribution"][:2]),
        "New symbol": chance(entry["novel_probability"]),
    }
    if steps := entry["horizon"]:
        cells[f"By step {len(steps)}"] = listed(steps[-1]["occurred"][:_HORIZON_SYMBOLS])
        cells["Ended by then"] = chance(steps[-1]["ended"])
    return cells


def _unit_cells(entry: Entry, step: Step) -> dict[str, str]:
    horizon = len(entry["horizon"])
    return {
        f"Event within {counted(horizon, step)}": percent(event_chance(entry)),
        "Median time to the next": median_time(_median(entry), horizon, step) * (horizon > 1),
    }


def _median(entry: Entry) -> int | None:
    return next((time["median"] for time in entry["time_to_next"] if time["symbol"] == 1), None)


def csv_rows(answers: Answers) -> list[dict[str, Any]]:
    """The library's rows with their ids. A fleet's speak of events and time instead of symbols."""
    from nextsym.schemas.batches import PredictionBatch, ScoreBatch

    result, entries = answers.result, answers.result["results"]
    if result["kind"] == "score_batch":
        rows = ScoreBatch.model_validate(result).rows()
        for entry, row in zip(entries, rows, strict=True):
            run, at = answers.runs[entry["id"]], entry["max_surprise_position"]
            row["max_surprise_symbol"] = None if at in (None, len(run)) else run[at]
    elif answers.step:
        median = f"median_{answers.step}s"
        rows = [{"event_probability": event_chance(e), median: _median(e)} for e in entries]
    else:
        rows = PredictionBatch.model_validate(result).rows()
    return [{"id": entry["id"]} | row for entry, row in zip(entries, rows, strict=True)]
