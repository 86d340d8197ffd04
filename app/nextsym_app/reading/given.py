"""Symbols that the user types, read to match those of the file."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import chain
from math import isfinite
from typing import Any
from unicodedata import normalize

from nextsym_app.reading.documents import parse_json
from nextsym_app.reading.options import Format, ReadError, Reading, Remark, shown

_MOST_NAMED = 5
_MOST_COMPARED = 5_000


def add_given(reading: Reading, text: str, like: Reading | None = None) -> None:
    """Begins a new run. Its symbols are `like` those of a saved model, or else of the file."""
    try:
        run = typed_labels(text, like or reading, "given")
    except ReadError as error:
        error.table = reading.table
        raise
    if like is None and not reading.is_real:
        known = dict.fromkeys(_symbols(reading))
        typed = dict.fromkeys(each for each in run if isinstance(each, str | int))
        lacking = [symbol for symbol in typed if symbol not in known]
        reading.warnings += [_lacking(each, list(known)) for each in lacking[:_MOST_NAMED]]
    reading.runs.append(run)
    reading.lines = None


def typed_labels(text: str, like: Reading, option: str) -> list[Any]:
    """A JSON list, or symbols between commas. Those of a text stand side by side."""
    if text.startswith("["):
        try:
            return list(parse_json(text, "The list"))
        except ReadError as error:
            fix = "Correct it, or list the symbols between commas."
            raise ReadError(error.cause, fix, option) from None
    is_joined = "," not in text if option == "alphabet" else isinstance(like.runs[0], str)
    if not text or is_joined:
        return [typed_label(character, like, option) for character in text]
    if like.format is not Format.json:
        text = normalize("NFC", text)
    return [typed_label(part.strip(), like, option) for part in _parts(text, like)]


def typed_label(text: str, like: Reading, option: str) -> str | float:
    if not (like.is_real or isinstance(next(_symbols(like), None), int)):
        return text
    try:
        number = float(text) if like.is_real else int(text)
        if not isfinite(number):
            raise ValueError
    except (ValueError, OverflowError):
        kind = "values are numbers" if like.is_real else "symbols are integers"
        raise ReadError(f"The {kind}, and {shown(text)} is not.", "Correct it.", option) from None
    return number


def _parts(text: str, like: Reading) -> list[str]:
    """A path may be typed as the file writes it, with `>` or spaces where no symbol has them."""
    marks = "" if "," in text else "".join(mark for mark in "> " if mark in text)
    if marks:
        used = "".join(map(str, set(_symbols(like))))
        marks = "".join(mark for mark in marks if mark not in used)
    return re.split(f"[{marks}]+", text.strip()) if marks else text.split(",")


def _symbols(reading: Reading) -> Iterator[Any]:
    runs = (run for run in reading.runs if isinstance(run, str | list))
    return filter(lambda symbol: isinstance(symbol, str | int), chain.from_iterable(runs))


def _lacking(symbol: str | int, known: list[Any]) -> Remark:
    if isinstance(symbol, int):
        return Remark(f"{symbol} is not in the file.")
    labels = {each.casefold()[:100]: each for each in known[:_MOST_COMPARED] if type(each) is str}
    near = get_close_matches(symbol.casefold()[:100], labels, n=1)
    fix = f"Did you mean {shown(labels[near[0]])}?" if near else ""
    return Remark(f"{shown(symbol)} is not in the file.", fix)
