"""Live traffic from kept states, over HTTP: python -m benchmarks.states [PART...]"""

import http.client
import json
import statistics
import time

import numpy as np

import nextsym
from benchmarks.harness import print_table
from benchmarks.service import run_parts
from tests.service.requests import SHORT, probabilities

SESSIONS, PAGES, APPENDS = 50_000, 2000, 10_000


class Client:
    """A lean client, so that its own time does not hide the server's."""

    def __init__(self, server):
        self._connection = http.client.HTTPConnection("127.0.0.1", server.port)

    def timed(self, request, route="/predict"):
        body = json.dumps(request).encode()
        began = time.perf_counter()
        self._connection.request("POST", f"{route}?wait=60", body)
        reply = self._connection.getresponse().read()
        seconds = time.perf_counter() - began
        envelope = json.loads(reply)
        assert envelope.get("result"), envelope
        return seconds, envelope


def click_sessions(count, rng):
    """Each page links to a few others, and popular pages are linked to most."""
    popularity = 1 / np.arange(1, PAGES + 1) ** 0.5
    popularity /= popularity.sum()
    links = rng.choice(PAGES, (PAGES, 8), p=popularity)
    for page in rng.choice(PAGES, count, p=popularity):
        session = [page]
        for link in np.minimum(rng.geometric(0.4, 4 + rng.poisson(6)) - 1, 7):
            session.append(links[session[-1], link])
        yield [f"/page/{page}" for page in session]


def sessions(cluster, targets):
    rng = np.random.default_rng(0)
    clicks = list(click_sessions(SESSIONS + 2000, rng))
    history, live = clicks[:SESSIONS], [session[:5] for session in clicks[SESSIONS:]]
    learn = {"history": history, "sequence": [], "model": "context", "keep": True}
    first = cluster.on_redis()
    modes = {
        "embedded": [cluster.server().ready()],
        "Redis, two API processes": [first, cluster.server(redis_url=first.redis.url).ready()],
    }
    expected = nextsym.predict(live[-1], history=history, model="context", top_k=5).model_dump()
    rows = []
    for mode, servers in modes.items():
        clients = list(map(Client, servers))
        learning, kept = clients[0].timed(learn)
        step = {"after": kept["result"]["state_id"], "new_run": True, "top_k": 5}
        trivial, steps = [], []
        for index, session in enumerate(live):
            client = clients[index % len(clients)]
            trivial.append(client.timed(SHORT)[0])
            seconds, envelope = client.timed(step | {"sequence": session})
            steps.append(seconds)
            assert envelope["id"] is None
        assert largest_difference(envelope["result"], expected) < 1e-9
        times = [1e3 * statistics.median(series) for series in (trivial, steps)]
        size = servers[0].metric('nextsym_store_bytes{store="states"}') / 1e6
        rows.append((mode, learning, size, *times))
        targets.at_most(f"top-5 step over a trivial request, {mode}", times[1] / times[0], 2)
    print(f"{SESSIONS:,} sessions, {len(json.dumps(learn)) / 1e6:.1f} MB of JSON\n")
    print_table(("mode", "learning, s", "state, MB", "trivial, ms", "top-5 step, ms"), rows)


def largest_difference(result, expected):
    found = probabilities(result)
    return max(abs(found[symbol] - p) for symbol, p in probabilities(expected).items())


def losses(count, rng):
    """A channel that is mostly good, with bursts in which half of the packets are lost."""
    is_bad, stream = False, []
    for _ in range(count):
        is_bad ^= rng.random() < (0.1 if is_bad else 0.02)
        stream.append(int(rng.random() < (0.5 if is_bad else 0.02)))
    return stream


def appends(cluster, targets, name, model):
    server, stream = cluster.server().ready(), losses(APPENDS, np.random.default_rng(1))
    client, fields = Client(server), {"alphabet": [0, 1], "model": model}
    _, envelope = client.timed({"sequence": [], "keep": True, **fields})
    times, memory = [], []
    for index, symbol in enumerate(stream, 1):
        step = {"sequence": [symbol], "after": envelope["result"]["state_id"], "keep": True}
        seconds, envelope = client.timed(step)
        times.append(seconds)
        if index in (2000, APPENDS):
            memory.append(server.memory_bytes() / 1e6)
    early, late = (1e3 * statistics.median(part) for part in (times[1000:2000], times[-1000:]))
    stored = server.metric('nextsym_store_bytes{store="states"}') / 1e6
    header = ("model", "second 1,000, ms", "last 1,000, ms", "longest, ms")
    print_table(
        (*header, "memory at 2,000, MB", "at the end, MB", "of which states"),
        [(name, early, late, 1e3 * max(times), *memory, stored)],
    )
    cold = nextsym.predict(stream, **fields).model_dump()
    targets.at_most(f"last thousand appends over the second, {name}", late / early, 1.5)
    targets.at_most(
        f"last answer less the cold one, {name}", largest_difference(envelope["result"], cold), 1e-9
    )


def hmm(cluster, targets):
    appends(cluster, targets, "two-state hmm", {"type": "hmm", "states": 2})


def auto(cluster, targets):
    appends(cluster, targets, "auto", "auto")


if __name__ == "__main__":
    run_parts(__doc__, (sessions, hmm, auto))
