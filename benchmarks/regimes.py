"""`explain` beside hmmlearn with BIC: paths, state counts and time, and the intervals' coverage.

hmmlearn tries one more state at a time, as `explain` does, until two in a row have a worse BIC.
Both give their Viterbi path, which is matched to the true states by the best relabelling.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

import nextsym
from benchmarks import peers
from benchmarks.harness import Targets, print_table
from benchmarks.hmm_families import FAMILIES
from nextsym.data.stream import Codes, Floats
from nextsym.models.regimes.search import MOST_STATES
from nextsym.risk.sources.chains import Hmm


def matching(truth: Codes, path: Any) -> tuple[float, Any]:
    """The share of positions that agree under the best relabelling, and that relabelling."""
    together = np.zeros((MOST_STATES, MOST_STATES))
    np.add.at(together, (truth, path), 1)
    rows, columns = linear_sum_assignment(together, maximize=True)
    return together[rows, columns].sum() / len(truth), columns


def peer(symbols: Codes, size: int, true_states: int) -> tuple[int, Codes, float]:
    """Its state count, path and seconds. It also gets to try the true count, free of charge."""
    began, fits = time.process_time(), [peers.fit_categorical(symbols, 1, size)]
    while len(fits) < min(peers.choose_by_bic(fits, symbols).n_components + 2, MOST_STATES):
        fits.append(peers.fit_categorical(symbols, len(fits) + 1, size))
    seconds = time.process_time() - began
    if true_states > len(fits):
        fits.append(peers.fit_categorical(symbols, true_states, size))
    best = peers.choose_by_bic(fits, symbols)
    return best.n_components, best.predict(symbols[:, None]), seconds


def trials(name: str, length: int, count: int) -> Iterator[tuple[Hmm, Codes, Codes]]:
    for trial in range(count):
        generator = np.random.default_rng([list(FAMILIES).index(name), length, trial])
        source = FAMILIES[name](generator, length)
        truth = source.hidden.sample(length, generator)
        yield source, truth, source.emit(truth, generator)


def inside(truth: Floats, intervals: Any) -> list[bool]:
    low, high = np.moveaxis(intervals, -1, 0)
    return list(((low <= truth) & (truth <= high)).ravel())


def covered(found: Any, order: Any, transition: Floats, **others: Floats) -> list[bool]:
    """Whether each interval holds its true parameter, if the states are the true ones."""
    order = order[: len(transition)]
    if found.states != len(transition) or order.max() >= found.states:
        return []
    hits = inside(transition, np.array(found.intervals.transition)[np.ix_(order, order)])
    for name, truth in others.items():
        hits += inside(truth, np.array(getattr(found.intervals, name))[order])
    return hits


def compare(lengths: list[int], count: int, targets: Targets) -> None:
    rows, hits = [], []
    for name in FAMILIES:
        figures = []
        for length in lengths:
            for source, truth, symbols in trials(name, length, count):
                states, size = source.emission.shape
                began = time.process_time()
                ours = nextsym.explain(symbols, alphabet=range(size))
                seconds = time.process_time() - began
                their_states, their_path, their_seconds = peer(symbols, size, states)
                times = seconds, their_seconds
                agreement, order = matching(truth, ours.path)
                counts = ours.states == states, their_states == states
                figures.append((agreement, matching(truth, their_path)[0], *counts, *times))
                hits += covered(ours, order, source.hidden.rows, emission=source.emission)
        rows.append((name, *np.mean(figures, axis=0)))
    means = np.mean([row[1:] for row in rows], axis=0)
    header = ("family", "path", "hmmlearn", "count right", "hmmlearn", "seconds", "hmmlearn")
    print_table(header, [*rows, ("all", *means)])
    targets.at_least("path agreement less hmmlearn's", means[0] - means[1], 0)
    targets.at_least("right counts less hmmlearn's", means[2] - means[3], 0)
    targets.at_most("time over hmmlearn's", means[4] / means[5], 0.5)
    check_coverage("symbols", hits, targets)


def gaussian_coverage(count: int, targets: Targets) -> None:
    hits = []
    for trial in range(count):
        generator, states = np.random.default_rng(trial), 2 + trial % 2
        moves = 0.8 * np.eye(states) + 0.2 * generator.dirichlet(np.ones(states), states)
        truth = Hmm(moves, np.eye(states)).hidden.sample(1000, generator)
        means, deviations = 2.0 * np.arange(states), generator.uniform(0.5, 1.5, states)
        found = nextsym.explain_real(generator.normal(means[truth], deviations[truth]))
        order = matching(truth, found.path)[1]
        hits += covered(found, order, moves, means=means, standard_deviations=deviations)
    check_coverage("real values", hits, targets)


def check_coverage(name: str, hits: list[bool], targets: Targets) -> None:
    targets.at_least(f"coverage of {len(hits)} 90% intervals, {name}", np.mean(hits), 0.85)
    targets.at_most(f"coverage of {len(hits)} 90% intervals, {name}", np.mean(hits), 0.95)


def real_data(folder: Path, targets: Targets) -> None:
    geyser = nextsym.explain_real(np.loadtxt(folder / "geyser_waiting.txt"))
    returns = nextsym.explain_real(np.loadtxt(folder / "sp500_returns.txt"))
    for found in (geyser, returns):
        columns = found.means, found.standard_deviations, found.occupancy, found.mean_duration
        print_table(("mean", "deviation", "occupancy", "duration"), zip(*columns, strict=True))
    targets.at_most("geyser: the shortest mean wait", np.min(geyser.means), 60)
    targets.at_least("geyser: the longest mean wait", np.max(geyser.means), 78)
    spread = np.max(returns.standard_deviations) / np.min(returns.standard_deviations)
    targets.at_least("S&P: turbulent over calm deviation", spread, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the geyser's and the S&P's files")
    parser.add_argument("--lengths", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--trials", type=int, default=5, help="for each family and length")
    arguments, targets = parser.parse_args(), Targets()
    with threadpool_limits(1):
        nextsym.explain("abab", states=2)  # compiles
        real_data(arguments.data, targets)
        gaussian_coverage(100, targets)
        compare(arguments.lengths, arguments.trials, targets)
    targets.finish()


if __name__ == "__main__":
    main()
