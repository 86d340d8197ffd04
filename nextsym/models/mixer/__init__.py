"""Back-off, corrected by a small network that weighs many kinds of context."""

from nextsym.models.mixer.model import Mixer

__all__ = ["Mixer"]
