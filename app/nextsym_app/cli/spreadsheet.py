"""Writing a CSV file that is safe to open, whole or not at all."""

import csv
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nextsym_app.cli.faults import CommandError

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def check_target(path: Path, inputs: list[Path]) -> None:
    """Checked first, so that a mistyped path wastes no work and destroys no data."""
    try:
        if not path.parent.is_dir():
            raise CommandError(f"--csv {path}: Its folder does not exist.")
        if str(path) == "-" or (path.exists() and not path.is_file()):
            raise CommandError(f"--csv {path}: It is not a file. Name one, or pass --json.")
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise CommandError(f"--csv {path}: It is also an input. Name another file.")
    except OSError as error:
        raise CommandError(f"--csv {path}: {error.strerror}.") from None


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    target = path.resolve()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    try:
        with TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, "draft.csv")
            # Without the byte-order mark, Excel garbles what is not ASCII.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
                writer.writerow(columns)
                writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from None


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
