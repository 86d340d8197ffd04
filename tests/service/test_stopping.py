"""Processes that die or are told to stop while they run jobs."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.processes import eventually
from tests.service.requests import assert_problem, assert_right, long_job, quick_job


def attempts(process, job_id):
    return [
        event["attempt"] for event in process.events("job started") if event["job_id"] == job_id
    ]


def test_a_job_that_always_kills_its_worker_fails_and_one_handed_back_does_not(cluster):
    settings = {"redis_url": cluster.redis().url, "lease_seconds": 1, "shutdown_seconds": 1}
    server, worker = cluster.server(**settings), cluster.worker(**settings)
    job_id = server.ready().submit(long_job())
    eventually(lambda: attempts(worker.ready(), job_id))
    worker.terminate()
    spare = cluster.worker(**settings)
    assert worker.popen.wait(30) == 0
    assert worker.events("job handed back")[0]["job_id"] == job_id
    for attempt in (1, 2, 3):
        worker = spare
        assert eventually(lambda w=worker: attempts(w.ready(), job_id)) == [attempt]
        spare = cluster.worker(**settings | {"shutdown_seconds": 25})
        worker.kill()
    job = server.job(job_id, wait=60)
    assert job["status"] == "failed" and "died 3 times" in job["error"]["cause"]

    request = quick_job(1, 600)
    job_id = server.submit(request)
    eventually(lambda: attempts(spare, job_id), pause=0.002)
    spare.terminate()
    assert spare.popen.wait(30) == 0
    assert server.job(job_id)["status"] == "succeeded"


def test_embedded_jobs_survive_their_engine_and_get_time_at_shutdown(cluster):
    server = cluster.server(shutdown_seconds=4).ready()

    def engine():
        return max(server.family()[1:], key=lambda child: child.memory_info().rss)

    endless = server.submit(long_job())
    eventually(lambda: server.job(endless)["progress"])
    engine().kill()
    eventually(lambda: attempts(server, endless) == [1, 2] and server.job(endless)["progress"], 600)

    request, child = quick_job(1, 320), engine()
    brief = server.submit(request)
    with ThreadPoolExecutor(2) as threads:
        polls = [threads.submit(server.job, job_id, 60) for job_id in (brief, endless)]
        server.terminate()
        child.send_signal(signal.SIGTERM)
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        assert_problem(server.http.post("/predict", json=long_job(1)), 503, mentions="shutting")
    assert_right(polls[0].result()["result"], request)
    assert polls[1].result()["error"]["status"] == 503
    server.popen.wait(30)
    assert not child.is_running()


def test_a_killed_server_leaves_no_process_behind(cluster):
    server = cluster.server()
    eventually(lambda: len(server.family()) > 2, 600)
    children = server.family()[1:]
    server.kill()

    def is_gone(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, children)))
