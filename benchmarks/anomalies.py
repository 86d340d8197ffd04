"""`p_value` beside a trigram with an end symbol, at finding faults planted in held-out runs.

The trigram may raise as many false alarms as `p_value` did. It gets the one smoothing and statistic
that find the most faults in each log, in hindsight. A small log is split several ways and the
results are pooled, or the trigram's threshold would rest on two or three runs.

    python -m benchmarks.anomalies DATA_FOLDER [SET ...]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

import nextsym
from benchmarks.ends import SETS, SMOOTHINGS, Ngrams, coded_runs
from benchmarks.harness import Targets, print_table

LEVEL = 0.01
FAULTS = ("unknown label", "stray label", "early end")
LEAST_PLANTED = 1000
ENOUGH_HELD_OUT = 3000


def planted(rng, fault: str, runs, known: np.ndarray, unknown: int) -> list[np.ndarray]:
    """A label is inserted anywhere, or the run is cut anywhere."""
    runs = runs * -(-LEAST_PLANTED // len(runs))
    if fault == "early end":
        return [run[: rng.integers(1, len(run))] for run in runs if len(run) > 1]
    labels = rng.choice(known if fault == "stray label" else [unknown], len(runs))
    return [
        np.insert(run, rng.integers(len(run) + 1), label)
        for run, label in zip(runs, labels, strict=True)
    ]


def own_alarms(learned, runs) -> np.ndarray:
    scores = nextsym.score_batch(
        [run.tolist() for run in runs], history=[run.tolist() for run in learned]
    )
    return np.array([score.p_value <= LEVEL for score in scores.results])


def trigram_statistics(learned, runs, labels: int):
    """Each run's largest, mean and total surprise, for each smoothing."""
    ngrams = Ngrams(learned, runs, labels, 2, only_ends=False)
    lengths = np.array([len(run) + 1 for run in runs])
    starts = lengths.cumsum() - lengths
    for smoothing in SMOOTHINGS:
        surprises = -np.log(ngrams.chances(2, *smoothing))
        totals = np.add.reduceat(surprises, starts)
        yield from (np.maximum.reduceat(surprises, starts), totals / lengths, totals)


def splits(learned, held_out):
    """The runs are rotated, so that none is held out twice."""
    runs, size = [*learned, *held_out], len(held_out)
    for _ in range(min(len(runs) // size, -(-ENOUGH_HELD_OUT // size))):
        yield runs[:-size], runs[-size:]
        runs = [*runs[-size:], *runs[:-size]]


def trial(rng, learned, normal, labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each run: its fault from 1 or else 0, our alarm, and the trigram's statistics."""
    known = np.unique(np.concatenate(learned))
    groups = [normal, *(planted(rng, fault, normal, known, labels) for fault in FAULTS)]
    runs = [run for group in groups for run in group]
    kinds = np.repeat(range(len(groups)), [len(group) for group in groups])
    statistics = np.array([*trigram_statistics(learned, runs, labels + 1)])
    return kinds, own_alarms(learned, runs), statistics


def compare(folder: Path, name: str, targets: Targets) -> list[tuple]:
    *parts, labels = coded_runs(folder, name)
    rng = np.random.default_rng(0)
    trials = [trial(rng, *split, labels) for split in splits(*parts)]
    kinds, alarms, statistics = map(np.hstack, zip(*trials, strict=True))
    groups = [kinds == kind for kind in range(len(FAULTS) + 1)]
    false_alarms, *found = (alarms[group] for group in groups)
    own, recalls = [each.mean() for each in found], []
    for statistic in statistics:
        usual, *faulty = (statistic[group] for group in groups)
        threshold = np.sort(usual)[-1 - false_alarms.sum()]
        recalls.append([np.mean(each > threshold) for each in faulty])
    peer, peer_by_fault = max(recalls, key=sum), np.max(recalls, axis=0)
    targets.at_most(f"{name}: false alarms", false_alarms.mean(), 2 * LEVEL)
    for fault, ours, theirs in zip(FAULTS, own, peer, strict=True):
        targets.at_least(f"{name}: recall of {fault}", ours, round(theirs, 6) - 1e-6)
    keys = product([name], [false_alarms.mean()], FAULTS)
    return [(*key, *rest) for key, *rest in zip(keys, own, peer, peer_by_fault, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=SETS)
    arguments, targets = parser.parse_args(), Targets()
    rows = [row for name in arguments.sets for row in compare(arguments.folder, name, targets)]
    header = ("log", "false alarms", "fault", "recall", "trigram", "trigram tuned to the fault")
    print_table(header, rows)
    targets.finish()


if __name__ == "__main__":
    main()
