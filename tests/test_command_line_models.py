"""`nextsym learn` and `--using`, with files and with a service."""

import json
import signal

import pytest

import nextsym
from nextsym.io import files
from nextsym_app.cli import service
from tests.test_command_line import answer, own_interrupt_handler, run  # noqa: F401
from tests.test_command_line_runs import FLEET, PURCHASES, SESSIONS, by_id, table

MARKOV = nextsym.MarkovSpec(order=1)
RUNS = list(SESSIONS.values())


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["file", "service"])
def where(request):
    is_file = request.param == "file"
    return [] if is_file else ["--url", request.getfixturevalue("embedded_server").url]


def learn(data, *flags, name="m"):
    text = data if isinstance(data, str) else json.dumps(data)
    model = [] if "--using" in flags else ["--order", 1]
    return answer("learn", "-", "--save", name, *model, *flags, text=text)


def chances(result):
    result = result if isinstance(result, dict) else result.model_dump()
    return {entry["symbol"]: entry["probability"] for entry in result["distribution"]}


def refusal(*arguments, text=None):
    outcome = run(*arguments, text=text)
    assert outcome.exit_code == 1
    assert outcome.stderr.count("\n") == 1, outcome.stderr
    return outcome.stderr


def test_learning_in_parts_equals_all_at_once(where):
    learn(RUNS, *where)
    learn("home\nhelp\n", "--using", "m", *where)
    saved = learn("cart", "--using", "m", "--continue", *where)
    assert (saved["runs"], saved["observations"]) == (4, 11)
    last = ["home", "help", "cart"]
    for flags, sequence, history in (
        ([], last, RUNS),
        (["--given", "home", "--continue"], [*last, "home"], RUNS),
        (["--given", "home"], ["home"], [*RUNS, last]),
        (["-"], ["home"], [*RUNS, last]),
    ):
        found = answer("predict", "--using", "m", *flags, *where, text="home\n")
        expected = nextsym.predict(sequence, history=history, model=MARKOV)
        assert chances(found) == pytest.approx(chances(expected))


def test_rows_are_judged_by_the_model_alone(where):
    learn(RUNS, *where)
    runs = {"a": ["home", "paid"], "b": ["paid", "home"]}
    found = answer("score", "-", "--group", "id", "--using", "m", *where, text=table(runs))
    expected = nextsym.score_batch(list(runs.values()), history=RUNS, model=MARKOV).results
    bits = {name: entry["total_bits"] for name, entry in by_id(found).items()}
    assert bits == pytest.approx({"a": expected[0].total_bits, "b": expected[1].total_bits})
    assert found["folds"] == 1


@pytest.mark.parametrize(
    ("learned", "text", "symbols"),
    [
        (["200", "404", "timeout", "200"], "200\n404\n200\n", ["200", "404", "200"]),
        (["1.5", "2.5", "none", "1.5"], "1.5\n2.5\n1.5\n", ["1.5", "2.5", "1.5"]),
        ([1, 2, 12, 1], "12\n", [12]),
        ([1, 2, 12, 1], '["1", "2"]', [1, 2]),
        (["the", "cat", "sat", "the"], "the cat sat", ["the", "cat", "sat"]),
        (list("a b\nab"), "a b a b", "a b a b"),
        (list("abba"), "abab", "abab"),
    ],
)
def test_a_file_is_read_as_the_model_was(learned, text, symbols):
    learn(learned)
    expected = nextsym.score(list(symbols), history=[learned], model=MARKOV).total_bits
    assert answer("score", "-", "--using", "m", text=text)["total_bits"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("learned", "text", "flags", "message"),
    [
        ([1, 2, 1], "1.5\n2.5\n1.5\n", [], "holds integers"),
        ([1, 2, 1], "a\nb\na\n", [], "holds integers"),
        (RUNS, "HOME\nCART\nHOME\n", [], "none of the file's"),
        (RUNS, "1\n2\n", ["--real"], "Leave out --real"),
        (RUNS, "home\n", ["--order", 2], "fixes --order"),
        (RUNS, json.dumps(RUNS), ["--continue"], "for one run"),
        ([0, 1, 0], "2026-01-01\n2026-01-05\n2026-01-09\n", [], "--step"),
    ],
)
def test_a_mismatch_changes_nothing(learned, text, flags, message, tmp_path):
    learn(learned)
    before = (tmp_path / "m").read_bytes()
    assert message in refusal("learn", "-", "--using", "m", "--save", "m", *flags, text=text)
    assert (tmp_path / "m").read_bytes() == before


