"""The sampled HMM beside tuned Baum–Welch: KL error of the next-symbol prediction, and time.

Each trial draws a source and a run from it, and both sides predict the symbol after the run:
once told the number of states, and once not. Errors and processor times come from a pool of
processes. Then some trials are run again alone, by the clock: ours on all cores, and hmmlearn on
the one that it uses.

Where a family's prior is known, the Bayesian predictor that is told it and the state count has the
least expected error of any. That *limit* is sampled with far more particles than `hmm` uses.
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

import nextsym
from benchmarks import peers
from benchmarks.harness import Targets, print_table
from benchmarks.hmm_families import FAMILIES, KNOWN_PRIORS, TUNED_ON
from nextsym.data.stream import Codes, Floats
from nextsym.models.hmm.sampled.categorical import Categorical
from nextsym.models.hmm.sampled.effort import FULL
from nextsym.models.hmm.sampled.model import SampledHmm
from nextsym.models.hmm.sampled.sampler import Sampler
from nextsym.risk.sources.chains import Hmm

# BIC chooses among these, and the true count.
PEER_STATE_COUNTS = {1, 2, 3, 4, 6, 8}
# Each length's trials, as a multiple of --trials.
TRIAL_SHARES = {100: 5.0, 1_000: 1.0, 10_000: 0.07}
CLOCKED_TRIALS = {100: 12, 1_000: 4, 10_000: 1}
SHORT, LEAST_LIMIT_TRIALS = 100, 300
LAVISH = replace(FULL, sweep_seconds=1e-3, fewest=256, most=1024)
CASES = ("state count known", "state count unknown")
_RESAMPLES = 4_000

Result = TypeVar("Result")
Key = tuple[str, int]  # a family and a length
Clock = Callable[[], float]


def timed(clock: Clock, work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    began = clock()
    return work(*arguments), clock() - began


def draw(family: str, length: int, trial: int) -> tuple[Hmm, Codes]:
    rng = np.random.default_rng([list(FAMILIES).index(family), length, trial])
    source = FAMILIES[family](rng, length)
    return source, source.sample(length, rng)


def divergence(truth: Floats, prediction: Floats) -> float:
    possible = truth > 0
    return float(truth[possible] @ np.log(truth[possible] / prediction[possible]))


def hmm(states: int | None) -> dict:
    return {"type": "hmm", "states": states, "method": "sampled"}


def predict(symbols: Codes, model: dict | str, alphabet_size: int, threads: int | None) -> Floats:
    result = nextsym.predict(symbols, alphabet=range(alphabet_size), model=model, threads=threads)
    return np.array([p for _, p in sorted((e.symbol, e.probability) for e in result.distribution)])


def our_trial(source: Hmm, symbols: Codes, clock: Clock, threads: int | None) -> Floats:
    """Indexed [case, error or seconds]."""
    (states, size), truth = source.emission.shape, source.predict(symbols)
    runs = (timed(clock, predict, symbols, hmm(count), size, threads) for count in (states, None))
    return np.array([(divergence(truth, prediction), seconds) for prediction, seconds in runs])


def peer_trial(source: Hmm, symbols: Codes, clock: Clock) -> Floats:
    (states, size), truth = source.emission.shape, source.predict(symbols)
    counts = sorted(PEER_STATE_COUNTS | {states})
    runs = {count: timed(clock, peers.fit_categorical, symbols, count, size) for count in counts}
    fits, seconds = zip(*runs.values(), strict=True)
    chosen = (runs[states], (peers.choose_by_bic(fits, symbols), sum(seconds)))
    return np.array([(divergence(truth, peers.predict_next(f, symbols)), s) for f, s in chosen])


def run_trial(family: str, length: int, trial: int) -> tuple[Floats, Floats]:
    problem = draw(family, length, trial)
    return our_trial(*problem, time.process_time, 1), peer_trial(*problem, time.process_time)


def clock_ratios(family: str, length: int) -> Floats:
    """For each case, Baum–Welch's time over ours."""
    problems = [draw(family, length, trial) for trial in range(CLOCKED_TRIALS[length])]
    ours = sum(our_trial(*problem, time.perf_counter, None) for problem in problems)
    return (sum(peer_trial(*problem, time.perf_counter) for problem in problems) / ours)[:, 1]


def limit_trial(family: str, length: int, trial: int) -> list[float]:
    """The errors of the limit, of `hmm` and of `auto`."""
    source, symbols = draw(family, length, trial)
    (states, size), prior = source.emission.shape, KNOWN_PRIORS[family]
    told = SampledHmm(Sampler(states, Categorical(size, prior), prior, 1, LAVISH)).start()
    told.absorb(symbols.astype(np.int32))
    ours = (predict(symbols, model, size, 1) for model in (hmm(None), "auto"))
    return [divergence(source.predict(symbols), each) for each in (told.predict().rows[0], *ours)]


