"""Reading a shuffled event log of a million rows, against pandas.

python -m benchmarks.reading
"""

import time
import tracemalloc
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import Targets, print_table
from nextsym_app.reading import read
from nextsym_app.reading.options import ReadOptions

ROWS = 1_000_000


def write_log(path: Path, spare_columns: int) -> Path:
    rng = np.random.default_rng(0)
    times = np.datetime64("2026-01-01T00:00:00") + 30 * rng.permutation(ROWS)
    cases, steps = rng.integers(0, ROWS // 10, ROWS), rng.integers(0, 30, ROWS)
    rows = zip(cases.tolist(), steps.tolist(), times.tolist(), strict=True)
    spare = ",some other words" * spare_columns
    with path.open("w") as file:
        file.write("case,activity,time" + "".join(f",x{i}" for i in range(spare_columns)) + "\n")
        file.writelines(f"c{case},step {step},{when}{spare}\n" for case, step, when in rows)
    return path


def ours(path: Path) -> list[list[str]]:
    return read(path, path.name, ReadOptions(column=["activity"], group="case")).runs


def by_pandas(path: Path, is_tuned: bool) -> list[list[str]]:
    used = ["case", "activity", "time"]
    if not is_tuned:
        frame = pd.read_csv(path, usecols=used, parse_dates=["time"]).sort_values("time")
        return frame.groupby("case", sort=False)["activity"].agg(list).tolist()
    frame = pd.read_csv(path, usecols=used, engine="pyarrow", dtype={"activity": "category"})
    frame = frame.sort_values("time")
    codes = pd.factorize(frame["case"])[0]
    values = frame["activity"].to_numpy()[np.argsort(codes, kind="stable")].tolist()
    return [values[a:b] for a, b in pairwise([0, *np.bincount(codes).cumsum().tolist()])]


def processor_seconds(work) -> float:
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def peak_bytes(path: Path, pool: pa.MemoryPool) -> int:
    """Python's and numpy's peak, plus Arrow's."""
    pa.set_memory_pool(pool)
    tracemalloc.start()
    ours(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak + pool.max_memory()


def main() -> None:
    with TemporaryDirectory() as folder:
        narrow, wide = (write_log(Path(folder, f"{n}.csv"), n) for n in (2, 12))
        assert sorted(ours(narrow)) == sorted(by_pandas(narrow, is_tuned=True))
        own = processor_seconds(partial(ours, narrow))
        plain, tuned = (processor_seconds(partial(by_pandas, narrow, t)) for t in (False, True))
        default = pa.default_memory_pool()
        pools = [pa.proxy_memory_pool(default) for _ in range(2)]
        peaks = list(map(peak_bytes, (narrow, wide), pools))
        pa.set_memory_pool(default)
    rows = [("nextsym", own), ("pandas, groupby", plain), ("pandas, Arrow and numpy", tuned)]
    print_table(("reader", "processor seconds"), rows)
    print_table(("columns", "peak MB"), [(5, peaks[0] / 1e6), (15, peaks[1] / 1e6)])
    targets = Targets()
    targets.at_least("times as fast as pandas' groupby", plain / own, 2)
    targets.at_least("times as fast as pandas with Arrow and numpy", tuned / own, 2)
    targets.at_most("memory with ten more unused columns", peaks[1] / peaks[0], 1.25)
    targets.finish()


if __name__ == "__main__":
    main()
