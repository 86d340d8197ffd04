"""Hidden Markov models with Gaussian emissions, for sequences of numbers or vectors."""
