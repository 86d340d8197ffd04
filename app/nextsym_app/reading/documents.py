"""JSON, FASTA and FASTQ."""

import json
import re
from itertools import chain
from math import isfinite
from typing import Any

from nextsym_app.reading.options import ReadError, Reading, ReadOptions, counted, shown

_AMBIGUOUS_BASES = set("NRYSWKMBDHV")
_LETTERS = re.compile(r"[A-Za-z*.\s-]+")
_SHAPES = 'Give a list, a list of records, or a request such as {"sequence": […]}.'


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ReadError(f"{text[:40]} is not JSON.", "Write null for a missing value.")
    return number


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)


def parse_json(text: str, subject: str = "It") -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{subject} is not JSON: {error}.", "Correct it.") from None


def records_in(document: Any, options: ReadOptions) -> list[Any] | None:
    """A list of objects, alone or as the one such list in an object."""
    if isinstance(document, dict) and "sequence" not in document:
        lists = [each for each in document.values() if isinstance(each, list)]
        lists = [each for each in lists if each and isinstance(each[0], dict)]
        return lists[0] if len(lists) == 1 else None
    if isinstance(document, list) and document:
        is_dates = options.wants_dates or options.date_format
        return document if is_dates or isinstance(document[0], dict) else None
    return None


def read_json(document: Any, options: ReadOptions) -> Reading:
    """A sequence, a list of runs, a list of real vectors, or a whole request."""
    fields: dict[str, Any] = document if isinstance(document, dict) else {"sequence": document}
    sequence, history = fields.pop("sequence", None), fields.pop("history", [])
    if not isinstance(sequence, list | str) or not isinstance(history, list):
        raise ReadError("It holds no sequence.", _SHAPES)
    nested = [item for item in sequence if isinstance(item, list)]
    is_real = options.real
    if is_real is None:
        is_real = any(
            isinstance(value, float) for value in (chain(*nested) if nested else sequence)
        )
    if nested and not is_real and not isinstance(document, dict):
        runs, how = sequence, counted(len(sequence), "run")
        fields = {}
    else:
        runs = [*_as_runs(history, sequence), sequence]
        how = counted(len(sequence), "real value" if is_real else "symbol")
        how += f" after {counted(len(runs) - 1, 'earlier run')}" * (len(runs) > 1)
    checked = [_checked(run, is_real, options.missing or []) for run in runs]
    return Reading(checked, f"JSON, {how}", is_real, fields=fields)


def _as_runs(history: list[Any], sequence: list[Any] | str) -> list[Any]:
    """Beside words or numbers, a history with no list in it is one run, and not many texts."""
    is_text = all(isinstance(run, str) for run in history) and all(
        symbol is None or (isinstance(symbol, str) and len(symbol) == 1) for symbol in sequence
    )
    is_nested = any(isinstance(run, list) for run in history)
    return history if is_text or is_nested or not history else [history]


def _checked(run: Any, is_real: bool, missing: list[str]) -> Any:
    if isinstance(run, str):
        return run
    if not isinstance(run, list):
        raise ReadError("It mixes runs with single values.", "Put each run in a list of its own.")
    kinds = set(map(type, run))
    if is_real and list in kinds:
        kinds = {type(value) for each in run if isinstance(each, list) for value in each}
    if kinds & {list, dict}:
        raise ReadError("It has a list or an object where a symbol should be.", _SHAPES)
    return [None if str(value) in missing else value for value in run] if missing else run


def read_fasta(text: str) -> Reading:
    records: list[list[str]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(">"):
            records.append([])
        elif line and not line.startswith(";"):
            if not records or not _LETTERS.fullmatch(line):
                fault = "holds more than letters" if records else "stands before any '>' header"
                cause = f"Line {number}, {shown(line)}, {fault}, so this is not FASTA."
                raise ReadError(cause, "Correct it, or choose another format.", "format")
            records[-1].append(line)
    return _molecules(list(map("".join, records)), "FASTA")


def read_fastq(text: str) -> Reading:
    """Four lines a read: its name, its letters, a plus, and the qualities, which are not used."""
    lines = list(map(str.strip, text.strip().split("\n")))
    for start in range(0, len(lines), 4):
        name, letters, plus, qualities = [*lines[start : start + 4], "", "", ""][:4]
        if (
            name[:1] + plus[:1] != "@+"
            or len(letters) != len(qualities)
            or (letters and not _LETTERS.fullmatch(letters))
        ):
            cause = f"The read on line {start + 1} is not four lines of FASTQ."
            raise ReadError(cause, "Correct it, or convert the file to FASTA.")
    return _molecules(lines[1::4], "FASTQ")


def _molecules(records: list[str], kind: str) -> Reading:
    """Each record is a run. Case and alignment gaps are ignored."""
    runs = [re.sub(r"[.\s-]", "", record).upper() for record in records]
    if not any(runs):
        raise ReadError(f"It holds no {kind} sequence.", "Choose another format.", "format")
    letters = set().union(*runs)
    bases = "ACGU" if "U" in letters and "T" not in letters else "ACGT"
    total = sum(map(len, runs))
    plain = sum(run.count(base) for run in runs for base in bases + "N")
    is_nucleic = letters <= _AMBIGUOUS_BASES | set(bases) and plain >= 0.9 * total
    unknown = letters & (_AMBIGUOUS_BASES if is_nucleic else {"X"})
    how = f"{kind}, {counted(len(runs), 'record')} of "
    how += counted(total, "base" if is_nucleic else "residue")
    fields = {"alphabet": list(bases)} if is_nucleic else {}
    if not unknown:
        return Reading(list(runs), how, fields=fields)
    known = [[None if letter in unknown else letter for letter in run] for run in runs]
    return Reading(known, f"{how}, with {', '.join(sorted(unknown))} as missing", fields=fields)
