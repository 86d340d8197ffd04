"""What the ends of runs cost beside an end symbol, and how often "auto" misjudges them.

The n-gram gets the order and smoothing that are best in hindsight.

    python -m benchmarks.ends DATA_FOLDER [bits] [verdicts]
"""

import argparse
import csv
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.harness import Targets, print_table
from benchmarks.run_sets import read_runs
from nextsym.data.stream import BREAK
from nextsym.models.auto import auto_model
from nextsym.models.ends import Ends

SETS = ("sepsis", "helpdesk", "fifa", *(f"spice{number}" for number in (1, 4, 6, 9, 13, 14)))
MOST_HELD_OUT = 1000
# Whether shorter contexts use Kneser–Ney's counts, the discount, and the concentration.
SMOOTHINGS = list(product((True, False), (0.0, 0.3, 0.6, 0.8, 0.95), (0.1, 1, 4, 16, 64, 256)))


def coded_runs(folder: Path, name: str) -> tuple[list[np.ndarray], list[np.ndarray], int]:
    """The runs to learn, those held out, and the number of labels."""
    codes: dict[str, int] = {}
    learned, held_out = (
        [np.array([codes.setdefault(label, len(codes)) for label in run], np.int32) for run in runs]
        for runs in read_runs(folder, name)
    )
    return learned, held_out, len(codes)


def joined(runs, *closing: int) -> np.ndarray:
    return np.concatenate([part for run in runs for part in (run, closing)]).astype(np.int32)


class Ngrams:
    """Interpolated n-grams with an end symbol, whose code is `labels`, at the held-out entries."""

    def __init__(self, learned, held_out, labels: int, longest: int, only_ends: bool) -> None:
        self.size = labels + 1
        codes = joined([*learned, *held_out], labels).astype(np.int64)
        cut = sum(map(len, learned)) + len(learned)
        asked = np.full(len(codes) - cut, labels) if only_ends else codes[cut:]
        contexts, earlier, at_start = [np.zeros_like(codes)], codes, np.zeros(len(codes), bool)
        self.raw, self.continued = [], []
        for order in range(longest + 1):
            earlier = np.roll(earlier, 1)
            longer = contexts[order] * self.size + np.where(at_start, labels, earlier)
            contexts.append(np.unique(longer, return_inverse=True)[1])
            grams = contexts[order][:cut] * self.size + codes[:cut]
            counted = at_start[:cut].copy()
            counted[np.unique(contexts[-1][:cut] * self.size + codes[:cut], True)[1]] = True
            self.raw.append(self._counts(grams, contexts[order][cut:], asked))
            self.continued.append(self._counts(grams[counted], contexts[order][cut:], asked))
            at_start |= earlier == labels

    def _counts(self, grams, contexts, asked):
        """For each entry, its count in its context, the context's total, and its successors."""
        grams = np.sort(grams)
        low, high, own = (
            contexts * self.size,
            (contexts + 1) * self.size,
            contexts * self.size + asked,
        )
        return [
            np.searchsorted(among, stop) - np.searchsorted(among, start)
            for among, start, stop in (
                (grams, own, own + 1),
                (grams, low, high),
                (np.unique(grams), low, high),
            )
        ]

    def chances(self, order: int, continued: bool, discount: float, concentration: float):
        chances = 1 / self.size
        shorter = (self.continued if continued else self.raw)[:order]
        for count, total, successors in (*shorter, self.raw[order]):
            escape = concentration + discount * successors
            chances = (np.maximum(count - discount, 0) + escape * chances) / (total + concentration)
        return chances


def end_bits(stop_chances: np.ndarray, runs) -> float:
    """For each run, of stopping and of going on. No model is charged for a run's first entry."""
    stops = joined(runs, BREAK) == BREAK
    chances = np.where(stops, stop_chances, 1 - stop_chances)[~np.roll(stops, 1)]
    return float(-np.log2(chances).sum() / len(runs))


def own_bits(learned, held_out) -> float:
    state = Ends().start()
    state.advance(joined(learned, BREAK))
    found = state.branch(joined(held_out), np.cumsum([len(run) for run in held_out]), True)
    nats = found.log_probabilities.sum() + np.log(found.rows[:, 0, 1]).sum()
    return float(-nats / np.log(2) / len(held_out))


def ngram_bits(learned, held_out, labels: int) -> float:
    ngrams = Ngrams(learned, held_out, labels, 6, only_ends=True)
    settings = product(range(7), SMOOTHINGS)
    return min(end_bits(ngrams.chances(order, *rest), held_out) for order, rest in settings)


def auto_bits(learned, held_out, labels: int) -> float:
    known = auto_model(labels + 1, 0, False).start()
    known.absorb(joined(learned, labels, BREAK))
    chances = []
    for run in held_out:
        state = known.copy()
        chances.append(0.0)
        for position in range(len(run)):
            state.advance(run[position : position + 1])
            chances.append(state.predict().probabilities[labels])
    return end_bits(np.array(chances), held_out)


