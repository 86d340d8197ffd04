"""How kernels are compiled: once, cached on disk, and running without the GIL.

numba's cache watches only the file that defines a kernel. After editing a kernel that another
file's kernels call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: object) -> Callable[[Function], Function]:
    compile_function = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return lambda function: cast(Function, compile_function(function))


kernel = _compiler()

# For small helpers of hot loops, where passing arrays to a call would cost reference counting.
inlined = _compiler(inline="always")

# Lets sums be reordered so that they vectorise. Infinities and NaN keep their meaning.
vectorised = _compiler(fastmath={"reassoc", "contract", "arcp", "nsz"})

# For hot loops that allocate nothing. Counting references to their arrays, which takes atomic
# instructions, can otherwise cost more than the work.
uncounted = _compiler(_nrt=False)
