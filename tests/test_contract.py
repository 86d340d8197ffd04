"""What must hold for every model. A new model joins by adding a line to MODELS."""

from itertools import pairwise

import numpy as np
import pytest

import nextsym
from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan
from nextsym.schemas.real_requests import RealPredictRequest
from nextsym.schemas.requests import PredictRequest
from tests.answers import in_alphabet_order

KNOWN = {
    "type": "known_hmm",
    "start": [0.4, 0.6],
    "transition": [[0.9, 0.1], [0.2, 0.8]],
    "emission": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]],
}
# name: (model, alphabet, length, whether it takes nulls)
MODELS = {
    "iid": ({"type": "iid", "prior": 0.5}, "abc", 60, True),
    "iid adaptive": ("iid", "abc", 60, True),
    "markov": ({"type": "markov", "order": 2, "prior": 1}, "abc", 90, True),
    "markov adaptive": ({"type": "markov", "order": 3}, "abc", 90, True),
    "exact hmm": ({"type": "hmm", "states": 2, "method": "exact"}, "ab", 30, False),
    "exact hmm, states unset": ({"type": "hmm", "method": "exact"}, "abc", 12, False),
    "sampled hmm": ({"type": "hmm", "states": 3, "method": "sampled"}, "abc", 90, True),
    "sampled hmm, states unset": ("hmm", "abc", 150, True),
    "large hmm": ("large_hmm", "abc", 700, True),
    "large noisy hmm": (
        {"type": "large_hmm", "emissions": "noisy", "states": 32},
        "abc",
        700,
        True,
    ),
    "harmonic": ({"type": "renewal", "method": "harmonic", "event": "a"}, "ab", 90, True),
    "renewal adaptive": ({"type": "renewal", "event": "b"}, "ab", 90, True),
    "context": ("context", "abc", 400, True),
    "context, many symbols": ("context", "abcdefghijklmnopqrstuvwxyz", 900, True),
    "known": (KNOWN, "abc", 60, True),
    "auto": ("auto", "ab", 300, True),
}
# name: (fields, coordinates, how many values are equal at the start)
REAL_MODELS = {
    "real": ({}, 0, 0),
    "real, with a period": ({"period": 5}, 0, 0),
    "real vectors, no states": ({}, 2, 12),
    "real, flat start": ({"states": 2}, 0, 40),
    "real vectors": ({"states": 3}, 2, 12),
    "real, unit variance": ({"states": 2, "variance": "unit"}, 0, 0),
}
SAMPLED = ("sampled hmm", "sampled hmm, states unset", "auto")
# These leave a part out when averaging.
PARTLY_AVERAGED = ("renewal adaptive", "context", "context, many symbols", "auto")
NOT_AVERAGED = ("large hmm", "large noisy hmm")
every_symbol_model = pytest.mark.parametrize("name", MODELS)
every_model = pytest.mark.parametrize("name", MODELS | REAL_MODELS)


