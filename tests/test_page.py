"""The page's jobs, in real browsers against a real server."""

import csv
import json
import subprocess
from contextlib import suppress
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from playwright.sync_api import expect

import nextsym
from tests.browsers import PHONE, chances, drop, lines, paste, pick, predict, settle, submit
from tests.processes import eventually

pytest_plugins = ["tests.browsers"]

ORDERS = Path(__file__).parent.parent / "examples" / "orders.csv"


@pytest.fixture
def sent(page):
    """The bodies of the page's requests for work, by their paths."""
    page.evaluate("""() => {
        const send = fetch;
        window.sent = [];
        window.fetch = (path, request) => (sent.push([path, request.body]), send(path, request));
    }""")
    return lambda route: [
        json.loads(body) for path, body in page.evaluate("sent") if path.startswith(f"{route}?")
    ]


@pytest.fixture
def download(page, home):
    """The rows of a card's CSV file. It is looked for on disk, since Firefox tells of none."""

    def rows(card, count):
        earlier = set(home.glob("downloads/*"))

        def whole():
            for path in set(home.glob("downloads/*")) - earlier:
                with suppress(FileNotFoundError), path.open(encoding="utf-8-sig") as file:
                    if len(found := list(csv.DictReader(file))) == count:
                        return found

        page.click(f"{card} button:has-text('Download')")
        return eventually(whole)

    return rows


