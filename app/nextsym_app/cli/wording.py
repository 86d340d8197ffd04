"""Labels, chances and times in words. Labels stay text, never markup or control codes."""

from typing import Any

from rich.text import Text

from nextsym_app.reading.options import Step, counted


def escaped(text: object) -> str:
    """Control characters are escaped, so that a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def plain(text: object) -> Text:
    return Text(escaped(text))


def symbol_name(symbol: object, step: Step | None) -> str:
    if step:
        return "event" if symbol else "no event"
    text = str(symbol)
    return escaped(repr(text) if text != text.strip() or not text else text)


def percent(probability: float) -> str:
    if probability > 0.9995:
        return "100%" if probability >= 1 - 1e-12 else "> 99.9%"
    return f"{probability:.1%}" if probability >= 0.001 else f"{100 * probability:.2g}%"


def chance_of(entries: list[dict[str, Any]], symbol: object) -> float | None:
    return next((entry["probability"] for entry in entries if entry["symbol"] == symbol), None)


def spaced_indices(count: int) -> list[int]:
    """At most ten, evenly spaced, the first and the last included."""
    return sorted({0, *range(count - 1, 0, -max(-(-count // 9), 1))})


def median_time(steps: int | None, horizon: int, unit: str) -> str:
    return counted(steps, unit) if steps else f"over {counted(horizon, unit)}"


def place(run: Any, position: int, step: Step | None) -> str:
    """A result's position, counted from 1, and what stands there."""
    if position == len(run):
        return f"the end (after {symbol_name(run[-1], step)})" if run else "the end"
    return f"{step or 'position'} {position + 1:,} ({symbol_name(run[position], step)})"
