"""The public sets of runs, which are gzipped text with one run a line."""

import gzip
from pathlib import Path


def read_runs(folder: Path, name: str) -> tuple[list[list[str]], list[list[str]]]:
    """The first 85% of the runs, to learn, and the rest."""
    with gzip.open(folder / "runs" / f"{name}.txt.gz", "rt") as lines:
        runs = [run for run in map(str.split, lines) if run]
    cut = int(0.85 * len(runs))
    return runs[:cut], runs[cut:]
