"""Redraws the README's picture of the page: `python -m scripts.screenshot [FILE] [WIDTH]`."""

import sys
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.processes import Cluster
from tests.test_page import launch_chromium


def main(path: str = "docs/figures/page.png", width: str = "1200") -> None:
    with TemporaryDirectory() as folder, Cluster(folder) as cluster, sync_playwright() as driver:
        page = launch_chromium(driver).new_page(viewport={"width": int(width), "height": 600})
        page.goto(cluster.server().ready().url)
        page.select_option("#example", index=1)
        page.wait_for_selector("#surprise svg")
        page.screenshot(path=path, full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
