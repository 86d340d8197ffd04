"""From a model's bound to the guarantee on an answer (the paper's Propositions 1 and 2)."""

from math import log
from typing import Any

from nextsym.core.contract import Model
from nextsym.data.stream import Shape
from nextsym.inference.averaging import shortest_window
from nextsym.schemas.results import Guarantee
from nextsym.schemas.specs import Averaging


def guarantee(model: Model[Any], shape: Shape, averaging: Averaging) -> Guarantee | None:
    """For a declared alphabet."""
    if shape.breaks or shape.missing or model.method == "sampled":
        return None
    length = shape.length
    bound = model.bound(length + 1)
    if bound is None or (averaging == "none" and bound.needs_averaging):
        return None
    if averaging == "none":
        nats = bound.redundancy / (length + 1)
    else:
        nats = (bound.redundancy + bound.memory) / (length - shortest_window(averaging, length) + 1)
    if nats >= log(len(shape.counts)):  # guessing uniformly never errs by more
        return None
    scope: Any = "mean_over_positions" if averaging == "none" else "this_prediction"
    return Guarantee(sources=bound.sources, scope=scope, excess_bits=nats / log(2))
