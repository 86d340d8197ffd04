"""Prediction risk by simulation: the mean of KL(true next symbol ‖ predicted) after n symbols.

Sources and predictors are described as `name:field=value,…`, such as `markov:order=2,gap=0.1`.
"""

import csv
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from math import log, sqrt
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

import nextsym
from nextsym.core.contract import Tick, no_tick
from nextsym.data.stream import Floats, Stream
from nextsym.errors import InvalidRequest
from nextsym.limits import DEFAULT_LIMITS, check_size
from nextsym.risk.sources import SOURCES, GaussianHmm, Process, Source
from nextsym.schemas.results import RealPrediction
from nextsym.schemas.validation import from_fields

# Given a sequence and the size of its alphabet, or None for real numbers.
Predictor: TypeAlias = Callable[[Stream, int | None], Floats | RealPrediction]

_NORMAL_QUANTILE = 1.96
_DRAWS_FOR_A_DIVERGENCE = 512


@dataclass(frozen=True, slots=True)
class Risk:
    """A mean over trials and its 95% confidence interval, by the normal approximation."""

    source: str
    predictor: str
    length: int
    trials: int
    bits: float
    low_bits: float
    high_bits: float


def measure(
    sources: Mapping[str, Source],
    predictors: Mapping[str, Predictor],
    lengths: Sequence[int],
    trials: int,
    seed: int = 0,
    tick: Tick = no_tick,
) -> list[Risk]:
    """Every predictor sees the same sequences, which depend only on the seed, length and source."""
    if trials < 2:
        raise InvalidRequest("trials", "An interval needs two trials.", "Use at least 2.")
    if min(lengths, default=-1) < 0:
        raise InvalidRequest("lengths", "They are absent or negative.", "Give some, from 0 up.")
    check_size("lengths", max(lengths), DEFAULT_LIMITS.symbols, "symbols")
    cases = list(product(sources, lengths))
    sums = np.zeros((len(cases), len(predictors), 2))
    # Trials are the outer loop, so that progress is even and a refusal comes at once.
    for trial, (index, (name, length)) in product(range(trials), enumerate(cases)):
        generator = np.random.default_rng([seed, length, trial])
        process = sources[name].process(length, generator)
        losses = _losses(process, list(predictors.values()), length, generator)
        sums[index] += losses[:, None] ** [1, 2]
        tick((trial * len(cases) + index + 1) / (trials * len(cases)))
    return [
        Risk(source, predictor, length, trials, *_interval(sums[index, column], trials))
        for index, (source, length) in enumerate(cases)
        for column, predictor in enumerate(predictors)
    ]


def _interval(sums: Floats, trials: int) -> tuple[float, float, float]:
    total, squares = sums.tolist()
    mean = total / trials
    margin = _NORMAL_QUANTILE * sqrt(max(squares / trials - mean**2, 0.0) / (trials - 1))
    return mean, max(mean - margin, 0.0), mean + margin


def _losses(
    process: Process, predictors: list[Predictor], length: int, generator: Generator
) -> Floats:
    trial = process.trial(length, generator)
    truth = process.predict(trial.sequence)
    answers = [predictor(trial.sequence, process.alphabet_size) for predictor in predictors]
    if isinstance(process, GaussianHmm):
        nats = _real_divergences(process, truth, answers, generator)
    else:
        nats = [divergence(truth, np.asarray(answer)) for answer in answers]
    return np.array([each * trial.weight / log(2) for each in nats])


def divergence(truth: Floats, predicted: Floats) -> float:
    """KL(truth ‖ predicted), in nats."""
    possible = truth > 0
    with np.errstate(divide="ignore"):
        return float(truth[possible] @ np.log(truth[possible] / predicted[possible]))


def _real_divergences(
    process: GaussianHmm,
    belief: Floats,
    answers: list[Floats | RealPrediction],
    generator: Generator,
) -> list[float]:
    """Means of r − 1 − log r over true draws, for the density ratio r: unbiased and never < 0."""
    states = generator.choice(len(belief), _DRAWS_FOR_A_DIVERGENCE, p=belief / belief.sum())
    values = generator.normal(process.means[states])
    true_logs = _log_mixture(values, belief, process.means, np.ones_like(process.means))
    nats = []
    for answer in answers:
        assert isinstance(answer, RealPrediction)
        weights = np.array([term.weight for term in answer.mixture])
        means = np.array([term.mean for term in answer.mixture])
        deviations = np.array([term.standard_deviation for term in answer.mixture])
        shape = len(weights), -1
        logs = _log_mixture(values, weights, means.reshape(shape), deviations.reshape(shape))
        nats.append(float((np.expm1(logs - true_logs) - (logs - true_logs)).mean()))
    return nats


def _log_mixture(values: Floats, weights: Floats, means: Floats, deviations: Floats) -> Floats:
    """Log densities, less a constant that depends only on the number of dimensions."""
    used = weights > 0
    scores = (values[:, None] - means[used]) / deviations[used]
    terms = np.log(weights[used]) - (scores**2 / 2 + np.log(deviations[used])).sum(axis=2)
    logs: Floats = np.logaddexp.reduce(terms, axis=1)
    return logs


def write_csv(risks: Sequence[Risk], path: Path) -> None:
    rows = [asdict(risk) for risk in risks]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def named_source(description: str) -> Source:
    name, fields = _parse("source", description)
    if name not in SOURCES:
        raise InvalidRequest("source", "Its name is unknown.", f"Use one of: {', '.join(SOURCES)}.")
    try:
        return from_fields(SOURCES[name], fields)
    except InvalidRequest as error:
        raise InvalidRequest(f"source.{error.field}", error.cause, error.fix) from None


def named_predictor(description: str) -> Predictor:
    """A model's type and fields, and `averaging`. The type `gaussian` is `predict_real`."""
    name, fields = _parse("predictor", description)
    averaging = fields.pop("averaging", "none")
    if name == "gaussian" and not fields.keys() <= {"states", "variance"}:
        fix = "Use only: states, variance, averaging."
        raise InvalidRequest("predictor", "One of its fields is unknown.", fix)

    def predictor(sequence: Stream, size: int | None) -> Floats | RealPrediction:
        if (size is None) != (name == "gaussian"):
            cause = "Only `gaussian` predicts real numbers, and it predicts nothing else."
            raise InvalidRequest("predictor", cause, "Use it with `gaussian` sources alone.")
        if size is None:
            return nextsym.predict_real(sequence, **fields, averaging=averaging)
        model, alphabet = {**fields, "type": name}, list(range(size))
        result = nextsym.predict(
            sequence, alphabet=alphabet, model=model, averaging=averaging, top_k=size
        )
        by_symbol = {entry.symbol: entry.probability for entry in result.distribution}
        return np.array([by_symbol[symbol] for symbol in alphabet])

    return predictor


def _parse(field: str, description: str) -> tuple[str, dict[str, Any]]:
    name, _, settings = description.partition(":")
    fields = {}
    for setting in filter(None, settings.split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise InvalidRequest(field, "A field has no value.", "Write name:field=value,….")
        try:
            fields[key.strip()] = json.loads(value)
        except ValueError:
            fields[key.strip()] = value.strip()
    return name, fields
