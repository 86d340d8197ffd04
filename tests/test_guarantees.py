"""No `guarantee` is exceeded: in the worst case by enumeration, and on simulated sources."""

import itertools
import json
import math
import subprocess

import numpy as np
import pytest
from scipy.special import gammaln, xlogy

import nextsym
from nextsym.core.bounds import dirichlet_regret, markov_bound
from nextsym.inference.guarantee import excess_nats
from nextsym.inference.planner import plan
from nextsym.models.counts.markov import markov_model
from nextsym.models.hmm.exact import ExactHmm
from nextsym.models.hmm.priors import row_priors
from nextsym.risk import divergence, measure, named_predictor, named_source
from nextsym.risk.sources import Hmm, Markov, Renewal
from nextsym.schemas.requests import PredictRequest
from tests.answers import in_alphabet_order
from tests.processes import NEXTSYM
from tests.test_sources import probabilities


def strings(size, length):
    return np.array(list(itertools.product(range(size), repeat=length)), np.int32)


def best_fit(counts):
    """The largest log likelihood of rows of counts, which fill the last two axes."""
    totals = counts.sum(axis=-1)
    return xlogy(counts, counts).sum(axis=(-2, -1)) - xlogy(totals, totals).sum(axis=-1)


def tally(rows, columns, shape):
    """For each string, how often each (row, column) pair occurs."""
    counts = np.zeros((len(rows), *shape))
    np.add.at(counts, (np.arange(len(rows))[:, None], rows, columns), 1)
    return counts


@pytest.mark.parametrize("pseudocount", [1e-6, 0.1, 0.5, 1.0, 7.0, 1e4])
@pytest.mark.parametrize(("rows", "outcomes", "symbols"), [(1, 2, 200), (2, 3, 9), (4, 2, 3)])
def test_the_dirichlet_regret_covers_every_table_of_counts(pseudocount, rows, outcomes, symbols):
    cells = itertools.combinations_with_replacement(range(rows * outcomes), symbols)
    counts = np.array([np.bincount(c, minlength=rows * outcomes) for c in cells])
    counts = counts.reshape(-1, rows, outcomes)
    total = outcomes * pseudocount
    evidence = (gammaln(counts + pseudocount) - gammaln(pseudocount)).sum(axis=(1, 2))
    evidence -= (gammaln(counts.sum(axis=2) + total) - gammaln(total)).sum(axis=1)
    bound = dirichlet_regret(symbols, rows, outcomes, pseudocount)
    assert (best_fit(counts) - evidence).max() <= bound + 1e-9


def test_the_dirichlet_regret_is_attained_at_pseudocount_1():
    assert dirichlet_regret(99, 1, 2, 1.0) == pytest.approx(math.log(100), abs=1e-12)


@pytest.mark.parametrize("prior", [0.01, 0.5, 1.0, 5.0, "adaptive"])
@pytest.mark.parametrize(("size", "order", "length"), [(2, 0, 9), (2, 1, 9), (2, 3, 9), (3, 1, 6)])
def test_markov_regret_on_every_string(prior, size, order, length):
    model, codes = markov_model(size, order, prior), strings(size, length)
    windows = np.lib.stride_tricks.sliding_window_view(codes, order + 1, axis=1)
    contexts = windows[..., :-1] @ size ** np.arange(order)
    best = best_fit(tally(contexts, windows[..., -1], (size**order, size)))
    predicted = np.array([model.start().advance(string).sum() for string in codes])
    assert (best - predicted).max() <= model.bound(length).redundancy + 1e-9


@pytest.mark.parametrize("prior", [0.1, 1.0, 4.0, "adaptive"])
@pytest.mark.parametrize(("states", "size", "length"), [(2, 2, 7), (3, 2, 5), (2, 3, 5)])
def test_hmm_regret_on_every_string(prior, states, size, length):
    # No HMM gives a string more than the sum, over paths, of each path's own best fit.
    model = ExactHmm(states, size, row_priors(prior, states, size))
    paths = strings(states, length)
    moves = best_fit(tally(paths[:, :-1], paths[:, 1:], (states, states)))
    for string in strings(size, length):
        best = np.logaddexp.reduce(moves + best_fit(tally(paths, string, (states, size))))
        assert best - model.start().absorb(string) <= model.bound(length).redundancy + 1e-9


def test_a_huge_number_of_contexts_does_not_overflow():
    assert math.isfinite(markov_bound(100, 1_000_000, 64, 1.0).redundancy)


ADD_ONE = {"type": "markov", "prior": 1}
EXACT = {"type": "hmm", "states": 2, "prior": 1, "method": "exact"}
APPROXIMATION = {"type": "hmm", "states": 2, "prior": 1, "method": "markov_approximation"}
HARMONIC = {"type": "renewal", "method": "harmonic"}


def flips(chance):
    return np.array([[1 - chance, chance], [chance, 1 - chance]])


HARD_PROCESSES = {
    "constant": Markov(np.array([[1.0, 0.0]]), np.ones(1)),
    "frozen": Markov(flips(0.0), np.full(2, 0.5)),
    "alternating": Markov(flips(1.0), np.full(2, 0.5)),
    "lazy": Hmm(flips(1 / 7), np.array([[0.0, 1.0], [0.7, 0.3]])),
    "nearly alternating": Hmm(flips(0.98), flips(0.02)),
    "period 4": Renewal(np.array([0.0, 0.0, 0.0, 1.0])),
    "bursts": Renewal(np.array([0.9, *[0.0] * 8, 0.1])),
}
CHAINS = ["constant", "frozen", "alternating"]
HMMS = [*CHAINS, "lazy", "nearly alternating"]
RENEWALS = ["alternating", "period 4", "bursts"]


