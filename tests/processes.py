"""Real servers, workers and Redis instances on free loopback ports, for tests and benchmarks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import redis

NEXTSYM = str(Path(sys.executable).with_name("nextsym"))
# The first start may have to compile the kernels.
_START_SECONDS = 600


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30, pause=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return value


class Process:
    """A command whose output goes to a file. It can be killed and started again."""

    def __init__(self, command, log, settings=None):
        self.command = command
        self.log = log
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NEXTSYM_")}
        given = {f"NEXTSYM_{name.upper()}": str(value) for name, value in (settings or {}).items()}
        self.environment = inherited | given
        self.start()

    def start(self):
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self.command, env=self.environment, stdout=output, stderr=output
            )
        return self

    def ready(self):
        def is_up():
            assert self.popen.poll() is None, self.log.read_text()
            return self._answers()

        eventually(is_up, _START_SECONDS)
        return self

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def terminate(self):
        self.popen.send_signal(signal.SIGTERM)

    def family(self):
        own = psutil.Process(self.popen.pid)
        return [own, *own.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(member.cpu_times()[:2]) for member in self.family())

    def memory_bytes(self):
        return sum(member.memory_info().rss for member in self.family())

    def events(self, name):
        """The log's records of one event."""
        lines = self.log.read_text().split("\n")[:-1]
        records = (json.loads(line) for line in lines if line.startswith("{"))
        return [record for record in records if record["event"] == name]


class Redis(Process):
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__([*command, "--dir", str(folder), *options], folder / "log")

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class Worker(Process):
    def __init__(self, folder, settings):
        super().__init__([NEXTSYM, "worker"], folder / "log", settings)

    def _answers(self):
        suffix = f":{self.popen.pid}"
        return any(event["worker"].endswith(suffix) for event in self.events("worker ready"))


class Server(Process):
    """`nextsym serve`, with `http`, a client for it."""

    def __init__(self, folder, settings, command=(NEXTSYM, "serve")):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=90, trust_env=False)
        settings = {"data_dir": folder / "data", **settings}
        super().__init__([*command, "--port", str(self.port)], folder / "log", settings)

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200

    def submit(self, request, route="/predict", **options):
        """The id of the job that a request becomes."""
        response = self.http.post(route, json=request, params={"wait": 0}, **options)
        assert response.is_success and response.json()["id"], response.text
        return response.json()["id"]

    def job(self, job_id, wait=0, **options):
        response = self.http.get(f"/jobs/{job_id}", params={"wait": wait}, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def result(self, request, route="/predict", **options):
        """The result of a request, inline or through a job."""
        response = self.http.post(route, json=request, params={"wait": 60}, **options)
        assert response.status_code == 200 and response.json()["result"], response.text
        return response.json()["result"]

    def metric(self, name, **options):
        """The value of a line of /metrics, such as `nextsym_jobs{status="queued"}`."""
        lines = self.http.get("/metrics", **options).text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))


class Cluster:
    """Starts processes without waiting for them, and kills them all at the end.

    Settings are keywords in lower case: `cluster.server(redis_url=queue.url).ready()`.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for process in reversed(self.processes):
            process.kill()
            if isinstance(process, Server):
                process.http.close()

    def redis(self, *options):
        return self._add(Redis, *options).ready()

    def server(self, **settings):
        return self._add(Server, settings)

    def uvicorn(self, *arguments):
        return self._add(Server, {}, [sys.executable, "-m", "uvicorn", *arguments])

    def worker(self, **settings):
        return self._add(Worker, settings)

    def on_redis(self, **settings):
        """A ready server with a `redis` and a `worker` of its own."""
        queue = self.redis()
        settings = {"redis_url": queue.url, **settings}
        server, worker = self.server(**settings), self.worker(**settings)
        server.redis, server.worker = queue, worker.ready()
        return server.ready()

    def _add(self, kind, *arguments):
        folder = self.folder / f"{len(self.processes)}-{kind.__name__.lower()}"
        folder.mkdir()
        self.processes.append(kind(folder, *arguments))
        return self.processes[-1]
