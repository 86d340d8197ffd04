"""Fleets: the chance of a unit's next event, from its own past and the other units'.

    python -m benchmarks.fleets [FOLDER]

FOLDER holds `runs/cdnow.csv`. Without it only the simulated fleets are run.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import betaln, expit

import nextsym
from benchmarks.harness import Targets, print_table
from nextsym.data.stream import BREAK
from nextsym.models.auto import open_auto_model
from nextsym.models.renewal import pooled_model, renewal_model

DAYS, AHEAD = 365, 30
MODELS = {"renewal": renewal_model("adaptive", 1, 0), "auto": open_auto_model(0)}
SPECS = {"renewal": {"type": "renewal", "event": 1}, "auto": "auto"}


def library_chances(model, history, units):
    batch = nextsym.predict_batch(units, history=history, model=model, horizon=AHEAD, rollouts=2)
    return batch.to_frame()["occurred_1"].to_numpy()


def chances(model, history, units):
    """Each unit's chance of an event in the next 30 days, as a new run after the history."""
    state, first = model.start(), history[0, 0] * model.is_open
    history, units = history ^ first, units ^ first  # open codes are in order of appearance
    state.absorb(np.column_stack([history, np.full(len(history), BREAK)]).astype(np.int32).ravel())
    quiet = np.column_stack([units, np.full((len(units), AHEAD), first)]).astype(np.int32)
    stops = np.arange(1, len(quiet) + 1) * quiet.shape[1]
    logs = state.rollout_copy().branch(quiet.ravel(), stops, False).log_probabilities
    return -np.expm1(logs.reshape(quiet.shape)[:, -AHEAD:].sum(axis=1))


def log_loss(chance, happened):
    return float(-np.log(np.where(happened, chance, 1 - chance)).mean())


def logistic(past, happened, fit):
    """On log recency and log frequency, fitted to the outcomes of the units in `fit`."""
    recency = past[:, ::-1].argmax(axis=1) + 1
    features = np.column_stack([np.ones(len(past)), np.log(recency), np.log(past.sum(axis=1))])
    known, slopes = features[fit], np.zeros(3)
    for _ in range(20):
        p = expit(known @ slopes)
        slopes += np.linalg.solve(known.T * (p * (1 - p)) @ known, known.T @ (happened[fit] - p))
    return expit(features @ slopes)


def cdnow(folder, targets):
    purchases = pd.read_csv(folder / "runs" / "cdnow.csv", parse_dates=["date"])
    day = (purchases.date - purchases.date.min()).dt.days
    days = np.zeros((purchases.id.max(), day.max() + 1), np.int32)
    days[purchases.id - 1, day] = 1
    past, happened = days[:, :DAYS], days[:, DAYS : DAYS + AHEAD].any(axis=1)
    bought, fold = past.sum(axis=1), np.arange(len(past)) % 2
    held_out = np.choose(fold, [logistic(past, happened, fold != each) for each in (0, 1)])
    rising = np.argsort(bought, kind="stable")
    shuffled = np.random.default_rng(0).permutation(len(past))
    orders = [range(len(past)), shuffled, rising, rising[::-1]]
    groups = bought == 1, bought >= 8

    def row(name, filed, *others):
        losses = [log_loss(chance, happened) for chance in (filed, *others)]
        moved = max((np.abs(other - filed).mean() for other in others), default="")
        return name, losses[0], max(losses), *(filed[group].mean() for group in groups), moved

    rows = [("what happened", "", "", *(happened[group].mean() for group in groups), "")]
    rows.append(row("logistic, fitted to these outcomes", logistic(past, happened, fold >= 0)))
    rows.append(row("logistic, fitted to the other half's", held_out))
    layouts = {"common day": list(past), "first purchase": [run[run.argmax() :] for run in past]}
    for (layout, runs), (name, model) in product(layouts.items(), SPECS.items()):
        found = [library_chances(model, [runs[i] for i in order], runs) for order in orders]
        rows.append(row(f"{name}, from the {layout}", *found))
        label, _, worst, _, _, moved = rows[-1]
        targets.at_most(f"CDNOW, {label}: log loss in the worst order", worst, 0.182 * 1.02)
        targets.at_most(f"CDNOW, {label}: moved by sorting", moved, 0.02)
    print_table(("CDNOW", "log loss", "worst order", "one purchase", "8 or more", "moved"), rows)


def from_gaps(rng, count, gaps_of_a_unit):
    days = np.zeros((count, DAYS + AHEAD), np.int32)
    for unit in days:
        times = np.ceil(gaps_of_a_unit()).astype(int).cumsum() - rng.integers(200, 400)
        unit[times[(times >= 0) & (times < len(unit))]] = 1
    return days


def beta_rates(a, b):
    def draw(rng, count):
        return rng.random((count, DAYS + AHEAD)) < rng.beta(a, b, (count, 1))

    def best(past):
        quiet = b + DAYS - past.sum(axis=1)
        events = a + past.sum(axis=1)
        return -np.expm1(betaln(events, quiet + AHEAD) - betaln(events, quiet))

    return draw, best


def wearing_out(rng, count):
    return from_gaps(rng, count, lambda: rng.lognormal(4.3, 0.5) * rng.weibull(3, 200))


def periodic(rng, count):
    return from_gaps(rng, count, lambda: rng.normal(60, 2, 30))


def own_periods(rng, count):
    return from_gaps(rng, count, lambda: rng.normal(rng.uniform(35, 90), 2, 40))


def identical(rng, count):
    return rng.random((count, DAYS + AHEAD)) < 0.01


def going_dormant(rng, count):
    days = rng.random((count, DAYS + AHEAD)) < rng.beta(1, 25, (count, 1))
    return days & (days.cumsum(axis=1) <= rng.geometric(0.12, (count, 1)))


# name: (units in the history, how to draw units, the best possible chance given a past)
FLEETS = {
    "Beta(0.5, 50) rates": (1000, *beta_rates(0.5, 50)),
    "Beta(2, 60) rates": (300, *beta_rates(2, 60)),
    "Beta(0.3, 5) rates": (300, *beta_rates(0.3, 5)),
    "Beta(0.5, 50) rates, few": (10, *beta_rates(0.5, 50)),
    "identical": (300, identical, lambda past: np.full(len(past), 1 - 0.99**AHEAD)),
    "wearing out": (300, wearing_out, None),
    "one period": (300, periodic, None),
    "own periods": (300, own_periods, None),
    "going dormant": (300, going_dormant, None),
}


def simulated(targets):
    rows = []
    for seed, (fleet, (count, draw, best)) in enumerate(FLEETS.items()):
        rng = np.random.default_rng(seed)
        history, units = draw(rng, count)[:, :DAYS], draw(rng, 3000)
        past, happened = units[:, :DAYS], units[:, DAYS:].any(axis=1)
        models = {"pooled": pooled_model(1)} | MODELS
        losses = {n: log_loss(chances(m, history, past), happened) for n, m in models.items()}
        least = log_loss(best(past), happened) if best else ""
        rows.append((fleet, count, least, *losses.values()))
        for name in MODELS if fleet.endswith("rates") else ():
            targets.at_most(f"{fleet}, {name}: over the least", losses[name] / least, 1.03)
    print_table(("fleet", "units", "least possible", "pooled", *MODELS), rows)


if __name__ == "__main__":
    targets = Targets()
    for folder in sys.argv[1:]:
        cdnow(Path(folder), targets)
    simulated(targets)
    targets.finish()
