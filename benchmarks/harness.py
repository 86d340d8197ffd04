"""Timing and reporting shared by the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which leaves out compilation and passing noise."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print()


class Targets:
    """Collects measured figures against their targets. A miss makes the exit status 1."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, float, str, str]] = []

    def at_least(self, name: str, measured: float, target: float) -> None:
        self._add(name, measured, f"≥ {target:g}", measured >= target)

    def at_most(self, name: str, measured: float, target: float) -> None:
        self._add(name, measured, f"≤ {target:g}", measured <= target)

    def _add(self, name: str, measured: float, target: str, met: bool) -> None:
        self.rows.append((name, float(measured), target, "met" if met else "missed"))

    def finish(self) -> None:
        print_table(("measure", "measured", "target", ""), self.rows)
        raise SystemExit(any(row[-1] == "missed" for row in self.rows))