@pytest.fixture
def prefixed_url(embedded_server):
    """A proxy that has the service under /prefix/, and nothing elsewhere."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith("/prefix/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix("/prefix"), dict(self.headers)
            answer = embedded_server.http.request(self.command, path, content=body, headers=headers)
            self.send_response(answer.status_code)
            self.send_header("Content-Type", answer.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        Thread(target=proxy.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{proxy.server_port}/prefix/"
        proxy.shutdown()


def test_shows_the_librarys_answer_and_a_command_that_gives_it(page):
    labels = ["<script>alert(1)</script>", "<img/src=x/onerror=alert(1)>", "it's$(pwd)`id`"]
    sequence = labels * 5 + labels[:1]
    submit(page, json.dumps(sequence))
    expected = nextsym.predict(sequence)
    novel = expected.novel_probability
    known = {each.symbol: each.probability * (1 - novel) for each in expected.distribution}
    assert chances(page) == pytest.approx(known | {"something new": novel}, abs=1e-3)
    expect(page.locator("#announcement")).to_contain_text(f"Most likely: {labels[1]}")
    expect(page.locator("#surprise rect")).to_have_count(len(sequence))
    expect(page.locator("#components .label").first).to_have_text(expected.components[0].name)
    command = page.text_content("#command pre")
    printed = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
    given = {e["symbol"]: e["probability"] for e in json.loads(printed)["result"]["distribution"]}
    assert given == pytest.approx({e.symbol: e.probability for e in expected.distribution})


def test_every_example_works_and_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    for index in range(1, page.locator("#example option").count()):
        page.select_option("#example", index=index)
        settle(page)
        assert page.is_visible("#save") and page.is_hidden("#problem")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_it_works_under_a_prefix(page, prefixed_url):
    page.goto(prefixed_url)
    submit(page, "abab")
    expect(page.locator("#surprise")).to_be_visible()
    assert "/prefix/predict" in page.text_content("#command pre")


def test_the_end_of_a_run_is_an_outcome_like_the_others(page):
    paste(page, json.dumps([["home", "cart", "paid"], *[["home"]] * 3] * 10))
    page.fill("[name=given]", "home")
    page.fill("[name=horizon]", "2")
    predict(page)
    expect(page.locator("#next .lead")).to_contain_text("Most likely: the run ends")
    assert sum(chances(page).values()) == pytest.approx(1, abs=0.005)
    assert chances(page)["the run ends"] == pytest.approx(0.75, abs=0.06)
    assert chances(page, "#ahead")["paid"] == pytest.approx(0.25, abs=0.06)


def test_odd_runs_come_first_unlearned_and_download_as_text(page, sent, download):
    hostile = '=HYPERLINK("x"),1'
    text = ORDERS.read_text().replace("\no57,", '\n"=HYPERLINK(""x""),1",')
    drop(page, "orders.csv", text)
    pick(page, order="run id", status="to predict")
    first = page.locator("#runs td:first-child").all_inner_texts()[:3]
    assert set(first) == {hostile, "o311", "o183"}
    rows = download("#runs", 400)
    assert {row["id"] for row in rows[:3]} == {f"'{hostile}", "o311", "o183"}
    for batch in sent("score/batch")[-5:]:
        assert len(batch["history"]) == 320 and len(batch["sequences"]) == 80
        # The run with this label is the only one of its kind.
        lost = [["lost" in run for run in batch[part]] for part in ("history", "sequences")]
        assert sum(map(sum, lost)) == 1


def test_a_fleet_is_ranked_by_who_is_due(page, sent, download):
    waited = {"fresh": 2, "due": 18, "midway": 9}
    today = date.today()
    rows = [
        f"{machine},{today - timedelta(days + 20 * earlier)}"
        for machine, days in waited.items()
        for earlier in range(12)
    ]
    drop(page, "repairs.csv", lines(["machine,date", *rows]))
    page.fill("[name=horizon]", "5")
    pick(page, machine="run id", date="to predict")
    table = download("#fleet", 3)
    assert table[0]["id"] == page.inner_text("#fleet td") == "due"
    assert [float(row["event_probability"]) > 0.5 for row in table] == [True, False, False]

    submit(page, lines(row.split(",")[1] for row in rows if row.startswith("due")))
    expect(page.locator("#follows")).to_contain_text("days since the last event")
    assert sent("predict")[-1]["stationary"] is False


def test_real_values_get_a_fan_and_regimes_as_bands(page):
    levels = np.repeat([10, 30, 10], [40, 20, 30])
    paste(page, lines(np.random.default_rng(0).normal(levels).round(2)))
    page.fill("[name=horizon]", "8")
    predict(page)
    outer, inner = page.locator("#ahead .fan").evaluate_all(
        "(bands) => bands.map((band) => [band.getBBox().width, band.getBBox().height])"
    )
    assert outer[0] == inner[0] == pytest.approx(7) and outer[1] > inner[1] > 0
    page.click("text=Find regimes")
    expect(page.locator("#regimes .lead")).to_contain_text("2 regimes. The data end in regime 1")
    box = page.locator(".band.tint-1").evaluate("(b) => [b.getBBox().x, b.getBBox().width]")
    assert box == [40, 20]
    expect(page.locator("#regimes")).to_contain_text("to 2 at line 41, to 1 at line 61")


def test_a_model_is_saved_chosen_and_never_replaced_unasked(page, embedded_server, sent):
    def save():
        page.fill("#model-name", "page-test")
        page.keyboard.press("Enter")
        settle(page)

    try:
        submit(page, json.dumps([[1, 2, 3], [4, 5]] * 15))
        save()
        expect(page.locator("#save")).to_contain_text("Saved as page-test")
        save()
        expect(page.locator("#save button")).to_have_text("Replace")
        assert embedded_server.http.get("/models/page-test").json()["revision"] == 1

        page.select_option("[name=using]", "page-test")
        predict(page)
        expect(page.locator("#read .warning")).to_contain_text("may have learned them")
        assert not any("using" in batch for batch in sent("score/batch"))

        submit(page, json.dumps([[1, 2, 3], [1, 5, 3], [4, 5]]))
        expect(page.locator("#runs td").first).to_have_text("no. 2")
        assert sent("score/batch")[-1]["using"] == "page-test"

        page.click("#clear")
        page.fill("[name=given]", "1, 2")
        predict(page)
        assert chances(page)["3"] > 0.9
    finally:
        embedded_server.http.delete("/models/page-test")
