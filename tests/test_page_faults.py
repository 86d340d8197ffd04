"""What goes wrong for a newcomer to the page, in real browsers against a real server."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import nextsym
from tests.browsers import PHONE, chances, drop, lines, paste, pick, predict, settle, submit
from tests.processes import eventually
from tests.service.requests import long_job

pytest_plugins = ["tests.browsers"]

SESSIONS = Path(__file__).parent.parent / "examples" / "sessions.csv"
PROSE = """Dear all,

The release moves to Friday, since two tests, both on uploads, still fail.
Please rebase, rerun them, and tell me what you see.

If nothing changes, we ship on Monday, at noon, as agreed.
"""


def test_a_dropped_log_answers_about_a_path_and_says_which(page):
    drop(page, "sessions.csv", SESSIONS.read_bytes())
    pick(page, session="run id", page="to predict")
    expect(page.locator("#follows")).to_contain_text("the last of 30 runs, s30: home → item")
    page.fill("[name=given]", "home, search")
    predict(page)
    expect(page.locator("#follows")).to_have_text("This follows your path: home → search")
    runs = {}
    for row in SESSIONS.read_text().split()[1:]:
        runs.setdefault(row.split(",")[0], []).append(row.split(",")[1])
    expected = nextsym.predict(["home", "search"], history=list(runs.values()))
    goes_on = (1 - (expected.end_probability or 0)) * (1 - expected.novel_probability)
    best = expected.distribution[0]
    assert chances(page)[best.symbol] == pytest.approx(goes_on * best.probability, abs=1e-3)
    page.fill("[name=given]", "home, Search")
    predict(page)
    expect(page.locator("#read .warning")).to_contain_text("'Search' is not in the file")


@pytest.mark.parametrize(("level", "spread"), [(101_324, 7), (-2e-9, 1e-13)])
def test_real_values_have_the_digits_that_their_spread_needs(page, level, spread):
    submit(page, lines(np.random.default_rng(0).normal(level, spread, 150)))
    median, _, interval = page.locator("#next td").all_inner_texts()
    figures = [float(text) for text in (median, *interval.split(" to "))]
    expected = [level, level - 1.645 * spread, level + 1.645 * spread]
    assert figures == pytest.approx(expected, abs=0.6 * spread)


def test_one_anomaly_is_the_tallest_bar_and_the_first_place(page):
    states = list(np.random.default_rng(2).choice(["ok", "slow"], 3000, p=[0.8, 0.2]))
    states[1829] = "crash"
    submit(page, lines(states))
    tallest = page.locator("#surprise rect").evaluate_all("""(bars) => bars
        .sort((a, b) => b.getAttribute("height") - a.getAttribute("height"))[0].textContent""")
    assert tallest.startswith("line 1830:")
    expect(page.locator(".places li").first).to_contain_text("line 1830 crash")
    page.locator(".places button").nth(1).focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#surprise")).to_contain_text(" → ".join(states[1826:1833]))


@pytest.mark.parametrize("origin", ["example", "example, unselected", "own"])
def test_new_data_lose_the_settings_of_the_old(page, origin):
    if origin == "own":
        paste(page, "the cat sat")
        page.click("#reading summary")
        page.select_option("[name=format]", "chars")
        page.fill("[name=given]", "the c")
    else:
        page.select_option("#example", "Text")
        settle(page)
    paste(page, lines(["up", "down"] * 20) + "\n", over="unselected" not in origin)
    predict(page)
    assert chances(page)["up"] > 0.9


def test_prose_is_text_and_a_header_is_no_label(page):
    submit(page, PROSE)
    expect(page.locator("#how")).to_contain_text("characters")
    submit(page, lines(["state", *["up", "down"] * 20]))
    assert chances(page).keys() == {"up", "down", "something new"}


def test_a_large_or_packed_file_is_announced_and_can_be_cleared(page, tmp_path):
    path = tmp_path / "long.txt"
    path.write_text(lines(["a" * 30, "b" * 30] * 1800 + ["last"] * 30))
    with page.expect_file_chooser() as chooser:
        page.click("#choose")
    chooser.value.set_files(path)
    expect(page.locator("#source")).to_contain_text("long.txt, 112 KB. All of it is used")
    expect(page.locator("#follows")).to_contain_text("last → last")
    paste(page, "pasted over")
    expect(page.locator("#data")).to_have_value("pasted over")
    drop(page, "packed.txt.gz", gzip.compress(lines(["up", "down"] * 20).encode()))
    assert chances(page)["up"] > 0.9
    page.click("#clear")
    expect(page.locator("#next")).to_be_hidden()
    page.keyboard.type("abc")
    expect(page.locator("#data")).to_have_value("abc")


def test_messages_speak_of_the_page(page):
    predict(page)
    expect(page.locator("#problem")).to_contain_text("Paste some here, drop a file")
    submit(page, "colour,size\n" + "red,big\nblue,small\n" * 5)
    expect(page.locator("#problem")).to_contain_text("column")
    expect(page.locator("#problem")).not_to_contain_text(re.compile("--|`|column:"))
    pick(page, size="to predict")
    assert chances(page)["big"] > 0.5


def test_a_key_is_asked_for_and_stays_out_of_the_command(page, keyed_server):
    page.goto(keyed_server.url)
    submit(page, "abab")
    expect(page.locator("#problem")).to_have_text(
        "This service needs a key. Enter it, and press Predict."
    )
    page.keyboard.type("a-key-that-is-long-enough\n")
    expect(page.locator("#command")).to_contain_text("$NEXTSYM_API_KEY")
    assert "long-enough" not in page.content() + page.evaluate("JSON.stringify(history.state)")


@pytest.fixture(scope="module")
def keyed_server(module_cluster):
    return module_cluster.server(api_keys="a-key-that-is-long-enough").ready()


def test_a_lone_symbol_has_one_figure_for_anything_else(page):
    submit(page, lines(["ok"] * 12))
    novel = nextsym.predict(["ok"] * 12).novel_probability
    assert chances(page) == pytest.approx({"ok": 1 - novel, "something new": novel}, abs=1e-3)


def test_a_setting_that_cannot_apply_is_pointed_out(page):
    page.select_option("#model", "markov")
    submit(page, lines(np.arange(30) / 7))
    expect(page.locator("#problem")).to_contain_text("markov is for labels")
    expect(page.locator("#model")).to_be_focused()
    expect(page.locator("#next")).to_be_hidden()


def polled_job(page):
    with page.expect_request(re.compile(r"/jobs/\w+\?wait")) as poll:
        pass
    return re.search(r"/jobs/(\w+)", poll.value.url)[1]


def test_a_job_outlasts_a_lost_connection_and_a_reload_until_it_is_cancelled(page, embedded_server):
    paste(page, json.dumps(long_job()))
    page.fill("[name=horizon]", "500")
    page.click("#predict")
    job = polled_job(page)
    try:
        page.context.set_offline(True)
        expect(page.locator("#status")).to_contain_text("No connection")
        page.context.set_offline(False)
        expect(page.locator("#status")).to_have_text("Predicting")
        page.reload()
        assert polled_job(page) == job
        expect(page.locator("[name=horizon]")).to_have_value("500")
        eventually(lambda: page.evaluate("document.getElementById('progress').value") > 0)
        page.focus("#cancel")
        page.keyboard.press("Enter")
        expect(page.locator("#stopped")).to_have_text("Cancelled.")
        expect(page.locator("#predict")).to_be_focused()
        eventually(lambda: embedded_server.job(job)["status"] == "cancelled")
    finally:
        page.context.set_offline(False)
        embedded_server.http.delete(f"/jobs/{job}")


def test_a_reload_keeps_a_file_and_its_columns(page):
    drop(page, "log.csv.gz", gzip.compress(b"colour,size\n" + b"red,big\nblue,small\n" * 5))
    pick(page, size="to predict")
    before = chances(page)
    page.reload()
    expect(page.locator("#next")).to_be_visible()
    assert chances(page) == before and before["big"] > 0.5


def test_on_a_phone_labels_are_whole_and_answers_and_problems_in_view(page):
    page.set_viewport_size(PHONE)
    labels = [f"/shop/catalogue/garden/furniture/outdoor/{end}" for end in ("chairs", "tables")]
    submit(page, lines(labels * 10))
    expect(page.locator("#next .lead")).to_be_in_viewport(ratio=1)
    shown = page.locator("#next .bars .label")
    assert shown.all_inner_texts() == labels
    assert shown.evaluate_all("(all) => all.every((each) => each.scrollWidth <= each.clientWidth)")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    drop(page, "two.csv", "colour,size\n" + "red,big\nblue,small\n" * 5)
    expect(page.locator("#problem")).to_be_in_viewport(ratio=1)
