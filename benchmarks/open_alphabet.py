"""`auto` with no alphabet beside `auto` with a declared one, and beside an n-gram.

    python -m benchmarks.open_alphabet DATA_FOLDER [accuracy | speed]

Bits are the models' own, with no ends. Times are through the library, but for those of `branch`.
"""

import argparse
import gzip
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from benchmarks.hmm_families import FAMILIES, Rng
from benchmarks.real_sequences import STREAMS, TEXTS, read
from nextsym.core.contract import Model, State
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Codes
from nextsym.models.auto import auto_model, open_auto_model
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.context import open_context_model
from nextsym.models.counts.fading import Fading
from nextsym.models.counts.tree import ContextTree, FixedOrder
from nextsym.risk.sources.chains import Hmm

OPEN = open_auto_model(0)
RUN_SYMBOLS = 100_000  # of each set of runs


def coded(runs: list[list[object]]) -> Codes:
    codes: dict[object, int] = {}
    stream: list[int] = []
    for run in runs:
        stream += [*(codes.setdefault(label, len(codes)) for label in run), BREAK]
    return np.array(stream[:-1], np.int32)


def closed_for(codes: Codes) -> Model[Forecast]:
    return auto_model(max(int(codes.max()) + 1, 2), 0, averaged=False)


def learned(model: Model[Forecast], codes: Codes) -> State[Forecast]:
    state = model.start()
    state.absorb(codes)
    return state


def bits(model: Model[Forecast], codes: Codes) -> float:
    return -float(model.start().advance(codes).sum()) / math.log(2)


def ngram_bits(codes: Codes, order: int, discount: float) -> float:
    """Online interpolated Kneser–Ney, whose shortest context backs off to a new label."""
    counts: defaultdict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
    totals: Counter[tuple[int, ...]] = Counter()
    past, total = (BREAK,), 0.0
    for code in codes.tolist():
        if code == BREAK:
            past = (BREAK,)
            continue
        contexts = [past[len(past) - length :] for length in range(min(order, len(past)) + 1)]
        chance = float(code not in counts[()])
        for context in contexts:
            if totals[context]:
                kept = max(counts[context][code] - discount, 0)
                chance = (kept + discount * len(counts[context]) * chance) / totals[context]
        total -= math.log2(chance)
        for context in reversed(contexts):
            counts[context][code] += 1
            totals[context] += 1
            if counts[context][code] > 1:
                break
        past = (*past, code)[-order:]
    return total


def real_data(folder: Path) -> dict[str, Codes]:
    data = {name: coded([read(folder / name)[0].tolist()]) for name in TEXTS + STREAMS}
    for path in sorted(folder.glob("runs/*.txt.gz")):
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        data[path.name.split(".")[0]] = coded([list(line.split()) for line in lines])[:RUN_SYMBOLS]
    return data


def compare(name: str, codes: Codes, targets: Targets) -> list[object]:
    size, length = int(codes.max()) + 1, int((codes >= 0).sum())
    ours, closed = bits(OPEN, codes), bits(closed_for(codes), codes)
    # The closed model must say which label is new, and is spared saying when labels stop coming.
    closed -= math.lgamma(size + 1) / math.log(2)
    ngram = min(ngram_bits(codes, order, d) for order in (1, 2, 3, 5) for d in (0.6, 0.85))
    targets.at_most(f"{name}: bits over the n-gram's", ours / ngram, 1)
    rates = (f"{total / length:.4f}" for total in (ours, closed, ngram))
    return [name, size, *rates, f"{ours - closed:.0f}"]


def hmm_bits(draws: list[Callable[[Rng, int], Hmm]], length: int) -> list[float]:
    """Mean bits for those of the next 20 symbols that have been seen.

    Open and then declared, first given that the symbol is a seen one, and then outright.
    """
    rng, chances = np.random.default_rng(length), []
    for draw in draws:
        source = draw(rng, length)
        codes = coded([source.sample(length + 20, rng).tolist()])
        ours = learned(OPEN, codes[:length])
        declared = learned(auto_model(source.alphabet_size, 0, averaged=False), codes[:length])
        for position in range(length, length + 20):
            code, seen = codes[position], codes[:position].max() + 1
            if code < seen:
                forecast, row = ours.predict(), declared.predict().probabilities
                given = forecast.probabilities[code] if seen > 1 else 1.0
                outright = given * (1 - (forecast.novel or 0))
                chances.append((given, row[code] / row[:seen].sum(), outright, row[code]))
            for state in (ours, declared):
                state.absorb(codes[position : position + 1])
    means: list[float] = (-np.log2(chances).mean(axis=0)).tolist()
    return means


