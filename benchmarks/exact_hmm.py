"""The exact HMM program against a Python dictionary program and against numpy's streaming speed.

python -m benchmarks.exact_hmm [small | large | costs]
"""

import math
import multiprocessing
import sys
import threading
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import psutil

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from nextsym.data.stream import BREAK, Codes, Floats, Shape
from nextsym.inference.planner import plan
from nextsym.models.hmm.exact import ExactHmm
from nextsym.models.hmm.priors import row_priors
from nextsym.schemas.requests import PredictRequest
from nextsym_worker.storage.prefixes import Levels, Prefixes
from nextsym_worker.storage.store import MemoryStore


def dictionary_program(symbols: list[int], states: int, size: int) -> Floats:
    """Appendix D.1 as it is written: path counts keyed by the last state, M and T."""
    edge = states * states

    def plus_one(counts: tuple[int, ...], *places: int) -> tuple[int, ...]:
        changed = list(counts)
        for place in places:
            changed[place] += 1
        return tuple(changed)

    nothing = (0,) * (edge + states * size)
    table = {(z, plus_one(nothing, edge + z * size + symbols[0])): 1 for z in range(states)}
    for symbol in symbols[1:]:
        onward: dict[tuple[int, tuple[int, ...]], int] = defaultdict(int)
        for (last, counts), paths in table.items():
            for z in range(states):
                onward[z, plus_one(counts, last * states + z, edge + z * size + symbol)] += paths
        table = onward

    factorial = [float(math.factorial(count)) for count in range(len(symbols) + states + size)]
    joint = [0.0] * size
    for (last, counts), paths in table.items():
        moves = [counts[z * states : (z + 1) * states] for z in range(states)]
        emits = [counts[edge + z * size : edge + (z + 1) * size] for z in range(states)]
        mass = paths * math.prod(factorial[count] for count in counts)
        mass /= math.prod(factorial[sum(row) + len(row) - 1] for row in moves + emits)
        for z, row in enumerate(emits):
            unit = mass * (moves[last][z] + 1) / (sum(moves[last]) + states) / (sum(row) + size)
            for symbol, count in enumerate(row):
                joint[symbol] += unit * (count + 1)
    return np.array(joint) / sum(joint)


def draws(size: int, length: int) -> Codes:
    return np.random.default_rng([size, length]).integers(size, size=length, dtype=np.int32)


def fields(states: int, size: int) -> dict[str, object]:
    model = {"type": "hmm", "states": states, "prior": 1, "method": "exact"}
    return {"alphabet": list(range(size)), "model": model}


def by_symbol(result: nextsym.Prediction) -> list[float]:
    return [entry.probability for entry in sorted(result.distribution, key=lambda e: e.symbol)]


def against_dictionary(targets: Targets) -> None:
    rows = []
    for states, size, length, averaging, target in (
        (2, 2, 40, "cesaro", 5000),
        (2, 4, 30, "none", 200),
        (3, 3, 12, "none", 200),
    ):
        ours, theirs = time_both(draws(size, length).tolist(), states, size, averaging)
        name = f"{states} states, {size} symbols, n = {length}, {averaging}"
        rows.append((name, theirs, 1e3 * ours))
        targets.at_least(f"{name}: times faster", theirs / ours, target)
    print_table(("request", "dictionary, s", "nextsym, ms"), rows)


def time_both(symbols: list[int], states: int, size: int, averaging: str) -> tuple[float, float]:
    starts = range(len(symbols) if averaging == "cesaro" else 1)
    answers = {}

    def ours() -> None:
        answers["ours"] = nextsym.predict(symbols, averaging=averaging, **fields(states, size))

    def theirs() -> None:
        answers["theirs"] = [dictionary_program(symbols[at:], states, size) for at in starts]

    times = seconds(ours, 50), seconds(theirs, 2)
    expected = np.mean(answers["theirs"], axis=0)
    np.testing.assert_allclose(by_symbol(answers["ours"]), expected, rtol=0, atol=1e-9)
    return times


def peak_growth(work: Callable[[], object]) -> tuple[int, int]:
    """The process's resident bytes before the work and at its peak."""
    process, finished = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not finished.wait(0.001):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    finished.set()
    watcher.join()
    return readings[0], max(readings)


