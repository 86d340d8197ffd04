"""Mixtures of models, written once."""

from nextsym.models.mixture.model import Mixture, Part

__all__ = ["Mixture", "Part"]
