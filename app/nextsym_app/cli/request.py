"""From files and flags to a request's fields."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import DataFlags, ModelFlags, UsingFlags
from nextsym_app.cli.matching import Vocabulary, read_like
from nextsym_app.reading import read
from nextsym_app.reading.given import add_given, typed_label, typed_labels
from nextsym_app.reading.options import ReadError, Reading, ReadOptions

MODEL_START = b"NEXTSYM\n"
# With no --model, the first of these flags that is given names it.
_IMPLIED_MODELS = {
    "states": "hmm",
    "order": "markov",
    "event": "renewal",
    "max_order": "context",
    "start": "known_hmm",
}


def read_files(
    data: DataFlags, options: ReadOptions, known: Vocabulary | None = None
) -> tuple[Reading, int, list[str]]:
    """The runs of all the files, how many are from --history, and a line on how each was read.

    With what a saved model has `known`, they are read to match it, and there need be none.
    """
    readings, notes = [], []
    if data.file is None and known is None:
        raise CommandError("Name a FILE, or - for standard input.")
    for path in filter(None, [*(data.history or ()), data.file]):
        readings.append(_read_file(path, options, known))
        notes.append(f"Read {_name(path)} as {readings[-1].how}.")
    if known and data.file is None:
        step = options.step if known.may_be_events else None
        readings.append(Reading([[]] * (data.given is None), "", known.is_real, step))
    reading, earlier = readings[-1], sum(len(each.runs) for each in readings[:-1])
    reading.runs = [run for each in readings for run in each.runs]
    if data.given is not None:
        with _as_command_error():
            add_given(reading, data.given, _example(known, data.given) if known else None)
        if known and (new := known.unknown(reading.runs[-1])):
            notes.append(f"New to the model: {new}.")
    notes += [str(warning) for each in readings for warning in each.warnings]
    return reading, earlier, notes


def _example(known: Vocabulary, given: str) -> Reading:
    """Data of the model's kind. Characters may be listed, unless a comma is one of them."""
    labels = list(known.labels or ())
    is_text = known.is_characters and ("," in labels or "," not in given)
    return Reading(["".join(labels) if is_text else labels], "", known.is_real)


def _name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def _read_file(path: Path, options: ReadOptions, known: Vocabulary | None) -> Reading:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            start = file.read(12)
            # A plain file can be read again, and so need not be held.
            data = path if str(path) != "-" and path.is_file() else start + file.read()
        if start.startswith(MODEL_START) and b"\0" in start:
            raise ReadError("It is a saved model. Pass it as --using.")
        if known:
            return read_like(known, data, path.name, options)
        return read(data, path.name, options)
    except OSError as error:
        raise CommandError(f"{path}: {error.strerror}.") from None
    except ReadError as error:
        raise CommandError(f"{_name(path)}: {error}") from None


def request_fields(
    reading: Reading, data: DataFlags, model: ModelFlags, using: UsingFlags | None = None
) -> dict[str, Any]:
    """What the file gives, overridden by the flags."""
    if using and using.using is not None:
        return _fields_after(reading, data, model, using.continues)
    if using and using.continues:
        raise CommandError("--continue needs a model to continue. Pass --using too.")
    fields = reading.request_fields()
    if data.ends and reading.step:
        raise CommandError("A record of event dates is cut at --end, so it takes no --ends.")
    if data.ends is not None:
        fields["ends"] = data.ends
    if data.alphabet is not None:
        with _as_command_error():
            fields["alphabet"] = typed_labels(data.alphabet, reading, "alphabet")
    if data.seed is not None:
        fields["seed"] = data.seed
    flags = {name: value for name, value in asdict(model).items() if value is not None}
    if reading.is_real:
        if flags.pop("model", "hmm") not in ("hmm", "auto"):
            raise CommandError("The values are real, and only hmm fits those. Or pass --labels.")
        return fields | flags
    return fields | {"model": _model(flags, fields.get("model"), reading)} if flags else fields


def _fields_after(
    reading: Reading, data: DataFlags, model: ModelFlags, continues: bool
) -> dict[str, Any]:
    for name, value in (asdict(model) | {"alphabet": data.alphabet, "ends": data.ends}).items():
        if value is not None:
            raise CommandError(f"The saved model fixes --{name.replace('_', '-')}. Leave it out.")
    if continues and len(reading.runs) > 1:
        runs = f"{len(reading.runs):,}"
        raise CommandError(f"--continue is for one run, and there are {runs}. Leave it out.")
    if continues and reading.step and data.file:
        cause = "Event dates start at their first event, so --continue would lose the time before"
        raise CommandError(f"{cause} it. Learn the whole record again.")
    fields = reading.request_fields()
    if data.seed is not None:
        fields["seed"] = data.seed
    has_data = data.file is not None or data.given is not None
    return fields | {"new_run": has_data and not continues}


def _model(flags: dict[str, Any], in_file: Any, reading: Reading) -> dict[str, Any]:
    implied = next((kind for flag, kind in _IMPLIED_MODELS.items() if flag in flags), None)
    model = flags.pop("model", None) or in_file or implied
    if model is None:
        raise CommandError(f"--{next(iter(flags))} needs a --model.")
    if isinstance(model, str):
        model = _json(model, "--model") if model.lstrip().startswith("{") else {"type": model}
    for name in flags.keys() & {"start", "transition", "emission"}:
        flags[name] = _json(flags[name], f"--{name}")
    if flags.get("prior", "adaptive") != "adaptive":
        try:
            flags["prior"] = float(flags["prior"])
        except ValueError:
            raise CommandError("--prior must be adaptive or a number.") from None
    if "event" in flags:
        with _as_command_error():
            flags["event"] = typed_label(flags["event"], reading, "event")
    return {**model, **flags} if isinstance(model, dict) else flags


def _json(text: str, flag: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise CommandError(f"{flag} is not JSON: {error}.") from None


@contextmanager
def _as_command_error() -> Iterator[None]:
    try:
        yield
    except ReadError as error:
        raise CommandError(str(error)) from None
