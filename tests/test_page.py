"""The page, in headless Chromium against a real server."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import nextsym
from tests.processes import eventually

expect.set_options(timeout=30_000)


def launch_chromium(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)))
    return playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def page(browser, embedded_server):
    page = browser.new_page()
    faults, addresses = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(embedded_server.url)
    yield page
    page.close()
    assert not faults
    assert all(address.startswith("http://127.0.0.1:") for address in addresses)


def submit(page, text):
    page.fill("#data", text)
    page.click("#predict")


def test_shows_the_librarys_answer_and_a_command_that_gives_it(page):
    labels = ["<script>alert(1)</script>", "<img/src=x/onerror=alert(1)>", "it's$(pwd)`id`"]
    sequence = labels * 5 + labels[:1]
    submit(page, "\n".join(sequence))
    expected = nextsym.predict(sequence)
    expect(page.locator("#next .label")).to_have_text([e.symbol for e in expected.distribution])
    expect(page.locator("#next .value").first).to_have_text(
        f"{expected.distribution[0].probability:.1%}"
    )
    expect(page.locator("#surprise rect")).to_have_count(len(sequence))
    expect(page.locator("#components .label").first).to_have_text(expected.components[0].name)
    command = page.inner_text("#command pre")
    printed = subprocess.run(command, shell=True, capture_output=True, check=True).stdout
    assert json.loads(printed)["result"]["distribution"] == expected.model_dump()["distribution"]


@pytest.mark.parametrize("width", [1280, 360])
def test_every_example_works_and_fits(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    for index in range(1, page.locator("#example option").count()):
        page.select_option("#example", index=index)
        expect(page.locator("#surprise")).to_be_visible()
        expect(page.locator("#problem")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_it_works_under_a_prefix(page, embedded_server):
    def proxy(route):
        inner = route.request.url.replace("/prefix/", "/", 1)
        if inner == route.request.url:
            return route.abort()
        route.fulfill(response=route.fetch(url=inner))

    page.route("**/*", proxy)
    page.goto(f"{embedded_server.url}/prefix/")
    submit(page, "abab")
    expect(page.locator("#surprise")).to_be_visible()
    assert "/prefix/predict" in page.inner_text("#command pre")


def test_a_dropped_file_is_read(page):
    transfer = page.evaluate_handle("""() => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([">x\\r\\nacgtacgtacgtacg"], "x.fa"));
        return transfer;
    }""")
    page.dispatch_event("#data", "drop", {"dataTransfer": transfer})
    expect(page.locator("#how")).to_contain_text("FASTA, 1 record of 15 bases")
    expect(page.locator("#next .label").first).to_have_text("T")


def test_shows_the_chances_of_an_end_and_of_a_new_symbol(page):
    runs = [["home", "cart", "paid"]] * 20 + [["home"]] * 21
    submit(page, json.dumps(runs))
    expected = nextsym.predict(runs[-1], history=runs[:-1])
    expect(page.locator("#next")).to_contain_text(f"ends here: {expected.end_probability:.1%}")
    expect(page.locator("#next")).to_contain_text("a symbol not seen so far")


def test_real_values_get_quantiles(page):
    submit(page, "\n".join(map(str, np.random.default_rng(0).normal(size=40))))
    expect(page.locator("#next .value").last).to_have_text("95.0%")
    expect(page.locator("#surprise")).to_be_visible()


def test_a_fault_is_explained(page):
    submit(page, "id,page\n1,a\n2,b\n")
    expect(page.locator("#problem")).to_contain_text("several columns")
    page.fill("[name=column]", "page")
    page.click("#predict")
    expect(page.locator("#next")).to_be_visible()


def test_a_job_shows_progress_and_can_be_cancelled(page, embedded_server):
    page.select_option("#model", "hmm")
    page.fill("[name=states]", "2")
    page.select_option("[name=method]", "exact")
    submit(page, "".join(map(str, np.random.default_rng(1).integers(0, 2, 700))))
    eventually(lambda: page.evaluate("document.getElementById('progress').value") > 0)
    page.click("#cancel")
    expect(page.locator("#problem")).to_have_text("Cancelled.")
    eventually(lambda: embedded_server.metric('nextsym_jobs{status="running"}') == 0, 3)


def test_asks_for_a_key_and_keeps_it_out_of_the_command(page, cluster):
    page.goto(cluster.server(api_keys="a-key-that-is-long-enough").ready().url)
    submit(page, "abab")
    expect(page.locator("#problem")).to_contain_text("needs a key")
    page.fill("#key", "a-key-that-is-long-enough")
    page.click("#predict")
    expect(page.locator("#next")).to_be_visible()
    assert "long-enough" not in page.inner_text("#command")
