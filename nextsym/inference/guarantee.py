"""From a model's bound to the guarantee on an answer (the paper's Propositions 1 and 2)."""

from dataclasses import replace
from math import log

from nextsym.core.bounds import Bound, hmm_bound
from nextsym.data.stream import Shape
from nextsym.inference.averaging import Averaging, shortest_window
from nextsym.inference.learned import Setup
from nextsym.schemas.results import Guarantee
from nextsym.schemas.specs import AutoSpec, HmmSpec

# `markov_approximation` covers any state count. This one is stated when the request names none.
_APPROXIMATED_STATES = 32


def guarantee(setup: Setup, shape: Shape, averaging: Averaging) -> Guarantee | None:
    if not setup.alphabet.declared or shape.breaks or shape.missing:
        return None
    # Some of auto's parts back off, so it does not predict exactly as its mixture's Q would.
    if setup.model.method == "sampled" or isinstance(setup.spec, AutoSpec):
        return None
    length = shape.length
    bound = setup.model.bound(length + 1)
    if bound and isinstance(setup.spec, HmmSpec) and setup.spec.order is not None:
        bound = _approximation(bound, setup.spec, setup.alphabet.size, length + 1)
    if bound is None or (averaging == "none" and bound.needs_averaging):
        return None
    if averaging == "none":
        nats = bound.redundancy / (length + 1)
        return Guarantee(
            sources=bound.sources, scope="mean_over_positions", excess_bits=nats / log(2)
        )
    windows = length - shortest_window(averaging, length) + 1
    nats = (bound.redundancy + bound.memory) / windows
    return Guarantee(sources=bound.sources, scope="this_prediction", excess_bits=nats / log(2))


def _approximation(markov: Bound, spec: HmmSpec, alphabet_size: int, length: int) -> Bound:
    """Theorem 2: an HMM is within log(k) / (d + 1) a symbol of its order-d approximation."""
    assert spec.order is not None
    states = spec.states or _APPROXIMATED_STATES
    return replace(
        hmm_bound(length, alphabet_size, states, 1.0),
        redundancy=markov.redundancy + length * log(states) / (spec.order + 1),
        needs_averaging=True,
    )
