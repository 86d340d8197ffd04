"""Saved and named models: python -m benchmarks.saved_models [PART...]"""

import statistics
import time

import numpy as np

import nextsym
from benchmarks.harness import print_table, seconds
from benchmarks.service import run_parts
from benchmarks.states import Client, click_sessions, largest_difference, losses

SYMBOLS, SESSIONS, STEPS, UPDATES = 1_000_000, 50_000, 2000, 5000


def loading(cluster, targets):
    stream, path = losses(SYMBOLS, np.random.default_rng(0)), cluster.folder / "model"
    nextsym.Predictor(stream[:5000])  # loads the kernels
    began = time.perf_counter()
    predictor = nextsym.Predictor(stream)
    learning = time.perf_counter() - began
    predictor.save(path, arrays=False)
    small = path.stat().st_size
    predictor.save(path)
    load = seconds(lambda: nextsym.load(path).predict())
    assert nextsym.load(path).predict() == predictor.predict()
    header = ("learning, s", "loading, s", "file, MB", "with no arrays, MB")
    print_table(header, [(learning, load, path.stat().st_size / 1e6, small / 1e6)])
    targets.at_most("loading a million symbols over learning them", load / learning, 0.2)


def modes(cluster):
    queue = cluster.redis("--appendonly", "yes", "--appendfsync", "always")
    cluster.worker(redis_url=queue.url).ready()
    return {
        "embedded": cluster.server().ready(),
        "Redis": cluster.server(redis_url=queue.url).ready(),
    }


def create(server, name, fields):
    assert server.http.put(f"/models/{name}?wait=60", json=fields).json()["result"]


def steps(cluster, targets):
    clicks = list(click_sessions(SESSIONS + STEPS, np.random.default_rng(0)))
    learn, rows = {"history": clicks[:SESSIONS], "model": "context"}, []
    for mode, server in modes(cluster).items():
        client = Client(server)
        create(server, "clicks", learn)
        state_id = client.timed(learn | {"keep": True})[1]["result"]["state_id"]
        kept, named = [], []
        for session in clicks[SESSIONS:]:
            step = {"sequence": session[:5], "new_run": True, "top_k": 5}
            kept.append(client.timed(step | {"after": state_id}))
            named.append(client.timed(step | {"using": "clicks"}))
        assert largest_difference(named[-1][1]["result"], kept[-1][1]["result"]) < 1e-9
        times = [1e3 * statistics.median(took for took, _ in series) for series in (kept, named)]
        rows.append((mode, *times))
        targets.at_most(
            f"step from a named model over a kept one, {mode}", times[1] / times[0], 1.5
        )
    print_table(("mode", "top-5 step from a kept state, ms", "from a named model, ms"), rows)


def updates(cluster, targets):
    stream, rows = losses(UPDATES, np.random.default_rng(1)), []
    learn = {"sequence": [], "alphabet": [0, 1]}
    for mode, server in modes(cluster).items():
        client = Client(server)
        create(server, "losses", learn)
        state_id, kept, named = (
            client.timed(learn | {"keep": True})[1]["result"]["state_id"],
            [],
            [],
        )
        for symbol in stream:
            step = {"sequence": [symbol]}
            took, envelope = client.timed(step | {"after": state_id, "keep": True}, "/score")
            state_id = envelope["result"]["state_id"]
            kept.append(1e3 * took)
            named.append(1e3 * client.timed(step, "/models/losses/updates")[0])
        stored = server.http.get("/models/losses").json()["stored_bytes"] / UPDATES
        medians = statistics.median(kept), statistics.median(named)
        rows.append((mode, medians[0], max(kept), medians[1], max(named), stored))
        targets.at_most(f"update over a kept append, {mode}", medians[1] / medians[0], 1.5)
    header = ("mode", "kept append, ms", "longest", "update, ms", "longest", "bytes an update")
    print_table(header, rows)


if __name__ == "__main__":
    run_parts(__doc__, (loading, steps, updates))