def compare_bits(folder: Path, targets: Targets) -> None:
    def row(name: str):
        learned, held_out, labels = coded_runs(folder, name)
        runs = learned, held_out[:MOST_HELD_OUT]
        own, peers = own_bits(*runs), (ngram_bits(*runs, labels), auto_bits(*runs, labels))
        targets.at_most(f"{name}: bits over the better peer's", own / min(peers), 1)
        return name, own, *peers

    print_table(("bits a run", "ends", "n-gram", "auto with an end symbol"), [*map(row, SETS)])


def are_finished(runs) -> bool:
    state = Ends().start()
    state.advance(joined(runs, BREAK))
    return state.are_finished()


def chain(rng, count: int, length: int, transition, start) -> np.ndarray:
    paths = np.empty((count, length), np.int32)
    cumulative, rows = transition.cumsum(axis=1), np.tile(start.cumsum(), (count, 1))
    for position in range(length):
        paths[:, position] = (rows[:, :-1] < rng.random((count, 1))).sum(axis=1)
        rows = cumulative[paths[:, position]]
    return paths


def markov(rng, count: int, length: int) -> np.ndarray:
    """Every run starts at the same symbol."""
    size = rng.choice((2, 3, 5, 20, 200))
    transition = rng.dirichlet(np.full(size, rng.choice((0.3, 1.0))), size)
    return chain(rng, count, length, transition, np.eye(size)[0])


def hidden(rng, count: int, length: int) -> np.ndarray:
    """Sticky, and every run starts in the same state."""
    size, stay = rng.choice((2, 5, 20, 1000)), rng.choice((0.7, 0.95))
    transition = stay * np.eye(3) + (1 - stay) * rng.dirichlet(np.ones(3), 3)
    states = chain(rng, count, length, transition, np.eye(3)[0])
    emitted = [rng.choice(size, states.shape, p=row) for row in rng.dirichlet([0.5] * size, 3)]
    return np.choose(states, emitted)


def renewal(rng, count: int, length: int) -> np.ndarray:
    """Every run starts at an event."""
    mean, shape = rng.choice((4, 20, 200)), rng.choice((0.5, 1, 4))
    times = np.ceil(rng.gamma(shape, mean / shape, (count, length))).astype(int).cumsum(axis=1)
    events = np.zeros((count, length + 1), np.int32)
    events[:, 0] = events[np.arange(count)[:, None], np.minimum(times, length)] = 1
    return events[:, :length]


def fading(rng, count: int, length: int) -> np.ndarray:
    """Units with rates of their own, which halve every 30 steps."""
    rates = rng.beta(0.5, rng.choice((2, 50)), (count, 1)) * 0.5 ** (np.arange(length) / 30)
    return rng.random((count, length)) < rates


def cut_records(rng, source, count: int, fixed: bool) -> list[np.ndarray]:
    length = rng.choice((5, 20, 100))
    lengths = rng.integers(length if fixed else rng.choice((1, length // 2)), length + 1, count)
    return [path[:cut] for path, cut in zip(source(rng, count, length), lengths, strict=True)]


def daily_purchases(folder: Path) -> list[np.ndarray]:
    with (folder / "runs" / "cdnow.csv").open() as file:
        ids, dates = np.array(list(csv.reader(file))[1:]).T
    days = (dates.astype("datetime64[D]") - np.datetime64(min(dates))).astype(int)
    customers = np.unique(ids.astype(int), return_inverse=True)[1]
    bought = np.zeros((customers.max() + 1, days.max() + 1), np.int32)
    bought[customers, days] = 1
    return list(bought)


def judge(folder: Path, targets: Targets) -> None:
    rng, counts, trials = np.random.default_rng(0), (1, 2, 5, 20, 100, 2000), 100
    rows = []
    for source, fixed in product((markov, hidden, renewal, fading), (True, False)):
        shares = [
            np.mean([are_finished(cut_records(rng, source, count, fixed)) for _ in range(trials)])
            for count in counts
        ]
        rows.append((f"{source.__name__}, {'fixed' if fixed else 'random'} length", *shares))
    targets.at_most("cut records taken as finished", np.mean([row[1:] for row in rows]), 0.01)

    def sampled(name: str, runs) -> tuple:
        shares = []
        for count in counts:
            draws = [rng.permutation(len(runs))[:count] for _ in range(20)]
            shares.append(np.mean([are_finished([runs[i] for i in drawn]) for drawn in draws]))
        return name, *shares

    daily = daily_purchases(folder)
    for days in (100, 365, len(daily[0])):
        rows.append(sampled(f"CDNOW, {days} days", [run[:days] for run in daily]))
        since_first = [run[run.argmax() : days] for run in daily]
        rows.append(sampled(f"CDNOW, first purchase to day {days}", since_first))
    rows += [sampled(name, coded_runs(folder, name)[0]) for name in SETS]
    print_table(("share taken as finished, by runs", *map(str, counts)), rows)


def main() -> None:
    parts = {"bits": compare_bits, "verdicts": judge}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments, targets = parser.parse_args(), Targets()
    for part in arguments.parts:
        parts[part](arguments.folder, targets)
    targets.finish()


if __name__ == "__main__":
    main()
