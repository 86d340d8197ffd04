"""How kernels are compiled: once, cached on disk, and running without the GIL.

numba's cache watches only the file that defines a kernel. After editing a kernel that another
file's kernels call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


class _Compiler:
    def __init__(self, **options: object) -> None:
        self._compile = numba.njit(cache=True, nogil=True, error_model="numpy", **options)

    def __call__(self, function: Function) -> Function:
        return cast(Function, self._compile(function))


kernel = _Compiler()

# For small helpers of hot loops, where passing arrays to a call would cost reference counting.
inlined = _Compiler(inline="always")

# Lets sums be reordered so that they vectorise. Infinities and NaN keep their meaning.
vectorised = _Compiler(fastmath={"reassoc", "contract", "arcp", "nsz"})

# For hot loops that allocate nothing. Counting references to their arrays, which takes atomic
# instructions, can otherwise cost more than the work.
uncounted = _Compiler(_nrt=False)
