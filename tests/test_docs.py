"""The examples in the README and the docs run, and their links lead somewhere."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nextsym

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Blocks that install, start servers or run benchmarks have tests of their own.
SETS_UP = re.compile(
    r"scripts/|\.ci/|pip install|uv run|docker|nextsym (serve|worker)|benchmarks\."
)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python", "pycon")], ids=lambda page: page.name
)
def test_python_examples(page):
    names = {"nextsym": nextsym}
    for language, text in blocks(page, "python", "pycon"):
        if language == "python":
            exec(text, names)
            continue
        example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
        assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
        names = example.globs


@pytest.mark.parametrize(
    "script",
    [text for page in PAGES for _, text in blocks(page, "sh") if not SETS_UP.search(text)],
    ids=lambda text: text[:40],
)
def test_shell_examples(script, embedded_server, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    script = re.sub(r"(127\.0\.0\.1|localhost):8000", f"127.0.0.1:{embedded_server.port}", script)
    environment = os.environ | {"PATH": f"{sys.prefix}/bin:{os.environ['PATH']}"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout
    assert "urn:nextsym:" not in done.stdout  # curl exits with 0 on a problem document


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
