"""The planner's estimates of time and memory against measured ones, each in a new process.

Time is processor time, and for sampled work the estimate is only typical. `--largest MIB` instead
runs the longest request of each kind that a memory limit of that size accepts.

    python -m benchmarks.estimates [--largest MIB] [CASE ...]
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from benchmarks.harness import Targets, print_table
from benchmarks.interfaces import KNOWN
from nextsym import Limits, OverLimit
from nextsym.inference.planner import plan
from nextsym.schemas.kinds import KINDS

EXACT = {"type": "hmm", "method": "exact"}
# name: (kind, fields, alphabet size, length)
CASES = {
    "iid": ("predict", {"model": "iid"}, 10, 10**7),
    "markov": ("predict", {"model": {"type": "markov", "order": 3, "prior": 1}}, 4, 10**7),
    "markov, sparse": ("predict", {"model": {"type": "markov", "order": 5}}, 2000, 2 * 10**5),
    "markov, cesaro": ("predict", {"model": "markov", "averaging": "cesaro"}, 20, 10**6),
    "context": ("predict", {"model": "context"}, 200, 10**6),
    "context, small": ("score", {"model": "context", "per_symbol": True}, 4, 10**6),
    "context, tail": ("predict", {"model": "context", "averaging": "tail"}, 4, 2 * 10**5),
    "renewal": ("predict", {"model": "renewal"}, 2, 3 * 10**6),
    "known_hmm": ("predict", {"model": KNOWN}, 2, 10**7),
    "exact, 2 × 2": ("predict", {"model": {**EXACT, "states": 2}}, 2, 500),
    "exact, 3 × 3": ("predict", {"model": {**EXACT, "states": 3}}, 3, 20),
    "horizon": ("predict", {"model": "context", "horizon": 50}, 50, 10**4),
    "generate": ("generate", {"model": "markov", "length": 200, "count": 100}, 50, 10**4),
    "hmm": ("predict", {"model": "hmm"}, 8, 10**5),
    "hmm, 32 states": ("predict", {"model": {"type": "hmm", "states": 32}}, 50, 2 * 10**4),
    "auto": ("predict", {}, 4, 5 * 10**5),
    "real": ("score_real", {}, 0, 10**5),
}


def request(name: str, length: int) -> BaseModel:
    """On independent uniform draws, which leave the most different contexts."""
    kind, fields, size, _ = CASES[name]
    rng = np.random.default_rng(0)
    data = (
        {"sequence": rng.integers(0, size, length, np.int32), "alphabet": range(size)}
        if size
        else {"sequence": rng.normal(size=length)}
    )
    return KINDS[kind].request(**data, **fields)


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def longest_accepted(name: str, limits: Limits) -> int:
    length = 10
    for factor in (2, 1.1):
        try:
            while plan(request(name, int(length * factor)), limits):
                length = int(length * factor)
        except OverLimit:
            continue
    return length


def measure(name: str, length: int, limits: Limits) -> tuple[str, float, float, float, float]:
    """The method, then seconds and bytes, each as estimated and as measured."""
    plan(request(name, min(length // 2, 3000) if length > 10**4 else 12)).run()
    asked = request(name, length)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, began = resident_bytes("VmRSS"), time.process_time()
    task = plan(asked, limits)
    result = task.run().result
    result.model_dump_json()
    seconds, memory = time.process_time() - began, resident_bytes("VmHWM") - before
    return result.method, task.cost.seconds, seconds, task.cost.bytes, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    arguments = parser.parse_args()
    cap = arguments.largest
    limits = Limits(memory_bytes=cap << 20, seconds=20) if cap else Limits()
    targets, rows = Targets(), []
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    for name in arguments.cases:
        length = longest_accepted(name, limits) if cap else CASES[name][3]
        method, *figures = pool.submit(measure, name, length, limits).result()
        rows.append([name, length, *figures[:2], *(size / 2**20 for size in figures[2:]), method])
    print_table(("case", "n", "estimated s", "s", "estimated MiB", "MiB", "method"), rows)
    if cap:
        targets.at_most("largest memory over the limit", max(row[5] for row in rows) / cap, 1)
    for what, column in (("time", 2), ("memory", 4)):
        # Below a few MiB the allocator decides what is measured.
        floor = 8 if what == "memory" else 0
        ratios = [(max(row[column], floor) / max(row[column + 1], floor), row[6]) for row in rows]
        unsampled = [ratio for ratio, method in ratios if method != "sampled"]
        targets.at_most(f"{what}: worst underestimate", 1 / min(ratios)[0], 3)
        targets.at_most(f"{what}: worst overestimate, unsampled", max(unsampled, default=1), 3)
    sampled = [row[2] / row[3] for row in rows if row[6] == "sampled"]
    targets.at_most("time: worst overestimate, sampled", max(sampled, default=1), 5)
    targets.finish()


if __name__ == "__main__":
    main()
