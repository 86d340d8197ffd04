"""Named models, through clients that are generated from the OpenAPI document."""

import importlib
import json
import shutil
from pathlib import Path

import pytest

import nextsym
from tests.service.requests import assert_right
from tests.test_generated_clients import run

EVERYTHING = {"sequence": "abaabba", "model": "markov"}


@pytest.fixture
def folder(tmp_path, embedded_server):
    (tmp_path / "openapi.json").write_bytes(embedded_server.http.get("/openapi.json").content)
    return tmp_path


def test_python(folder, embedded_server, monkeypatch):
    options = ["--meta", "none", "--output-path", "named_client", "--fail-on-warning"]
    run("openapi-python-client", "generate", "--path", "openapi.json", *options, cwd=folder)
    monkeypatch.syspath_prepend(folder)
    models = importlib.import_module("named_client.models")
    client = importlib.import_module("named_client").Client(embedded_server.url)

    def call(operation, *arguments, tag="models", **keywords):
        module = importlib.import_module(f"named_client.api.{tag}.{operation}")
        return module.sync_detailed(*arguments, client=client, **keywords).parsed

    body = models.CreateModelRequest(sequence="abaab", model=models.MarkovSpec("markov"))
    assert isinstance(call("create_model", "python", body=body, wait=60).result, models.NamedModel)
    for _ in range(2):
        body = models.UpdateModelRequest(sequence="ba")
        assert call("update_model", "python", body=body, idempotency_key="1").result.revision == 2
    assert call("get_model", "python").observations == 7
    file = call("download_model", "python")
    (folder / "model").write_bytes(file.payload.getvalue())
    assert_right(nextsym.load(folder / "model").predict().model_dump(), EVERYTHING)
    assert call("upload_model", "python-copy", body=file, wait=60).result.revision == 1
    call("delete_model", "python")
    assert isinstance(call("get_model", "python"), models.Problem)
    assert "python-copy" in [model.name for model in call("list_models").models]
    body = models.PredictRequest(sequence="", using="python-copy")
    assert_right(call("predict", tag="work", body=body).result.to_dict(), EVERYTHING)

    body = models.CreateRealModelRequest(sequence=[1.5, 2.5], states=1)
    call("create_real_model", "python-real", body=body, wait=60)
    body = models.UpdateRealModelRequest(sequence=[2.0])
    assert call("update_real_model", "python-real", body=body, wait=60).result.revision == 2


def test_typescript(folder, embedded_server):
    shutil.copytree(Path(__file__).with_name("typescript"), folder, dirs_exist_ok=True)
    run("npm", "ci", "--prefer-offline", "--ignore-scripts", cwd=folder)
    options = ["--output", "schema.ts", "--default-non-nullable", "false"]
    run("npx", "openapi-typescript", "openapi.json", *options, cwd=folder)
    options = ["--strict", "--module", "nodenext", "--target", "es2022"]
    run("npx", "tsc", "models.ts", *options, cwd=folder)
    found = json.loads(run("node", "models.js", embedded_server.url, cwd=folder))
    assert found["revision"] == 2
    assert "typescript-copy" in found["names"] and "typescript" not in found["names"]
    assert_right(found, EVERYTHING)