def case(name, seed=0):
    """Fields with no data, and three runs of a sticky chain."""
    if name in REAL_MODELS:
        return real_case(name, seed)
    model, alphabet, length, takes_nulls = MODELS[name]
    rng = np.random.default_rng(seed)
    steps = rng.choice([0, 1, 2], length, p=[0.6, 0.3, 0.1])
    symbols = [alphabet[code] for code in steps.cumsum() % len(alphabet)]
    for position in rng.choice(length, length // 20 * takes_nulls):
        symbols[position] = None
    first, second = sorted(rng.choice(np.arange(1, length // 2), 2, replace=False))
    runs = [symbols[:first], symbols[first:second], symbols[second:]]
    return {"model": model, "alphabet": list(alphabet)}, runs


def real_case(name, seed):
    fields, coordinates, flat = REAL_MODELS[name]
    rng = np.random.default_rng(seed)
    regimes = 3 * ((rng.random(90) < 0.15).cumsum() % 2)
    rows = regimes[:, None] + rng.normal(size=(90, max(coordinates, 1)))
    rows[:flat, 0] = 1.5
    values = rows.tolist() if coordinates else rows[:, 0].tolist()
    for position in rng.choice(np.arange(1, 90), 4):
        values[position] = None
    first, second = sorted(rng.choice(np.arange(2, 30), 2, replace=False))
    return fields, [values[:first], values[first:second], values[second:]]


def figures(result, fields):
    """A prediction as numbers to compare."""
    if "alphabet" in fields:
        return in_alphabet_order(result, fields["alphabet"])
    return np.ravel([result.mean, *(quantile.value for quantile in result.quantiles)])


def request_for(fields):
    return PredictRequest if "alphabet" in fields else RealPredictRequest


def predicted(fields, runs, **more):
    predict = nextsym.predict if "alphabet" in fields else nextsym.predict_real
    return figures(predict(runs[-1], history=runs[:-1], **fields, **more), fields)


def last_symbols(runs, count):
    window = []
    for run in reversed(runs):
        if count > 0:
            window.insert(0, run[max(len(run) - count, 0) :])
        count -= len(run)
    return window


@every_symbol_model
@pytest.mark.parametrize("averaging", ["none", "tail", "cesaro"])
def test_gives_a_positive_distribution(name, averaging):
    fields, runs = case(name)
    if name in NOT_AVERAGED and averaging != "none":
        with pytest.raises(nextsym.InvalidRequest, match="every window"):
            predicted(fields, runs, averaging=averaging)
        return
    for data in (runs, [*runs, []], [[]], [runs[0][:1]]):
        answer = predicted(fields, data, averaging=averaging)
        assert answer.min() > 0
        assert answer.sum() == pytest.approx(1, abs=1e-9)


@every_symbol_model
def test_a_surprise_is_what_predict_said_of_that_prefix(name):
    fields, runs = case(name)
    *history, sequence = runs
    score = nextsym.score(sequence, history=history, per_symbol=True, **fields)
    for position in [*range(4), *range(4, len(sequence), len(sequence) // 8 + 1)]:
        symbol, surprise = sequence[position], score.surprise_bits[position]
        if symbol is None:
            assert surprise is None
            continue
        answer = predicted(fields, [*history, sequence[:position]])
        expected = -np.log2(answer[fields["alphabet"].index(symbol)])
        assert surprise == pytest.approx(expected, abs=1e-8)
    assert score.total_bits == pytest.approx(sum(filter(None, score.surprise_bits)))


@pytest.mark.parametrize("name", REAL_MODELS)
def test_densities_in_pieces_equal_those_all_at_once(name):
    fields, (*history, sequence) = case(name)
    whole = nextsym.score_real(sequence, history=history, **fields).log_densities
    predictor = nextsym.RealPredictor(history=history, **fields)
    pieces = [predictor.update(sequence[start : start + 7]) for start in range(0, 90, 7)]
    assert [d for piece in pieces for d in piece.log_densities] == pytest.approx(whole, abs=1e-6)


@every_model
@pytest.mark.parametrize("seed", range(3))
def test_updating_in_pieces_equals_sending_everything(name, seed):
    fields, runs = case(name, seed)
    rng = np.random.default_rng(seed)
    is_real = name in REAL_MODELS
    predictor = (nextsym.RealPredictor if is_real else nextsym.Predictor)(runs[0][:1], **fields)
    for index, run in enumerate([runs[0][1:], *runs[1:]]):
        cuts = [0, *sorted(rng.integers(0, len(run) + 1, 3)), len(run)]
        for piece, (start, stop) in enumerate(pairwise(cuts)):
            predictor.update(run[start:stop], new_run=index > 0 and piece == 0)
            predictor.predict(run[:3])  # asking must change nothing
    answer = figures(predictor.predict(), fields)
    assert answer == pytest.approx(predicted(fields, runs), abs=1e-9)


@every_model
def test_a_dump_continues_alike_and_is_never_changed(name):
    fields, (first, second, third) = case(name)
    half = len(third) // 2
    request = request_for(fields)(
        sequence=third[:half], history=[first, second], keep=True, **fields
    )
    learned = plan(request).run().learned
    arrays = learned.dump()
    stored = {key: array.copy() for key, array in arrays.items()}
    for array in stored.values():
        array.flags.writeable = False
    rest = request_for(fields)(sequence=third[half:])
    task = plan(rest, after=learned)
    learned.state.absorb(task.stream)
    assert all(np.array_equal(arrays[key], stored[key], equal_nan=True) for key in stored)
    result = plan(rest, after=Learned.load(stored)).run().result
    expected = predicted(fields, [first, second, third])
    assert figures(result, fields) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name not in SAMPLED + PARTLY_AVERAGED + NOT_AVERAGED]
)
@pytest.mark.parametrize("seed", range(3))
def test_an_average_is_the_mean_of_its_windows(name, seed):
    fields, runs = case(name, seed)
    runs = [runs, [*runs, []], [runs[2]]][seed]
    length = sum(map(len, runs))
    windows = np.array([predicted(fields, last_symbols(runs, t)) for t in range(1, length + 1)])
    assert predicted(fields, runs, averaging="cesaro") == pytest.approx(
        windows.mean(axis=0), abs=1e-9
    )
    assert predicted(fields, runs, averaging="tail") == pytest.approx(
        windows[(length + 1) // 2 - 1 :].mean(axis=0), abs=1e-9
    )


@every_symbol_model
def test_the_order_of_the_alphabet_does_not_matter(name):
    fields, runs = case(name)
    backward = {**fields, "alphabet": fields["alphabet"][::-1]}
    if name == "known":
        backward["model"] = {**KNOWN, "emission": [row[::-1] for row in KNOWN["emission"]]}
    assert predicted(backward, runs)[::-1] == pytest.approx(predicted(fields, runs))


@pytest.mark.parametrize("name", [name for name in MODELS if name not in (*SAMPLED, "known")])
def test_relabelling_symbols_relabels_the_answer(name):
    fields, runs = case(name)
    rename = {symbol: -code for code, symbol in enumerate(fields["alphabet"])}
    model = fields["model"]
    if "event" in model:
        model = {**model, "event": rename[model["event"]]}
    renamed = [[rename.get(symbol) for symbol in run] for run in runs]
    answer = predicted({"model": model, "alphabet": list(rename.values())}, renamed)
    assert answer == pytest.approx(predicted(fields, runs), abs=1e-9)


@every_model
def test_progress_stays_in_range_and_can_cancel(name):
    fields, runs = case(name)
    averaging = "none" if "period" in fields or name in NOT_AVERAGED else "cesaro"
    task = plan(request_for(fields)(sequence=runs[2], averaging=averaging, **fields))
    fractions = []
    task.run(tick=fractions.append)
    assert min(fractions) >= 0
    assert max(fractions) == pytest.approx(1)

    def cancel(_fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        task.run(tick=cancel)
