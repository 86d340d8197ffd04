"""Markov chains: Cesàro averaging is linear, and memory follows the contexts seen.

python -m benchmarks.markov
"""

import tracemalloc
from functools import partial

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table, seconds

LENGTHS = (10**5, 10**6, 10**7)


def peak_bytes(sequence: np.ndarray, labels: int) -> int:
    model = {"type": "markov", "order": 5, "prior": 1}
    work = partial(nextsym.predict, sequence, alphabet=range(labels), model=model)
    work()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    rng, targets, rows = np.random.default_rng(0), Targets(), []
    for prior in (1, "adaptive"):
        model = {"type": "markov", "order": 1, "prior": prior}
        work = partial(nextsym.predict, model=model, averaging="cesaro")
        each = [1e9 * seconds(partial(work, rng.integers(0, 4, n))) / n for n in LENGTHS]
        rows.append([prior, *each])
        targets.at_most(f"prior {prior}: time a symbol at 1e7 over 1e5", each[-1] / each[0], 1.5)
    print_table(["prior", *(f"ns a symbol, n = {n:,}" for n in LENGTHS)], rows)
    # Every context is new in both, though one alphabet allows 3e16 of them and the other 3e8.
    wide, narrow = (peak_bytes(rng.integers(0, size, 10**5), size) for size in (2000, 50))
    print(f"Submission 5 over 2,000 labels: {wide / 10**5:.0f} bytes a context at the peak.\n")
    targets.at_most("order 5: memory for 2,000 labels over 50", wide / narrow, 1.5)
    targets.finish()


if __name__ == "__main__":
    main()
