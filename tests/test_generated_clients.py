"""The OpenAPI document, through the tools that users give it to."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nextsym

BITS = np.random.default_rng(7).integers(0, 2, 700).tolist()
EXACT = {"type": "hmm", "states": 2, "method": "exact"}
TOOLS = Path(sys.executable).parent


def run(*command, cwd):
    environment = os.environ | {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def first_probability(length):
    return pytest.approx(nextsym.predict(BITS[:length], model=EXACT).distribution[0].probability)


def batch_bits():
    batch = nextsym.score_batch(["ab", "bb"], history=["abab", "abab"])
    return pytest.approx([entry.total_bits for entry in batch.results])


@pytest.fixture
def folder(tmp_path, embedded_server):
    (tmp_path / "openapi.json").write_bytes(embedded_server.http.get("/openapi.json").content)
    return tmp_path


def test_a_python_client_submits_polls_cancels_and_reads_errors(
    folder, embedded_server, monkeypatch
):
    options = ["--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    run("openapi-python-client", "generate", "--path", "openapi.json", *options, cwd=folder)
    monkeypatch.syspath_prepend(folder)
    models, predict, get_job, cancel_job = (
        importlib.import_module(f"generated.{name}")
        for name in ("models", "api.work.predict", "api.jobs.get_job", "api.jobs.cancel_job")
    )
    client = sys.modules["generated"].Client(embedded_server.url)

    def submit(length):
        model = models.HmmSpec(type_="hmm", states=2, method=models.HmmSpecMethod.EXACT)
        body = models.PredictRequest(sequence=BITS[:length], model=model)
        return predict.sync(client=client, body=body, wait=0).id

    result = get_job.sync(submit(300), client=client, wait=60).result
    assert isinstance(result, models.Prediction)
    assert result.distribution[0].probability == first_probability(300)
    assert cancel_job.sync(submit(700), client=client).status == "cancelled"
    refused = predict.sync(
        client=client, body=models.PredictRequest(sequence="ab", alphabet=["a", "c"])
    )
    assert isinstance(refused, models.Problem)
    assert refused.field == "sequence[1]"

    # The client sends its own defaults, and they must not contradict a state.
    body = models.PredictRequest(sequence="abab", model=models.IidSpec("iid"), seed=3, keep=True)
    state_id = predict.sync(client=client, body=body).result.state_id
    continued = predict.sync(
        client=client, body=models.PredictRequest(sequence="a", after=state_id)
    )
    assert continued.result.cached_symbols == 4

    score_batch = importlib.import_module("generated.api.work.score_batch")
    body = models.ScoreBatchRequest(sequences=["ab", "bb"], history=["abab", "abab"])
    batch = score_batch.sync(client=client, body=body, wait=60).result
    assert isinstance(batch, models.ScoreBatch)
    assert [entry.total_bits for entry in batch.results] == batch_bits()


def test_typescript_types_do_the_same(folder, embedded_server):
    shutil.copytree(Path(__file__).with_name("typescript"), folder, dirs_exist_ok=True)
    run("npm", "ci", "--prefer-offline", "--ignore-scripts", cwd=folder)
    # Without the flag, fields that have defaults would be required in requests.
    options = ["--output", "schema.ts", "--default-non-nullable", "false"]
    run("npx", "openapi-typescript", "openapi.json", *options, cwd=folder)
    run(
        "npx",
        "tsc",
        "client.ts",
        "--strict",
        "--module",
        "nodenext",
        "--target",
        "es2022",
        cwd=folder,
    )
    found = json.loads(run("node", "client.js", embedded_server.url, json.dumps(BITS), cwd=folder))
    assert found["distribution"][0]["probability"] == first_probability(301)
    assert found["bits"] == batch_bits()
    assert (found["cancelled"], found["field"]) == ("cancelled", "sequence[1]")


def test_schemathesis_finds_no_server_error_and_no_mismatch(cluster, tmp_path):
    server = cluster.server(max_job_seconds=2).ready()
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_headers_conformance,response_schema_conformance"
    )
    options = ["--checks", checks, "--seed", "1", "--max-examples", "40"]
    options += ["--phases", "examples,coverage,fuzzing"]
    run("schemathesis", "run", f"{server.url}/openapi.json", *options, cwd=tmp_path)
    assert len(server.events("request")) > 500
    assert not server.events("job failed")
