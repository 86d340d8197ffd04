"""Requests of known weight, and checks that the service's tests share."""

import numpy as np
import pytest

import nextsym

EXACT = {"type": "hmm", "states": 2, "prior": 1, "method": "exact"}
SHORT = {"sequence": "abaaabbccaabcaba", "model": {"type": "markov", "order": 1, "prior": 1}}


def bits(length, seed):
    return "".join(map(str, np.random.default_rng(seed).integers(0, 2, length)))


def quick_job(seed, length=380):
    """Too much to do inline, but done in a fraction of a second."""
    return {"sequence": bits(length, seed), "model": EXACT}


def long_job(seed=0):
    """A minute or so in little memory, much of it in Python."""
    return {"sequence": bits(40, seed), "model": "markov", "horizon": 400, "rollouts": 10_000}


def probabilities(result):
    return {entry["symbol"]: entry["probability"] for entry in result["distribution"]}


def assert_right(result, request):
    """The result is the one that the library gives with no cache and no service."""
    expected = nextsym.predict(**request).model_dump()
    assert probabilities(result) == pytest.approx(probabilities(expected), abs=1e-9)


def assert_problem(response, status, field=None, mentions=""):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status and problem["cause"] and problem["fix"]
    assert field is None or problem["field"] == field
    assert mentions in problem["detail"]
    assert ("retry-after" in response.headers) == (status in (429, 503))
