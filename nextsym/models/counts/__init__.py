"""Models that count what follows each context."""