def against_streaming(targets: Targets) -> None:
    bits = draws(2, 500)
    _, peak = peak_growth(lambda: nextsym.predict(bits, **fields(2, 2)))
    ours = seconds(lambda: nextsym.predict(bits, **fields(2, 2)))
    cells = np.ones(170_000_000 // 8)
    passes = round(2.6e9 / len(cells))
    streaming = seconds(lambda: [np.multiply(cells, 1.0001, out=cells) for _ in range(passes)])
    print_table(("n = 500, s", "numpy over 2.6e9 cells, s"), [(ours, streaming)])
    targets.at_most("n = 500: time over numpy's streaming time", ours / streaming, 2)
    targets.at_most("n = 500: the whole process's peak, GB", peak / 1e9, 1)


def through_cache(bits: Codes, levels: Levels) -> nextsym.Prediction:
    request = PredictRequest(sequence=bits, **fields(2, 2))
    return plan(request).run(Prefixes(levels, "benchmark")).result


def one_more_symbol(targets: Targets) -> None:
    bits = draws(2, 401)
    cold = seconds(lambda: nextsym.predict(bits, **fields(2, 2)), 5)
    expected = by_symbol(nextsym.predict(bits, **fields(2, 2)))

    def after_400() -> float:
        store = MemoryStore(1 << 30, 60.0, lambda arrays: sum(a.nbytes for a in arrays.values()))
        levels, answers = Levels(store, None), []
        through_cache(bits[:400], levels)
        elapsed = seconds(lambda: answers.append(through_cache(bits, levels)), 1)
        assert answers[0].cached_symbols == 400
        np.testing.assert_allclose(by_symbol(answers[0]), expected, rtol=0, atol=1e-9)
        return elapsed

    warm = min(after_400() for _ in range(5))
    print_table(("n = 401 cold, ms", "after n = 400, ms"), [(1e3 * cold, 1e3 * warm)])
    targets.at_least("one more symbol after n = 400: times faster than cold", cold / warm, 5)


def cost_ratios(
    states: int, size: int, length: int, runs: int, prior: float | str, purpose: str
) -> tuple[float, float]:
    """Estimated over measured, for time and memory. It needs a fresh process."""
    codes = np.insert(draws(size, length), np.arange(1, runs) * length // runs, BREAK)
    model = ExactHmm(states, size, row_priors(prior, states, size))

    def work(stream: Codes = codes) -> None:
        state = model.start()
        (state.absorb if purpose == "predict" else state.advance)(stream)

    work(np.array([0, BREAK, 1] if runs > 1 else [0, 1], np.int32))
    before, peak = peak_growth(work)
    cost = model.cost(Shape.of(codes, size), purpose)
    return cost.seconds / seconds(work, 2), cost.bytes / (peak - before)


def estimates(targets: Targets) -> None:
    cases = [
        (2, 2, 450, 1, 1.0, "predict"),
        (2, 2, 280, 1, "adaptive", "score"),
        (2, 4, 70, 1, "adaptive", "predict"),
        (2, 12, 27, 1, 1.0, "score"),
        (2, 2, 110, 4, 1.0, "predict"),
        (3, 2, 25, 1, "adaptive", "predict"),
        (3, 4, 18, 2, 1.0, "score"),
        (4, 4, 14, 1, 1.0, "predict"),
        (8, 3, 11, 1, 1.0, "predict"),
    ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        ratios = pool.starmap(cost_ratios, cases, chunksize=1)
    header = ("states", "symbols", "n", "runs", "prior", "purpose", "time", "memory")
    print("Estimated over measured:")
    print_table(header, [(*case, *ratio) for case, ratio in zip(cases, ratios, strict=True)])
    targets.at_most("estimates: worst factor", np.exp(np.abs(np.log(ratios)).max()), 3)


def main() -> None:
    parts = {
        "large": (against_streaming, one_more_symbol),
        "small": (against_dictionary,),
        "costs": (estimates,),
    }
    targets = Targets()
    for name in sys.argv[1:] or parts:
        for measure in parts[name]:
            measure(targets)
    targets.finish()


if __name__ == "__main__":
    main()
