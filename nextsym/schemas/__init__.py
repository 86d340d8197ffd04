"""Requests, results and model specs, and the errors that checking them gives."""
