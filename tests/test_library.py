"""What the library takes, what it refuses and what its results say."""

import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nextsym
from nextsym import api
from nextsym.inference.planner import plan
from nextsym.schemas.real_requests import RealPredictRequest
from nextsym.schemas.requests import PredictRequest
from tests.answers import in_alphabet_order

LAPLACE = {"type": "markov", "order": 1, "prior": 1}


@pytest.mark.parametrize("module", [api, nextsym.predictor])
def test_the_docstring_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def test_the_library_imports_no_service():
    names = {"fastapi", "redis", "nextsym_worker"}
    check = f"import sys, nextsym; sys.exit(bool({names} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_fields_of_a_result():
    result = nextsym.predict("abaaabbccaabcaba", model=LAPLACE, top_k=2)
    assert [(e.symbol, e.probability) for e in result.distribution] == [
        ("b", pytest.approx(0.5)),
        ("a", pytest.approx(0.4)),
    ]
    assert result.other_probability == pytest.approx(0.1)
    assert result.novel_probability == pytest.approx(1 / 18)
    assert result.entropy_bits == pytest.approx(1.361, abs=1e-3)
    assert (result.alphabet_size, result.method, result.guarantee) == (3, "closed_form", None)


@pytest.mark.parametrize("length", [30, 3_000])
@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        np.array,
        pd.Series,
        bytes,
        lambda values: np.array(values, np.uint8),
        lambda values: list(np.array(values)),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: np.array(values * 2)[: len(values)][::-1][::-1],
    ],
)
def test_containers_agree(convert, length):
    values = np.random.default_rng(0).choice([3, 9, 200], length).tolist()
    assert nextsym.predict(convert(values), model=LAPLACE) == nextsym.predict(values, model=LAPLACE)


def test_long_text_agrees_with_a_list_of_its_characters():
    text = "".join(np.random.default_rng(0).choice([*"aé😀\0"], 1_000).tolist()) + "\0"
    assert nextsym.predict(text, model=LAPLACE) == nextsym.predict(list(text), model=LAPLACE)


@pytest.mark.parametrize("values", [[1, None, 2, 1, 2], ["x", None, "y", "x"]])
def test_pandas_missing_values_are_nulls(values):
    series = pd.Series(values, dtype="Int64" if values[0] == 1 else "string")
    assert nextsym.predict(series, model=LAPLACE) == nextsym.predict(values, model=LAPLACE)


def test_masked_values_are_nulls():
    masked = np.ma.array([1, 2, 9, 1], mask=[0, 0, 1, 0])
    assert nextsym.predict(masked, model=LAPLACE) == nextsym.predict([1, 2, None, 1], model=LAPLACE)


def test_history_may_be_grouped_by_pandas():
    table = pd.DataFrame({"session": [1, 1, 2, 2], "page": list("abba")})
    grouped = table.groupby("session")["page"].agg(list)
    assert nextsym.predict("a", history=grouped) == nextsym.predict("a", history=["ab", "ba"])
    with pytest.raises(nextsym.InvalidRequest, match="history: It is not a list"):
        nextsym.predict("a", history=table)


def test_labels_come_back_as_sent():
    labels = [-5, 2**70, 0]
    assert {e.symbol for e in nextsym.predict(labels, model="iid").distribution} == set(labels)


@pytest.mark.parametrize(("sequence", "labels"), [([0, 0], {0, 1}), ("111", {"0", "1"})])
def test_binary_data_has_both_symbols(sequence, labels):
    assert {e.symbol for e in nextsym.predict(sequence, model="iid").distribution} == labels


def test_a_lone_symbol_gets_an_unnamed_second():
    result = nextsym.predict("aaa", model={"type": "iid", "prior": 1})
    assert [(e.symbol, e.probability) for e in result.distribution] == [("a", pytest.approx(0.8))]
    assert result.other_probability == pytest.approx(0.2)


