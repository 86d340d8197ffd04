"""How kernels are compiled: once, cached on disk, and running without the GIL.

A compiled kernel holds copies of the kernels and constants that it uses, but numba watches only
the file that defines it. So the cache's folder is named after all the kernels' sources, which are
the files that import numba, this module or `lanes`. They take constants only from each other.
"""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path
from xxhash import xxh3_128

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parent.parent
_COMPILES = re.compile(rb"\n(import numba|from (numba|nextsym\S*\.(compilation|lanes))[. ])")
_SOURCES = {path: path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))}

# Arrays and answers are reused only under the stamp that they were made with.
CODE_STAMP = xxh3_128(b"\0".join(_SOURCES.values())).hexdigest()


def kernel_sources() -> dict[Path, bytes]:
    return {path: text for path, text in _SOURCES.items() if _COMPILES.search(text)}


def _cache_folder() -> Path | None:
    """The first that can be written. With none, each process compiles for itself."""
    name = "nextsym-" + xxh3_128(b"\0".join(kernel_sources().values())).hexdigest()
    own = _PACKAGE / "__pycache__"
    parents = [Path(numba.config.CACHE_DIR)] if numba.config.CACHE_DIR else []
    parents.append(own)
    with suppress(RuntimeError):  # there is no home
        if (home := user_cache_path("nextsym")).is_absolute():
            parents.append(home)
    for folder in (parent / name for parent in parents):
        with suppress(OSError):
            is_new = not folder.exists()
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if is_new and folder.parent == own:  # other folders may serve other installations
                for outdated in set(own.glob("nextsym-*")) - {folder}:
                    shutil.rmtree(outdated, ignore_errors=True)
            return folder
    return None


_FOLDER = _cache_folder()


class _Compiler:
    def __init__(self, **options: object) -> None:
        self._compile = numba.njit(
            cache=_FOLDER is not None, nogil=True, error_model="numpy", **options
        )

    def __call__(self, function: Function) -> Function:
        # numba reads the setting as it decorates, so other packages' kernels are not affected.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER or "")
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
