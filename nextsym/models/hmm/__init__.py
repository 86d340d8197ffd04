"""Hidden Markov models: exact, sampled and known."""
