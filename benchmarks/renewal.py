"""The renewal models' error against the empirical hazard, and their calibration on few events.

python -m benchmarks.renewal
"""

import numpy as np
from numba import njit
from scipy.special import rel_entr

import nextsym
from benchmarks.harness import Targets, print_table
from nextsym.data.stream import Codes, Floats
from nextsym.risk.sources import Renewal
from nextsym.risk.sources.families import HardRenewalSource, RenewalSource

SHAPES = ("geometric", "negative_binomial", "heavy_tailed", "near_periodic")
METHODS = ("harmonic", "adaptive")
MONTH = 30


@njit
def empirical_hazards(codes: Codes) -> Floats:
    """Before each symbol: the hazard of the earlier gaps' histogram, within [1/n, 1 − 1/n]."""
    ended, at_risk = np.zeros(len(codes) + 2), np.zeros(len(codes) + 2)
    hazards, age = np.empty(len(codes)), 0
    for position, code in enumerate(codes):
        floor = 1 / max(position, 2)
        hazards[position] = min(max(ended[age] / max(at_risk[age], 1), floor), 1 - floor)
        if code and age:
            ended[age] += 1
            at_risk[1 : age + 1] += 1
        age = 1 if code else age + (age > 0)
    return hazards


def our_hazards(codes: Codes, method: str) -> Floats:
    model = {"type": "renewal", "method": method}
    surprises = nextsym.score(codes, model=model, per_symbol=True).surprise_bits
    probabilities = np.exp2(-np.array(surprises))
    return np.where(codes, probabilities, 1 - probabilities)


def late_errors(process: Renewal, length: int, generator: np.random.Generator) -> list[float]:
    """Mean KL in nats over the last tenth of the positions, which is steadier than the last one."""
    codes = process.sample(length, generator)
    late = slice(length - length // 10, length)
    truth = process.hazards(codes)[late]
    estimates = empirical_hazards(codes), *(our_hazards(codes, method) for method in METHODS)
    return [(rel_entr(truth, q[late]) + rel_entr(1 - truth, 1 - q[late])).mean() for q in estimates]


def error(targets: Targets) -> None:
    sources = {
        f"{shape}, mean {mean}": RenewalSource(shape=shape, mean=mean)
        for shape in SHAPES
        for mean in (10, 100)
    } | {"appendix E": HardRenewalSource()}
    generator, rows = np.random.default_rng(0), []
    for name, source in sources.items():
        for length, trials in ((1000, 200), (10_000, 60), (100_000, 15)):
            processes = (source.process(length, generator) for _ in range(trials))
            errors = np.mean([late_errors(each, length, generator) for each in processes], axis=0)
            rows.append((name, length, *errors, errors[-1] / errors[0]))
    print_table(("gaps", "n", "empirical", *METHODS, "adaptive / empirical"), rows)
    ratio = np.exp(np.mean([np.log(row[-1]) for row in rows]))
    targets.at_most("adaptive's KL error over the empirical hazard's, geometric mean", ratio, 0.5)


def month_ahead(process: Renewal, events: int, generator: np.random.Generator) -> list[float]:
    """The true and predicted chances of an event within a month, at a day within the next gap."""
    codes = process.sample(int((events + 4) * 4 * process.mean_gap), generator)
    times = np.flatnonzero(codes)
    if len(times) <= events:
        return month_ahead(process, events, generator)
    # A fixed delay, so that the choice of the day says nothing about the next event.
    codes = codes[: times[events - 1] + 1 + generator.integers(365)]
    quiet_month = np.append(codes, np.zeros(MONTH, np.int32))
    ours = (our_hazards(quiet_month, method)[-MONTH:] for method in METHODS)
    hazards = process.hazards(quiet_month[:-1])[-MONTH:], *ours
    return [1 - np.prod(1 - each) for each in hazards]


def calibration(targets: Targets) -> None:
    generator, rows = np.random.default_rng(1), []
    for shape in SHAPES:
        process = RenewalSource(shape=shape, mean=365).process(0, generator)
        for events in (5, 10, 20):
            chances = np.array([month_ahead(process, events, generator) for _ in range(400)])
            distances = np.abs(chances[:, 1:] - chances[:, :1]).mean(axis=0)
            rows.append((shape, events, *chances.mean(axis=0), *distances))
    print("Yearly events in daily data: the chance of one within 30 days, and its mean distance")
    print_table(("gaps", "events", "true", *METHODS, *(f"{m}'s distance" for m in METHODS)), rows)
    bias = max(abs(row[4] - row[2]) for row in rows)
    targets.at_most("adaptive's mean 30-day chance less the true one, worst case", bias, 0.05)


def just_after_an_event(targets: Targets) -> None:
    generator = np.random.default_rng(2)

    def chance(gaps: Codes) -> float:
        codes = np.zeros(gaps.sum() + 1 + MONTH, np.int32)
        codes[np.cumsum([0, *gaps])] = 1
        return float(1 - np.prod(1 - our_hazards(codes, "adaptive")[-MONTH:]))

    yearly = np.mean([chance(generator.geometric(1 / 365, 9)) for _ in range(400)])
    truth = 1 - (1 - 1 / 365) ** MONTH
    name = "ten yearly events: mean 30-day chance just after one, less the true 7.9%"
    targets.at_most(name, abs(yearly - truth), 0.03)
    regular = min(chance(generator.integers(20, 31, 200)) for _ in range(100))
    targets.at_least("200 gaps of 20 to 30: an event within 30 steps, least of 100", regular, 0.97)


def main() -> None:
    targets = Targets()
    for measure in (error, calibration, just_after_an_event):
        measure(targets)
    targets.finish()


if __name__ == "__main__":
    main()
