"""The recorded requests get the recorded answers, from the library and over HTTP.

Results may gain fields. With RECORDED_STRICT=1, sampled answers too must agree to 1e-9, which
holds on the type of CPU that recorded them: an AMD EPYC with AVX-512.
"""

import os

import pytest

import nextsym
from tests.recorded import CASES, DRAWS, field_of, leaves, over_http

STRICT = os.environ.get("RECORDED_STRICT") == "1"
# The furthest of 16 seeds is some two standard deviations away. Five times that allows for heavy
# tails, and the floor for a part of a mixture that has little weight and moves seldom but far.
SPREADS_ALLOWED, LEAST_SPREAD = 5, 0.003
# One wide draw can multiply a forecast's deviation, so its quantiles stand for its width.
STRICT_ONLY = DRAWS | {"standard_deviation"}

each_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


def assert_agrees(answer, case, ignored=()):
    strict = STRICT or "spread" not in case
    expected = leaves(case.get("result") or case["refusal"], ranked=strict)
    found = leaves(answer, ranked=strict)
    for path, value in expected.items():
        if path[0] in ignored:
            continue
        if path[0] == "state_id":
            assert bool(found[path]) == bool(value)
        elif path[0] in STRICT_ONLY and not strict:
            assert answer[path[0]]
        elif isinstance(value, float):
            spread = None if strict else case["spread"].get(field_of(path))
            allowed = SPREADS_ALLOWED * max(spread, LEAST_SPREAD) if spread else 0
            assert found[path] == pytest.approx(value, rel=1e-9, abs=1e-9 + allowed), path
        else:
            assert (found[path], type(found[path])) == (value, type(value)), path


def fields_of(case, *names):
    return {name: value for name, value in case["request"].items() if name in names}


def predictor_after(case):
    if "after" not in case["request"]:
        fields = fields_of(case, "sequence", "history", "alphabet", "model", "seed")
        return nextsym.Predictor(**fields)
    predictor = predictor_after(CASES[case["request"]["after"]])
    predictor.update(**fields_of(case, "sequence", "new_run"))
    return predictor


def through_library(case):
    request = dict(case["request"])
    if request.pop("keep", False):
        predictor_after(case)  # which is the library's way to keep, and may be refused
    if "after" not in request:
        return getattr(nextsym, case["call"])(**request)
    predictor = predictor_after(CASES[request.pop("after")])
    return getattr(predictor, "update" if case["call"] == "score" else case["call"])(**request)


@pytest.mark.parametrize("name", [name for name in CASES if name != "refused/new-run-alone"])
def test_the_library_answers_as_recorded(name):
    """The calls with no state have no `new_run` to refuse."""
    case = CASES[name]
    if "result" in case:
        answer = through_library(case).model_dump(mode="json")
        assert_agrees(answer, case, ignored={"state_id"})
    else:
        over_limit = case["refusal"]["type"].endswith("over-limit")
        with pytest.raises(nextsym.OverLimit if over_limit else nextsym.InvalidRequest) as raised:
            through_library(case)
        answer = vars(raised.value) | {"detail": str(raised.value)}
        assert_agrees(answer, case, ignored={"type", "title", "status"})


@each_case
def test_the_service_answers_as_recorded(case, embedded_server):
    # Without `after`, what is cached depends on what this server has been asked before.
    ignored = () if "after" in case["request"] else {"cached_symbols"}
    assert_agrees(over_http(embedded_server.http, case), case, ignored)
