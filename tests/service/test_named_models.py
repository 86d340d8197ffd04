"""Named models over HTTP, against the library."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import nextsym
from tests.service.requests import assert_problem, assert_right, bits, probabilities

VISITS = [["home", "cart", "paid"], ["home", "help"], ["home", "cart"]]
SAMPLED = {"type": "hmm", "states": 3, "method": "sampled"}


def create(server, name, route="", **fields):
    response = server.http.put(f"/models/{name}{route}?wait=60", json=fields)
    assert response.status_code == 200 and response.json()["result"], response.text
    return response.json()["result"]


def update(server, name, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    return server.result(fields, f"/models/{name}/updates", headers=headers)


def ask(server, name, **fields):
    return server.result({"using": name, "sequence": [], **fields})


def downloaded(server, name, folder):
    (folder / "model").write_bytes(server.http.get(f"/models/{name}/file").content)
    return nextsym.load(folder / "model")


@pytest.mark.parametrize("model", ["auto", "markov", SAMPLED], ids=["auto", "markov", "hmm"])
def test_a_models_life(server, model, tmp_path):
    made = create(server, "life", history=VISITS, model=model, seed=3)
    assert (made["revision"], made["observations"], made["runs"]) == (1, 7, 3)
    local = nextsym.Predictor(history=VISITS, model=model, seed=3)
    for revision, more in enumerate(({"history": [["home", "new"]]}, {"sequence": ["cart"]}), 2):
        scored = update(server, "life", **more)
        assert scored["revision"] == revision
        assert scored["total_bits"] == pytest.approx(local.update(**more).total_bits, abs=1e-9)
    expected = pytest.approx(probabilities(local.predict().model_dump()), abs=1e-9)
    answer = ask(server, "life", keep=True)
    assert (probabilities(answer), answer["revision"]) == (expected, 3)
    batch = server.result({"using": "life", "sequences": VISITS}, "/score/batch")
    assert batch["revision"] == 3
    bits_of_first = local.score_batch(VISITS).results[0].total_bits
    assert batch["results"][0]["total_bits"] == pytest.approx(bits_of_first, abs=1e-9)
    described = server.http.get("/models/life").json()
    assert (described["revision"], described["observations"], described["runs"]) == (3, 10, 5)
    assert described in server.http.get("/models").json()["models"]
    assert probabilities(downloaded(server, "life", tmp_path).predict().model_dump()) == expected

    update(server, "life", sequence=["help"])
    back = server.http.put("/models/life/file?wait=60", content=(tmp_path / "model").read_bytes())
    assert back.json()["result"]["revision"] == 5
    assert probabilities(ask(server, "life")) == expected

    assert server.http.delete("/models/life").status_code == 204
    assert_problem(
        server.http.post("/predict", json={"using": "life", "sequence": []}), 404, "using"
    )
    assert_problem(server.http.post("/models/life/updates", json={"sequence": "a"}), 404, "name")
    assert_problem(server.http.delete("/models/life"), 404, "name")
    kept = server.result({"after": answer["state_id"], "sequence": []})
    assert (probabilities(kept), kept["revision"]) == (expected, None)


@pytest.mark.parametrize("first", [[], [80, 71, 57, 80, 75, 77, 60, 86]], ids=["empty", "some"])
def test_real_values(server, first, tmp_path):
    create(server, "real", "/real", sequence=first, states=2)
    server.result({"sequence": [77, None, 56, 81]}, "/models/real/updates/real")
    expected = nextsym.predict_real([*first, 77, None, 56, 81], states=2).mean
    answer = server.result({"using": "real", "sequence": []}, "/predict/real")
    assert answer["mean"] == pytest.approx(expected, abs=1e-9)
    assert downloaded(server, "real", tmp_path).predict().mean == pytest.approx(expected, abs=1e-9)
    wrong = server.http.post("/predict", json={"using": "real", "sequence": "a"})
    assert_problem(wrong, 422, "using", "/real")


def test_what_is_refused_changes_nothing(server, tmp_path):
    made = create(server, "firm", sequence="abab", alphabet="ab")
    put, post = server.http.put, server.http.post
    assert_problem(post("/models/firm/updates", json={"sequence": "ac"}), 422, "sequence[1]")
    assert_problem(post("/models/firm/updates", json={"sequence": "a", "seed": 1}), 422, "seed")
    assert_problem(put("/models/firm", json={}), 422, "sequence")
    both = {"using": "firm", "after": "state", "sequence": "a"}
    assert_problem(post("/predict", json=both), 422, "using", "after")
    file = server.http.get("/models/firm/file").content
    for content, cause in [
        (file[:-9], "cut short"),
        (file[:50] + bytes([file[50] ^ 1]) + file[51:], "damaged"),
        (file[:8] + b"\x09" + file[9:], "later release"),
        (b"{}", "not a saved model"),
    ]:
        assert_problem(put("/models/firm/file", content=content), 422, "body", cause)
    for name in (
        "firm/",
        "firm/file",
        "../firm",
        ".firm",
        "fi rm",
        "a\0",
        "é",
        "n" * 129,
    ):
        path = "/models/" + quote(name, safe="")
        assert_problem(put(path, json={"sequence": "ba"}), 422, "name")
        assert_problem(server.http.delete(path), 422, "name")
    assert_problem(server.http.get("/models/FIRM"), 404)
    assert_problem(server.http.delete("/models/firm%0A"), 404)
    assert server.http.get("/models/firm").json() == made
    assert "firm" not in server.log.read_text()


@pytest.mark.parametrize("length", [3, 3000], ids=["inline", "job"])
def test_a_retry_is_answered_and_not_applied(server, length):
    name, text = f"retried-{length}", bits(length, 1)
    create(server, name, sequence="01", model=SAMPLED)
    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(lambda _: update(server, name, "k", sequence=text), range(4))
    assert rest == [first] * 3 and first["revision"] == 2
    assert update(server, name, "other", sequence="1")["revision"] == 3
    assert update(server, name, "k", sequence=text) == first
    headers = {"Idempotency-Key": "k"}
    reused = server.http.post(f"/models/{name}/updates", json={"sequence": "0"}, headers=headers)
    assert_problem(reused, 422, "Idempotency-Key")
    assert server.http.get(f"/models/{name}").json()["observations"] == length + 3


def test_every_process_sees_a_change_at_once(redis_server, cluster):
    servers = [redis_server, cluster.server(redis_url=redis_server.redis.url).ready()]
    for text in ("0011", "0011", "1110"):  # the same beginning, and then other updates
        create(servers[0], "seen", sequence=text, model="markov")
        for index, symbol in enumerate(bits(6, len(servers[0].events("request")))):
            update(servers[index % 2], "seen", sequence=symbol)
            text += symbol
            answer = ask(servers[1 - index % 2], "seen")
            assert answer["revision"] == index + 2
            assert_right(answer, {"sequence": text, "model": "markov"})
        servers[0].http.delete("/models/seen")
        assert_problem(
            servers[1].http.post("/predict", json={"using": "seen", "sequence": ""}), 404
        )


def test_a_slow_update_gets_its_turn_among_quick_ones(server):
    create(server, "turns", sequence="01", model=SAMPLED)
    job_id, quick = server.submit({"sequence": bits(30_000, 2)}, "/models/turns/updates"), 0
    while (job := server.job(job_id))["status"] in ("queued", "running"):
        update(server, "turns", sequence="1")
        quick += 1
        assert quick < 2000
    described = server.http.get("/models/turns").json()
    assert job["status"] == "succeeded" and described["revision"] == 2 + quick
    assert described["observations"] == 30_002 + quick


def test_a_cancelled_update_is_not_applied_and_may_be_sent_again(server):
    create(server, "undone", sequence="01", model=SAMPLED)
    more, headers = {"sequence": bits(30_000, 3)}, {"Idempotency-Key": "k"}
    job_id = server.submit(more, "/models/undone/updates", headers=headers)
    assert server.http.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    assert update(server, "undone", sequence="0")["revision"] == 2
    assert update(server, "undone", "k", **more)["revision"] == 3


@pytest.mark.parametrize("mode", ["embedded", "redis"])
def test_keys_have_their_own_models_under_one_budget(cluster, redis_server, mode):
    keys = ["a" * 16, "b" * 16]
    store = {"redis_url": cluster.redis().url} if mode == "redis" else {}
    server = cluster.server(api_keys=",".join(keys), model_bytes=8000, **store).ready()
    mine, yours = ({"Authorization": f"Bearer {key}"} for key in keys)
    put, small = server.http.put, {"sequence": bits(20_000, 1), "model": "iid"}
    assert put("/models/m", json=small, headers=mine).json()["result"]
    assert server.http.get("/models", headers=yours).json() == {"models": []}
    assert_problem(server.http.get("/models/m/file", headers=yours), 404)
    assert_problem(server.http.delete("/models/m", headers=yours), 404)
    for large in (small, {"sequence": bits(200_000, 2), "model": SAMPLED}):
        assert_problem(put("/models/m", json=large, headers=yours), 422, "body", "MODEL_BYTES")
    more = server.http.post("/models/m/updates", json={"sequence": small["sequence"]}, headers=mine)
    assert_problem(more, 422, "body", "MODEL_BYTES")
    assert put("/models/m", json=small, headers=mine).json()["result"]["revision"] == 2
    server.http.delete("/models/m", headers=mine)
    assert put("/models/m", json=small, headers=yours).json()["result"]["revision"] == 1


def test_after_a_restart_a_large_model_is_learned_again_as_a_job(cluster, tmp_path):
    folder = tmp_path / "data"
    server = cluster.server(data_dir=folder).ready()
    assert not folder.exists()
    create(server, "large", sequence=bits(60_000, 4), model=SAMPLED)
    before = server.http.get("/models/large").json()["stored_bytes"]
    update(server, "large", sequence="1")
    assert server.http.get("/models/large").json()["stored_bytes"] - before < 200
    expected = probabilities(ask(server, "large"))
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [folder, *folder.iterdir()])
    server.kill()
    server = cluster.server(data_dir=folder, max_job_seconds=0.2, job_timeout_seconds=0.3).ready()
    request = json.dumps({"using": "large", "sequence": ""})
    first = server.http.post("/predict?wait=60", content=request).json()
    assert first["id"] and probabilities(first["result"]) == pytest.approx(expected, abs=1e-9)
    assert server.http.post("/predict?wait=60", content=request).json()["id"] is None


def test_a_worker_hands_a_large_model_to_the_api_and_small_updates_write_no_snapshot(cluster):
    server, text = cluster.on_redis(), bits(100_000, 5)
    request = {"using": "large", "sequence": ""}
    create(server, "large", sequence=text, model=SAMPLED)
    assert server.http.post("/predict?wait=60", json=request).json()["id"] is None
    written = server.redis.client.info()["total_net_input_bytes"]
    for _ in range(20):
        update(server, "large", sequence="1")
    assert server.redis.client.info()["total_net_input_bytes"] - written < 20 * 4000

    server.redis.client.delete(*server.redis.client.keys("nextsym:cache:*"))
    server.kill()
    server.start().ready()
    answers = [server.http.post("/predict?wait=60", json=request | {"top_k": k}) for k in (2, 3)]
    assert [answer.json()["id"] is None for answer in answers] == [False, True]
    assert_right(answers[1].json()["result"], {"sequence": text + "1" * 20, "model": SAMPLED})


def test_a_data_folder_that_cannot_be_written_is_named(cluster, tmp_path):
    (tmp_path / "file").touch()
    server = cluster.server(data_dir=tmp_path / "file" / "data").ready()
    quick = server.http.put("/models/m", json={"sequence": "ab", "model": "iid"})
    assert_problem(quick, 503, mentions="NEXTSYM_DATA_DIR")
    slow = server.http.put("/models/m?wait=20", json={"sequence": bits(9000, 6), "model": SAMPLED})
    assert slow.json()["status"] == "failed" and "NEXTSYM_DATA_DIR" in slow.json()["error"]["fix"]
