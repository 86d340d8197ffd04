"""The `context` model: learned back-off for sparse data, and context trees for small alphabets."""

from math import log

from nextsym.core.contract import Model
from nextsym.core.forecast import Forecast
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.markov import sparse_pseudocount
from nextsym.models.counts.tree import ContextTree
from nextsym.models.mixer import Coverage, Mixer
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.switching import Switching
from nextsym.models.open import OpenModel

BACKOFF = "context: back-off"
SMALL_ALPHABET = 16
_TREE_LEAVES = 1 << 16
_DEEPEST_TREE = 12
_MIXER_ORDER = 24


def _has_tree(alphabet_size: int, _order: int) -> bool:
    return alphabet_size <= SMALL_ALPHABET


def backoff_part(
    alphabet_size: int | None, max_order: int, is_covered: Coverage | None = _has_tree
) -> Part[Forecast]:
    """The mixer looks far back, so short contexts leave it out. So does having no `is_covered`."""
    backoff = Backoff(alphabet_size, max_order)
    if is_covered is None or max_order < _MIXER_ORDER:
        return Part(BACKOFF, 1.0, backoff)
    return Part(BACKOFF, 1.0, Mixer(backoff, is_covered))


def context_parts(
    alphabet_size: int, max_order: int, averaged: bool, is_covered: Coverage | None = _has_tree
) -> list[Part[Forecast]]:
    """Back-off cannot be averaged over windows, so there the trees stand in for it."""
    depth = int(log(_TREE_LEAVES + 1) / log(alphabet_size))
    depth = min(max(depth, 3 if alphabet_size > 256 else 5), _DEEPEST_TREE, max_order)
    parts: list[Part[Forecast]] = []
    if not averaged:
        parts.append(backoff_part(alphabet_size, max_order, is_covered))
    if alphabet_size <= SMALL_ALPHABET:
        parts.append(Part("context: tree", 1.0, ContextTree(alphabet_size, depth, 0.5)))
    if averaged:
        sparse = ContextTree(alphabet_size, depth, sparse_pseudocount(alphabet_size))
        parts.append(Part("context: sparse tree", 1.0, sparse))
    return parts


def context_model(alphabet_size: int, max_order: int, averaged: bool) -> Model[Forecast]:
    parts = context_parts(alphabet_size, max_order, averaged)
    return Mixture(parts) if averaged or len(parts) == 1 else Switching(parts)


def open_context_model(max_order: int) -> Model[Forecast]:
    def tree(size: int, _sparse: bool) -> Part[Forecast] | None:
        parts = context_parts(size, max_order, averaged=False)
        return next((part for part in parts if part.name != BACKOFF), None)

    return OpenModel(
        backoff_part(None, max_order), tree, SMALL_ALPHABET, context_model(2, max_order, False)
    )
