"""The system's Chromium and Firefox on the page, and what a user does there.

PYTEST_DONT_REWRITE: it is imported before it is loaded as a plugin.
"""

import base64
import os
import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)

PHONE = {"width": 360, "height": 640}
_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_QUIET_CHROMIUM = ["--disable-quic", "--disable-background-networking", "--disable-sync"]
_QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
_DROP = """([name, encoded]) => {
    const dataTransfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
    dataTransfer.items.add(new File([bytes], name));
    for (const type of ["dragenter", "dragover", "drop"]) {
        const event = new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true });
        document.querySelector("h1").dispatchEvent(event);
    }
}"""
_SELECT = """(text) => {
    const scrap = Object.assign(document.createElement("textarea"), { id: "scrap", value: text });
    document.body.prepend(scrap);
    scrap.focus();
    scrap.select();
}"""


def launch(playwright, name, home):
    path = next(filter(None, map(shutil.which, _PROGRAMS[name])), None)
    if name == "chromium":
        assert path, "Chromium is not installed. scripts/test installs it."
        return playwright.chromium.launch(
            executable_path=path, args=_QUIET_CHROMIUM, downloads_path=f"{home}/downloads"
        )
    if path is None:
        pytest.skip(f"Firefox is not on the PATH, and scripts/test found none for {sys.platform}")
    # This channel drives a stock Firefox, through WebDriver BiDi.
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=path,
        firefox_user_prefs=_QUIET_FIREFOX,
        env={**os.environ, "HOME": str(home)},
        downloads_path=f"{home}/downloads",
    )


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The browsers' own, with their `downloads`."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module", params=list(_PROGRAMS))
def browser(request, home):
    with sync_playwright() as playwright:
        launched = launch(playwright, request.param, home)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    """Tests share it, since a new one takes longer than most of them."""
    opened = browser.new_page()
    opened.set_default_timeout(60_000)
    return opened


@pytest.fixture
def page(tab, embedded_server):
    faults, addresses = [], []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog.message),
        "request": lambda request: addresses.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.goto(embedded_server.url)
    yield tab
    tab.goto("about:blank")  # going to the same address would be a reload, which keeps the data
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults
    assert all(each.startswith(("http://127.0.0.1:", "blob:", "about:")) for each in addresses)


def paste(page, text, *, over=True):
    """Through the browser's clipboard, with the keys that a user presses."""
    page.evaluate(_SELECT, text)
    page.keyboard.press("ControlOrMeta+c")
    page.evaluate("document.getElementById('scrap').remove()")
    page.focus("#data")
    if over:
        page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("ControlOrMeta+v")


def drop(page, name, content):
    data = content.encode() if isinstance(content, str) else content
    page.evaluate(_DROP, [name, base64.b64encode(data).decode()])
    expect(page.locator("#source")).to_contain_text(name)
    settle(page)


def settle(page):
    expect(page.locator("#job")).to_be_hidden()


def predict(page):
    page.click("#predict")
    settle(page)


def submit(page, text):
    paste(page, text)
    predict(page)


def pick(page, /, **roles):
    for column, role in roles.items():
        page.get_by_label(f"Use of column {column}", exact=True).select_option(label=role)
        settle(page)


def lines(values):
    return "\n".join(map(str, values))


def chances(page, card="#next"):
    """The bars' figures, by their names."""
    rows = page.locator(f"{card} .bars li").evaluate_all(
        "(rows) => rows.map((row) => [row.firstChild.textContent, row.lastChild.textContent])"
    )
    return {name: float(figure.strip("<> %")) / 100 for name, figure in rows}
