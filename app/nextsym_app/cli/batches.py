"""An answer for each of a file's runs.

A model that has learned a run finds it normal, and knows where it stops. So where the file is the
only data, its runs are dealt into folds, and each fold is asked after a history of the others.
"""

import json
from dataclasses import dataclass
from hashlib import sha256
from math import inf
from typing import Any

from nextsym_app.cli.asking import ask
from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import BatchFlags, DataFlags, RunFlags
from nextsym_app.cli.saved import Saved
from nextsym_app.cli.wording import chance_of
from nextsym_app.reading.options import Reading, Step, counted

_FOLDS = 5
_FEW_RUNS = 10  # so few cannot spare a fifth, and each is a fold
Entry = dict[str, Any]


@dataclass(frozen=True)
class Answers:
    result: dict[str, Any]  # a batch's, with `folds`, and its entries ranked, each with an `id`
    runs: dict[str, Any]  # by id
    step: Step | None
    how: str


def wants_each(kind: str, reading: Reading, data: DataFlags, flags: BatchFlags) -> bool:
    if not (flags.each or flags.csv):
        by_default = reading.ids and data.given is None
        return bool(flags.each is None and by_default and (kind == "score" or reading.step))
    flag = "--csv" if flags.csv else "--each"
    if data.file is None:
        raise CommandError(f"{flag} is for the runs of a file. Name a FILE.")
    if data.given is not None or flags.each is False:
        other = "--last" if data.given is None else "--given"
        raise CommandError(f"{flag} is for every run, and {other} for one. Pass only one of them.")
    return True


def ask_each(
    kind: str,
    fields: dict[str, Any],
    reading: Reading,
    earlier: int,
    flags: RunFlags,
    base: Saved | None,
) -> Answers:
    """The first `earlier` of the reading's runs are the history, and the rest are asked about."""
    own = reading.runs[earlier:]
    runs = dict(zip(reading.ids or map(str, range(1, len(own) + 1)), own, strict=True))
    fields = {name: value for name, value in fields.items() if name not in ("sequence", "new_run")}
    if reading.step and kind == "predict":
        fields.setdefault("horizon", 1)
        # A row's figures are exact. Rollouts give only the steps' distributions, which are in JSON.
        fields.setdefault("rollouts", 16 if flags.json else 2)
    if base:
        folds = [(list(runs), reading.runs[:earlier])]
        how = f"Each run is taken as a new one after {base.name}."
    elif earlier or len(runs) == 1:
        folds = [(list(runs), reading.runs[:earlier])]
        how = f"Each run is taken after a history of {counted(earlier, 'other run')}."
    else:
        folds = _folds(runs)
        how = f"The runs were dealt into {len(folds)} folds, and each is taken after a history of "
        how += f"{counted(len(folds[0][1]), 'run')} from the other folds."
    entries: dict[str, Entry] = {}
    for ids, history in folds:
        batch = {"history": history, "sequences": [runs[name] for name in ids]}
        result = json.loads(ask(f"{kind}_batch", fields | batch, flags, base))
        entries.update(zip(ids, result["results"], strict=True))
        if "ends" in result:
            fields["ends"] = result["ends"]  # so that all folds are judged alike
    ranked = [{"id": name, **entries[name]} for name in runs]
    if kind == "score":
        ranked.sort(key=lambda entry: (entry["p_value"] or 1, -(entry["max_surprise_bits"] or 0)))
    elif kind == "score_real":
        ranked.sort(key=lambda entry: entry["mean_log_density"] if entry["scored"] else inf)
    elif reading.step:
        ranked.sort(key=event_chance, reverse=True)
    return Answers(result | {"results": ranked, "folds": len(folds)}, runs, reading.step, how)


def event_chance(entry: Entry) -> float:
    """Within the horizon."""
    return chance_of(entry["horizon"][-1]["occurred"], 1) or 0.0


def _folds(runs: dict[str, Any]) -> list[tuple[list[str], list[Any]]]:
    """The ids and the history of each. Shuffling by id makes the file's order count for nothing."""
    ids = sorted(runs, key=lambda name: sha256(name.encode()).digest())
    count = len(ids) if len(ids) <= _FEW_RUNS else _FOLDS
    # Histories of one size give p-values on one scale, so that ties fall to the surprise.
    size = len(ids) - len(ids[::count])
    return [
        (ids[fold::count], [runs[name] for i, name in enumerate(ids) if i % count != fold][:size])
        for fold in range(count)
    ]
