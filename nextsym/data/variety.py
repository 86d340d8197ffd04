"""How many different stretches of each length a stream holds, to within about 5%.

Each stretch's hash falls in one of some bins, which keeps the least that it is given. The more
different hashes, the smaller those minima.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Codes, Floats

_BINS = 1024
_ODD = np.uint64(0x9E3779B97F4A7C15)


@kernel
def variety(codes: Codes, longest: int) -> Floats:
    """Entry k is for stretches of k + 1 entries. Small counts come out as about 1,000."""
    least, hashes = np.ones((longest, _BINS)), np.zeros(longest + 1, np.uint64)
    for code in codes:
        for length in range(longest, 0, -1):
            mixed = (hashes[length - 1] + np.uint64(code + 3)) * _ODD
            mixed = (mixed ^ (mixed >> np.uint64(32))) * _ODD
            hashes[length] = mixed = mixed ^ (mixed >> np.uint64(29))
            place = length - 1, mixed & np.uint64(_BINS - 1)
            least[place] = min(least[place], np.int64(mixed >> np.uint64(11)) * 2.0**-53)
    counts = np.empty(longest)
    for length in range(longest):
        counts[length] = _BINS * _BINS / least[length].sum()
    return counts
