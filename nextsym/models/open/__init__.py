"""Models with no alphabet, for which a new symbol is an event like any other."""

from nextsym.models.open.model import OpenModel

__all__ = ["OpenModel"]
