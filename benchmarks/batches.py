"""A batch of 10,000 runs against one run of the same total length, after the same history.

python -m benchmarks.batches FOLDER    # with runs/sepsis.txt.gz and so on
"""

import json
import sys
import tempfile
from functools import partial
from itertools import chain, count
from pathlib import Path

import numpy as np

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from benchmarks.run_sets import read_runs
from tests.processes import Cluster

RUNS = 10_000
_FRESH = count()


def through_library(predictor, kind, runs, options):
    single, batch = getattr(predictor, kind), getattr(predictor, f"{kind}_batch")
    return partial(single, list(chain(*runs)), **options), partial(batch, runs, **options)


def through_http(server, state_id, kind, runs, options):
    def post(route, field, data):
        # Each request leaves out another first item, so that no cached answer serves it.
        body = json.dumps({field: data[next(_FRESH) % 100 :], "after": state_id, **options})
        response = server.http.post(route, content=body, params={"wait": 60})
        assert b'"succeeded"' in response.content[:80], response.text[:500]

    return (
        partial(post, f"/{kind}", "sequence", list(chain(*runs))),
        partial(post, f"/{kind}/batch", "sequences", runs),
    )


def main(folder: Path) -> None:
    targets, rows = Targets(), []
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        server = cluster.server().ready()
        for name in ("sepsis", "helpdesk", "fifa"):
            history, others = read_runs(folder, name)
            runs = [others[i] for i in np.random.default_rng(0).integers(len(others), size=RUNS)]
            predictor = nextsym.Predictor(history=history)
            state_id = server.result({"history": history, "keep": True})["state_id"]
            for kind, options in (("score", {}), ("predict", {"top_k": 5})):
                for interface, calls in (
                    ("library", through_library(predictor, kind, runs, options)),
                    ("HTTP", through_http(server, state_id, kind, runs, options)),
                ):
                    one, batch = (seconds(call, 2) for call in calls)
                    rows.append((name, kind, interface, one, batch))
                    targets.at_most(f"{name}, {kind}, {interface}", batch / one, 2)
    print_table(("set", "call", "through", "one run, s", "batch, s"), rows)
    targets.finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
