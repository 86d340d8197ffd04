"""Real values on the command line."""

import json
import random

import pytest

import nextsym
from nextsym_app.cli.real_values import number
from tests.test_command_line import answer, own_interrupt_handler, run  # noqa: F401
from tests.test_command_line_runs import rows_of, table

DRAWS = random.Random(0)
PRESSURES = [round(DRAWS.gauss(101_325, 0.05), 3) for _ in range(40)]
CHEAP = ["-", "--states", 1]


def printed(*arguments, values=PRESSURES):
    outcome = run(*arguments, text=json.dumps(values))
    assert outcome.exit_code == 0, outcome.output
    return [line.split() for line in outcome.stdout.splitlines()[1:]]


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (101325.1234, 8.0, "101325.12"),
        (101325.1234, 800.0, "101325"),
        (-0.0001, 1.0, "0.00"),
        (1.23456e-200, 1e-201, "1.235e-200"),
        (2.5, 0.0, "2.5"),
    ],
)
def test_digits_follow_the_spread(value, spread, text):
    assert number(value, spread) == text


def test_a_horizon_has_quantiles_at_each_step():
    header, *rows = printed("predict", *CHEAP, "--horizon", 3, "--quantiles", "0.1,0.9")
    steps = nextsym.predict_real(PRESSURES, states=1, horizon=3, quantiles=[0.1, 0.9]).horizon
    assert header[-2:] == ["10%", "90%"]
    for row, step in zip(rows[:3], steps, strict=True):
        expected = [each.value for each in step.quantiles]
        assert list(map(float, row[-2:])) == pytest.approx(expected, rel=0, abs=1e-3)


def test_generating():
    line = printed("generate", *CHEAP, "--length", 5)[0]
    expected = nextsym.generate_real(PRESSURES, states=1, length=5).continuations[0]
    assert list(map(float, line)) == pytest.approx(expected, rel=0, abs=1e-3)


def test_the_most_surprising_value_comes_first():
    values = [*PRESSURES[:30], 101_327.5, *PRESSURES[30:]]
    first = printed("score", *CHEAP, "--per-symbol", values=values)[1]
    assert first[:3] == ["position", "31", "(101327.5)"]


def test_the_least_likely_run_comes_first(tmp_path):
    runs = {"a": PRESSURES[:15], "odd": [101_325.0, 101_326.5], "b": PRESSURES[15:]}
    flags = ["score", *CHEAP, "--group", "id"]
    assert answer(*flags, text=table(runs))["results"][0]["id"] == "odd"
    outcome = run(*flags, "--csv", tmp_path / "odd.csv", text=table(runs))
    assert "position 2 (101326.5)" in outcome.stdout
    assert rows_of(tmp_path / "odd.csv")[0]["min_log_density_position"] == "1"


def test_vectors_get_a_column_for_each_coordinate(tmp_path):
    vectors = [[x, DRAWS.random()] for x in PRESSURES[:12]]
    printed("predict", *CHEAP, "--csv", tmp_path / "next.csv", values=vectors)
    expected = nextsym.predict_real_batch([vectors], states=1).results[0].mean
    row = rows_of(tmp_path / "next.csv")[0]
    assert [float(row["mean_1"]), float(row["mean_2"])] == pytest.approx(expected)
