"""One hidden Markov model that explains the data, where the predictors mix very many.

A chain of k states is one (k + 1, k) array, `moves`: row i is the distribution of the state after
state i, and the last row that of a run's first state.
"""
