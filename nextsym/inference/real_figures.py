"""From a state of real values to the figures of a result."""

from collections.abc import Sequence

import numpy as np

from nextsym.core.contract import State, Tick
from nextsym.core.forecast import standard_errors
from nextsym.core.real_forecast import RealForecast
from nextsym.data.observations import Coordinates
from nextsym.data.stream import Floats, marks
from nextsym.inference.listing import Fields
from nextsym.inference.surprises import with_nulls

LISTED_TERMS = 32
_SUMMARY = ("mean", "standard_deviation", "quantiles")


def prediction_fields(
    forecast: RealForecast, coordinates: Coordinates, quantiles: Sequence[float]
) -> Fields:
    mixture, units, value = forecast.merged(LISTED_TERMS), forecast.units, coordinates.value
    assert units
    whole, errors = mixture.merged(1), standard_errors(forecast.row_means.T[:, :, None])
    terms = zip(mixture.weights, mixture.means, mixture.deviations, strict=True)
    return {
        "mixture": [
            {
                "weight": weight,
                "mean": value(units.restored(mean)),
                "standard_deviation": value(units.scale * deviation),
            }
            for weight, mean, deviation in terms
        ],
        "mean": value(units.restored(whole.means[0])),
        "standard_deviation": value(units.scale * whole.deviations[0]),
        "quantiles": [
            {"probability": p, "value": value(units.restored(mixture.quantile(p)))}
            for p in quantiles
        ],
        "correlation": _correlation(forecast) if coordinates.vectors else None,
        "standard_error": value(units.scale * errors),
        "horizon": None,
    }


def _correlation(forecast: RealForecast) -> list[list[float]]:
    covariance = forecast.covariance()
    spread = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1.0)
    rows: list[list[float]] = ((correlation + correlation.T) / 2).tolist()
    return rows


def horizon_steps(
    state: State[RealForecast],
    first: Fields,
    coordinates: Coordinates,
    steps: int,
    rollouts: int,
    seed: int,
    tick: Tick,
) -> list[Fields]:
    """Step 1 is the prediction, `first`. The others summarise simulated futures."""
    units, value = state.predict().units, coordinates.value
    assert units
    futures = state.simulate(steps, rollouts, np.random.default_rng(seed), tick)
    chances = [quantile["probability"] for quantile in first["quantiles"]]
    quantiles = units.restored(np.quantile(futures, chances, axis=0, method="median_unbiased"))
    means, deviations = units.restored(futures.mean(axis=0)), units.scale * futures.std(axis=0)
    later = [
        {
            "step": step + 1,
            "mean": value(means[step]),
            "standard_deviation": value(deviations[step]),
            "quantiles": [
                {"probability": p, "value": value(row[step])}
                for p, row in zip(chances, quantiles, strict=True)
            ],
        }
        for step in range(1, steps)
    ]
    return [{"step": 1} | {name: first[name] for name in _SUMMARY}, *later]


def score_fields(logs: Floats, rows: Floats) -> Fields:
    """`logs` is NaN where a value set the units."""
    logs = np.where(marks(rows) < 0, np.nan, logs)
    scored = logs[~np.isnan(logs)]
    return {
        "log_densities": with_nulls(logs),
        "total_log_density": scored.sum(),
        "mean_log_density": scored.mean() if len(scored) else None,
        "scored": len(scored),
    }
