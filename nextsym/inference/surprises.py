"""From log probabilities to the figures of a score, for one sequence or many end to end."""

from math import log
from typing import Any

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Codes, Floats, Integers
from nextsym.inference.run_record import RunRecord

_BITS = 1 / log(2)


@kernel
def _summed(bits: Floats, codes: Codes, stops: Integers, end_bits: Floats) -> Floats:
    """For each sequence: its symbols, its total, its largest surprise and that one's position.

    Missing symbols become NaN, which is also how an end that is not scored is given.
    """
    figures, start = np.zeros((4, len(stops))), 0
    for index, stop in enumerate(stops):
        count, total, peak, place = 0, 0.0, -1.0, -1
        for position in range(start, stop + 1):
            if position < stop and codes[position] < 0:
                bits[position] = np.nan
            surprise = bits[position] if position < stop else end_bits[index]
            if not np.isnan(surprise):
                count, total = count + (position < stop), total + surprise
                if surprise > peak:
                    peak, place = surprise, position - start
        figures[0, index], figures[1, index] = count, total
        figures[2, index], figures[3, index] = peak, place
        start = stop
    return figures


def with_nulls(figures: Floats) -> list[float | None]:
    listed: list[float | None] = figures.tolist()
    for position in np.isnan(figures).nonzero()[0].tolist():
        listed[position] = None
    return listed


def score_entries(
    logs: Floats,
    codes: Codes,
    stops: Integers,
    end_logs: Floats,
    record: RunRecord,
    finished: bool,
    per_symbol: bool,
) -> list[dict[str, Any]]:
    """The fields of a `ScoreEntry` for each. `finished` is how the record's runs are taken."""
    bits, end_bits = np.abs(logs) * _BITS, np.abs(end_logs) * _BITS
    figures = _summed(bits, codes, stops, end_bits)
    ranked = record.p_values(logs, codes, stops, end_logs, finished)
    p_values = [None] * len(stops) if ranked is None else ranked.tolist()
    surprises, ends = with_nulls(bits) if per_symbol else None, stops.tolist()
    columns = (*figures.tolist(), with_nulls(end_bits), p_values, [0, *ends], ends)
    return [
        {
            "bits_per_symbol": total / max(count + (end is not None), 1),
            "total_bits": total,
            "symbols": int(count),
            "surprise_bits": None if surprises is None else surprises[start:stop],
            "end_bits": end,
            "max_surprise_bits": None if place < 0 else peak,
            "max_surprise_position": None if place < 0 else int(place),
            "p_value": None if place < 0 else p_value,
        }
        for count, total, peak, place, end, p_value, start, stop in zip(*columns, strict=False)
    ]
