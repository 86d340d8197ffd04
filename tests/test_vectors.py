"""Requests with known right answers, through the library."""

import pytest

import nextsym
from tests.answers import VECTORS, in_alphabet_order


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["request"]["model"]["type"])
def test_matches_the_known_answer(vector):
    result = nextsym.predict(**vector["request"])
    probabilities = in_alphabet_order(result, vector["request"]["alphabet"])
    assert probabilities == pytest.approx(vector["expected"], abs=1e-9)