def many_symbols(rng: Rng, _length: int) -> Hmm:
    return Hmm(0.9 * np.eye(4) + 0.025, rng.dirichlet(np.full(40, 0.2), 4))


def one_in_ten(length: int) -> Codes:
    """Otherwise an earlier symbol is drawn again."""
    rng = np.random.default_rng(0)
    labels = [0]
    for position in range(1, length):
        labels.append(position if rng.random() < 0.1 else labels[rng.integers(position)])
    return coded([list(labels)])


def accuracy(folder: Path, targets: Targets) -> None:
    header = ("data", "labels", "open", "declared", "n-gram", "open less declared, in all")
    print_table(header, [compare(*item, targets) for item in real_data(folder).items()])
    sources = {"12 families": list(FAMILIES.values()) * 10, "40 symbols": [many_symbols] * 30}
    rows = [
        (name, n, *hmm_bits(draws, n))
        for name, draws in sources.items()
        for n in (30, 100, 300, 1000)
    ]
    print_table(
        ("HMMs", "symbols", "open, given seen", "declared", "open, outright", "declared"), rows
    )
    for name, length, ours, declared, *_ in rows:
        targets.at_most(f"HMMs, {name}, {length}: bits over declared", ours / declared, 1.01)
    codes = one_in_ten(20_000)
    rate = (codes.max() + 1) / len(codes)
    ratios = [
        (learned(OPEN, codes[:n]).predict().novel or 0) / rate for n in range(500, 20_000, 500)
    ]
    targets.at_least("one in ten new: least novel over the rate", min(ratios), 1 / 1.5)
    targets.at_most("one in ten new: most novel over the rate", max(ratios), 1.5)


def update_singly(predictor: nextsym.Predictor, codes: Codes) -> None:
    for code in codes.tolist():
        predictor.update([code])


def updates_seconds(codes: Codes, kept: int, alphabet: range | None) -> float:
    """Of single updates, after the first so many symbols."""
    predictors = [nextsym.Predictor(codes[:kept], alphabet=alphabet) for _ in range(5)]
    return seconds(lambda: update_singly(predictors.pop(), codes[kept:]), len(predictors))


def library_speed(targets: Targets) -> None:
    def alphabets(codes: Codes) -> tuple[None, range]:
        return None, range(int(codes.max()) + 1)

    def cold(name: str, call: Callable[..., object], codes: Codes, most: float) -> None:
        ours, closed = (seconds(partial(call, codes, alphabet=a), 9) for a in alphabets(codes))
        targets.at_most(f"{name}: time over declared", ours / closed, most)

    def warm(name: str, codes: Codes, kept: int, most: float) -> None:
        ours, closed = (updates_seconds(codes, kept, a) for a in alphabets(codes))
        targets.at_most(f"{name}: time over declared", ours / closed, most)

    for length in (2000, 20_000, 200_000):
        cold(f"one in ten new, {length}, predicted", nextsym.predict, one_in_ten(length), 3)
        cold(f"one in ten new, {length}, scored", nextsym.score, one_in_ten(length), 3)
    warm("one in ten new, 2000 updates", one_in_ten(2000), 1, 3)
    rng = np.random.default_rng(0)
    for size in (2, 5, 30):
        codes = coded([(rng.integers(3, size=1200).cumsum() % size).tolist()])
        cold(f"{size} labels, cold on 200", nextsym.predict, codes[:200], 1.5)
        warm(f"{size} labels, an update", codes, 1000, 1.5)


def branch_speed(targets: Targets) -> None:
    rng = np.random.default_rng(0)
    codes = coded([(rng.integers(3, size=200_000).cumsum() % 12).tolist()])
    batch, stops = codes[100_000:], np.arange(10, 100_001, 10)
    models = {
        "order 2": FixedOrder(12, 2, 0.5),
        "context tree": ContextTree(12, 5, 0.5),
        "back-off": Backoff(12, 24),
        "drift": Fading(12, 250),
        "open context": open_context_model(24),
    }
    for name, model in models.items():
        state = learned(model, np.append(codes[:100_000], np.int32(BREAK)))
        pieces = seconds(partial(state.branch, batch, stops, False))
        whole = seconds(partial(state.branch, batch, stops[-1:], False))
        targets.at_most(f"{name}: 10,000 pieces over one run", pieces / whole, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="?", choices=("accuracy", "speed"))
    arguments, targets = parser.parse_args(), Targets()
    if arguments.only != "speed":
        accuracy(arguments.folder, targets)
    if arguments.only != "accuracy":
        library_speed(targets)
        branch_speed(targets)
    targets.finish()


if __name__ == "__main__":
    main()
