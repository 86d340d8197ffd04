"""Every model through the library, HTTP and the command line, at three sizes.

The data are drawn afresh for every call, so no cache answers. The server is embedded.

    python -m benchmarks.interfaces [MODEL ...]
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table
from tests.processes import NEXTSYM, Cluster, Server

KNOWN = {
    "type": "known_hmm",
    "start": [0.5, 0.5],
    "transition": [[0.9, 0.1], [0.2, 0.8]],
    "emission": [[0.8, 0.2], [0.3, 0.7]],
}
SIZES = (200, 20_000, 200_000)
# name: (model, alphabet size, lengths). Real values have neither model nor alphabet.
CASES = {
    "iid": ({"type": "iid"}, 12, SIZES),
    "markov": ({"type": "markov", "order": 2}, 12, SIZES),
    "context": ({"type": "context"}, 300, SIZES),
    "renewal": ({"type": "renewal"}, 2, SIZES),
    "known_hmm": (KNOWN, 2, SIZES),
    "exact": ({"type": "hmm", "states": 2, "method": "exact"}, 2, (40, 200, 500)),
    "hmm": ({"type": "hmm"}, 6, SIZES),
    "auto": ({"type": "auto"}, 6, SIZES),
    "real": (None, 0, SIZES),
}
rng = np.random.default_rng(0)


def draw(size: int, length: int) -> list[float]:
    """Three slow regimes, each with its own skewed distribution."""
    regime = (rng.random(length) < 0.02).cumsum() % 3
    if not size:
        return rng.normal(regime, 1 + regime / 2).round(4).tolist()
    return ((rng.zipf(1.8, length) + regime * (size // 3 or 1)) % size).tolist()


def median_seconds(call: Callable[[list[float]], float], size: int, length: int) -> float:
    times = [call(draw(size, length)) for _ in range(2)]
    while sum(times) < 2 and len(times) < 15:
        times.append(call(draw(size, length)))
    return float(np.median(times[1:]))


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(name: str, length: int, server: Server, file: Path) -> list[float]:
    model, size, _ = CASES[name]
    fields = {"model": model, "alphabet": list(range(size))} if model else {}

    def library(sequence: list[float]) -> float:
        call = nextsym.predict if model else nextsym.predict_real
        return timed(lambda: call(sequence, **fields))

    def http(sequence: list[float]) -> float:
        body = json.dumps({"sequence": sequence, **fields})
        route = f"/predict{'' if model else '/real'}?wait=60"
        return timed(lambda: server.http.post(route, content=body).json()["result"]["kind"])

    def command_line(sequence: list[float]) -> float:
        file.write_text("\n".join(map(str, sequence)))
        flags = [part for key, value in fields.items() for part in (f"--{key}", json.dumps(value))]
        command = [NEXTSYM, "predict", file, *flags]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True))

    return [median_seconds(call, size, length) for call in (library, http, command_line)]


def main() -> None:
    targets, rows = Targets(), []
    with TemporaryDirectory() as folder, Cluster(folder) as cluster:
        server = cluster.server().ready()
        for name in sys.argv[1:] or CASES:
            for length in CASES[name][2]:
                times = measure(name, length, server, Path(folder, "data.txt"))
                rows.append([name, length, *(1e3 * each for each in times)])
    print_table(("model", "n", "library, ms", "HTTP, ms", "command line, ms"), rows)
    # An interface may add a fixed cost, which is that of the cheapest case.
    for column, name in ((3, "HTTP"), (4, "command line")):
        least = min(row[column] for row in rows)
        worst = max(row[column] / (least + row[2]) for row in rows)
        targets.at_most(f"{name}: worst time over the library's plus the fixed cost", worst, 3)
    targets.finish()


if __name__ == "__main__":
    main()
