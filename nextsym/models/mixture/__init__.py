"""Mixtures of models, written once."""

from nextsym.models.mixture.model import Mixture
from nextsym.models.mixture.parts import Part

__all__ = ["Mixture", "Part"]
