"""Mixtures of models, written once."""

from nextsym.mixture.model import Mixture, Part

__all__ = ["Mixture", "Part"]
