"""The default model: a mixture of every learning model that applies to the alphabet."""

from nextsym.contract import Model
from nextsym.forecast import Forecast
from nextsym.hmm.sampled import sampled_hmm
from nextsym.mixture import Mixture, Part
from nextsym.mixture.switching import Switching
from nextsym.models.context import context_parts
from nextsym.models.tree import FixedOrder
from nextsym.renewal import renewal_model
from nextsym.specs import ContextSpec

# Models know codes alone, so a result fills in the labels.
RENEWAL_NAMES = ("renewal of {0}", "renewal of {1}")
_MAX_ORDER = ContextSpec(type="context").max_order
_MARKOV_ORDERS = (1, 2, 3, 4)
_MARKOV_CELLS = 1 << 14  # past this many transitions, add-½ learns too slowly to matter
_HMM_ALPHABET = 64


def auto_model(alphabet_size: int, seed: int, averaged: bool) -> Model[Forecast]:
    parts = [Part("iid", 1.0, FixedOrder(alphabet_size, 0, 0.5))]
    parts += [
        Part(f"markov, order {order}", 1 / order, FixedOrder(alphabet_size, order, 0.5))
        for order in _MARKOV_ORDERS
        if alphabet_size ** (order + 1) <= _MARKOV_CELLS
    ]
    parts += context_parts(alphabet_size, _MAX_ORDER, averaged)
    if alphabet_size == 2:
        parts += [
            Part(name, 0.5, renewal_model("adaptive", event, 0))
            for event, name in enumerate(RENEWAL_NAMES)
        ]
    has_hmm = alphabet_size <= _HMM_ALPHABET
    if has_hmm:
        parts.append(
            Part("hmm", 1.0, sampled_hmm(None, alphabet_size, "adaptive", seed, light=True))
        )
    return Mixture(parts) if averaged else Switching(parts, last_may_sleep=has_hmm)
