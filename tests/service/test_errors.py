"""Bad input gets a problem document that names the cause."""

import pytest

from tests.service.requests import EXACT, SHORT, assert_problem, bits

BAD_BODIES = {
    "no body": (b"", "body", "JSON"),
    "broken JSON": (b'{"sequence": "ab', "body", "JSON"),
    "not UTF-8": (b'{"sequence": "\xff"}', "body", "JSON"),
    "half a character": (b'{"sequence": "\\ud800a"}', "body", "JSON"),
    "not an object": (b"[1]", "body", "object"),
    "deep nesting": (b'{"sequence": ' + b"[" * 50_000, "body", "recursion limit"),
    "empty": (b'{"sequence": ""}', "sequence", "empty"),
    "mixed types": (b'{"sequence": [1, "a"]}', "sequence[1]", "mixed"),
    "NaN": (b'{"sequence": [1, NaN]}', "sequence[1]", "NaN"),
    "outside the alphabet": (b'{"sequence": "abc", "alphabet": "ab"}', "sequence[2]", "outside"),
    "unknown field": (b'{"sequence": "ab", "top": 1}', "top", "unknown"),
    "unknown model": (b'{"sequence": "ab", "model": "x"}', "model", "markov"),
}


@pytest.mark.parametrize("name", BAD_BODIES)
def test_a_bad_body_is_explained(embedded_server, name):
    body, field, mentions = BAD_BODIES[name]
    assert_problem(embedded_server.http.post("/predict", content=body), 422, field, mentions)


def test_too_much_work_is_refused_with_what_would_fit(server):
    response = server.http.post("/predict", json={"sequence": bits(20_000, 0), "model": EXACT})
    assert_problem(response, 422, "sequence", "symbols would fit")
    assert response.json()["type"] == "urn:nextsym:over-limit"


def test_a_fault_found_while_a_job_runs_is_its_error(server):
    model = {"type": "known_hmm", "start": [1], "transition": [[1]], "emission": [[1, 0]]}
    request = {"sequence": "ab", "alphabet": "ab", "model": model, "horizon": 100_000}
    job = server.http.post("/predict?wait=60", json=request).json()
    assert (job["status"], job["result"]) == ("failed", None)
    assert (job["error"]["status"], job["error"]["field"]) == (422, "sequence[1]")


@pytest.mark.parametrize("wait", ["61", "-1", "nan", "soon", ""])
def test_a_bad_wait_is_explained(embedded_server, wait):
    response = embedded_server.http.post("/predict", json=SHORT, params={"wait": wait})
    assert_problem(response, 422, "wait")


def test_a_wrong_path_or_method_is_a_problem_too(embedded_server):
    assert_problem(embedded_server.http.get("/predictions"), 404, mentions="/docs")
    assert_problem(embedded_server.http.post("/docs"), 405)
    assert embedded_server.http.put("/jobs/1").headers["allow"] == "GET, HEAD, DELETE"
    response = embedded_server.http.get("/predict")
    assert_problem(response, 405)
    assert response.headers["allow"] == "POST"
