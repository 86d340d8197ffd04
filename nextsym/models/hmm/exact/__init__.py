"""The exact Bayesian mixture of all hidden Markov models with k states.

With Dirichlet rows, a hidden path's probability F(M, T) depends only on its transition counts M
and emission counts T. So Q(x) = Σ F(M, T)·A(M, T; x), where A counts the paths with those counts
(Han, Jiang and Wu, section 3.3). A *table* holds A. It does not depend on the prior, so one table
serves them all. F ignores order, so feeding a table from the last symbol to the first gives
every window in one pass.

    model     the state and the windows, on either kind of table
    dense     two states and one run: an array with no keys
    layout    where its rows lie
    sweeps    stepping and reading them
    sparse    everything else
    reading   from a table to the evidence and the prediction
    cost      time, memory and the range of float64
"""

from nextsym.models.hmm.exact.model import ExactHmm

__all__ = ["ExactHmm"]
