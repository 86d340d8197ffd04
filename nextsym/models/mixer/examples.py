"""Each position as an *example* for the network: a few candidates, and what speaks for each.

The candidates are the successors of the position's contexts, and the run's latest symbols.
Candidate 0 stands for all the other symbols. A *term* names rows of the network's weights, which
are chosen by counts and never by a label. A term of candidate `EVERY` belongs to them all.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel, uncounted
from nextsym.data.stream import BREAK, Codes, Integers
from nextsym.models.counts.table import Slots, undo
from nextsym.models.hmm.sampled.lanes import helper
from nextsym.models.mixer import contexts
from nextsym.models.mixer.contexts import (
    CHAIN,
    CONTEXTS,
    COUNTS,
    KEPT,
    LARGEST_CODE,
    WINDOW,
    back,
    wide,
)

Examples: TypeAlias = NDArray[Any]

CANDIDATES = EVERY = 48
_LATEST = 6  # symbols of the run that are candidates
_MOST_TERMS = CONTEXTS * (KEPT + 1) + 3 * CANDIDATES + 1

# A term adds its row, and its scaled row times log(1 + strength / its owner's chance).
EXAMPLE = np.dtype(
    [
        ("chances", "f8", (CANDIDATES,)),  # by back-off
        ("candidates", "i4", (CANDIDATES,)),
        ("size", "i4"),  # the number of candidates
        ("target", "i4"),  # the candidate that came, or −1
        ("last", "i4"),  # the entry before
        ("times", "i4"),  # how often the run has held that, as a bucket
        ("place", "i4"),  # the run's length, as a bucket
        ("depth", "i4"),  # how many contexts of the chain were known
        ("terms", "i4"),
        ("strengths", "f4", (_MOST_TERMS,)),
        ("rows", "u2", (_MOST_TERMS,)),
        ("scaled_rows", "u2", (_MOST_TERMS,)),
        ("owners", "u1", (_MOST_TERMS,)),
    ],
    align=True,
)

_BUCKET_OF = np.searchsorted([0, 1, 2, 3, 4, 6, 9, 14, 22, 40, 80, WINDOW - 1], range(WINDOW + 1))
BUCKETS = int(_BUCKET_OF[-1]) + 1
_ROUGH_OF = np.searchsorted([1, 2, 4, 10, 40], range(WINDOW + 1))
_ROUGH, _SPREADS, _RANKS, _MATCHES, _AGES, _STREAKS = 6, 4, 3, 6, 6, 4

# Where each kind of row begins.
_STATES = _ROUGH * _SPREADS
_BY_STATE, _BY_STRENGTH, _BY_AGE, _BY_RANK, _BY_HELD, _BY_GAP, _BY_MATCH, _BY_PLACE, ROWS = (
    np.cumsum(
        [
            0,
            CONTEXTS * (_STATES + 1),
            CONTEXTS * _STATES,
            CONTEXTS * _AGES * _STREAKS * 2,
            CONTEXTS * _RANKS * _ROUGH,
            2 * BUCKETS,
            BUCKETS,
            _MATCHES * _ROUGH,
            BUCKETS,
        ]
    ).tolist()
)


@helper
def _rough(count: int) -> Any:
    return _ROUGH_OF[min(count, WINDOW)]


@helper
def _age(clock: int, slot: Any) -> int:
    """How many of 16, 64, 256 and so on the time since the context last came has reached."""
    elapsed, age = (clock - slot["when"]) % (1 << 32), 0
    for power in range(2, _AGES + 1):
        age += elapsed >= 1 << 2 * power
    return age


@helper
def _add_term(example: Any, owner: int, row: int, scaled_row: int, strength: float) -> None:
    term = example["terms"]
    example["owners"][term], example["rows"][term] = owner, row
    example["scaled_rows"][term], example["strengths"][term] = scaled_row, strength
    example["terms"] = term + 1


@helper
def _candidate(example: Any, numbers: Codes, code: int) -> Any:
    """Its number, which is 0 if there is no room for it."""
    if numbers[code] == 0 and example["size"] < CANDIDATES:
        numbers[code] = example["size"]
        example["candidates"][example["size"]] = code
        example["size"] += 1
    return wide(numbers[code])


@helper
def _add_context(example: Any, numbers: Codes, context: int, slot: Any, clock: int) -> None:
    total, distinct = wide(slot["total"]), wide(slot["distinct"])
    state = _rough(total) * _SPREADS + min(_rough(distinct), _SPREADS - 1) if total else _STATES
    _add_term(example, EVERY, _BY_STATE + context * (_STATES + 1) + state, 0, 0.0)
    scaled_row, share = _BY_STRENGTH + context * _STATES + state, 1 / (total + 1.0)
    for rank in range(min(distinct, KEPT)):
        entry = wide(slot["entries"][rank])
        owner, count = _candidate(example, numbers, entry // COUNTS), entry % COUNTS
        row = _BY_RANK + (context * _RANKS + min(rank - 1, _RANKS - 1)) * _ROUGH + _rough(count)
        if rank == 0:
            age, streak = _age(clock, slot), min(_rough(slot["streak"]), _STREAKS - 1)
            row = _BY_AGE + ((context * _AGES + age) * _STREAKS + streak) * 2 + (distinct == 1)
        if owner:
            _add_term(example, owner, row, scaled_row, count * share)


@helper
def _add_run(example: Any, numbers: Codes, run: Codes, held: Codes, seen: Codes) -> None:
    """How often the run has held each candidate, how long ago, and after what."""
    gaps, follows, matches = seen[0], seen[1], seen[2]
    for owner in range(CANDIDATES):
        gaps[owner] = follows[owner] = matches[owner] = 0
    for index in range(len(run)):
        owner, match = numbers[run[index]] if run[index] >= 0 else 0, 0
        while match < min(index, _MATCHES) and run[index - match - 1] == back(run, match + 1):
            match += 1
        gaps[owner] = len(run) - index
        follows[owner] += match > 0
        matches[owner] = max(matches[owner], match)
    for owner in range(1, example["size"]):
        times = held[example["candidates"][owner]]
        if times:
            row = _BY_HELD + _BUCKET_OF[times]
            _add_term(example, owner, row, _BY_HELD + BUCKETS + example["place"], times / len(run))
            _add_term(example, owner, _BY_GAP + _BUCKET_OF[gaps[owner]], 0, 0.0)
        if follows[owner]:
            row = _BY_MATCH + (matches[owner] - 1) * _ROUGH + _rough(follows[owner])
            _add_term(example, owner, row, 0, 0.0)


@uncounted
def _fill(
    example: Any, found: Slots, clock: int, run: Codes, numbers: Codes, held: Codes, seen: Codes
) -> None:
    last = back(run, 1)
    example["size"], example["target"], example["last"] = 1, -1, last
    example["times"] = _BUCKET_OF[held[last]] if last >= 0 else 0
    example["place"] = _BUCKET_OF[len(run)]
    _add_term(example, EVERY, _BY_PLACE + example["place"], 0, 0.0)
    for turn in range(CONTEXTS):
        # Candidates may run out, so the longest contexts go first, and the run comes after them.
        context = CHAIN - 1 - turn if turn < CHAIN else turn
        _add_context(example, numbers, context, found[context], clock)
        example["depth"] += turn < CHAIN and found[context]["total"] > 0
        for lag in range(1, _LATEST + 1 if turn == CHAIN else 0):
            if back(run, lag) >= 0:
                _candidate(example, numbers, back(run, lag))
    _add_run(example, numbers, run, held, seen)
    for owner in range(example["size"], CANDIDATES):
        example["candidates"][owner] = -1


@kernel
def describe(
    shared: Slots,
    own: Slots,
    filled: Integers,
    original: Slots,
    recent: Codes,
    clock: int,
    stream: Codes,
    stops: Integers,
    examples: Examples,
    scratch: tuple[Codes, Codes, Codes, Codes, contexts.Keys, Slots],
) -> None:
    """Fill in an example for each entry, and count it. Each piece follows the `recent` entries.

    Examples beyond the stream's are for what follows each piece. A scratch table is undone.
    """
    codes, numbers, held, seen, keys, found = scratch
    start = 0
    for piece, stop in enumerate(stops):
        for index in range(len(recent)):
            codes[index] = recent[index]
        began, end = 0, len(recent)
        for index in range(start, stop + (len(examples) > len(stream))):
            example = examples[index if index < stop else len(stream) + piece]
            run = codes[max(began, end - WINDOW) : end]
            for code in run:
                held[code] += code >= 0
            contexts.find(shared, own, run, held, keys, found)
            _fill(example, found, clock + index - start, run, numbers, held, seen)
            if index < stop:
                symbol = codes[end] = stream[index]
                end += 1
                began = end if symbol == BREAK else began
                if 0 <= symbol <= LARGEST_CODE:
                    contexts.count(shared, own, filled, keys, wide(symbol), clock + index - start)
                if symbol >= 0:
                    example["target"] = numbers[symbol]
            for code in run:
                held[code] = 0
            for owner in range(1, example["size"]):
                numbers[example["candidates"][owner]] = 0
        if len(filled) > 2:
            undo(own, filled, original)
        start = stop


def scratch_for(labels: int, entries: int) -> tuple[Any, ...]:
    """The last argument of `describe`, for codes below `labels`."""
    numbers, held = np.zeros((2, labels + 1), np.int32)
    return (
        np.empty(WINDOW + entries, np.int32),
        numbers,
        held,
        np.empty((3, CANDIDATES), np.int32),
        np.empty(CONTEXTS, np.uint64),
        np.zeros(CONTEXTS, contexts.SLOT),
    )
