"""Where blocks of examples end, which is where the network learns and reviews are held.

None ends inside the first `WINDOW` entries of a run. So the short runs of a batch all meet the
same weights, and need no copy of them.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import BREAK, Codes, Integers
from nextsym.models.mixer.contexts import WINDOW

BLOCK = 64  # inside a long run
_LEAST = 8  # between runs


@kernel
def block_ends(codes: Codes, run_length: int, pending: int) -> Integers:
    """How many of the codes come before each end, when so many entries are in the open block."""
    ends, count = np.empty(len(codes), np.int64), 0
    for index, code in enumerate(codes):
        run_length, pending = run_length + 1, pending + 1
        if (code == BREAK and pending >= _LEAST) or (run_length > WINDOW and pending >= BLOCK):
            ends[count], count, pending = index + 1, count + 1, 0
        if code == BREAK:
            run_length = 0
    return ends[:count]


def room_in_block(run_length: int, pending: int) -> int:
    """How many more entries of this run end no block."""
    return max(WINDOW - run_length, BLOCK - 1 - pending)


def end_of_run(recent: Codes, piece: Codes) -> Codes:
    """The last `WINDOW` entries of the run, once the piece has followed those before."""
    joined = np.concatenate((recent, piece[-WINDOW:]))[-WINDOW:]
    breaks = (joined == BREAK).nonzero()[0]
    return joined[breaks[-1] + 1 :] if len(breaks) else joined
