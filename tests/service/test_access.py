"""Keys, the loopback rule, requests from other sites, and what the logs hold."""

import json
import logging

import pytest

from nextsym_app.access import check_listening
from nextsym_worker.logs import JsonLines
from nextsym_worker.settings import Settings
from tests.processes import eventually
from tests.service.requests import SHORT, assert_problem, long_job, quick_job

KEYS = ["first-key-0123456789", "second-key-0123456789"]
FIRST, SECOND = ({"headers": {"Authorization": f"Bearer {key}"}} for key in KEYS)


@pytest.fixture(scope="module", params=["embedded", "redis"])
def keyed(request, module_cluster):
    settings = {"api_keys": ", ".join(KEYS), "max_queued_jobs_per_key": 2, "max_queued_jobs": 3}
    if request.param == "redis":
        return module_cluster.on_redis(**settings)
    return module_cluster.server(**settings).ready()


def test_work_jobs_and_metrics_need_a_key(keyed):
    for header in (None, "Bearer wrong", f"Basic {KEYS[0]}", f"Bearer {KEYS[0]}x", "Bearer"):
        headers = {"Authorization": header} if header else {}
        for method, path in (("POST", "/predict"), ("GET", "/jobs/1"), ("GET", "/metrics")):
            response = keyed.http.request(method, path, json=SHORT, headers=headers)
            assert_problem(response, 401, "Authorization")
            assert response.headers["www-authenticate"] == "Bearer"
    for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
        assert keyed.http.get(path).status_code == 200


def test_each_key_has_its_own_jobs_cache_and_states(keyed):
    request = quick_job(1)
    finished, running = keyed.submit(request, **FIRST), keyed.submit(long_job(), **FIRST)
    assert keyed.job(finished, 60, **FIRST)["status"] == "succeeded"
    for job_id in (finished, running):
        for method in ("GET", "DELETE"):
            assert_problem(keyed.http.request(method, f"/jobs/{job_id}", **SECOND), 404)
    assert keyed.job(running, **FIRST)["status"] in ("queued", "running")
    keyed.http.delete(f"/jobs/{running}", **FIRST)
    assert keyed.result(request, **SECOND)["cached_symbols"] == 0
    step = {"sequence": "a", "after": keyed.result(SHORT | {"keep": True}, **FIRST)["state_id"]}
    assert_problem(keyed.http.post("/predict", json=step, **SECOND), 410)
    assert keyed.result(step, **FIRST)["cached_symbols"] == 16


def test_one_key_cannot_fill_the_queue(keyed):
    jobs = [(keyed.submit(long_job(seed), **FIRST), FIRST) for seed in range(2)]
    response = keyed.http.post("/predict", json=long_job(), **FIRST)
    assert_problem(response, 429, mentions="NEXTSYM_MAX_QUEUED_JOBS_PER_KEY")
    jobs.append((keyed.submit(long_job(), **SECOND), SECOND))
    response = keyed.http.post("/predict", json=long_job(), **SECOND)
    assert_problem(response, 429, mentions="NEXTSYM_MAX_QUEUED_JOBS)")
    for job_id, key in jobs:
        keyed.http.delete(f"/jobs/{job_id}", **key)
    assert keyed.result(quick_job(2), **FIRST)


def test_logs_hold_ids_but_no_data_or_keys(keyed):
    secret = "private-label"
    request = quick_job(3)
    request["sequence"] = [secret + bit for bit in request["sequence"]]
    response = keyed.http.post("/predict?wait=60", json=request, **FIRST)
    keyed.http.post("/predict", json={"sequence": [secret], "alphabet": "ab"}, **FIRST)
    keyed.http.get(f"/jobs/{secret}?key={KEYS[0]}", **FIRST)
    eventually(lambda: [event["status"] for event in keyed.events("request")[-1:]] == [404])
    runs_jobs = getattr(keyed, "worker", keyed)
    request_id, job_id = response.headers["x-request-id"], response.json()["id"]
    assert (request_id, job_id) in [(e["request_id"], e["job_id"]) for e in keyed.events("request")]
    assert job_id in [event["job_id"] for event in runs_jobs.events("job started")]
    for line in (keyed.log.read_text() + runs_jobs.log.read_text()).splitlines():
        assert json.loads(line)["time"]
        assert not any(text in line for text in (secret, *KEYS))


def test_a_logged_exception_does_not_quote_its_message():
    error = KeyError("private-label")
    record = logging.makeLogRecord({"levelno": logging.ERROR, "exc_info": (KeyError, error, None)})
    line = JsonLines().format(record)
    assert "KeyError" in line and "private" not in line


@pytest.mark.parametrize(
    ("field", "headers"),
    [
        ("Origin", {"Origin": "https://other.example"}),
        ("Origin", {"Origin": "http://127.0.0.1:1"}),
        ("Origin", {"Origin": "null"}),
        ("Origin", {"Host": "localhost", "Origin": "http://localhost:81"}),
        (
            "Origin",
            {"Host": "localhost", "Origin": "http://localhost:81", "Sec-Fetch-Site": "same-site"},
        ),
        ("Origin", {"Sec-Fetch-Site": "cross-site"}),
        ("Host", {"Host": "other.example", "Origin": "http://other.example"}),
        ("Host", {"Host": "127.0.0.1.other.example"}),
    ],
)
def test_another_site_can_neither_submit_nor_read(embedded_server, field, headers):
    for method, path in (("POST", "/predict"), ("GET", "/jobs/1"), ("GET", "/metrics")):
        response = embedded_server.http.request(method, path, json=SHORT, headers=headers)
        assert_problem(response, 403, field)
        assert "access-control-allow-origin" not in response.headers


def test_the_own_page_and_plain_curl_are_let_in(embedded_server):
    own_page = {"Origin": embedded_server.url, "Sec-Fetch-Site": "same-origin"}
    curl = {"Content-Type": "application/x-www-form-urlencoded"}
    proxied = own_page | {"Host": "127.0.0.1"}  # the proxy dropped the port
    for headers in (own_page, proxied, curl, {"Host": "LocalHost:80"}, {"Host": "[::1]:80"}):
        response = embedded_server.http.post("/predict", content=json.dumps(SHORT), headers=headers)
        assert response.status_code == 200


def test_listening_beyond_loopback_takes_keys_or_a_setting():
    for host in ("127.0.0.1", "::1", "localhost"):
        check_listening(host, Settings())
    for host in ("0.0.0.0", "::", "", "service.example"):
        with pytest.raises(SystemExit, match="NEXTSYM_API_KEYS"):
            check_listening(host, Settings())
        check_listening(host, Settings(allow_no_keys=True))
        check_listening(host, Settings(api_keys=KEYS[0]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEYS", "short-secret"),
        ("API_KEYS", ","),
        ("CORS_ORIGINS", "*"),
        ("CORS_ORIGINS", "https://secret.example/"),
        ("ROOT_PATH", "secret"),
        ("REDIS_URL", "secret"),
        ("CACHE_URL", "redis://user:secret"),
        ("STATE_BYTES", "secret"),
    ],
)
def test_a_bad_setting_is_named_but_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"NEXTSYM_{name}", value)
    with pytest.raises(SystemExit, match=f"NEXTSYM_{name}") as stop:
        Settings.from_environment()
    assert "secret" not in str(stop.value)
