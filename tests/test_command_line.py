import json
import signal
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import nextsym
from nextsym_app.cli import cli
from tests.processes import NEXTSYM, eventually

BITS = np.random.default_rng(0).integers(0, 2, 700).tolist()
SLOW = ["--model", "hmm", "--states", "2", "--method", "exact", "--averaging", "cesaro"]


@pytest.fixture(autouse=True)
def own_interrupt_handler():
    """The commands give SIGINT its default action, which is not for the test runner."""
    handler = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, handler)


def run(*arguments, text=None):
    return CliRunner().invoke(cli, [str(argument) for argument in arguments], input=text)


def answer(*arguments, text=None):
    outcome = run(*arguments, "--json", text=text)
    assert outcome.exit_code == 0, outcome.output
    return json.loads(outcome.stdout)


def test_flags_are_the_fields_of_a_request(tmp_path):
    (tmp_path / "old.txt").write_text("2\n2\n0\n")
    flags = [
        "--order",
        2,
        "--prior",
        0.5,
        "--alphabet",
        "0,1,2",
        "--averaging",
        "tail",
        "--top-k",
        2,
    ]
    expected = nextsym.predict(
        [0, 1, 1, 0, 1],
        history=[[2, 2, 0]],
        alphabet=[0, 1, 2],
        model={"type": "markov", "order": 2, "prior": 0.5},
        averaging="tail",
        top_k=2,
    )
    found = answer("predict", "-", "--history", tmp_path / "old.txt", *flags, text="0\n1\n1\n0\n1")
    assert found == expected.model_dump()


def test_score_and_generate():
    assert (
        answer("score", "-", "--per-symbol", text="abaab")
        == nextsym.score("abaab", per_symbol=True).model_dump()
    )
    assert "bits a symbol" in run("score", "-", "--per-symbol", text="abaab").stdout
    drawn = "".join(nextsym.generate("abaab", length=9).continuations[0])
    assert drawn in run("generate", "-", "--length", 9, text="abaab").stdout


def test_sessions_can_all_be_history():
    table = "id,page\n" + "".join(f"{i},home\n{i},cart\n" for i in range(9))
    flags = ["--column", "page", "--group", "id"]
    for given, expected in (("", "home"), ("home", "cart")):
        result = answer("predict", "-", *flags, "--given", given, text=table)
        assert result["distribution"][0]["symbol"] == expected


def test_decimals_are_real_values():
    values = np.random.default_rng(0).normal(5, 1, 40).round(2).tolist()
    text = "\n".join(map(str, values))
    assert answer("predict", "-", text=text)["mean"] == nextsym.predict_real(values).mean
    assert "95% quantile" in run("predict", "-", text=text).stdout
    assert "Mean log density" in run("score", "-", text=text).stdout


@pytest.mark.parametrize(("quiet_days", "low", "high"), [(2, 0, 15), (45, 85, 100)])
def test_the_chance_of_an_incident_within_thirty_days(quiet_days, low, high):
    days = np.random.default_rng(0).integers(55, 66, 40).cumsum().tolist()
    dates = [date(2020, 1, 1) + timedelta(day) for day in days]
    table = "opened;what\n" + "".join(f"{day};outage\n" for day in dates)
    end = dates[-1] + timedelta(quiet_days)
    printed = run(
        "predict", "-", "--end", end, "--horizon", 30, "--rollouts", 20, text=table
    ).stdout
    chance = printed.split("Chance of an event in the next 30 days: ")[1].split("%")[0]
    assert low < float(chance) < high


def test_says_how_it_read_the_file_and_keeps_labels_as_text():
    printed = run("predict", "-", "--model", "iid", text="[red]a[/red]\n\x1b[2Jb\n" * 3).stdout
    assert "as 6 lines" in printed
    assert "[red]a[/red]" in printed
    assert "\\x1b[2Jb" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no-such-file"], "no-such-file: No such file"),
        (["-", "--alphabet", "a,c"], "sequence[1]: 'b' is outside the alphabet"),
        (["-", "--model", "lstm"], "markov"),
        (["-", "--prior", "1"], "--prior needs a --model"),
        (["-", "--model", "iid", "--prior", "x"], "--prior must be"),
        (["-", "--start", "[1"], "--start is not JSON"),
    ],
)
def test_a_fault_is_one_line_and_exit_status_one(arguments, message):
    outcome = run("predict", *arguments, text="abab")
    assert outcome.exit_code == 1
    assert message in outcome.stderr
    assert outcome.stderr.count("\n") == 1


def test_a_service_gives_the_same_answers_and_faults(embedded_server):
    flags = ["predict", "-", "--states", 2, "--method", "exact"]
    text = json.dumps(BITS[:260])
    remote = answer(*flags, "--url", embedded_server.url, text=text)
    assert remote["distribution"] == answer(*flags, text=text)["distribution"]
    refused = run("predict", "-", "--alphabet", "ac", "--url", embedded_server.url, text="ab")
    assert "'b' is outside the alphabet" in refused.stderr


def test_ctrl_c_stops_the_work(tmp_path):
    (tmp_path / "bits.json").write_text(json.dumps(BITS))
    command = subprocess.Popen(
        [NEXTSYM, "predict", tmp_path / "bits.json", *SLOW], stderr=subprocess.PIPE
    )
    eventually(lambda: psutil.Process(command.pid).cpu_times().user > 2)
    command.send_signal(signal.SIGINT)
    assert command.communicate(timeout=5)[1] == b""
    assert command.returncode == -signal.SIGINT


def test_ctrl_c_cancels_the_remote_job(tmp_path, embedded_server):
    (tmp_path / "bits.json").write_text(json.dumps(BITS))
    running = 'nextsym_jobs{status="running"}'
    arguments = ["predict", tmp_path / "bits.json", *SLOW, "--url", embedded_server.url]
    command = subprocess.Popen([NEXTSYM, *arguments])
    polls = len(embedded_server.events("request"))
    eventually(lambda: len(embedded_server.events("request")) > polls + 1)
    assert embedded_server.metric(running) == 1
    command.send_signal(signal.SIGINT)
    assert command.wait(10) != 0
    eventually(lambda: embedded_server.metric(running) == 0, 3)


def test_help_imports_nothing_heavy():
    check = (
        "import sys, nextsym_app.cli; assert not {'numpy', 'pydantic', 'httpx'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_plot_without_matplotlib_is_refused_before_the_work(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    arguments = ["risk", "--plot", str(tmp_path / "a.png"), "--csv", str(tmp_path / "a.csv")]
    result = CliRunner().invoke(cli, arguments)
    assert result.exit_code == 2 and "nextsym[plot]" in result.output
    assert not any(tmp_path.iterdir())


def test_explain_prints_draws_and_takes_its_model_back(tmp_path, embedded_server):
    labels = (["$\\bad{$"] * 30 + ["[red]up"] * 10) * 3
    text, picture = "\n".join(labels), tmp_path / "regimes.svg"
    shown = run("explain", "-", "--plot", picture, text=text)
    assert "[red]up 9" in shown.stdout
    assert "state 1 at 111–120" in " ".join(shown.stdout.split())
    assert "bad{$" in picture.read_text()
    result = answer("explain", "-", "--url", f"http://127.0.0.1:{embedded_server.port}", text=text)
    assert result["path"] == ([0] * 30 + [1] * 10) * 3
    (saved := tmp_path / "model.json").write_text(json.dumps(result))
    assert answer("explain", "-", "--known-hmm", saved, text="[red]up\n" * 3)["path"] == [1] * 3
    assert "not what" in run("explain", "-", "--known-hmm", picture, text=text).stderr
