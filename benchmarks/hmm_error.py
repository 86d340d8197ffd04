"""The sampled HMM beside tuned Baum–Welch: KL error of the next-symbol prediction, and time.

Each trial draws a source and a run from it, and both sides predict the symbol after the run:
once told the number of states, and once not. Time is processor time in the same process.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import nextsym
from benchmarks import peers
from benchmarks.harness import Targets, print_table
from benchmarks.hmm_families import FAMILIES, TUNED_ON
from nextsym.data.stream import Codes, Floats
from nextsym.risk.sources.chains import Hmm

# BIC chooses among these, and the true count.
PEER_STATE_COUNTS = {1, 2, 3, 4, 6, 8}
# Each length's trials, as a multiple of --trials.
TRIAL_SHARES = {100: 5.0, 1_000: 1.0, 10_000: 0.07}
CASES = ("state count known", "state count unknown")
_RESAMPLES = 4_000

Result = TypeVar("Result")


def timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def draw(family: str, length: int, trial: int) -> tuple[Hmm, Codes]:
    rng = np.random.default_rng([list(FAMILIES).index(family), length, trial])
    source = FAMILIES[family](rng, length)
    return source, source.sample(length, rng)


def divergence(truth: Floats, prediction: Floats) -> float:
    possible = truth > 0
    return float(truth[possible] @ np.log(truth[possible] / prediction[possible]))


def predict(symbols: Codes, states: int | None, alphabet_size: int) -> Floats:
    model = {"type": "hmm", "states": states, "method": "sampled"}
    result = nextsym.predict(symbols, alphabet=list(range(alphabet_size)), model=model)
    return np.array([p for _, p in sorted((e.symbol, e.probability) for e in result.distribution)])


def our_trial(source: Hmm, symbols: Codes) -> Floats:
    """Indexed [case, error or seconds]."""
    (states, size), truth = source.emission.shape, source.predict(symbols)
    runs = (timed(predict, symbols, count, size) for count in (states, None))
    return np.array([(divergence(truth, prediction), seconds) for prediction, seconds in runs])


def peer_trial(source: Hmm, symbols: Codes) -> Floats:
    (states, size), truth = source.emission.shape, source.predict(symbols)
    counts = sorted(PEER_STATE_COUNTS | {states})
    runs = {count: timed(peers.fit_categorical, symbols, count, size) for count in counts}
    fits, seconds = zip(*runs.values(), strict=True)
    chosen = (runs[states], (peers.choose_by_bic(fits, symbols), sum(seconds)))
    return np.array([(divergence(truth, peers.predict_next(f, symbols)), s) for f, s in chosen])


def run_trial(family: str, length: int, trial: int) -> tuple[Floats, Floats]:
    problem = draw(family, length, trial)
    return our_trial(*problem), peer_trial(*problem)


def prepare_worker() -> None:
    threadpool_limits(1)
    run_trial(next(iter(FAMILIES)), 100, 0)


@dataclass(frozen=True)
class Cell:
    """One family, length and case. Both sides are indexed [trial, error or seconds]."""

    family: str
    length: int
    ours: Floats
    peers: Floats

    @property
    def ratios(self) -> Floats:
        """Baum–Welch's mean error and time over ours."""
        return self.peers.mean(axis=0) / self.ours.mean(axis=0)

    def resampled_error_ratios(self) -> Floats:
        """A paired bootstrap over the trials."""
        rng = np.random.default_rng([self.length, *self.family.encode()])
        picks = rng.integers(len(self.ours), size=(_RESAMPLES, len(self.ours)))
        return self.peers[picks, 0].mean(axis=1) / self.ours[picks, 0].mean(axis=1)


def geometric_mean(values: list[Floats]) -> Floats:
    return np.exp(np.mean(np.log(values), axis=0))


def interval(resampled: Floats) -> str:
    return "{:.2f} to {:.2f}".format(*np.quantile(resampled, [0.025, 0.975]))


def print_cells(cells: list[Cell]) -> None:
    header = ("source", "n", "trials", "KL, nats", "Baum–Welch", "ratio", "95% interval")
    print_table(
        (*header, "ms", "Baum–Welch", "ratio"),
        (
            (
                *(cell.family, cell.length, len(cell.ours)),
                *(cell.ours[:, 0].mean(), cell.peers[:, 0].mean(), cell.ratios[0]),
                interval(cell.resampled_error_ratios()),
                *(1e3 * cell.ours[:, 1].mean(), 1e3 * cell.peers[:, 1].mean(), cell.ratios[1]),
            )
            for cell in cells
        ),
    )


def report(case: str, cells: list[Cell], error_target: float, targets: Targets) -> None:
    print(f"With the {case}:\n")
    print_cells(cells)
    main = [cell for cell in cells if cell.length <= 1_000]
    error, speed = geometric_mean([cell.ratios for cell in main])
    resampled = [cell.resampled_error_ratios() for cell in main]
    name = f"{case}: error ratio (95%: {interval(geometric_mean(resampled))})"
    targets.at_least(name, error, error_target)
    for group, tuned_on in (("families tuned on", True), ("held-out families", False)):
        ratios = [cell.ratios for cell in main if (cell.family in TUNED_ON) == tuned_on]
        print(f"Error ratio over the {group}: {geometric_mean(ratios)[0]:.2f}\n")
    worst = max(1 / np.quantile(ratios, 0.975) for ratios in resampled)
    targets.at_most(f"{case}: our error over theirs in the worst cell, at least", worst, 1.25)
    targets.at_least(f"{case}: time ratio", speed, 2)
    targets.at_least(f"{case}: time ratio in the worst cell", min(c.ratios[1] for c in main), 1)

    # So few trials a family say something only when pooled.
    if long := [cell for cell in cells if cell.length > 1_000]:
        pooled = geometric_mean([cell.resampled_error_ratios() for cell in long])
        name = f"{case}: error ratio at n = 10,000 (95%: {interval(pooled)})"
        targets.at_least(name, geometric_mean([cell.ratios for cell in long])[0], 1)


def summarise(results: dict[tuple[str, int], Floats]) -> None:
    """Each result is indexed [trial, side, case, error or seconds]."""
    targets = Targets()
    for index, (case, error_target) in enumerate(zip(CASES, (1.25, 2), strict=True)):
        cells = [Cell(*key, r[:, 0, index], r[:, 1, index]) for key, r in results.items()]
        report(case, cells, error_target, targets)
    targets.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="for each family at n = 1,000")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers, initializer=prepare_worker) as pool:
        pending = {
            (family, length): [pool.submit(run_trial, family, length, t) for t in range(trials)]
            for length, share in TRIAL_SHARES.items()
            if (trials := round(share * options.trials))
            for family in FAMILIES
        }
        summarise({key: np.array([t.result() for t in trials]) for key, trials in pending.items()})


if __name__ == "__main__":
    main()
