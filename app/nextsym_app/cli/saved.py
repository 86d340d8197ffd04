"""The model that `--using` names: a file, or with `--url` a name on the service."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextsym_app.cli import service
from nextsym_app.cli.asking import progress, working_here
from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import RunFlags
from nextsym_app.cli.matching import Vocabulary
from nextsym_app.reading.options import counted

if TYPE_CHECKING:
    from nextsym.inference.learned import Learned

_LISTED_LABELS = 10_000


@dataclass(frozen=True)
class Saved:
    name: str
    vocabulary: Vocabulary
    runs: int
    observations: int
    learned: "Learned | None" = None  # None on a service

    @classmethod
    def of(cls, name: str, learned: "Learned") -> "Saved":
        from nextsym.data.alphabet import Alphabet

        encoding, shape = learned.setup.encoding, learned.measured()
        labels = frozenset(encoding.names) if isinstance(encoding, Alphabet) else None
        runs = shape.breaks + (not learned.run_is_empty)
        return cls(name, Vocabulary(labels), runs, shape.length, learned)

    @classmethod
    def named(cls, description: dict[str, Any], flags: RunFlags) -> "Saved":
        name, labels = description["name"], None
        if description["model"]["type"] != "real":
            fields = {"using": name, "sequence": [], "top_k": _LISTED_LABELS}
            with progress() as report:
                listed = service.submit(flags, "POST", "/predict", fields, report)["distribution"]
            labels = frozenset(entry["symbol"] for entry in listed)
        vocabulary = Vocabulary(labels, is_whole=len(labels or ()) < _LISTED_LABELS)
        return cls(name, vocabulary, description["runs"], description["observations"])

    @property
    def size(self) -> str:
        return size_of(self.runs, self.observations, self.vocabulary.is_real)


def size_of(runs: int, observations: int, is_real: bool) -> str:
    return f"{counted(observations, 'value' if is_real else 'symbol')} in {counted(runs, 'run')}"


def open_model(name: str | None, flags: RunFlags) -> Saved | None:
    if name is None:
        return None
    if flags.url:
        try:
            description = service.get(flags, service.model_path(name))
        except CommandError as error:
            raise CommandError(f"--using {name}: {str(error).removeprefix('name: ')}") from None
        return Saved.named(description, flags)
    with progress() as report, working_here(flags):
        from nextsym.io import files
        from nextsym.limits import DEFAULT_LIMITS

        try:
            return Saved.of(name, files.load(Path(name), DEFAULT_LIMITS, report))
        except OSError as error:
            raise CommandError(f"{name}: {error.strerror or 'It is not a plain file'}.") from None
