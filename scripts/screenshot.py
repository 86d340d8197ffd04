"""Redraws the pictures of the page in docs/figures: `python -m scripts.screenshot`."""

from io import BytesIO
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browsers import launch, settle
from tests.processes import Cluster

# Each file's example, and the part of the page that it shows.
PICTURES = {
    "page.png": ("Click sessions", None),
    "page-fan.png": ("Hourly load", "#ahead"),
    "page-regimes.png": ("Weather with hidden spells", "#regimes"),
}


def draw(url: str) -> None:
    with TemporaryDirectory() as home, sync_playwright() as driver:
        page = launch(driver, "chromium", home).new_page(viewport={"width": 1100, "height": 930})
        page.goto(url)
        for name, (example, part) in PICTURES.items():
            page.select_option("#example", example)
            settle(page)
            picture = Image.open(BytesIO((page.locator(part) if part else page).screenshot()))
            small = picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(f"docs/figures/{name}", optimize=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Cluster(folder) as cluster:
        draw(cluster.server().ready().url)
