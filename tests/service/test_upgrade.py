"""What release 0.1.0 (ef8b7a0) left in Redis still opens and runs.

stored/format-1.dump is the untouched output of SAVE on a Redis 7.0 that the release's own API and
workers used. One job succeeded, one failed at its timeout, one was running when its worker was
killed, one was cancelled, and two were then queued. stored/format-1.json has the last envelope that
the release showed for each, and the requests of the unfinished ones. NEXTSYM_RESULT_SECONDS was a
hundred years, since Redis drops expired keys as it loads a dump.
"""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

import nextsym
from nextsym_worker.jobs.job import Job
from nextsym_worker.problems import Refusal
from tests.processes import eventually
from tests.service.requests import assert_right, long_job

STORED = Path(__file__).with_name("stored")
JOBS = json.loads((STORED / "format-1.json").read_text())
IDS = {name: job["envelope"]["id"] for name, job in JOBS.items()}
CENTURY = 100 * 365 * 86_400


def restored(cluster):
    """A Redis that has loaded the dump, and settings for it."""
    queue = cluster.redis("--dbfilename", "format-1.dump", "--dir", str(STORED))
    return queue, {"redis_url": queue.url, "result_seconds": CENTURY, "job_threads": 1}


def test_results_open_and_unfinished_jobs_run(cluster):
    queue, settings = restored(cluster)
    server, worker = cluster.server(**settings), cluster.worker(**settings)
    server.ready()
    for status in ("succeeded", "failed", "cancelled"):
        assert JOBS[status]["envelope"]["status"] == status
        assert server.job(IDS[status]) == JOBS[status]["envelope"]
    worker.ready()
    results = {name: server.job(IDS[name], wait=60)["result"] for name in JOBS}
    for name in ("running", "queued"):
        assert_right(results[name], JOBS[name]["request"])
    expected = nextsym.predict_real(**JOBS["queued_real"]["request"])
    assert results["queued_real"]["mean"] == pytest.approx(expected.mean)
    assert server.metric("nextsym_queued_bytes") == 0
    assert server.metric('nextsym_jobs{status="queued"}') == 0
    assert not queue.client.keys("nextsym:jobs:*:*") + queue.client.keys("saq:job:*")


def test_a_running_worker_takes_jobs_that_an_old_api_adds_later(cluster):
    old, _ = restored(cluster)
    server = cluster.on_redis()
    stored = {key: old.client.dump(key) for key in old.client.keys("nextsym:jobs:*")}
    together = server.redis.client.pipeline()
    for key, value in stored.items():
        together.restore(key, 0, value, replace=True)
    together.execute()
    assert server.http.delete(f"/jobs/{IDS['running']}").json()["status"] == "cancelled"
    assert_right(server.job(IDS["queued"], wait=60)["result"], JOBS["queued"]["request"])
    eventually(lambda: not server.redis.client.keys("nextsym:jobs:*:*"))


def test_jobs_that_an_old_api_cancels_leave_nothing_behind(cluster):
    """It deletes a job's record and body, and knows nothing of its entry in a stream."""
    server = cluster.on_redis(job_threads=1, lease_seconds=600)
    running, queued = server.submit(long_job(0)), server.submit(long_job(1))
    eventually(lambda: server.job(running)["progress"])
    for job_id in (queued, running):
        assert server.redis.client.delete(*server.redis.client.keys(f"*:{job_id}")) == 2
    eventually(lambda: not server.redis.client.keys("nextsym:jobs:*:*"))


def test_a_job_from_a_later_version_is_refused():
    stored = asdict(Job("0", "predict", "", "short", 1, 1)) | {"version": 3, "new": 0}
    with pytest.raises(Refusal, match="format 3"):
        Job.load(json.dumps(stored)).check_version()
