"""The memory that a learned model holds in a process, which can be many times its stored size."""

import gc
from sys import getsizeof
from types import FunctionType, ModuleType
from weakref import WeakKeyDictionary

import numpy as np

from nextsym.data.alphabet import Alphabet
from nextsym.inference.learned import Learned

_CODE_BYTES = 32 + 8  # a label's code as an object, and its count once the tape is measured
_alphabets: WeakKeyDictionary[Alphabet, int] = WeakKeyDictionary()


def footprint(learned: Learned) -> int:
    """All that it refers to, whether or not other models share some of it."""
    total, seen = 0, set[int]()
    found: list[object] = [learned]
    while found:
        item = found.pop()
        if id(item) in seen or isinstance(item, type | ModuleType | FunctionType):
            continue
        seen.add(id(item))
        total += getsizeof(item)
        if isinstance(item, Alphabet):
            total += _alphabet_bytes(item)
        elif not isinstance(item, np.ndarray):
            found += gc.get_referents(item)
        elif isinstance(item.base, np.ndarray | memoryview | bytes):
            found.append(item.base)  # a view keeps the whole buffer
        elif item.base is not None:
            total += item.nbytes  # a kernel allocated it
    return total


def _alphabet_bytes(alphabet: Alphabet) -> int:
    """Worked out once, since there may be a million labels and every update shares them."""
    if alphabet not in _alphabets:
        parts = alphabet.codes, alphabet.names, alphabet.labels, alphabet.given, *alphabet.given
        _alphabets[alphabet] = sum(map(getsizeof, parts)) + _CODE_BYTES * alphabet.size
    return _alphabets[alphabet]