def prepare_worker() -> None:
    threadpool_limits(1)
    run_trial(next(iter(FAMILIES)), 1_000, 0)


@dataclass(frozen=True)
class Cell:
    """One family, length and case. Both sides are indexed [trial, error or seconds]."""

    family: str
    length: int
    ours: Floats
    peers: Floats
    clock_ratio: float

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
        (*header, "processor ms", "Baum–Welch", "ratio", "by the clock"),
        (
            (
                *(cell.family, cell.length, len(cell.ours)),
                *(cell.ours[:, 0].mean(), cell.peers[:, 0].mean(), cell.ratios[0]),
                interval(cell.resampled_error_ratios()),
                *(1e3 * cell.ours[:, 1].mean(), 1e3 * cell.peers[:, 1].mean(), cell.ratios[1]),
                cell.clock_ratio,
            )
            for cell in cells
        ),
    )


def report(case: str, cells: list[Cell], targets: Targets) -> None:
    print(f"With the {case}:\n")
    print_cells(cells)
    main = [cell for cell in cells if cell.length <= 1_000]
    error, speed = geometric_mean([cell.ratios for cell in main])
    resampled = [cell.resampled_error_ratios() for cell in main]
    name = f"{case}: error ratio (95%: {interval(geometric_mean(resampled))})"
    targets.at_least(name, error, 1.25)
    for group, tuned_on in (("families tuned on", True), ("held-out families", False)):
        ratios = [cell.ratios for cell in main if (cell.family in TUNED_ON) == tuned_on]
        print(f"Error ratio over the {group}: {geometric_mean(ratios)[0]:.2f}\n")
    worst = max(1 / np.quantile(ratios, 0.975) for ratios in resampled)
    targets.at_most(f"{case}: our error over theirs in the worst cell, at least", worst, 1.25)
    targets.at_least(f"{case}: processor time ratio", speed, 2)
    clocked = [cell.clock_ratio for cell in main]
    targets.at_least(f"{case}: time ratio by the clock", geometric_mean(clocked), 4)
    targets.at_least(f"{case}: the same in the worst cell", min(clocked), 1)

    # So few trials a family say something only when pooled.
    if long := [cell for cell in cells if cell.length > 1_000]:
        pooled = geometric_mean([cell.resampled_error_ratios() for cell in long])
        name = f"{case}: error ratio at n = 10,000 (95%: {interval(pooled)})"
        targets.at_least(name, geometric_mean([cell.ratios for cell in long])[0], 1)


def report_limit(limits: dict[Key, Floats], results: dict[Key, Floats], targets: Targets) -> None:
    """Mean errors over the limit's, on the same trials and with the state count unknown."""
    rows = []
    for key, errors in limits.items():
        limit, *ours = errors.mean(axis=0)
        peer = results[key][:, 1, 1, 0]
        theirs = peer.mean() / errors[: len(peer), 0].mean()
        rows.append((*key, len(errors), limit, *(each / limit for each in ours), theirs))
    print("Error over the limit's:\n")
    print_table(("source", "n", "trials", "limit, nats", "hmm", "auto", "Baum–Welch"), rows)
    distances = geometric_mean([row[4:6] for row in rows if row[1] == SHORT])
    for name, distance in zip(("hmm", "auto"), distances, strict=True):
        targets.at_most(f"{name}: error over the limit's at n = {SHORT}", distance, 1.2)


def gather(pool: ProcessPoolExecutor, work: Callable, counts: dict[Key, int]) -> dict[Key, Floats]:
    pending = {key: [pool.submit(work, *key, t) for t in range(n)] for key, n in counts.items()}
    return {key: np.array([t.result() for t in trials]) for key, trials in pending.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=60, help="for each family at n = 1,000")
    parser.add_argument(
        "--quick", dest="trials", action="store_const", const=5, help="in about two minutes"
    )
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    counts = {
        (family, length): trials
        for length, share in TRIAL_SHARES.items()
        if (trials := round(share * options.trials))
        for family in FAMILIES
    }
    limit_counts = {
        (family, length): max(trials, LEAST_LIMIT_TRIALS) if length == SHORT else trials
        for (family, length), trials in counts.items()
        if family in KNOWN_PRIORS and length <= 1_000
    }
    with ProcessPoolExecutor(options.workers, initializer=prepare_worker) as pool:
        # Each result is indexed [trial, side, case, error or seconds].
        results, limits = gather(pool, run_trial, counts), gather(pool, limit_trial, limit_counts)
    prepare_worker()
    clocked, targets = {key: clock_ratios(*key) for key in counts}, Targets()
    for index, case in enumerate(CASES):
        cells = [
            Cell(*key, r[:, 0, index], r[:, 1, index], clocked[key][index])
            for key, r in results.items()
        ]
        report(case, cells, targets)
    report_limit(limits, results, targets)
    targets.finish()


if __name__ == "__main__":
    main()
