"""The weights with which a switching mixture starts a new run.

Runs may differ, and their order may mean nothing, so the weights that the last few left are a poor
start. Two things sum up all of them:

    evidence   each part's log prior plus all its charges, which gives Bayes' weights
    shares     the mean of the runs' final weights: online EM for the share that each part explains

Bayes' weights do not depend on the order, but a lead once won outlasts a change in the runs. So
they are trusted as far as their leader also leads in the shares, where later runs count for more.

The units of a fleet have no order, and a sorted fleet would look like such a change. There every
run counts alike, and Bayes' weights are trusted the more, the more units there are.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Floats

EVIDENCE, SHARES = range(2)  # the rows of what the parts have earned
_LATENESS = 3  # run r counts as r to this power
_MOST_TRUST = 0.9
_SHARED_UNITS = 5  # the shares of a large fleet count as so many of its units


@kernel
def start_run(
    log_weights: Floats, earned: Floats, prior: Floats, runs: float, is_fleet: bool
) -> None:
    """Add the last of so many runs to the shares, and replace its final weights by the next's."""
    evidence, shares = earned[EVIDENCE, : len(prior)], earned[SHARES, : len(prior)]
    peak, total, backed = evidence.max(), 0.0, 0.0
    for part in range(len(prior)):
        shares[part] += (1.0 if is_fleet else runs**_LATENESS) * np.exp(log_weights[part])
        total += np.exp(evidence[part] - peak)
        backed += np.exp(evidence[part] - peak) * shares[part]
    trust = _MOST_TRUST * backed / total / shares.max()
    if is_fleet:
        trust = max(_MOST_TRUST, 1 - _SHARED_UNITS / runs)
    all_shares, all_prior = shares.sum(), prior.sum()
    for part in range(len(prior)):
        bayes = np.exp(evidence[part] - peak) / total
        # The prior counts as one more run, so that no part is ever ruled out.
        share = (runs * shares[part] / all_shares + prior[part] / all_prior) / (runs + 1)
        log_weights[part] = np.log(trust * bayes + (1 - trust) * share)
