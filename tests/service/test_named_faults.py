"""Named models through kill -9, through jobs that run twice, and from earlier releases' stores."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import httpx
import pytest

import nextsym
from nextsym.io import files
from nextsym.limits import DEFAULT_LIMITS
from nextsym_worker.engine import Engine
from nextsym_worker.jobs.job import Job
from nextsym_worker.jobs.redis_queue import RedisQueue
from nextsym_worker.named.receipts import target_of
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores
from nextsym_worker.submission import Estimate, Stopped, Submission
from tests.processes import eventually
from tests.service.requests import assert_right
from tests.service.test_named_models import ask, create, update

STORED = Path(__file__).with_name("stored")


def updates_through(servers, count, faults):
    """Each update is a run that spells its number, sent until it is acknowledged."""
    revisions = {}

    def send(number):
        def is_acknowledged():
            with suppress(httpx.TransportError):
                answer = servers[number % 10 == 0].http.post(
                    "/models/m/updates?wait=5",
                    json={"history": [f"{number:04}"]},
                    headers={"Idempotency-Key": str(number)},
                )
                if result := answer.json().get("result"):
                    revisions[number] = result["revision"]
            return number in revisions

        eventually(is_acknowledged, 120, pause=0.1)

    create(servers[0], "m", history=[], model="context", ends=False)
    with ThreadPoolExecutor(16) as pool:
        sent = pool.map(send, range(count))
        for place, process in enumerate(faults, 1):
            due = count * place // (len(faults) + 1)
            eventually(lambda due=due: len(revisions) >= due, 120, pause=0.002)
            process.kill()
            process.start()
        list(sent)
    assert sorted(revisions.values()) == list(range(2, count + 2))
    runs = [f"{number:04}" for number in sorted(revisions, key=revisions.get)]
    file = servers[0].http.get("/models/m/file").content
    data = files.read(BytesIO(file), "download", DEFAULT_LIMITS).data
    assert "".join(data.labels[c] if c >= 0 else " " for c in data.stream).split() == runs
    for server in servers:
        cold = {"history": runs, "sequence": "0", "model": "context", "ends": False}
        assert_right(ask(server, "m", sequence="0"), cold)


def test_updates_through_the_deaths_of_the_api_a_worker_and_redis(cluster):
    queue = cluster.redis("--appendonly", "yes", "--appendfsync", "always")
    settings = {"redis_url": queue.url, "lease_seconds": 1}
    # The second makes a job of every update.
    servers = [cluster.server(**settings), cluster.server(**settings, inline_seconds=0)]
    worker = cluster.worker(**settings)
    for process in (*servers, worker):
        process.ready()
    updates_through(servers, 1000, [servers[0], worker, queue])


def test_updates_through_the_death_of_the_embedded_service(cluster):
    server = cluster.server().ready()
    updates_through([server, server], 1000, [server])


@pytest.mark.parametrize("key", [None, "k"])
def test_a_job_that_made_its_change_neither_repeats_it_nor_is_cancelled(cluster, key):
    """As when its worker died between the change and the job's ending."""
    settings = Settings(redis_url=cluster.redis().url)
    stores = Stores.open(settings)
    engine = Engine(settings, stores, runs_jobs=True)

    def job(kind, text, key=None):
        body = json.dumps({"sequence": text}).encode()
        submission = Submission(kind, "", body, target_of(kind, "", "m", key, body))
        return Job.of(submission, Estimate(1, 1), settings), submission

    async def cancelled(job, submission):
        queue = RedisQueue(settings, stores)
        await queue.submit(job, submission.body)
        view = await queue.cancel("", job.id)
        await queue.close()
        return json.loads(view.envelope)

    made = [job("create_model", "ab"), job("update_model", "a", key)]
    first = [engine.run(each.id, submission) for each, submission in made]
    assert [engine.run(each.id, submission) for each, submission in made] == first
    ended = asyncio.run(cancelled(*made[1]))
    assert (ended["status"], ended["result"]["revision"]) == ("succeeded", 2)

    late, submission = job("update_model", "b", key and "another")
    assert asyncio.run(cancelled(late, submission))["status"] == "cancelled"
    with pytest.raises(Stopped):
        engine.run(late.id, submission)
    assert json.loads(stores.models.head("", "m"))["observations"] == 3
    stores.close()


@pytest.mark.parametrize("mode", ["embedded", "redis"])
def test_stores_of_format_1_open(cluster, tmp_path, mode):
    """These files are never made again: every later release must open them."""
    if mode == "embedded":
        shutil.copy(STORED / "models-1.sqlite", tmp_path / "models.sqlite")
        server = cluster.server(data_dir=tmp_path).ready()
    else:
        shutil.copy(STORED / "models-1.dump", tmp_path / "dump.rdb")
        queue = cluster.redis("--dir", str(tmp_path))
        server = cluster.server(redis_url=queue.url, inline_seconds=5).ready()
    listed = server.http.get("/models").json()["models"]
    assert [(model["name"], model["revision"]) for model in listed] == [
        ("levels", 2),
        ("visits", 3),
    ]
    assert update(server, "visits", sequence=["cart"])["revision"] == 4
    history = [["home", "cart", "paid"], ["home", "help"]]
    cold = {"history": history, "sequence": ["home", "cart"], "model": "context"}
    assert_right(ask(server, "visits"), cold)
    answer = server.result({"using": "levels", "sequence": []}, "/predict/real")
    expected = nextsym.predict_real([80, 71, 57, 80, None, 77], states=2).mean
    assert answer["mean"] == pytest.approx(expected, abs=1e-9)
