"""Cached kernels are never stale, and the package works with nowhere to cache them."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nextsym
from nextsym.core.compilation import kernel_sources

PACKAGE = Path(nextsym.__file__).parent
INNER = """
from nextsym.core.compilation import kernel
STEP = 1
@kernel
def double(x):
    return 2 * x
"""
OUTER = """
from nextsym.core.compilation import kernel
from nextsym.inner import STEP, double
@kernel
def answer(x):
    return double(x) + STEP
"""
ASK = "from nextsym.outer import answer; print(answer(10), len(answer.stats.cache_hits))"


@pytest.fixture
def copy(tmp_path):
    """The package, with a kernel in one file that uses a kernel and a constant from another."""
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(PACKAGE, tmp_path / "nextsym", ignore=ignore)
    (package / "inner.py").write_text(INNER)
    (package / "outer.py").write_text(OUTER)
    return package


def run(package, code, **environment):
    """The words that a fresh interpreter prints, with the copy first on its path."""
    unset = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    inherited = {name: value for name, value in os.environ.items() if name not in unset}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=package.parent,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_an_edit_reaches_a_cached_kernel_in_another_file(copy):
    assert run(copy, ASK) == ["21", "0"]
    (copy / "errors.py").write_text((copy / "errors.py").read_text() + "# No kernel is here.\n")
    assert run(copy, ASK) == ["21", "1"]
    (copy / "inner.py").write_text(INNER.replace("STEP = 1", "STEP = 5"))
    assert run(copy, ASK) == ["25", "0"]
    (copy / "inner.py").write_text(INNER.replace("2 * x", "3 * x"))
    assert run(copy, ASK) == ["31", "0"]
    assert len(list(copy.glob("__pycache__/nextsym.outer-*"))) == 1


NO_ACCOUNT = "import pwd; pwd.getpwuid = {}.__getitem__\n"  # as under a container's arbitrary uid
PREDICT = """
import nextsym
model = {"type": "iid", "prior": 1}
print(nextsym.predict("aaaaab", model=model).distribution[0].probability)
"""


@pytest.mark.parametrize(
    ("code", "environment", "expected"),
    [(NO_ACCOUNT + PREDICT, {}, ["0.75"]), (ASK, {"HOME": os.devnull}, ["21", "0"])],
    ids=["no home", "unwritable home"],
)
def test_it_works_with_no_writable_folder(copy, code, environment, expected):
    # Permissions do not stop root, but nobody can make a folder where there is a file.
    for module in list(copy.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = set(copy.parent.rglob("*"))
    assert run(copy, code, **environment) == expected
    assert set(copy.parent.rglob("*")) == before


def test_an_unwritable_installation_caches_at_home(copy, tmp_path):
    (copy / "__pycache__").touch()
    run(copy, ASK, HOME=str(tmp_path / "home"))
    assert list((tmp_path / "home").rglob("outer.answer*.nbi"))


@pytest.mark.parametrize("chosen", [False, True], ids=["default", "NUMBA_CACHE_DIR"])
def test_other_packages_cache_where_they_did(copy, tmp_path, chosen):
    (tmp_path / "theirs.py").write_text("import numba\n@numba.njit(cache=True)\ndef f(): return 1")
    folder = tmp_path / ("chosen" if chosen else "__pycache__")
    environment = {"NUMBA_CACHE_DIR": str(folder)} if chosen else {}
    run(copy, ASK + "; import theirs; theirs.f()", **environment)
    (theirs,), (ours,) = tmp_path.rglob("theirs.f*.nbi"), tmp_path.rglob("outer.answer*.nbi")
    assert (theirs.parent.parent if chosen else theirs.parent) == folder
    assert ours.parents[1].name.startswith("nextsym.")
    assert ours.parents[2] == (folder if chosen else copy / "__pycache__")


def names_read(node):
    """Leaving out annotations, which numba does not read."""
    if isinstance(node, ast.Name):
        yield node.id
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from names_read(child)


def definitions(path):
    """Each global name, with the (file, name) pairs that it is made from."""
    found = {}
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "nextsym":
            base = PACKAGE.parent.joinpath(*node.module.split("."))
            for alias in node.names:
                files = base / f"{alias.name}.py", base / "__init__.py", base.with_suffix(".py")
                found[alias.asname or alias.name] = {(next(filter(Path.exists, files)), alias.name)}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = {(path, name) for name in names_read(node)}
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in getattr(node, "targets", None) or [node.target]:
                sources = {(path, name) for name in names_read(node)}
                found |= dict.fromkeys(names_read(target), sources)
    return found


def test_the_key_covers_every_file_that_kernels_draw_on():
    defined = {path: definitions(path) for path in PACKAGE.rglob("*.py")}
    compilers = {"kernel", "inlined", "vectorised", "uncounted", "intrinsic", "implements"}
    everything = set()
    for home, names in defined.items():
        waiting = [(home, n) for n, sources in names.items() if compilers & {s for _, s in sources}]
        reached = set()
        while waiting:
            path, name = place = waiting.pop()
            if place not in reached:
                reached.add(place)
                waiting += defined[path].get(name, ())
        assert {path for path, _ in reached} <= set(kernel_sources(home)), home
        everything |= reached
    assert (PACKAGE / "data" / "stream.py", "BREAK") in everything
    models = PACKAGE / "models"
    assert models / "gaussian" / "emissions.py" in kernel_sources(models / "hmm/sampled/paths.py")
