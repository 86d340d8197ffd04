"""One request's time on one thread over its time on all the cores, in about a minute.

python -m benchmarks.threads FOLDER    # with runs/sepsis.txt.gz and so on
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from benchmarks.hmm_sampler import sample
from benchmarks.run_sets import read_runs
from nextsym.core.threads import usable_cores

RUNS = 10_000
GAIN, NO_LOSS = 1.6, 0.9

# A name, the least speed-up that is wanted, and the work for a number of threads.
Case = tuple[str, float, Callable[..., object]]


def sampling() -> Iterator[Case]:
    symbols = sample("4 states, 4 symbols, sparse rows", 100_000)
    for states, lengths in ((None, (100, 1_000, 10_000, 100_000)), (4, (100, 1_000, 10_000))):
        model = {"type": "hmm", "states": states, "method": "sampled"}
        for length in lengths:
            work = partial(nextsym.predict, symbols[:length], model=model)
            name = f"hmm, {states or 'mixed'} states, n = {length:,}"
            yield name, GAIN if length >= 1_000 else NO_LOSS, work
    model = {"type": "hmm", "states": 8}
    yield "hmm, 8 states, n = 100,000", GAIN, partial(nextsym.predict, symbols, model=model)
    for length in (200, 20_000):
        yield f"auto, n = {length:,}", NO_LOSS, partial(nextsym.predict, symbols[:length])


def batches(folder: Path) -> Iterator[Case]:
    for name in ("sepsis", "helpdesk"):
        history, others = read_runs(folder, name)
        runs = [others[i] for i in np.random.default_rng(0).integers(len(others), size=RUNS)]
        yield f"auto, learning {name}", NO_LOSS, partial(nextsym.Predictor, history=history)
        learned = {n: nextsym.Predictor(history=history, threads=n) for n in (1, usable_cores())}
        for kind, options in (("score_batch", {}), ("predict_batch", {"top_k": 5})):
            calls = {n: partial(getattr(p, kind), runs, **options) for n, p in learned.items()}
            yield f"{kind}, {name}", GAIN, lambda threads, calls=calls: calls[threads]()


def main(folder: Path) -> None:
    targets, rows = Targets(), []
    for cases in (sampling(), batches(folder)):
        for name, wanted, work in cases:
            calls = [partial(work, threads=threads) for threads in (1, usable_cores())]
            repeats = int(np.clip(0.5 / seconds(calls[1], 1), 2, 20))
            one, every = (seconds(call, repeats) for call in calls)
            rows.append((name, one, every))
            targets.at_least(name, one / every, wanted)
    print_table(("request", "one thread, s", f"{usable_cores()} threads, s"), rows)
    targets.finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
