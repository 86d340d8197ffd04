"""Saved models, and the forms in which data and arrays are stored."""
