"""The sampled HMM against the exact program, and its cost as the data grow."""

import tracemalloc
from statistics import median

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from benchmarks.hmm_families import FAMILIES
from nextsym.data.stream import Codes, Shape
from nextsym.models.hmm.sampled import sampled_hmm

SOURCES = (
    "2 states, random rows",
    "Gilbert–Elliott channel",
    "lazy state",
    "5 states near a cycle",
)
# States, length and averaging, as far as the exact program reaches.
AGREEMENT_CASES = (
    (2, 10, "none"),
    (2, 40, "none"),
    (2, 150, "none"),
    (2, 300, "none"),
    (3, 16, "none"),
    (2, 100, "tail"),
    (2, 100, "cesaro"),
)
TRIALS = 6
APPENDS = 20


def sample(family: str, length: int, trial: int = 0) -> Codes:
    rng = np.random.default_rng([length, trial, *family.encode()])
    return FAMILIES[family](rng, length).sample(length, rng)


def sampling_error(symbols: Codes, model: dict, **fields: object) -> tuple[float, float]:
    """The sampled answer's distance from the exact one, and its standard error."""
    exact, sampled = (
        nextsym.predict(symbols, alphabet=[0, 1], model={**model, "method": method}, **fields)
        for method in ("exact", "sampled")
    )
    chances = [{e.symbol: e.probability for e in r.distribution}[1] for r in (exact, sampled)]
    return abs(chances[0] - chances[1]), sampled.standard_error


def agreement(targets: Targets) -> None:
    rows, everything = [], []
    for states, length, averaging in AGREEMENT_CASES:
        for prior in ("adaptive", 1):
            model = {"type": "hmm", "states": states, "prior": prior}
            results = [
                sampling_error(sample(family, length, t), model, averaging=averaging, seed=t)
                for family in SOURCES
                for t in range(TRIALS)
            ]
            errors, stated = np.array(results).T
            within = errors <= 3 * stated
            rows.append((states, length, averaging, prior, errors.mean(), within.mean()))
            everything.extend(within)
    print_table(("states", "n", "averaging", "prior", "mean error", "within 3 s.e."), rows)
    targets.at_most("mean error against exact, worst case", max(row[4] for row in rows), 0.003)
    targets.at_least("share within three standard errors", np.mean(everything), 0.95)


def appending(targets: Targets, states: int | None) -> None:
    length = 20_000
    symbols = sample("4 states, 4 symbols, sparse rows", length + APPENDS)
    fields = {"alphabet": [0, 1, 2, 3], "model": {"type": "hmm", "states": states}}
    cold = seconds(lambda: nextsym.predict(symbols[:length], **fields))
    predictor = nextsym.Predictor(symbols[:length], **fields)
    times = []
    for symbol in symbols[length:, None]:
        times.append(seconds(lambda s=symbol: (predictor.update(s), predictor.predict()), 1))
    answers = (predictor.predict(), nextsym.predict(symbols, **fields))
    warm, whole = (np.array([e.probability for e in answer.distribution]) for answer in answers)
    name = f"{states or 'mixed'} states"
    targets.at_least(f"{name}: cold over one more symbol at 20,000", cold / median(times), 20)
    targets.at_most(f"{name}: warm answer less cold", np.abs(warm - whole).max(), 1e-9)


def measure(states: int | None, symbols: Codes) -> tuple[float, float, float, float]:
    """Seconds and peak megabytes, each beside its estimate."""
    model = sampled_hmm(states, 4, "adaptive", 0)
    elapsed = seconds(lambda: model.start().absorb(symbols), 1)
    tracemalloc.start()
    model.start().absorb(symbols)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    cost = model.cost(Shape.of(symbols, 4), "predict")
    return elapsed, cost.seconds, peak / 1e6, cost.bytes / 1e6


def growth(targets: Targets) -> None:
    symbols, rows = sample("4 states, 4 symbols, sparse rows", 1_000_000), []
    for states in (2, 8, None):
        short, long = (measure(states, symbols[:length]) for length in (100_000, 1_000_000))
        name = f"{states or 'mixed'} states"
        rows += [(name, "1e5", *short), (name, "1e6", *long)]
        targets.at_most(f"{name}: time at 1e6 over 1e5", long[0] / short[0], 13)
        targets.at_most(f"{name}: memory at 1e6 over 1e5", long[2] / short[2], 13)
    print_table(("model", "n", "seconds", "estimate", "peak MB", "estimate"), rows)


def main() -> None:
    targets = Targets()
    agreement(targets)
    for states in (4, None):
        appending(targets, states)
    growth(targets)
    targets.finish()


if __name__ == "__main__":
    main()
