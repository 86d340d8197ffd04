"""`nextsym learn`: saving a model, or adding to one."""

import json
import os
import signal
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any
from uuid import uuid4

from rich.filesize import decimal
from typer import Option

from nextsym_app.cli import service
from nextsym_app.cli.asking import progress, work_here
from nextsym_app.cli.faults import CommandError, remarking
from nextsym_app.cli.flags import (
    DataFlags,
    FileFlags,
    ModelFlags,
    RunFlags,
    UsingFlags,
    with_flag_groups,
)
from nextsym_app.cli.request import MODEL_START, read_files, request_fields
from nextsym_app.cli.saved import Saved, open_model, size_of
from nextsym_app.cli.wording import plain
from nextsym_app.reading.options import ReadOptions, counted


@with_flag_groups
def learn(
    file_flags: FileFlags,
    save: Annotated[str, Option(help="The model's file, or with --url its name.")],
    using_flags: UsingFlags,
    read_options: ReadOptions,
    model_flags: ModelFlags,
    run_flags: RunFlags,
    arrays: Annotated[
        bool, Option(help="Without them a file is far smaller, and is learned again on loading.")
    ] = True,
    idempotency_key: Annotated[
        str | None,
        Option(help="With --url: your own name for this change, so that a rerun adds nothing."),
    ] = None,
) -> None:
    """Learn a file's runs and save the model. With --using, add them to a saved one."""
    data, using = DataFlags(**vars(file_flags)), using_flags.using
    with remarking(run_flags.json) as remarks:
        if run_flags.url:
            _check_change(save, using, data, idempotency_key)
        elif idempotency_key is not None:
            raise CommandError("--idempotency-key is for a model on a service. Pass --url too.")
        version = None if run_flags.url else _checked_target(Path(save))
        base = open_model(using, run_flags)
        reading, _, notes = read_files(data, read_options, base.vocabulary if base else None)
        for note in notes:
            remarks.print(plain(note), style="dim")
        fields = request_fields(reading, data, model_flags, using_flags)
        if run_flags.url:
            result = _send(save, fields, reading.is_real, base, run_flags, idempotency_key)
            where = f"The service holds {save} at revision {result['revision']:,}"
        else:
            result = _write(Path(save), fields, reading.is_real, base, run_flags, arrays, version)
            where = f"{'Replaced' if version else 'Saved'} {save}"
        if run_flags.json:
            print(json.dumps(result, ensure_ascii=False, separators=(",", ":")))
            return
        if base and data.file:
            added = size_of(len(reading.runs), sum(map(len, reading.runs)), reading.is_real)
            how = ", continuing its last run" * using_flags.continues
            remarks.print(plain(f"Added {added} to {base.name}{how}."))
        size = size_of(result["runs"], result["observations"], reading.is_real)
        labels = f", with {counted(result['labels'], 'label')}" if result.get("labels") else ""
        remarks.print(plain(f"{where} ({decimal(result['stored_bytes'])}): {size}{labels}."))
        if reading.step:
            remarks.print(f"Pass --step {reading.step} whenever you use it.")


def _checked_target(path: Path) -> tuple[int, int] | None:
    """Checked first, so that a mistyped path wastes no work and destroys no data."""
    try:
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise CommandError(f"--save {path}: It is not a file. Name one.")
        TemporaryFile(dir=path.resolve().parent).close()
        if path.exists():
            with path.open("rb") as file:
                if not MODEL_START.startswith(file.read(len(MODEL_START))):
                    fix = "Name another file."
                    raise CommandError(f"--save {path}: It exists, and is not a model. {fix}")
            if not os.access(path, os.W_OK):
                raise CommandError(f"--save {path}: It is read-only. Name another file.")
        return _version(path)
    except OSError as error:
        raise CommandError(f"--save {path}: It cannot be written: {error.strerror}.") from None


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def _write(
    path: Path,
    fields: dict[str, Any],
    is_real: bool,
    base: Saved | None,
    flags: RunFlags,
    arrays: bool,
    version: tuple[int, int] | None,
) -> dict[str, Any]:
    kind = "predict_real" if is_real else "predict"
    with progress() as report:
        learned = work_here(kind, fields | {"keep": True}, flags, report, base).learned
    assert learned
    from nextsym.io import files

    # From here Ctrl-C must unwind, so that the unfinished draft is removed.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        if _version(path) != version:
            raise CommandError(f"{path} changed meanwhile, so nothing was saved. Run this again.")
        files.save(learned, path, arrays)
        stored_bytes = path.stat().st_size
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None
    saved = Saved.of(str(path), learned)
    return {
        "kind": "saved_model",
        "name": saved.name,
        "model": learned.setup.spec.model_dump(mode="json"),
        "ends": learned.setup.ends,
        "observations": saved.observations,
        "runs": saved.runs,
        "labels": None if is_real else len(saved.vocabulary.labels or ()),
        "stored_bytes": stored_bytes,
    }


def _check_change(name: str, using: str | None, data: DataFlags, key: str | None) -> None:
    if using not in (None, name):
        raise CommandError("The service updates a model in place. Give --using and --save alike.")
    if not data.file:
        raise CommandError("Name a FILE to learn.")
    if key is not None and not (key.isascii() and key.isprintable() and key == key.strip() != ""):
        raise CommandError("--idempotency-key takes printable ASCII, with no space at its ends.")


def _send(
    name: str,
    fields: dict[str, Any],
    is_real: bool,
    base: Saved | None,
    flags: RunFlags,
    key: str | None,
) -> dict[str, Any]:
    path = service.model_path(name)
    method, route = ("POST", f"{path}/updates") if base else ("PUT", path)
    with progress() as report:
        route += "/real" * is_real
        result = service.change(flags, method, route, fields, report, key or str(uuid4()))
    description: dict[str, Any] = service.get(flags, path) if base else result
    return description