@pytest.mark.parametrize("averaging", ["none", "tail", "cesaro"])
@pytest.mark.parametrize(
    ("model", "names"),
    [
        ({"type": "iid", "prior": 1}, ["constant"]),
        ({"type": "iid"}, ["constant"]),
        (ADD_ONE, CHAINS),
        ({"type": "markov", "order": 2}, CHAINS),
        (EXACT, HMMS),
        ({"type": "hmm", "method": "exact"}, HMMS),
        (APPROXIMATION, HMMS),
        (HARMONIC, RENEWALS),
        ({"type": "renewal"}, RENEWALS),
        ({"type": "renewal", "method": "nml"}, RENEWALS),
    ],
    ids=str,
)
def test_exact_risk_is_within_the_guarantee(model, names, averaging):
    def answer(string):
        return nextsym.predict(list(string), alphabet=[0, 1], model=model, averaging=averaging)

    def risk(process, length):
        return sum(
            mass
            * divergence(
                process.predict(np.array(string, np.int32)),
                in_alphabet_order(answer(string), [0, 1]),
            )
            for string, mass in probabilities(process, length).items()
        )

    # At this length most bounds say nothing, and results withhold them. They must hold even so.
    task = plan(PredictRequest(sequence=[0] * 6, alphabet=[0, 1], model=model, averaging=averaging))
    bound = excess_nats(task.setup.model.bound(7), 6, averaging)
    if averaging == "none" and model.get("method") in ("nml", "markov_approximation"):
        assert bound is None
        return
    lengths = range(7) if averaging == "none" else [6]
    for name in names:
        nats = np.mean([risk(HARD_PROCESSES[name], length) for length in lengths])
        assert nats <= bound + 1e-9


def test_the_guarantee_for_add_one_is_attained_by_a_constant_source():
    fields = {"alphabet": [0, 1], "model": {"type": "iid", "prior": 1}}
    guarantee = nextsym.predict([0] * 99, **fields).guarantee
    assert guarantee.excess_bits == pytest.approx(
        nextsym.score([0] * 100, **fields).bits_per_symbol
    )


@pytest.mark.parametrize("averaging", ["tail", "cesaro"])
@pytest.mark.parametrize(
    ("model", "size", "length", "sources"),
    [
        ({"type": "iid", "prior": 0.5}, 20, 500, ["iid:symbols=20"]),
        (ADD_ONE, 3, 1000, ["markov:symbols=3", "markov:symbols=3,gap=0.001", "lazy"]),
        ({"type": "markov", "order": 3}, 2, 1000, ["markov:order=3", "markov:order=3,gap=0.01"]),
        (EXACT, 2, 60, ["hmm", "symmetric_hmm:switch=0.02", "lazy_binary"]),
        (APPROXIMATION | {"states": 32}, 2, 2000, ["hmm:states=8", "parity:bits=3,keys=1"]),
        (HARMONIC, 2, 2000, ["hard_renewal", "renewal:shape=heavy_tailed", "renewal:mean=900"]),
        ({"type": "renewal"}, 2, 2000, ["hard_renewal:scale=4", "renewal:shape=near_periodic"]),
    ],
    ids=str,
)
def test_simulated_risk_is_within_the_guarantee(model, size, length, sources, averaging):
    fields = {"alphabet": list(range(size)), "model": model, "averaging": averaging}
    bound = plan(PredictRequest(sequence=[0] * length, **fields)).setup.model.bound(length + 1)
    settings = ",".join(f"{key}={value}" for key, value in model.items() if key != "type")
    predictor = named_predictor(f"{model['type']}:{settings},averaging={averaging}")
    named = {source: named_source(source) for source in sources}
    for risk in measure(named, {"it": predictor}, [length], trials=80):
        assert 0 < risk.high_bits <= excess_nats(bound, length, averaging) / math.log(2)


@pytest.mark.parametrize(
    "fields",
    [
        {"alphabet": None},
        {"history": [[1, 0]]},
        {"sequence": [0, None, 1] * 20},
        {"stationary": False},
        {"model": {"type": "hmm", "states": 2}},
        {"model": {"type": "markov", "order": 8, "prior": 1}, "averaging": "cesaro"},
        {"model": {"type": "hmm", "states": 2, "method": "sampled"}},
        {"model": "context", "averaging": "cesaro"},
        {"model": "auto", "alphabet": list(range(100)), "averaging": "cesaro"},
    ],
    ids=lambda fields: str(fields)[:40],
)
def test_nothing_is_promised_where_nothing_is_proved(fields):
    request = {"sequence": [0, 1, 1] * 20, "alphabet": [0, 1], "model": ADD_ONE}
    assert nextsym.predict(**request).guarantee is not None
    assert nextsym.predict(**request | fields).guarantee is None


def test_event_dates_get_no_guarantee():
    flags = ["--column", "opened", "--end", "2026-12-31", "--model", "renewal", "--json"]
    printed = subprocess.check_output([NEXTSYM, "predict", "examples/incidents.csv", *flags])
    assert json.loads(printed)["guarantee"] is None
