"""JSON and FASTA."""

import json
import re
from itertools import chain
from typing import Any

from nextsym_app.reading.options import ReadError, Reading, ReadOptions, counted, shown

_AMBIGUOUS_BASES = set("NRYSWKMBDHV")


def _refuse_constant(name: str) -> None:
    raise ReadError(f"{name} is not JSON. Write null for a missing value.")


def read_json(text: str, options: ReadOptions) -> Reading:
    """A sequence, a list of runs, a list of real vectors, or a whole request."""
    try:
        document = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"It is not JSON: {error}.") from None
    fields: dict[str, Any] = document if isinstance(document, dict) else {"sequence": document}
    sequence, history = fields.pop("sequence", None), fields.pop("history", [])
    if not isinstance(sequence, list | str) or not isinstance(history, list):
        raise ReadError('It must be a list, a string, or a request such as {"sequence": […]}.')
    nested = [item for item in sequence if isinstance(item, list)]
    values = chain.from_iterable(nested) if nested else sequence
    is_real = options.real
    if is_real is None:
        is_real = any(isinstance(value, float) for value in values)
    if nested and not is_real and not isinstance(document, dict):
        return Reading(list(sequence), f"JSON, {counted(len(sequence), 'run')}")
    how = f"JSON, {counted(len(sequence), 'real value' if is_real else 'symbol')}"
    return Reading([*history, sequence], how, is_real, fields=fields)


def read_fasta(text: str) -> Reading:
    """Each record is a run. Case and alignment gaps are ignored."""
    records: list[list[str]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith(">"):
            records.append([])
        elif line and not line.startswith(";"):
            if not records or not re.fullmatch(r"[A-Za-z*.\s-]+", line):
                cause = "holds more than letters" if records else "stands before any '>' header"
                raise ReadError(f"Line {number}, {shown(line)}, {cause}, so this is not FASTA.")
            records[-1].append(line)
    runs = [re.sub(r"[.\s-]", "", "".join(lines)).upper() for lines in records]
    letters = set().union(*runs)
    bases = "ACGU" if "U" in letters and "T" not in letters else "ACGT"
    total = sum(map(len, runs))
    plain = sum(run.count(base) for run in runs for base in bases + "N")
    is_nucleic = letters <= _AMBIGUOUS_BASES | set(bases) and plain >= 0.9 * total
    unknown = letters & (_AMBIGUOUS_BASES if is_nucleic else {"X"})
    how = f"FASTA, {counted(len(runs), 'record')} of "
    how += counted(total, "base" if is_nucleic else "residue")
    fields = {"alphabet": list(bases)} if is_nucleic else {}
    if not unknown:
        return Reading(list(runs), how, fields=fields)
    known = [[None if letter in unknown else letter for letter in run] for run in runs]
    return Reading(known, f"{how}, with {', '.join(sorted(unknown))} as missing", fields=fields)
