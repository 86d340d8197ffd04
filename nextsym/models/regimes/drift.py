"""Whether real values drift, in which case states are only slices of their range."""

import numpy as np

from nextsym.core.contract import Tick
from nextsym.data.stream import Codes, Floats, Integers
from nextsym.models.regimes.climbing import Climber, Hmm
from nextsym.models.regimes.emissions import Gaussian

_LEAST_PAIRS = 20
_HIGH_CORRELATION = 0.5
_LEAST_GAIN = 5.0  # nats, which chance does not give


def drifts(emissions: Gaussian, hmm: Hmm, path: Codes, tick: Tick) -> bool:
    """They do if each follows the last within a state, or if that explains more than states do."""
    codes, values = emissions.codes, emissions.values
    pairs = np.flatnonzero((codes[:-1] >= 0) & (codes[1:] >= 0))

    def correlations(pairs: Integers, emission: Floats) -> Floats:
        means, deviations = np.hsplit(emission, 2)
        one, other = ((values[codes[pairs + lag]] - means) / deviations for lag in (0, 1))
        # The 1 keeps residuals that are mere rounding from counting.
        squares = np.nansum(one**2 + other**2, axis=0) / 2 + 1
        ratios: Floats = np.nansum(one * other, axis=0) / squares * (len(pairs) >= _LEAST_PAIRS)
        return ratios.clip(0, 1 - 1e-12)

    stays = pairs[path[pairs] == path[pairs + 1]]
    if correlations(stays, hmm.emission[path[stays]]).max() > _HIGH_CORRELATION:
        return True
    if len(hmm.emission) == 1:
        return False
    single = Hmm(np.ones((2, 1)), emissions.estimate(np.ones((emissions.rows, 1))))
    climber = Climber(emissions, lambda: tick(1.0))
    autoregression = -len(pairs) / 2 * np.log1p(-(correlations(pairs, single.emission) ** 2)).sum()
    return bool(autoregression > max(climber.evidence(hmm) - climber.evidence(single), _LEAST_GAIN))
