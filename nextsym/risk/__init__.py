"""Prediction risk by simulation, on the papers' sources."""

from nextsym.risk.measuring import (
    Predictor,
    Risk,
    divergence,
    measure,
    named_predictor,
    named_source,
    write_csv,
)

__all__ = [
    "Predictor",
    "Risk",
    "divergence",
    "measure",
    "named_predictor",
    "named_source",
    "write_csv",
]
