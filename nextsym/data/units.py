"""Location and scale, taken from the start of the data so that no score sees the future.

A coordinate's units come from its first few values. If those are all equal they give no scale,
and their size stands in for one until the first value that differs.
"""

from dataclasses import dataclass

import numpy as np

from nextsym.data.stream import Floats

LEADING_VALUES = 8
_ROUNDING = 2e-15  # a smaller relative difference is no change


@dataclass(frozen=True, slots=True, eq=False)
class Units:
    """For each coordinate. The model sees (value − location) / scale."""

    location: Floats
    scale: Floats

    @classmethod
    def natural(cls, coordinates: int) -> "Units":
        return cls(np.zeros(coordinates), np.ones(coordinates))

    @classmethod
    def of(cls, rows: Floats) -> "Units":
        """Once settled, more rows change nothing."""
        location, scale = np.array([_location_and_scale(column) for column in rows.T]).T
        return cls(location, scale)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Units)
            and np.array_equal(self.location, other.location)
            and np.array_equal(self.scale, other.scale)
        )

    def standardised(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (rows - self.location) / self.scale

    def restored(self, standardised: Floats) -> Floats:
        return self.location + self.scale * standardised


def _first_change(values: Floats) -> int | None:
    changed = np.abs(values - values[0]) > _ROUNDING * abs(values[0])
    return int(changed.argmax()) if changed.any() else None


def _location_and_scale(column: Floats) -> tuple[float, float]:
    values = column[np.isfinite(column)]
    if not len(values):
        return 0.0, 1.0
    change = _first_change(values)
    if change is None:
        return values[0], abs(values[0]) or 1.0
    leading = values[: max(change + 1, LEADING_VALUES)][-LEADING_VALUES:]
    centred = leading - leading.mean()
    largest = np.abs(centred).max()
    return leading.mean(), largest * (centred / largest).std()


def are_settled(rows: Floats) -> bool:
    """Whether no later row can change the units."""
    columns = (column[np.isfinite(column)] for column in rows.T)
    return all(len(values) >= LEADING_VALUES and _first_change(values) for values in columns)


def settled_spans(rows: Floats) -> list[slice]:
    """The spans of rows whose units are fixed by the rows before the span."""
    first, changes = 0, []
    for column in rows.T:
        positions = np.flatnonzero(np.isfinite(column))
        if len(positions) < LEADING_VALUES:
            return []
        first = max(first, int(positions[LEADING_VALUES - 1]) + 1)
        if (change := _first_change(column[positions])) is not None:
            changes.append(int(positions[change]))
    stops = sorted({change for change in changes if change >= first})
    starts = [first, *(stop + 1 for stop in stops)]
    return [
        slice(*ends) for ends in zip(starts, [*stops, len(rows)], strict=True) if ends[0] < ends[1]
    ]
