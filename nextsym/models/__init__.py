"""Models whose predictions have a closed form."""
