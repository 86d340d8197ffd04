"""How kernels are compiled: once, cached on disk, and running without the GIL.

A compiled kernel holds copies of the kernels and constants that it uses, but numba watches only
the file that defines it. So each file's kernels are cached in a folder named after all their
sources: the files with kernels that it imports, however indirectly, and those that implement their
stubs. Such files take constants only from each other.
"""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path
from xxhash import xxh3_128

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_COMPILES = re.compile(rb"\n(import numba|from (numba|nextsym\S*\.(compilation|lanes))[. ])")
_SOURCES = {path: path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))}
_IMPORTS = re.compile(r"\nfrom (nextsym\S*) import (\([^)]*|.*)")
_WITH_KERNELS = {
    ".".join(path.with_suffix("").parts[len(_PACKAGE.parts) - 1 :]): path
    for path, text in _SOURCES.items()
    if _COMPILES.search(text)
}
_OVERLOADING = [path for path in _WITH_KERNELS.values() if b"\n@implements(" in _SOURCES[path]]

# Arrays and answers are reused only under the stamp that they were made with.
CODE_STAMP = xxh3_128(b"\0".join(_SOURCES.values())).hexdigest()


def kernel_sources(path: Path) -> list[Path]:
    """All that the kernels of this file may draw on."""
    found, pending = set(), [path]
    while pending:
        if (source := pending.pop()) not in found:
            found.add(source)
            pending += _imported(source)
            pending += _OVERLOADING * (b"\ndef implements(" in _SOURCES[source])
    return sorted(found)


@cache
def _imported(path: Path) -> list[Path]:
    """The files with kernels among its imports. A name that it imports may be a module too."""
    modules = []
    for package, names in _IMPORTS.findall(_SOURCES[path].decode()):
        modules += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return [_WITH_KERNELS[module] for module in modules if module in _WITH_KERNELS]


def _cache_root() -> Path | None:
    """The first that can be written. With none, each process compiles for itself."""
    parents = [Path(numba.config.CACHE_DIR)] if numba.config.CACHE_DIR else []
    parents.append(_PACKAGE / "__pycache__")
    with suppress(RuntimeError):  # there is no home
        if (home := user_cache_path("nextsym")).is_absolute():
            parents.append(home)
    for parent in parents:
        with suppress(OSError):
            parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=parent).close()
            return parent
    return None


_ROOT = _cache_root()


@cache
def _cache_folder(module: str) -> str:
    if _ROOT is None or module not in _WITH_KERNELS:
        return numba.config.CACHE_DIR  # type: ignore[no-any-return]
    texts = (_SOURCES[source] for source in kernel_sources(_WITH_KERNELS[module]))
    folder = _ROOT / f"{module}-{xxh3_128(b'/'.join(texts)).hexdigest()}"
    if _ROOT.parent == _PACKAGE and not folder.exists():  # others may serve other installations
        for outdated in _ROOT.glob(f"{module}-*"):
            shutil.rmtree(outdated, ignore_errors=True)
    return str(folder)


class _Compiler:
    def __init__(self, **options: object) -> None:
        self._compile = numba.njit(
            cache=_ROOT is not None, nogil=True, error_model="numpy", **options
        )

    def __call__(self, function: Function) -> Function:
        # numba reads the setting as it decorates, so other packages' kernels are not affected.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__)
        try:
            return cast(Function, self._compile(function))
        finally:
            numba.config.CACHE_DIR = theirs


kernel = _Compiler()

# For small helpers of hot loops, where passing arrays to a call would cost reference counting.
inlined = _Compiler(inline="always")

# Lets sums be reordered so that they vectorise. Infinities and NaN keep their meaning.
vectorised = _Compiler(fastmath={"reassoc", "contract", "arcp", "nsz"})

# For hot loops that allocate nothing. Counting references to their arrays, which takes atomic
# instructions, can otherwise cost more than the work.
uncounted = _Compiler(_nrt=False)
