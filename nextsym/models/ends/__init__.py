"""Where runs end: the chance of stopping, and whether runs finished or were cut."""

from nextsym.models.ends.model import Ends, EndsState

__all__ = ["Ends", "EndsState"]
