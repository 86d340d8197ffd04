"""Real values for a person to read, with as many digits as their spread calls for."""

from itertools import pairwise
from math import floor, isfinite, log10
from statistics import median
from typing import Any

from nextsym_app.cli.wording import spaced_indices
from nextsym_app.reading.options import counted

Row = dict[str, str]
_LISTED = 10


def number(value: float, spread: float) -> str:
    """Down to the third digit of the spread."""
    if not (spread > 0 and isfinite(spread) and isfinite(value)):
        return f"{value:.12g}"
    last = floor(log10(spread)) - 2
    if last >= -8 and max(abs(value), spread) < 1e15:
        return f"{value:z.{max(-last, 0)}f}"
    return f"{value:.{min(max(floor(log10(abs(value) or spread)) - last, 0), 16)}e}"


def coordinates(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _written(value: Any, spreads: list[float]) -> str:
    return ",".join(map(number, coordinates(value), spreads))


def figures(step: dict[str, Any], like: dict[str, Any]) -> Row:
    """The digits are those that the step `like` calls for, so that a table's columns line up."""
    spreads = coordinates(like["standard_deviation"])
    # Heavy tails swell the standard deviation far beyond the gaps between quantiles.
    for low, high in pairwise(coordinates(each["value"]) for each in like["quantiles"]):
        spreads = [min(s, 2 * abs(b - a) or s) for s, a, b in zip(spreads, low, high, strict=True)]
    values = {"Mean": step["mean"], "Std dev": step["standard_deviation"]}
    values |= {f"{100 * each['probability']:g}%": each["value"] for each in step["quantiles"]}
    return {name: _written(value, spreads) for name, value in values.items()}


def prediction_rows(result: dict[str, Any]) -> list[Row]:
    if steps := result["horizon"]:
        indices = range(len(steps)) if len(steps) <= 30 else spaced_indices(len(steps))
        return [{"Step": str(index + 1)} | figures(steps[index], result) for index in indices]
    names = {"Mean": "mean", "Std dev": "standard deviation"}
    cells = figures(result, result).items()
    return [{"Next value": names.get(name, f"{name} quantile"), "": cell} for name, cell in cells]


def continuation_lines(continuations: list[list[Any]]) -> list[str]:
    moves = [
        [abs(b - a) for a, b in zip(coordinates(before), coordinates(after), strict=True)]
        for before, after in pairwise(value for run in continuations for value in run)
    ]
    spreads = [median(each) for each in zip(*moves, strict=True)]
    spreads = spreads or [0] * len(coordinates(continuations[0][0]))
    return [" ".join(_written(value, spreads) for value in run) for run in continuations]


def least_likely(entry: dict[str, Any]) -> list[int]:
    """The positions that were scored."""
    densities = entry["log_densities"]
    scored = (index for index, density in enumerate(densities) if density is not None)
    return sorted(scored, key=densities.__getitem__)


def place(run: list[Any], position: int) -> str:
    values = ("?" if x is None else f"{x:.15g}" for x in coordinates(run[position]))
    return f"position {position + 1:,} ({','.join(values)})"


def surprise_rows(result: dict[str, Any], run: list[Any]) -> list[Row]:
    return [
        {"Most surprising": place(run, at), "Log density": f"{result['log_densities'][at]:.2f}"}
        for at in least_likely(result)[:_LISTED]
    ]


def score_lines(result: dict[str, Any], run: list[Any]) -> list[str]:
    if not result["scored"]:
        return ["No value was scored: the first few only set the location and scale."]
    at, scored = least_likely(result)[0], counted(result["scored"], "value")
    return [
        f"Mean log density {result['mean_log_density']:.4f} over {scored}.",
        f"Lowest: {result['log_densities'][at]:.2f}, at {place(run, at)}.",
    ]


def score_cells(entry: dict[str, Any], run: list[Any]) -> Row:
    if not entry["scored"]:
        return {"Mean log density": "not scored", "Lowest": "", "At": ""}
    at = least_likely(entry)[0]
    return {
        "Mean log density": f"{entry['mean_log_density']:.2f}",
        "Lowest": f"{entry['log_densities'][at]:.2f}",
        "At": place(run, at),
    }


def csv_rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    """The library's rows, with a column for each coordinate and the place of the lowest density."""
    from nextsym.schemas.batches import RealPredictionBatch, RealScoreBatch

    if result["kind"] == "real_score_batch":
        rows = RealScoreBatch.model_validate(result).rows()
        for entry, row in zip(result["results"], rows, strict=True):
            at = next(iter(least_likely(entry)), None)
            row["min_log_density"] = None if at is None else entry["log_densities"][at]
            row["min_log_density_position"] = at
        return rows
    return [
        {
            f"{name}_{axis}" if isinstance(value, list) else name: each
            for name, value in row.items()
            for axis, each in enumerate(coordinates(value), 1)
        }
        for row in RealPredictionBatch.model_validate(result).rows()
    ]
