"""Back-off, corrected by a small network that weighs many kinds of context."""

from nextsym.models.mixer.model import Mixer
from nextsym.models.mixer.trial import Coverage

__all__ = ["Coverage", "Mixer"]
