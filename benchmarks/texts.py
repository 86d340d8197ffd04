"""`auto` beside `zpaq -m5`, on prose and source code read as bytes. Needs zpaq on the path.

The sources are the first 200,000 bytes of modules of the running Python's standard library.

    python -m benchmarks.texts DATA_FOLDER
"""

import argparse
import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table
from benchmarks.real_sequences import TEXTS

LIBRARY_FILES = ("_pydecimal.py", "difflib.py", "typing.py", "pydoc_data/topics.py")
LONGEST = 200_000
REPEATS = 2


def zpaq_bits(data: bytes) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").write_bytes(data)
        command = ["zpaq", "add", "archive.zpaq", "data", "-m5", "-t1"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return 8 * Path(folder, "archive.zpaq").stat().st_size


def auto_bits(data: bytes) -> float:
    """It is told of all 256 bytes, since a compressor must allow for them."""
    return nextsym.score(np.frombuffer(data, np.uint8), alphabet=range(256)).total_bits


def measured(bits_of: Callable[[bytes], float], data: bytes) -> tuple[float, float]:
    """The bits, and the least processor time, that of child processes included."""
    times = []
    for _ in range(REPEATS):
        began = sum(os.times()[:4])
        bits = bits_of(data)
        times.append(sum(os.times()[:4]) - began)
    return bits, min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = [parser.parse_args().folder / name for name in TEXTS]
    paths += [Path(sysconfig.get_path("stdlib"), name) for name in LIBRARY_FILES]
    overhead, rows, bits, times = zpaq_bits(b"a") - 8, [], [], []
    for path in paths:
        data = path.read_bytes()[:LONGEST]
        (ours, our_time), (theirs, their_time) = (measured(f, data) for f in (auto_bits, zpaq_bits))
        theirs -= overhead
        bits.append(ours / theirs)
        times.append(our_time / their_time)
        rows.append(
            (path.name, len(data), ours / len(data), theirs / len(data), bits[-1], times[-1])
        )
    print_table(("file", "bytes", "auto", "zpaq", "bits over zpaq's", "time over zpaq's"), rows)
    targets = Targets()
    targets.at_most("bits over zpaq's, geometric mean", geometric_mean(bits), 1)
    targets.at_most("processor time over zpaq's, geometric mean", geometric_mean(times), 5)
    targets.finish()


if __name__ == "__main__":
    main()
