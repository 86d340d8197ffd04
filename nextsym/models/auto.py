"""The default model: a mixture of every learning model that applies to the alphabet."""

from nextsym.core.contract import Model
from nextsym.core.forecast import Forecast
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.context import BACKOFF, SMALL_ALPHABET, backoff_part, context_parts
from nextsym.models.counts.fading import Fading
from nextsym.models.counts.tree import FixedOrder
from nextsym.models.hmm.large import large_parts
from nextsym.models.hmm.sampled import sampled_hmm
from nextsym.models.mixture import Mixture, Part
from nextsym.models.mixture.sleep import Sleep
from nextsym.models.mixture.switching import Switching
from nextsym.models.open import OpenModel
from nextsym.models.renewal import renewal_model
from nextsym.schemas.specs import ContextSpec

# Models know codes alone, so a result fills in the labels.
_RENEWAL_NAMES = ("renewal of {0}", "renewal of {1}")
_MAX_ORDER = ContextSpec().max_order
# Weights by order. On short data the high orders fit noise, and the context tree covers them.
_MARKOV_WEIGHTS = {1: 0.5, 2: 0.5, 3: 0.03, 4: 0.03}
_HMM_WEIGHT = 6.0  # it is itself a mixture, which holds iid sources and first-order chains
_MARKOV_CELLS = 1 << 14  # past this many transitions, add-½ learns too slowly to matter
_FADING_MEMORIES = (50, 250, 1250)
_FADING_ALPHABET = 4096  # its counts are dense, and copied at each step from a kept state
# Up to the first size the HMM runs from the start. Up to the second it joins once it has had
# a few sightings of each symbol to learn from.
_HMM_ALPHABET, _LATE_HMM_ALPHABET, _SIGHTINGS = 64, 512, 8
_RIVAL_ORDER = 2


class _Averaged(Mixture[Forecast]):
    def bound(self, length: int) -> None:
        """Some parts back off, so this does not predict exactly as its mixture's Q would."""


def auto_model(alphabet_size: int, seed: int, averaged: bool) -> Model[Forecast]:
    """With `averaged`, the parts that depend on the order of the data are left out."""
    return _with_hmm(_closed_form_parts(alphabet_size, averaged), alphabet_size, seed, averaged)


def open_auto_model(seed: int) -> Model[Forecast]:
    """The same parts with no alphabet: back-off is open, and the rest are built for a size."""

    def fixed_part(size: int, sparse: bool) -> Part[Forecast]:
        parts = [part for part in _closed_form_parts(size, False) if part.name != BACKOFF]
        if SMALL_ALPHABET < size <= _LATE_HMM_ALPHABET and not sparse:
            # The HMM sleeps when it falls behind its own mixture, which here has no context tree.
            parts.append(Part(BACKOFF, 0.2, Backoff(size, _RIVAL_ORDER)))
        mixture = Switching(parts) if sparse else _with_hmm(parts, size, seed, averaged=False)
        return Part("fixed", sum(part.weight for part in mixture.parts), mixture)

    # A fleet's renewal parts win by their evidence, which a mixture of mixtures would not see.
    binary = auto_model(2, seed, averaged=False)
    return OpenModel(
        backoff_part(None, _MAX_ORDER, _has_chain), fixed_part, _FADING_ALPHABET, binary
    )


def _with_hmm(
    parts: list[Part[Forecast]], alphabet_size: int, seed: int, averaged: bool
) -> Mixture[Forecast]:
    if alphabet_size > (_HMM_ALPHABET if averaged else _LATE_HMM_ALPHABET):
        return _Averaged(parts) if averaged else Switching(parts)
    joins_at = 0 if alphabet_size <= _HMM_ALPHABET else _SIGHTINGS * alphabet_size
    hmm = sampled_hmm(None, alphabet_size, "adaptive", seed, light=True)
    parts.append(Part("hmm", _HMM_WEIGHT, hmm, Sleep(joins_at)))
    if averaged:
        return _Averaged(parts)
    return Switching(parts + large_parts(alphabet_size, seed), is_fleet=alphabet_size == 2)


def _has_chain(alphabet_size: int, order: int) -> bool:
    return order == 0 or bool(alphabet_size ** (order + 1) <= _MARKOV_CELLS)


def _closed_form_parts(alphabet_size: int, averaged: bool) -> list[Part[Forecast]]:
    parts = [Part("iid", 0.5, FixedOrder(alphabet_size, 0, 0.5))]
    parts += [
        Part(f"markov, order {order}", weight, FixedOrder(alphabet_size, order, 0.5))
        for order, weight in _MARKOV_WEIGHTS.items()
        if _has_chain(alphabet_size, order)
    ]
    # The mixer follows the latest runs, and would take the order of a sorted fleet for a trend.
    is_covered = _has_chain if alphabet_size > 2 else None
    parts += context_parts(alphabet_size, _MAX_ORDER, averaged, is_covered)
    if alphabet_size <= _FADING_ALPHABET and not averaged:
        parts += [
            Part(f"drift: over {memory} symbols", 0.3, Fading(alphabet_size, memory))
            for memory in _FADING_MEMORIES
        ]
    if alphabet_size == 2:
        parts += [
            Part(name, 0.5, renewal_model("adaptive", event, 0))
            for event, name in enumerate(_RENEWAL_NAMES)
        ]
    return parts
