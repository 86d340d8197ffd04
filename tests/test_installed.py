"""The package as users get it: installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx
import pytest

from tests.processes import Process, eventually, free_port

ROOT = Path(__file__).parent.parent
SOURCES = ("nextsym", "worker", "app", "pyproject.toml", "README.md", ".gitignore")


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path):
    """`nextsym` in a new environment, which borrows this one's dependencies."""
    source, environment = tmp_path / "source", tmp_path / "environment"
    source.mkdir()
    run("cp", "-r", *SOURCES, source, cwd=ROOT)
    uv = shutil.which("uv") or ROOT / ".tools/bin/uv"
    if request.param == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=source)
        package = next(tmp_path.glob("*.whl"))
    else:
        author = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
        for step in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
            run("git", *step, cwd=source)
        package = f"git+{source.as_uri()}"
    run(uv, "venv", "--python", sys.executable, environment)
    run(uv, "pip", "install", "--python", environment, "--no-deps", package)
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)
    return environment / "bin/nextsym"


def test_installs_only_its_own_names_and_works_beside_a_users_app(command, tmp_path):
    packages = next(command.parent.parent.glob("lib/*/site-packages"))
    names = {path.parent.name for path in packages.glob("*/__init__.py")}
    assert names == {"nextsym", "nextsym_app", "nextsym_worker"}
    for name in ("app", "worker"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "predict" in run(command, "--help", env=environment)


def test_predicts_compiles_once_and_serves_the_page(command, tmp_path):
    (tmp_path / "days.txt").write_text("dry\nwet\ndry\nwet\ndry\n")
    arguments = [command, "predict", "days.txt", "--model", "iid", "--prior", "1", "--json"]
    first = json.loads(run(*arguments, cwd=tmp_path))
    assert first["distribution"][0] == {"symbol": "dry", "probability": pytest.approx(4 / 7)}
    second = run(*arguments, cwd=tmp_path, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"})
    assert f"data loaded from '{command.parent.parent}" in second
    assert "data saved" not in second

    port = free_port()
    server = Process([command, "serve", "--port", str(port)], tmp_path / "log")
    try:
        eventually(lambda: server.events("listening"))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
            assert "<h1>nextsym</h1>" in http.get("/").text
            assert http.get("/page/main.js").headers["content-type"].startswith("text/javascript")
    finally:
        for process in server.family():
            process.kill()
        server.popen.wait()
