import itertools

import numpy as np
import pytest

import nextsym
from tests.answers import in_alphabet_order

MODEL = {
    "type": "known_hmm",
    "start": [0.5, 0.5],
    "transition": [[0.9, 0.1], [0.2, 0.8]],
    "emission": [[0.8, 0.2], [0.3, 0.7]],
}


def chance_of_a(sequence, model=MODEL):
    return in_alphabet_order(nextsym.predict(sequence, alphabet=["a", "b"], model=model), "a")[0]


def test_hand_worked_cases():
    assert chance_of_a("") == pytest.approx(0.55)
    assert chance_of_a("a") == pytest.approx(36 / 55)
    assert chance_of_a(["a", None]) == pytest.approx(0.648182, abs=1e-6)


def test_the_score_is_the_sum_over_hidden_paths():
    start, transition, emission = (np.array(MODEL[k]) for k in ("start", "transition", "emission"))
    codes = [0, 1, 1, 0, 1, 0, 0]
    total = sum(
        start[path[0]] * transition[path[:-1], path[1:]].prod() * emission[path, codes].prod()
        for path in itertools.product((0, 1), repeat=len(codes))
    )
    score = nextsym.score(codes, alphabet=[0, 1], model=MODEL)
    assert score.total_bits == pytest.approx(-np.log2(total), abs=1e-10)


def test_a_state_comes_back_from_below_the_smallest_float():
    frozen = {**MODEL, "transition": [[1, 0], [0, 1]], "emission": [[0.8, 0.2], [0.2, 0.8]]}
    assert chance_of_a("a" * 600 + "b" * 601, frozen) == pytest.approx(0.32, abs=1e-9)


def test_a_bad_row_is_named_with_its_sum():
    with pytest.raises(nextsym.InvalidRequest, match=r"model.transition\[1\]: It sums to 0.9\."):
        chance_of_a("a", {**MODEL, "transition": [[0.9, 0.1], [0.2, 0.7]]})


@pytest.mark.parametrize("call", [nextsym.predict, nextsym.score])
def test_an_impossible_symbol_is_named_with_its_position(call):
    frozen = {**MODEL, "transition": [[1, 0], [0, 1]], "emission": [[1, 0], [0, 1]]}
    with pytest.raises(nextsym.InvalidRequest, match=r"^sequence\[3\]"):
        call("aaab", history=["bb"], alphabet="ab", model=frozen)
    with pytest.raises(nextsym.InvalidRequest, match=r"^history\[1\]\[1\]"):
        call("a", history=["bb", "ab"], alphabet="ab", model=frozen)
