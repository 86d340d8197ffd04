"""When the parts of a fixed size are built again for all the labels seen, and learn afresh.

A label that came after the last rebuild is *late*. The next rebuild waits until

- late labels are a large enough share of the data to matter;
- all rebuilds together stay within an allowance plus a multiple of the position, so they come at
  once while the data are tiny and at least threefold apart if new labels never stop; and
- the run has ended, or is long beside what came before it, so one odd run is cheap to score.

Many labels with few sightings each are *sparse*. Costly parts would learn little from them before
the next rebuild, so one rebuild leaves them out, and another brings them in when that has passed.

All of that depends on the codes alone, and is found without running any model.
"""

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import BREAK, Codes, Integers

# The counters. SIZE is the number of labels at the last rebuild, and SPENT is in symbols.
POSITION, SEEN, SIZE, SPARSE, _LATE, _SPENT, _RUN_START = range(7)

RELEARNED = 1.5  # times the position
_ALLOWANCE = 512
_OVERHEAD = 32  # of one rebuild, in symbols
_RAREST = 512  # late labels matter from one symbol in so many
_RUN_SHARE = 8
_FEW_LABELS, _SIGHTINGS = 64, 16


def fresh_counters() -> Integers:
    counters = np.zeros(7, np.int64)
    counters[SIZE] = 2
    return counters


@inlined
def _count(counters: Integers, code: int, largest: int) -> bool:
    """Take in one entry. Returns whether a rebuild follows it."""
    position = counters[POSITION] = counters[POSITION] + 1
    counters[SEEN] = max(counters[SEEN], code + 1)
    counters[_LATE] += code >= counters[SIZE]
    if code == BREAK:
        counters[_RUN_START] = position
    start, spent = counters[_RUN_START], counters[_SPENT] + position + _OVERHEAD
    is_sparse = counters[SEEN] > _FEW_LABELS and position < _SIGHTINGS * counters[SEEN]
    is_stale = counters[_LATE] * _RAREST >= position and spent <= _ALLOWANCE + RELEARNED * position
    # Neither of these waits for the allowance, and neither can repeat without a stale rebuild.
    turned = counters[SIZE] <= _FEW_LABELS if is_sparse else counters[SPARSE] == 1
    is_due = bool(
        (is_stale or turned)
        and counters[SIZE] <= largest
        and (code == BREAK or (position - start) * _RUN_SHARE >= start)
    )
    if is_due:
        counters[SIZE], counters[_LATE], counters[_SPENT] = counters[SEEN], 0, spent
        counters[SPARSE] = is_sparse
    return is_due


@kernel
def scan(counters: Integers, codes: Codes, largest: int) -> list[tuple[int, int, int]]:
    """Advance the counters. Returns, for each rebuild, the entries before it, SIZE and SPARSE."""
    rebuilds = []
    for index in range(len(codes)):
        if _count(counters, codes[index], largest):
            rebuilds.append((index + 1, counters[SIZE], counters[SPARSE]))
    return rebuilds


@kernel
def rebuilding(counters: Integers, codes: Codes, stops: Integers, largest: int) -> Integers:
    """The pieces that would bring a rebuild, each following these counters."""
    found, own = np.empty(len(stops), np.int64), counters.copy()
    count = start = 0
    for piece in range(len(stops)):
        for counter in range(len(own)):
            own[counter] = counters[counter]
        for index in range(start, stops[piece]):
            if _count(own, codes[index], largest):
                found[count] = piece
                count += 1
                break
        start = stops[piece]
    return found[:count]
