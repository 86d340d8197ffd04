"""Redraws the figures of docs/papers.md into docs/figures, each with its numbers as CSV.

python -m benchmarks.figures [NAME…]
"""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.progress import Progress

from benchmarks import peers
from nextsym.core.contract import Tick, portion
from nextsym.data.stream import Codes, Floats
from nextsym.risk import Predictor, Risk, measure, named_predictor, named_source, write_csv
from nextsym.risk.plot import plot

FOLDER = Path(__file__).parents[1] / "docs" / "figures"
ADD_ONE = "markov:order=1,prior=1"
EXACT = "hmm:states=2,prior=1,method=exact"
CESARO = ",averaging=cesaro"


def risks(
    sources: Mapping[str, str],
    predictors: Mapping[str, str | Predictor],
    lengths: Sequence[int],
    trials: int,
    tick: Tick,
) -> list[Risk]:
    return measure(
        {name: named_source(source) for name, source in sources.items()},
        {k: named_predictor(p) if isinstance(p, str) else p for k, p in predictors.items()},
        lengths,
        trials,
        tick=tick,
    )


def spectral_gap(tick: Tick) -> list[Risk]:
    sources = {f"2 states, spectral gap {gap}": f"markov:gap={gap}" for gap in (0.2, 0.1)}
    predictors = {"add-one": ADD_ONE, "its Cesàro mean": ADD_ONE + CESARO}
    return risks(sources, predictors, [10, 30, 100, 300, 1000, 3000, 10_000], 1000, tick)


def baum_welch(sequence: Codes, size: int | None) -> Floats:
    return peers.predict_next(peers.fit_categorical(sequence, 2, 2), sequence)


def symmetric_hmm(tick: Tick) -> list[Risk]:
    sources = {
        f"switch {switch}, noise {noise}": f"symmetric_hmm:switch={switch},noise={noise}"
        for switch, noise in ((0.1, 0.1), (0.02, 0.25))
    }

    def by(method: str, lengths: list[int], part: Tick) -> list[Risk]:
        predictors: dict[str, str | Predictor] = {
            "Theorem 1": f"hmm:states=2,prior=1,method={method}" + CESARO,
            "adaptive prior, no averaging": f"hmm:states=2,method={method}",
            "Theorem 2": "hmm:prior=1,method=markov_approximation" + CESARO,
            "Baum–Welch": baum_welch,
        }
        return risks(sources, predictors, lengths, 150, part)

    short = by("exact", [25, 100], portion(tick, 0, 0.25))
    return short + by("sampled", [400, 1600], portion(tick, 0.25, 1))


def lazy_state(tick: Tick) -> list[Risk]:
    exact = {"exact HMM": EXACT, "its Cesàro mean (Theorem 1)": EXACT + CESARO}
    add_one = {"add-one": ADD_ONE, "its Cesàro mean": ADD_ONE + CESARO}
    chains = {"a lazy state with its own symbol": "lazy", "no lazy state: a random coin": "iid"}
    return risks(
        {"a lazy state, two symbols": "lazy_binary"},
        exact,
        [8, 16, 32, 64, 128],
        1500,
        portion(tick, 0, 0.6),
    ) + risks(chains, add_one, [8, 32, 128, 512, 2048, 8192], 1500, portion(tick, 0.6, 1))


def hard_renewal(tick: Tick) -> list[Risk]:
    sources = {f"appendix E, C = {scale}": f"hard_renewal:scale={scale}" for scale in (1, 4)}
    predictors = {
        "harmonic": "renewal:method=harmonic",
        "harmonic, Cesàro": "renewal:method=harmonic" + CESARO,
        "adaptive": "renewal",
    }
    return risks(sources, predictors, [100, 400, 1600, 6400, 25_600], 800, tick)


def noisy_parity(tick: Tick) -> list[Risk]:
    sources = {f"{bits} bits, 2 parities": f"parity:bits={bits}" for bits in (2, 24)}
    predictors: dict[str, str | Predictor] = {
        "auto": "auto",
        "context": "context",
        "Theorem 2": "hmm:prior=1,method=markov_approximation" + CESARO,
        "always ½": "iid:prior=1000000",
    }
    return risks(sources, predictors, [256, 1024, 4096, 16_384], 100, tick)


# Each figure, and the power of n by which its risk is multiplied.
FIGURES = {
    "spectral-gap": (spectral_gap, 1.0),
    "symmetric-hmm": (symmetric_hmm, 0.0),
    "lazy-state": (lazy_state, 1.0),
    "hard-renewal": (hard_renewal, 0.5),
    "noisy-parity": (noisy_parity, 0.0),
}


def redraw(name: str, progress: Progress) -> None:
    experiment, power = FIGURES[name]
    task = progress.add_task(name, total=1.0)
    results = experiment(lambda fraction: progress.update(task, completed=fraction))
    write_csv(results, FOLDER / f"{name}.csv")
    plot(results, power).savefig(FOLDER / f"{name}.png")


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with Progress() as progress:
        for name in sys.argv[1:] or FIGURES:
            redraw(name, progress)


if __name__ == "__main__":
    main()
