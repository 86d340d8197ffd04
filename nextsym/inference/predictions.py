"""From forecasts to the figures of a prediction, for one sequence or many."""

from collections.abc import Sequence

import numpy as np

from nextsym.core.contract import Tick, spans
from nextsym.data.stream import Codes, Floats, Integers, Shape
from nextsym.inference.horizon import Outlook
from nextsym.inference.listing import Fields, listed
from nextsym.schemas.specs import Label

_STEPS_AT_ONCE = 256


def good_turing(shape: Shape) -> float:
    """The smoothed estimate of the chance of a new symbol, for models that have none."""
    return (int(np.count_nonzero(shape.counts == 1)) + 1) / (shape.length - shape.missing + 2)


def good_turing_each(shape: Shape, codes: Codes, stops: Integers) -> Floats:
    """The same after each of some sequences, which lie end to end."""
    size, places = len(shape.counts), np.flatnonzero(codes >= 0)
    owners, codes = np.searchsorted(stops, places, "right"), codes[places]
    rare = shape.counts[codes] <= 1
    pairs, added = np.unique(owners[rare] * size + codes[rare], return_counts=True)
    before = shape.counts[pairs % size]
    change = np.bincount(pairs // size, 1.0 * (before + added == 1) - (before == 1), len(stops))
    seen = shape.length - shape.missing + np.bincount(owners, minlength=len(stops))
    estimates: Floats = (np.count_nonzero(shape.counts == 1) + change + 1) / (seen + 2)
    return estimates


def horizon_fields(
    outlook: Outlook, labels: Sequence[Label], top_k: int, quantiles: Sequence[float], tick: Tick
) -> Fields:
    count, steps = len(outlook.occurred), list[Fields]()
    for span, _ in spans(count, _STEPS_AT_ONCE, tick):
        names = [labels] * (span.stop - span.start)
        occurred = listed(outlook.occurred[span], names, top_k)
        for step, by_then in zip(
            listed(outlook.distributions[span], names, top_k), occurred, strict=True
        ):
            steps.append({**step, "step": len(steps) + 1, "occurred": by_then["distribution"]})
    for name, figures in (("ended", outlook.ended), ("standard_error", outlook.standard_errors)):
        for index, step in enumerate(steps):
            step[name] = None if figures is None else float(figures[index])
    is_binary = outlook.occurred.shape[1] == 2
    times = _times_to_next(outlook.occurred, labels, quantiles) if is_binary else None
    return {"horizon": steps, "time_to_next": times}


def _times_to_next(
    occurred: Floats, labels: Sequence[Label], quantiles: Sequence[float]
) -> list[Fields]:
    """The symbol that is slower to come is first, since that is usually the event."""
    times = []
    for code in sorted(range(len(labels)), key=lambda code: occurred[:, code].sum()):
        reached = np.searchsorted(occurred[:, code], [0.5, *quantiles]).tolist()
        median, *steps = (index + 1 if index < len(occurred) else None for index in reached)
        listing = [{"probability": p, "steps": n} for p, n in zip(quantiles, steps, strict=True)]
        times.append({"symbol": labels[code], "median": median, "quantiles": listing})
    return times
