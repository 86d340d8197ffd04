"""Measured risk against values worked out another way, and the `risk` command."""

import csv
import json
import math

import numpy as np
import pytest
import typer
from scipy.stats import binom, norm
from typer.testing import CliRunner

import nextsym
from nextsym.risk import divergence, measure, named_predictor, named_source
from nextsym.risk.sources import GaussianHmm, Source
from nextsym_app.cli.risk import risk
from tests.test_sources import probabilities


def one_risk(source, predictor, length, trials):
    source = named_source(source) if isinstance(source, str) else source
    return measure({"source": source}, {"predictor": predictor}, [length], trials)[0]


def test_the_interval_covers_the_exact_risk_of_add_one_on_a_fair_coin():
    ones = np.arange(21)
    estimates = (ones + 1) / 22
    exact = binom.pmf(ones, 20, 0.5) @ (-np.log2(4 * estimates * (1 - estimates)) / 2)
    measured = one_risk("markov:gap=1", named_predictor("iid:prior=1"), 20, 1500)
    assert measured.low_bits < exact < measured.high_bits < 1.25 * measured.low_bits


class FixedLazy(Source):
    def process(self, length, generator):
        return named_source("lazy").process(length, np.random.default_rng(0))


def test_weighted_trials_leave_the_risk_unbiased():
    predictor, process = named_predictor("markov:prior=1"), FixedLazy().process(5, None)
    strings = {
        string: (np.array(string, np.int32), mass)
        for string, mass in probabilities(process, 5).items()
    }
    exact = sum(
        mass * divergence(process.predict(codes), predictor(codes, 3))
        for codes, mass in strings.values()
    )
    measured = one_risk(FixedLazy(), predictor, 5, 1500)
    assert abs(measured.bits - exact / math.log(2)) < 1.5 * (measured.high_bits - measured.bits)


class StandardNormal(Source):
    def process(self, length, generator):
        return GaussianHmm(np.ones((1, 1)), np.zeros((1, 1)))


def test_real_valued_risk_matches_quadrature():
    answer = nextsym.predict_real([0.9, 1.4, 0.2], states=1, variance="unit")
    grid = np.linspace(-9, 9, 2001)
    density = sum(g.weight * norm.pdf(grid, g.mean, g.standard_deviation) for g in answer.mixture)
    exact = np.trapezoid(norm.pdf(grid) * np.log2(norm.pdf(grid) / density), grid)
    measured = one_risk(StandardNormal(), lambda *_: answer, 3, 100)
    assert measured.bits == pytest.approx(exact, rel=0.15)


def test_real_valued_risk_falls_with_the_length():
    predictor = named_predictor("gaussian:states=2,variance=unit")
    short, long = (one_risk("gaussian:dimensions=2", predictor, n, 8).bits for n in (5, 200))
    assert 0 < long < short / 3


def run(*arguments):
    command = typer.Typer()
    command.command()(risk)
    return CliRunner().invoke(command, list(map(str, arguments)))


def test_the_command_writes_the_same_risks_as_json_and_csv_and_draws_them(tmp_path):
    table, image = tmp_path / "risk.csv", tmp_path / "risk.svg"
    flags = ["--source", "iid", "--source", "markov:order=2,gap=0.3", "-n", 30, "-n", 5]
    flags += ["--predictor", "markov:order=2,averaging=tail", "--trials", 5]
    risks = json.loads(run(*flags, "--json", "--csv", table, "--plot", image).stdout)["risks"]
    assert [each["length"] for each in risks] == [5, 30, 5, 30]
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert rows == [{name: str(value) for name, value in each.items()} for each in risks]
    assert "markov:order=2,averaging=tail" in image.read_text()
    assert f"{risks[-1]['bits']:.3g}" in run(*flags).stdout


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--source", "zipf"], "hard_renewal"),
        (["--source", "markov:gap=2"], "source.gap"),
        (["--source", "markov:order"], "field=value"),
        (["--source", "markov:order=20,symbols=9"], "source.order"),
        (["--source", "gaussian"], "predicts"),
        (["--source", "gaussian", "--predictor", "gaussian:sequence=1"], "variance"),
        (["--predictor", "markov:depth=1"], "model.depth"),
        (["--plot", "risk.doc"], ".png"),
        (["--csv", "no/such/folder.csv"], "folder"),
    ],
)
def test_the_command_explains_what_is_wrong(flags, named):
    result = run(*flags)
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code
    assert named in result.output
