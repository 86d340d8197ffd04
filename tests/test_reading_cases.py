"""Each made-up file of tests/cases, read by the command line and by `POST /read` alike."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import nextsym
from nextsym_app.cli.faults import CommandError
from nextsym_app.cli.flags import DataFlags
from nextsym_app.cli.request import read_files
from nextsym_app.reading.options import Format, ReadOptions
from tests.processes import NEXTSYM
from tests.test_command_line import answer, own_interrupt_handler  # noqa: F401

CASES = Path(__file__).parent / "cases"
LOG = {"column": ["activity"], "group": "case"}
PATHS = {"column": ["path"], "weight": "conversions"}
CASE = ["open", "review", "approve", "close"]


@pytest.fixture
def post(embedded_server):
    def send(name, **query):
        data = (CASES / name).read_bytes()
        return embedded_server.http.post("/read", content=data, params={"name": name, **query})

    return send


@pytest.fixture
def read(post):
    def both(name, given=None, **options):
        reading, _, notes = read_files(DataFlags(CASES / name, given=given), ReadOptions(**options))
        page = post(name, given=given, **options).json()
        assert page["fields"] == reading.request_fields()
        assert (page["how"], page["ids"]) == (reading.how, reading.ids)
        assert "--" not in page["how"] + "".join(page["warnings"])
        assert all(warning[:-1] in " ".join(notes) for warning in page["warnings"])
        return page | {"runs": reading.runs}

    return both


@pytest.mark.parametrize(
    "name", ["log-sorted.csv", "log-newest-first.csv", "log.jsonl", "log.csv.gz", "log.xlsx"]
)
def test_one_log_in_any_order_and_format(read, name):
    found = read(name, **LOG)
    assert found["runs"] == [CASE] * 11 + [CASE[:2]]
    assert ("sorted by 'timestamp'" in found["how"]) == ("timestamp" in found["table"]["columns"])


@pytest.mark.parametrize(
    ("name", "options", "given", "runs", "symbol"),
    [
        ("log.xes", {}, "open,review", 6, "approve"),
        ("clicks.txt", {}, "home,search", 15, "item"),
        ("logkeys.txt", {}, "7,12", 30, 30),
        ("spmf.txt", {}, "10,20", 12, 30),
        ("paths.csv", PATHS, "Paid Search", 155, "Email"),
        ("sentences.txt", {"format": Format.runs}, "the cat", 12, "sat"),
        ("pairs.dat", {"column": ["2"], "group": "1"}, "501", 8, 502),
        ("flat-history.json", {}, None, 1, "paid"),
    ],
)
def test_what_comes_next(read, name, options, given, runs, symbol):
    fields = read(name, given, **options)["fields"]
    assert len(fields["history"]) == runs
    assert nextsym.predict(**fields).distribution[0].symbol == symbol


def test_counts_are_spread_evenly(read):
    best = nextsym.predict(**read("paths.csv", "Paid Search", **PATHS)["fields"]).distribution[0]
    assert best.probability == pytest.approx(90 / 95, abs=0.04)


def test_a_given_symbol_that_the_file_lacks(read):
    found = read("log-sorted.csv", "open,Review", **LOG)
    assert found["warnings"] == ["'Review' is not in the file. Did you mean 'review'?"]


def test_padding_gaps_and_headers(read):
    wide = read("wide.csv", format=Format.runs, group="id")
    assert (len(wide["ids"]), wide["runs"][0]) == (12, ["school", "training", "job"])
    assert read("one-column-gaps.csv", column=["state"])["runs"] == [["dry", "wet", None, "dry"]]
    (states,) = read("na-labels.csv", column=["state"], missing=["NA"])["runs"]
    assert states.count(None) == (CASES / "na-labels.csv").read_text().count("NA")
    (events,) = read("header-recurs.csv", column=["2"])["runs"]
    assert events == ["open", "event", "close", "open", "event"]


def test_other_kinds(read):
    (pairs,) = read("two-flags.csv", column=["door", "light"], real=False)["runs"]
    assert pairs[:4] == ["0|0", "1|0", "0|1", "1|1"]
    assert read("prose.txt")["runs"] == [(CASES / "prose.txt").read_text()]
    assert read("reads.fastq")["runs"] == ["ACGTACGTACGTAC"] * 8
    crash = read("one-crash.txt")
    assert crash["lines"] + crash["runs"][0].index("CRASH") == 1830
    pressure = read("pressure.txt")
    assert (pressure["is_real"], pressure["runs"][0][0]) == (True, 101323.13)


def test_event_dates(read):
    assert sum(read("offsets.csv", end="2026-07-02")["runs"][0]) == 2
    assert read("compact-dates.csv", end="2026-12-31")["runs"][0][:8] == [1, 0, 0, 0, 0, 0, 0, 1]
    (days,) = read("serial-dates.csv", end="2026-12-31", date_format="excel")["runs"]
    assert len(days) == 46387 - 44935 + 1
    fleet = read("purchases.csv", column=["date"], group="customer", end="2026-12-15")
    assert (sorted(fleet["ids"]), fleet["step"]) == (["A", "B", "C"], "day")


@pytest.mark.parametrize(
    ("name", "options", "field", "words", "flag"),
    [
        ("quotes.tsv", {"column": ["item"]}, "data", "Line 2 has a quotation mark", ""),
        ("serial-dates.csv", {"end": "2026-12-31"}, "date_format", "Excel", "--date-format excel"),
        ("log-sorted.csv", {}, "column", "several columns", "--column"),
        ("log-sorted.csv", LOG | {"time": "²"}, "time", "0 columns named '²'", "--time"),
        ("offsets.csv", {"date_format": "%d/%d/%Y"}, "date_format", "not a date", "--date-format"),
    ],
)
def test_a_refusal_names_the_option(post, name, options, field, words, flag):
    with pytest.raises(CommandError, match=f"{words}.*{flag}"):
        read_files(DataFlags(CASES / name), ReadOptions(**options))
    problem = post(name, **options).json()
    assert (problem["status"], problem["field"]) == (422, field)
    assert words in problem["cause"] and "--" not in problem["detail"]
    assert field == "data" or problem["table"]["rows"]


def test_a_row_for_each_run():
    scores = answer("score", CASES / "three-sessions.csv", "--column", "page", "--group", "session")
    assert sorted(entry["id"] for entry in scores["results"]) == ["s1", "s2", "s3"]
    flags = ["--column", "date", "--group", "customer", "--end", "2026-12-15", "--horizon", 30]
    assert len(answer("predict", CASES / "purchases.csv", *flags)["results"]) == 3


def test_most_runs_end(read):
    step = nextsym.predict(**read("ends.json", "home")["fields"], horizon=2).horizon[-1]
    paid = next(entry for entry in step.occurred if entry.symbol == "paid")
    assert paid.probability == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize(("name", "mean", "within"), [("level-shift", 200, 5), ("walk", 132.6, 1)])
def test_real_values_that_move(read, name, mean, within):
    result = nextsym.predict_real(**read(f"{name}.txt")["fields"])
    assert result.mean == pytest.approx(mean, abs=within)


def test_accents_in_an_ascii_locale():
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = ["--column", "page", "--model", "iid", "--json"]
    command = [NEXTSYM, "predict", CASES / "accents.csv", *flags]
    output = subprocess.check_output(command, env=os.environ | locale)
    assert "Noë Févä-Riçvümü" in [entry["symbol"] for entry in json.loads(output)["distribution"]]
