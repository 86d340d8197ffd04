"""The service as a FastAPI application: under uvicorn, mounted, wrapped and behind a prefix."""

import asyncio
import logging
import multiprocessing
import re
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from nextsym_app import Settings, create_app, current_caller, lifespan
from tests.processes import eventually
from tests.service.requests import SHORT, assert_problem, assert_right, long_job, quick_job

LOCAL = "http://localhost"
SITE = "https://site.example"


def check_prefix(http, prefix, stripped=""):
    """Every address handed out has the prefix. A proxy would take off `stripped`."""

    def follow(address, method="GET"):
        assert address.startswith(f"{prefix}/")
        return http.request(method, address.removeprefix(stripped))

    accepted = http.post(f"{prefix}/predict?wait=0".removeprefix(stripped), json=long_job())
    assert accepted.status_code == 202
    assert follow(accepted.headers["location"], "DELETE").json()["status"] == "cancelled"
    addresses = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", follow(f"{prefix}/docs").text)
    assert len(addresses) == 4 and all(follow(address).is_success for address in addresses)
    assert follow(f"{prefix}/openapi.json").json()["servers"] == [{"url": prefix}]
    for address in re.findall(r'(?:src|href)="([^"]+)"', follow(f"{prefix}/").text):
        assert follow(f"{prefix}/{address}").is_success


def test_plain_uvicorn_serves_logs_and_drains(cluster):
    server = cluster.uvicorn("nextsym_app:app").ready()
    for request in (SHORT, quick_job(1)):
        assert_right(server.result(request), request)
    assert eventually(lambda: server.events("request"))[0]["route"] == "/predict"
    engine = max(server.family()[1:], key=lambda child: child.memory_info().rss)
    job_id = server.submit(quick_job(2, 500))
    server.terminate()
    server.popen.wait(30)
    assert {e["job_id"]: e["status"] for e in server.events("job ended")}[job_id] == "succeeded"
    assert not engine.is_running()