def test_a_long_list_is_most_likely_first():
    sequence = np.random.default_rng(0).zipf(1.3, 5_000).clip(max=900)
    result = nextsym.predict(sequence, model="iid", top_k=300)
    counts = np.bincount(sequence)
    assert [counts[e.symbol] for e in result.distribution] == sorted(counts, reverse=True)[:300]
    assert sum(
        e.probability for e in result.distribution
    ) + result.other_probability == pytest.approx(1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sequence": []}, "^sequence: It is empty"),
        ({"sequence": [None]}, "^sequence: It is empty"),
        ({"sequence": 5}, "^sequence: It is not a sequence"),
        ({"sequence": [1, "a"]}, r"^sequence\[1\]: Types are mixed"),
        ({"sequence": [1, True]}, r"^sequence\[1\]: It is a boolean"),
        ({"sequence": [1, 2.0]}, r"^sequence\[1\]: It is a float"),
        ({"sequence": np.array([np.nan])}, r"^sequence\[0\]: It is NaN"),
        ({"sequence": [[1]]}, r"^sequence\[0\]: It is a list"),
        ({"history": [[1]]}, r"^sequence\[0\]: Types are mixed"),
        ({"history": "ab"}, "^history: It is not a list"),
        ({"history": [[1], 2]}, r"^history\[1\]: It is not a sequence"),
        ({"alphabet": ["a", "c"]}, r"^sequence\[1\]: 'b' is outside the alphabet"),
        ({"alphabet": "ab", "history": ["", "a" * 300 + "c"]}, r"^history\[1\]\[300\]: 'c'"),
        ({"alphabet": [0, 1]}, "which holds integers"),
        ({"alphabet": ["a"]}, "^alphabet: It has fewer than two"),
        ({"alphabet": ["a", "b", "a"]}, "^alphabet: A symbol is repeated"),
        ({"alphabet": ["a", "b", None]}, r"^alphabet\[2\]"),
        ({"top_k": 0}, "^top_k: Input should be greater"),
        ({"model": "lstm"}, "^model: .*unknown.*markov"),
        ({"model": {"type": "iid", "order": 1}}, "^model.order: This field is unknown"),
        ({"model": {"type": "iid", "prior": 0}}, "^model.prior: .*'adaptive', or it should be"),
        ({"model": {"type": "markov", "order": True}}, "^model.order"),
        ({"model": {"type": "markov", "order": 65}}, "^model.order: .*limit of 64"),
        ({"model": {"type": "hmm", "states": 33}}, "^model.states: .*limit of 32"),
        ({"model": "renewal"}, "^model.event: .*'a' or 'b'"),
        ({"model": "renewal", "sequence": "abc"}, "needs two symbols"),
        ({"model": "known_hmm"}, "^model.start: This field is required"),
        ({"horizon": 2, "averaging": "tail"}, "^averaging"),
        ({"horizon": 10**7}, "^horizon: .*limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(fields, message):
    with pytest.raises(nextsym.RequestError, match=message):
        nextsym.predict(**{"sequence": "ab", **fields})


def test_a_refusal_says_what_would_fit():
    sequence = np.random.default_rng(0).integers(0, 3, 400)
    model = {"type": "hmm", "states": 3, "method": "exact"}
    limits = nextsym.Limits(seconds=0.05)
    with pytest.raises(nextsym.OverLimit, match=r'symbols would fit.*"sampled"') as refusal:
        nextsym.predict(sequence, model=model, limits=limits)
    fits = int(refusal.value.fix.split()[1])
    shorter = nextsym.predict(sequence[: fits - 1], alphabet=range(3), model=model, limits=limits)
    assert shorter.method == "exact"


def test_method_auto_goes_by_the_work():
    sequence = np.random.default_rng(0).integers(0, 2, 1_500).tolist()

    def method(sequence):
        return nextsym.predict(sequence, model={"type": "hmm", "states": 2}).model.method

    assert (method(sequence[:50]), method(sequence)) == ("exact", "sampled")


def test_a_predictor_learns_symbols_that_it_never_saw():
    predictor = nextsym.Predictor("abab", model=LAPLACE)
    assert predictor.update("axxa").unknown_symbols == 2
    assert in_alphabet_order(predictor.predict(), "abx") == pytest.approx([1 / 6, 3 / 6, 2 / 6])
    assert predictor.predict().cached_symbols == 8


def test_a_refused_update_loses_nothing():
    predictor = nextsym.Predictor("abab", alphabet="ab", model=LAPLACE)
    twin = predictor.copy()
    with pytest.raises(nextsym.InvalidRequest, match=r"sequence\[2\]"):
        predictor.update("aax")
    twin.update("bbb")
    assert in_alphabet_order(predictor.predict(), "ab") == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("fields", [{"model": "iid"}, {"seed": 1}, {"alphabet": "abc"}])
def test_a_state_fixes_its_setup(fields):
    state = plan(PredictRequest(sequence="ab", alphabet="ab", model="markov")).run().learned
    plan(PredictRequest(sequence="a", model="markov", seed=0, alphabet="ba"), after=state)
    with pytest.raises(nextsym.InvalidRequest, match="the state fixes"):
        plan(PredictRequest(sequence="a", **fields), after=state)


def test_a_state_fixes_its_kind_of_observation():
    symbols = plan(PredictRequest(sequence="ab", model="iid")).run().learned
    vectors = plan(RealPredictRequest(sequence=[[1, 2]], states=1)).run().learned
    for request, state, message in [
        (RealPredictRequest(sequence=[1.0]), symbols, "^after: The state holds symbols"),
        (PredictRequest(sequence="a"), vectors, "^after: The state holds real values"),
        (RealPredictRequest(sequence=[1.0]), vectors, "not a vector of length 2"),
        (RealPredictRequest(sequence=[], states=2), vectors, "^states: .*the state fixes"),
    ]:
        with pytest.raises(nextsym.InvalidRequest, match=message):
            plan(request, after=state)
