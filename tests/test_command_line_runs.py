"""The command line on many runs: ends, a row for each run, fleets and CSV files."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path

import pytest

import nextsym
from tests.test_command_line import answer, own_interrupt_handler, run  # noqa: F401

ORDERS = Path(__file__).parent.parent / "examples" / "orders.csv"
SESSIONS = {"s1": ["home", "cart", "paid"], "s2": ["home", "paid"], "s3": ["home", "cart", "paid"]}
VISITS = json.dumps([["home", "cart", "paid"]] * 5 + [["home"]] * 45)
# Each customer buys every 30 days, and is next due 12, 13 or 14 days after the end.
PURCHASES = "customer,date\n" + "".join(
    f"{name},{date(2026, 1, day) + timedelta(30 * count)}\n"
    for day, name in enumerate("ABC", 1)
    for count in range(12)
)
FLEET = ["predict", "-", "--column", "date", "--group", "customer", "--end", "2026-12-15"]


def table(runs):
    return "id,page\n" + "".join(f'"{i}","{page}"\n' for i, pages in runs.items() for page in pages)


def by_id(result):
    return {entry.pop("id"): entry for entry in result["results"]}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_most_visits_end_at_home():
    flags = ["predict", "-", "--given", "home", "--horizon", 2]
    result = answer(*flags, text=VISITS)
    paid = next(e for e in result["horizon"][-1]["occurred"] if e["symbol"] == "paid")
    assert result["end_probability"] == pytest.approx(0.9, abs=0.04)
    assert paid["probability"] == pytest.approx(0.1, abs=0.04)
    printed = run(*flags, text=VISITS).stdout
    assert f"ends here: {result['end_probability']:.1%}" in printed
    assert answer(*flags, "--no-ends", text=VISITS)["end_probability"] is None


def test_generating_stops_at_an_end():
    assert "\npaid (end)\n" in run("generate", "-", "--given", "home,cart", text=VISITS).stdout


def test_an_early_end_is_scored_if_the_run_is_finished():
    flags = ["score", "-", "--given", "home,cart"]
    visits = json.dumps([["home", "cart", "paid"]] * 30)
    assert answer(*flags, text=visits)["end_bits"] is None
    printed = run(*flags, "--finished", text=visits).stdout
    assert "at the end (after cart)" in printed
    assert "p-value" in printed


def test_a_flat_history_is_one_run():
    request = {"sequence": ["home", "cart"], "history": ["home", "cart", "paid"] * 3}
    assert answer("predict", "-", text=json.dumps(request))["distribution"][0]["symbol"] == "paid"


def test_each_run_is_scored_by_a_model_that_has_not_learned_it():
    found = by_id(answer("score", "-", "--group", "id", text=table(SESSIONS)))
    assert list(found) == ["s2", "s1", "s3"]
    alone = nextsym.score(SESSIONS["s2"], history=[SESSIONS["s1"], SESSIONS["s3"]])
    assert found["s2"]["total_bits"] == pytest.approx(alone.total_bits)
    printed = run("score", "-", "--group", "id", text=table(SESSIONS)).stdout
    assert "3 folds" in printed
    assert "position 2 (paid)" in printed
    assert answer("score", "-", "--group", "id", "--last", text=table(SESSIONS))["kind"] == "score"


def test_planted_orders_come_first_wherever_they_stand():
    orders = {}
    for row in rows_of(ORDERS):
        orders.setdefault(row["order"], []).append(row["status"])
    found = by_id(answer("score", ORDERS, "--group", "order"))
    assert set(list(found)[:3]) == {"o57", "o183", "o311"}
    shuffled = dict(random.Random(0).sample(list(orders.items()), len(orders)))
    assert by_id(answer("score", "-", "--group", "id", text=table(shuffled))) == found


@pytest.mark.parametrize("kind", ["score", "predict"])
def test_a_history_file_is_the_normal_data(kind, tmp_path):
    normal = {f"n{i}": SESSIONS["s1"] for i in range(30)}
    (tmp_path / "normal.csv").write_text(table(normal))
    flags = ["--group", "id", "--each", "--history", tmp_path / "normal.csv"]
    found = by_id(answer(kind, "-", *flags, text=table(SESSIONS)))
    batch = getattr(nextsym, f"{kind}_batch")([*SESSIONS.values()], history=[*normal.values()])
    assert found == dict(zip(SESSIONS, batch.model_dump()["results"], strict=True))


def test_a_fleet_has_a_row_for_each_unit(tmp_path):
    printed = run(*FLEET, "--horizon", 30, "--csv", tmp_path / "out.csv", text=PURCHASES).stdout
    rows = rows_of(tmp_path / "out.csv")
    assert {row["id"]: row["median_days"] for row in rows} == {"A": "12", "B": "13", "C": "14"}
    assert all(float(row["event_probability"]) > 0.9 for row in rows)
    assert "Event within 30 days" in printed
    assert "over 5 days" in run(*FLEET, "--horizon", 5, text=PURCHASES).stdout
    last = run(*FLEET, "--horizon", 30, "--last", text=PURCHASES).stdout
    assert "Median time to the next event: 14 days" in last


def test_ids_and_labels_stay_text(tmp_path):
    runs = {"=1+1": ["a", "@b"], "\x1b[2Jé": ["a", "@b"], "-2+3": ["a", "+c"]}
    out = tmp_path / "out.csv"
    printed = run("predict", "-", "--group", "id", "--csv", out, text=table(runs)).stdout
    assert "\x1b" not in printed
    rows = rows_of(out)
    assert [row["id"] for row in rows] == ["'=1+1", "\x1b[2Jé", "'-2+3"]
    assert "'@b" in rows[0].values()
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def disk_full(cell):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("nextsym_app.cli.spreadsheet._inert", disk_full)
    out = tmp_path / "out.csv"
    out.write_text("old")
    outcome = run("score", "-", "--group", "id", "--csv", out, text=table(SESSIONS))
    assert "No space left" in outcome.stderr
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--csv", "in.csv"], "also an input"),
        (["--csv", "nowhere/out.csv"], "folder does not exist"),
        (["--each", "--given", "home"], "only one of them"),
    ],
)
def test_refusals(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(table(SESSIONS))
    outcome = run("score", "in.csv", "--group", "id", *flags)
    assert outcome.exit_code == 1
    assert message in outcome.stderr


def test_real_values_come_in_runs():
    draws = random.Random(0)
    runs = {name: [round(draws.gauss(5, 1), 2) for _ in range(15)] for name in "ab"}
    found = answer("predict", "-", "--group", "id", text=table(runs))
    assert found["mean"] == nextsym.predict_real(runs["b"], history=[runs["a"]]).mean
    given = answer("predict", "-", "--group", "id", "--given", "4.5", text=table(runs))
    assert given["mean"] == nextsym.predict_real([4.5], history=[*runs.values()]).mean


def test_a_service_gives_the_same_rows(embedded_server):
    for flags, text in (
        (["score", "-", "--group", "id"], table(SESSIONS)),
        ([*FLEET, "--horizon", 15], PURCHASES),
    ):
        remote = answer(*flags, "--url", embedded_server.url, text=text)
        assert remote["results"] == answer(*flags, text=text)["results"]
