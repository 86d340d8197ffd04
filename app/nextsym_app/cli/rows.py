"""A row for each run, on the terminal or for a spreadsheet."""

from typing import Any

from rich.console import Console

from nextsym_app.cli import real_values
from nextsym_app.cli.batches import Answers, Entry, event_chance
from nextsym_app.cli.display import print_table, show_ends, show_model
from nextsym_app.cli.wording import escaped, median_time, percent, place, symbol_name
from nextsym_app.reading.options import Step, counted

_FIRST_ROWS = 20
_HORIZON_SYMBOLS = 3


def show_rows(answers: Answers, every_row: bool, takes_ends: bool) -> None:
    result, step = answers.result, answers.step
    entries = result["results"][: None if every_row else _FIRST_ROWS]
    is_score = result["kind"] == "score_batch"
    if result["kind"] == "real_score_batch":
        rows = [real_values.score_cells(entry, answers.runs[entry["id"]]) for entry in entries]
    elif result["kind"] == "real_prediction_batch":
        rows = [real_values.figures((entry["horizon"] or [entry])[-1], entry) for entry in entries]
    elif is_score:
        rows = [_score_cells(entry, answers.runs[entry["id"]], step) for entry in entries]
    else:
        rows = [_unit_cells(entry, step) if step else _prediction_cells(entry) for entry in entries]
    print_table(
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
    elif result["kind"] == "real_score_batch":
        console.print("Least likely first, by the mean log density.")
    elif result["kind"] == "real_prediction_batch":
        console.print(f"Each row is {counted(len(entries[0]['horizon'] or [1]), 'step')} ahead.")
    if takes_ends and "ends" in result and not step:
        show_ends(console, result)
    show_model(console, result)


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
    if result["kind"].startswith("real_"):
        rows = real_values.csv_rows(result)
    elif result["kind"] == "score_batch":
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
