"""From a model's bound to the guarantee on an answer (the paper's Propositions 1 and 2)."""

from math import log
from typing import Any

from nextsym.core.bounds import Bound
from nextsym.core.contract import Model
from nextsym.data.stream import Shape
from nextsym.inference.averaging import shortest_window
from nextsym.schemas.results import Guarantee
from nextsym.schemas.specs import Averaging


def guarantee(model: Model[Any], shape: Shape, averaging: Averaging) -> Guarantee | None:
    """For a declared alphabet."""
    if shape.breaks or shape.missing or model.method == "sampled":
        return None
    bound = model.bound(shape.length + 1)
    nats = excess_nats(bound, shape.length, averaging)
    # Guessing uniformly never errs by more than log ℓ.
    if bound is None or nats is None or nats >= log(len(shape.counts)):
        return None
    return Guarantee(
        sources=bound.sources,
        scope="mean_over_positions" if averaging == "none" else "this_prediction",
        excess_bits=nats / log(2),
    )


def excess_nats(bound: Bound | None, length: int, averaging: Averaging) -> float | None:
    if bound is None or (averaging == "none" and bound.needs_averaging):
        return None
    if averaging == "none":
        return bound.redundancy / (length + 1)
    return (bound.redundancy + bound.memory) / (length - shortest_window(averaging, length) + 1)