def test_the_manuals_example_runs_in_a_package_named_app(cluster, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").touch()
    (tmp_path / "app/main.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    server = cluster.uvicorn("app.main:app", "--app-dir", tmp_path)
    eventually(lambda: "Uvicorn running" in server.log.read_text())
    assert_right(server.result(quick_job(1), "/nextsym/predict"), quick_job(1))
    check_prefix(server.http, "/nextsym")


def test_behind_a_proxy_that_strips_a_prefix(cluster):
    check_prefix(cluster.server(root_path="/a/b").ready().http, "/a/b", stripped="/a/b")


def test_mounted_without_its_lifespan_it_says_what_to_do():
    outer = FastAPI()
    outer.mount("/n", create_app())
    with TestClient(outer, LOCAL) as http:
        assert_problem(http.post("/n/predict", json=SHORT), 500, mentions="nextsym_app.lifespan")


def test_it_leaves_the_outer_applications_things_alone(caplog):
    inner = create_app()

    @asynccontextmanager
    async def outer_lifespan(_app):
        loop = asyncio.get_running_loop()
        loop.set_default_executor = None  # so that calling it fails
        async with lifespan(inner):
            yield

    def process_settings():
        return [*logging.root.handlers], logging.root.level, sys.getswitchinterval()

    outer = FastAPI(lifespan=outer_lifespan)
    outer.mount("/n", inner)
    own_child = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(600,))
    own_child.start()
    caplog.set_level(logging.INFO, "nextsym")
    before, children = process_settings(), {*psutil.Process().children()}
    try:
        with TestClient(outer, LOCAL) as http:
            assert http.post("/n/predict?wait=60", json=quick_job(1)).json()["result"]
            assert process_settings() == before
        assert own_child.is_alive()
        assert {*psutil.Process().children()} == children
    finally:
        own_child.kill()
    assert "'route': '/predict'" in caplog.text


def test_a_process_that_used_it_exits_quietly():
    script = (
        "from fastapi.testclient import TestClient; from nextsym_app import app\n"
        f"with TestClient(app, {LOCAL!r}) as http: http.get('/healthz').raise_for_status()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


@pytest.fixture(scope="module")
def wrapped():
    app = create_app(Settings(cors_origins=SITE))

    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["X-Seen"] = request.url.path
        return response

    with TestClient(app, LOCAL) as http:
        yield http


def test_a_middleware_sees_a_prediction(wrapped):
    response = wrapped.post("/predict", json=SHORT)
    assert response.headers["x-seen"] == "/predict"
    assert_right(response.json()["result"], SHORT)


def test_an_override_names_the_callers(wrapped, monkeypatch):
    async def user(request: Request):
        return request.headers["x-user"]

    monkeypatch.setitem(wrapped.app.dependency_overrides, current_caller, user)
    kept = wrapped.post("/predict", json=SHORT | {"keep": True}, headers={"x-user": "first"})
    step = {"sequence": "a", "after": kept.json()["result"]["state_id"]}
    assert wrapped.post("/predict", json=step, headers={"x-user": "first"}).status_code == 200
    assert_problem(wrapped.post("/predict", json=step, headers={"x-user": "second"}), 410)


def test_a_fault_is_logged_under_the_requests_id_without_its_message(wrapped, monkeypatch, caplog):
    async def broken():
        raise KeyError("private-label")

    monkeypatch.setitem(wrapped.app.dependency_overrides, current_caller, broken)
    response = wrapped.post("/predict", json=SHORT)
    assert_problem(response, 500)
    assert response.headers["x-request-id"] in caplog.text
    assert "KeyError" in caplog.text and "private-label" not in caplog.text


def test_only_listed_sites_get_cors(wrapped):
    listed = {"Origin": SITE, "Sec-Fetch-Site": "cross-site"}
    asked = {"Access-Control-Request-Method": "POST"}
    asked["Access-Control-Request-Headers"] = "authorization, content-type"
    for response in (
        wrapped.options("/predict", headers=listed | asked),
        wrapped.post("/predict", json=SHORT, headers=listed),
    ):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == SITE
    response = wrapped.post("/predict", json=SHORT, headers={"Origin": "https://other.example"})
    assert_problem(response, 403, "Origin")
    assert "access-control-allow-origin" not in response.headers


def test_with_no_keys_it_answers_only_on_loopback():
    """The client calls the application directly, so the address is only a label."""
    outside, key = "http://192.0.2.1", "a-key-that-is-long-enough"
    response = TestClient(create_app(), outside).get("/metrics", headers={"Host": "localhost"})
    assert_problem(response, 403, mentions="NEXTSYM_API_KEYS")
    for settings in (Settings(allow_no_keys=True), Settings(api_keys=key)):
        with TestClient(create_app(settings), outside) as http:
            assert http.get("/metrics", headers={"Authorization": f"Bearer {key}"}).is_success


@pytest.mark.parametrize("path", ["/", "/docs", "/healthz", "/readyz", "/metrics", "/jobs/1"])
def test_head_is_get_without_a_body(embedded_server, path):
    head, get = (embedded_server.http.request(method, path) for method in ("HEAD", "GET"))
    assert (head.status_code, head.content) == (get.status_code, b"")
    assert head.headers["content-type"] == get.headers["content-type"]


def test_a_body_that_stalls_is_a_408_and_frees_its_upload(wrapped, monkeypatch):
    async def stalling():
        yield b" " * 100_000
        await asyncio.Event().wait()

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(wrapped.app)) as http:
            return await http.post(f"{LOCAL}:8000/predict", content=stalling())

    monkeypatch.setattr("nextsym_app.bodies._STALL_SECONDS", 0.05)
    assert_problem(wrapped.portal.call(post), 408, "body")
    assert wrapped.app.state.service.uploads.used == 0