def test_new_labels_are_named():
    learn(RUNS)
    printed = run("score", "-", "--using", "m", "--given", "Paid", text="home\nCart\n").stdout
    assert "50.0% of it is new to the model, such as 'Cart'" in printed
    assert "New to the model: 'Paid'." in printed


def test_a_model_that_changed_meanwhile_is_kept(tmp_path, monkeypatch):
    learn(RUNS)
    load = files.load

    def overtaken(path, *rest):
        learned = load(path, *rest)
        nextsym.Predictor("ab", model=MARKOV).save(path)
        return learned

    monkeypatch.setattr(files, "load", overtaken)
    assert "changed" in refusal("learn", "-", "--using", "m", "--save", "m", text="home\n")
    monkeypatch.setattr(files, "load", load)
    assert {entry.symbol for entry in nextsym.load("m").predict().distribution} == {"a", "b"}


def test_a_fleet_after_a_model(tmp_path):
    (tmp_path / "old.csv").write_text(PURCHASES)
    learn(PURCHASES, *FLEET[2:])
    found = answer(*FLEET, "--using", "m", "--step", "day", text=PURCHASES)
    expected = answer(*FLEET, "--history", "old.csv", "--order", 1, text=PURCHASES)
    assert chances(found["results"][0]) == pytest.approx(chances(expected["results"][0]))


@pytest.mark.parametrize("target", ["data.txt", "link", "absent/m", ".", "-"])
def test_a_bad_target_is_refused_before_reading(target, tmp_path):
    (tmp_path / "data.txt").write_text("abab")
    (tmp_path / "link").symlink_to("data.txt")
    outcome = run("learn", "data.txt", "--save", target)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert f"--save {target}: " in outcome.stderr
    assert (tmp_path / "data.txt").read_text() == "abab"


def test_bad_model_files_are_named(tmp_path):
    learn(RUNS)
    whole = (tmp_path / "m").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-9])
    (tmp_path / "altered").write_bytes(whole[:50] + bytes([whole[50] ^ 1]) + whole[51:])
    (tmp_path / "text").write_text("home\n")
    for name in ("cut", "altered", "text", "absent", "."):
        assert refusal("predict", "--using", name).startswith(f"nextsym: {name}: ")
    assert "Pass it as --using" in refusal("predict", "m")
    assert "also an input" in refusal("score", "text", "--using", "m", "--csv", "m")


def test_ctrl_c_while_writing_leaves_the_old_file(tmp_path, monkeypatch):
    learn(RUNS)
    before = (tmp_path / "m").read_bytes()

    def interrupted(*_):
        yield b"half"
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(files, "file_chunks", interrupted)
    assert run("learn", "-", "--using", "m", "--save", "m", text="home\n").exit_code == 130
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_repeated_update_is_made_once(embedded_server, monkeypatch):
    url = ["--url", embedded_server.url]
    learn(RUNS, *url, name="once")
    for _ in range(2):
        saved = learn(RUNS, "--using", "once", "--idempotency-key", "monday", *url, name="once")
    assert saved["runs"] == 6
    submit, sent = service.submit, []

    def losing_an_answer(flags, method, path, *rest):
        result = submit(flags, method, path, *rest)
        sent.append(path)
        if path.endswith("/updates") and sent.count(path) == 1:
            raise service.NoAnswer("It was lost.")
        return result

    monkeypatch.setattr(service, "submit", losing_an_answer)
    assert learn(RUNS, "--using", "once", *url, name="once")["runs"] == 9
    assert sent.count("/models/once/updates") == 2


def test_whole_numbers_are_real_to_a_model_of_real_values(where):
    values = [5.5, 6.1, 4.2, 5.0, 6.6, 5.9, 4.8, 5.1]
    answer("learn", "-", "--states", 1, "--save", "r", *where, text=json.dumps(values))
    answer("learn", "-", "--using", "r", "--save", "r", "--continue", *where, text="5\n6\n4\n")
    found = answer("predict", "-", "--using", "r", "--continue", *where, text="7\n")
    expected = nextsym.predict_real([*values, 5, 6, 4, 7], states=1)
    assert found["mean"] == pytest.approx(expected.mean)
