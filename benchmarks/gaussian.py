"""Gaussian emissions on real data, beside hmmlearn: one-step log density and interval coverage.

Both are judged on the second half of each file. hmmlearn is fitted on the first half with 2, 3 and
4 states, and is credited with whichever of the three then does best.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binom

import nextsym
from benchmarks import peers
from benchmarks.harness import Targets, print_table
from nextsym.data.stream import Floats

FILES = ("geyser_waiting.txt", "sp500_returns.txt")
PEER_STATE_COUNTS = (2, 3, 4)


def covered(values: Floats, split: int) -> int:
    """How many values from `split` on fall in the 90% interval predicted from those before."""
    predictor, inside = nextsym.RealPredictor(values[:split]), 0
    for value in values[split:]:
        low, high = predictor.predict(quantiles=[0.05, 0.95]).quantiles
        inside += bool(low.value <= value <= high.value)
        predictor.update([value])
    return inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder that holds {' and '.join(FILES)}")
    folder = parser.parse_args().data
    targets, rows = Targets(), []
    for name in FILES:
        values = np.loadtxt(folder / name)
        split = len(values) // 2
        count = len(values) - split
        ours = np.mean(nextsym.score_real(values).log_densities[split:])
        fits = (peers.fit_gaussian(values[:split], states) for states in PEER_STATE_COUNTS)
        best = max(peers.held_out_log_likelihood(fit, values, split) for fit in fits) / count
        coverage = covered(values, split) / count
        low, high = np.array(binom.interval(0.99, count, 0.9)) / count
        rows.append((name, ours, best, coverage, f"{low:.3f} to {high:.3f}"))
        targets.at_least(f"{name}: log density less hmmlearn's", ours - best, 0)
        targets.at_least(f"{name}: coverage", coverage, round(low, 4))
        targets.at_most(f"{name}: coverage", coverage, round(high, 4))
    print_table(("file", "log density", "hmmlearn", "coverage of 90%", "99% range"), rows)
    targets.finish()


if __name__ == "__main__":
    main()
