"""`keep`, `after` and `new_run`, from any process, and what happens when a state is gone."""

import json
import time

import pytest

import nextsym
from nextsym.errors import OverLimit
from nextsym_worker.engine import Engine
from nextsym_worker.problems import Refusal
from nextsym_worker.settings import Settings
from nextsym_worker.storage.shared import Stores
from nextsym_worker.submission import Submission
from tests.answers import assert_alike, visits
from tests.service.requests import assert_problem, assert_right, bits

HMM = {"type": "hmm", "states": 2, "method": "sampled"}


def ask(engine, **fields):
    done = engine.run("job", Submission("predict", "", json.dumps(fields).encode()))
    return json.loads(done.result)


def engines(count, **settings):
    """Engines that share their stores as processes would, and the stores."""
    settings = Settings(**settings)
    stores = Stores.open(settings)
    return [Engine(settings, stores, runs_jobs=False) for _ in range(count)], stores


@pytest.mark.parametrize("model", ["markov", "context", "renewal", HMM, "auto"], ids=str)
def test_steps_equal_sending_everything(server, model):
    first, second = bits(60, 1), bits(12, 2)
    result = server.result({"sequence": first, "model": model, "keep": True})
    for index, symbol in enumerate(second):
        step = {"sequence": symbol, "after": result["state_id"], "new_run": index == 0}
        result = server.result(step | {"keep": True})
    assert result["cached_symbols"] == 71
    assert_right(result, {"history": [first], "sequence": second, "model": model})


def test_a_state_from_a_job_serves_inline_steps_and_further_jobs(server):
    text = bits(200_000, 3)
    kept = server.http.post(
        "/score?wait=60", json={"sequence": text, "model": "context", "keep": True}
    ).json()
    step = {"sequence": "01x", "after": kept["result"]["state_id"]}
    inline = server.http.post("/predict", json=step).json()
    assert kept["id"] and inline["id"] is None and inline["result"]["unknown_symbols"] == 1
    assert_right(inline["result"], {"sequence": text + "01x", "model": "context"})
    further = server.result(step | {"sequence": text})
    assert_right(further, {"sequence": text * 2, "model": "context"})


@pytest.mark.parametrize("model", ["auto", "markov"])
def test_new_labels_and_runs_reach_another_process(model):
    (first, second), _ = engines(2)
    runs = visits(60, new_share=0.1)
    result = ask(first, history=runs[:30], model=model, keep=True)
    for index in range(30, 60, 2):
        engine = (first, second)[index // 6 % 2]
        result = ask(engine, history=runs[index : index + 2], after=result["state_id"], keep=True)
    for engine in (first, second):
        answer = ask(engine, sequence=["p0"], after=result["state_id"])
        assert_alike(answer, nextsym.predict(["p0"], history=runs, model=model))


@pytest.mark.parametrize("kind", ["predict", "score"])
def test_a_batch_follows_a_state_and_a_large_one_is_a_job(server, kind):
    history, route = visits(40), f"/{kind}/batch"
    state_id = server.result({"history": history, "keep": True})["state_id"]
    for count in (2, 2_000):
        sequences = visits(count, seed=count) * (1 + count // 500)
        body = {"sequences": sequences, "after": state_id}
        job = server.http.post(route, json=body, params={"wait": 60}).json()
        assert count == 2 or job["id"]
        expected = getattr(nextsym, f"{kind}_batch")(sequences, history=history)
        assert_alike(job["result"], expected)


def test_real_values_continue_from_a_state(server):
    first, second = [0.5, 1.5, None, 0.2] * 4, [2.5, 0.1, 0.7]
    kept = server.result({"sequence": first, "states": 2, "keep": True}, "/score/real")
    step = {"sequence": second, "after": kept["state_id"], "new_run": True}
    expected = nextsym.predict_real(second, history=[first], states=2)
    assert_alike(server.result(step, "/predict/real"), expected)


def test_a_state_never_changes(server):
    state_id = server.result({"sequence": "aab", "model": "markov", "keep": True})["state_id"]
    for branch in ("a", "bbbb", "a"):
        result = server.result({"sequence": branch, "after": state_id, "keep": True})
        assert_right(result, {"sequence": "aab" + branch, "model": "markov"})


def test_an_unknown_state_is_a_410(server):
    for state_id in ("gone", "", "é:\n"):
        response = server.http.post("/predict", json={"sequence": "a", "after": state_id})
        assert_problem(response, 410, "after", "Send all the data again")


def test_another_api_process_continues_a_stream(redis_server, cluster):
    servers = [redis_server, cluster.server(redis_url=redis_server.redis.url).ready()]
    stream = bits(40, 4)
    result = servers[0].result({"sequence": "01", "model": HMM, "keep": True})
    for index, symbol in enumerate(stream):
        step = {"sequence": symbol, "after": result["state_id"], "keep": True}
        result = servers[index // 3 % 2].result(step)
    assert_right(result, {"sequence": "01" + stream, "model": HMM})


def test_a_long_stream_is_right_across_snapshots_and_writes_little():
    three, stores = engines(3)
    history, stream = bits(20_000, 5), bits(1500, 6)
    result = ask(three[0], sequence=history, model="context", keep=True)
    snapshot = stores.states.size()
    for index, symbol in enumerate(stream):
        result = ask(three[index // 20 % 3], sequence=symbol, after=result["state_id"], keep=True)
    assert_right(result, {"sequence": history + stream, "model": "context"})
    assert stores.states.size() < 20 * snapshot


def test_a_busy_stream_does_not_push_out_a_much_used_history():
    (engine,), stores = engines(1, state_bytes="200KiB")
    history = ask(engine, sequence="abcabd", model="markov", keep=True)["state_id"]
    unused = ask(engine, sequence="abcabd", model="markov", keep=True)["state_id"]
    for _ in range(40):
        ask(engine, sequence="a", after=history)
    head = history
    for _ in range(1000):
        head = ask(engine, sequence="a", after=head, keep=True)["state_id"]
        for _ in range(4):
            ask(engine, sequence="", after=head)
    assert stores.states.size() <= 200 << 10
    assert_right(
        ask(engine, sequence="a", after=history), {"sequence": "abcabda", "model": "markov"}
    )
    with pytest.raises(Refusal, match="unknown or gone"):
        ask(engine, sequence="a", after=unused)


def test_use_renews_a_state_and_the_snapshot_under_it():
    (engine, other), _ = engines(2, state_seconds=1)
    root = ask(engine, sequence="abab", model="markov", keep=True)["state_id"]
    used, idle = (ask(engine, sequence="a", after=root, keep=True)["state_id"] for _ in range(2))
    for _ in range(7):
        time.sleep(0.2)
        ask(engine, sequence="", after=used)
    assert_right(ask(other, sequence="", after=used), {"sequence": "ababa", "model": "markov"})
    with pytest.raises(Refusal, match="unused for 1 s"):
        ask(engine, sequence="", after=idle)


def test_a_state_too_large_is_refused_before_the_work_with_a_length_that_fits():
    (engine,), _ = engines(1, state_bytes="1MiB")
    text = bits(50_000, 7)
    with pytest.raises(OverLimit) as refusal:
        ask(engine, sequence=text, model="context", keep=True)
    fits = int(refusal.value.fix.split()[1].replace(",", ""))
    assert ask(engine, sequence=text[:fits], model="context", keep=True)["state_id"]
