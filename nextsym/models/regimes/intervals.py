"""How far a fit's parameters may be off, by supplemented EM (Meng and Rubin).

Were the states seen, the estimates would have a covariance V that has a formula. With J the
Jacobian of a step of EM, which takes one pass a parameter, hiding them makes it (I − J)⁻¹ V.
"""

import numpy as np

from nextsym.core.contract import Tick
from nextsym.models.regimes.climbing import Climber, Hmm
from nextsym.models.regimes.emissions import Emissions
from nextsym.models.regimes.rows import row_covariance, row_intervals

# Of the moves, and of the emission. The rest are taken to be inflated as the median of these is.
MOST_PROBED = 160
_NUDGE = 1e-3  # in standard deviations
_MOST_INFLATION = 1e6  # for what the data leave undetermined


def intervals(emissions: Emissions, hmm: Hmm, tick: Tick) -> Hmm:
    """Each parameter's lower and upper end, on a last axis."""
    progress = 0.0
    climber = Climber(emissions, lambda: tick(progress))
    found, origin = climber.expect(hmm), hmm.flat()
    departures, visits = found.counts.sum(axis=1) + 1, found.weights.sum(axis=0)
    moves, emitted = (np.argsort(-part, axis=None, kind="stable")[:MOST_PROBED] for part in hmm)
    cells, split = np.concatenate([moves, emitted + hmm.moves.size]), len(moves)
    seen = np.zeros((len(cells), len(cells)))
    seen[:split, :split] = row_covariance(hmm.moves, departures, moves)
    seen[split:, split:] = emissions.covariance(hmm.emission, visits, emitted)
    inflation = np.ones(len(origin))
    if len(hmm.emission) > 1:
        deviations = np.sqrt(seen.diagonal().clip(1e-300))
        jacobian, stepped = np.empty(seen.shape), found.better.flat()
        for column, cell in enumerate(cells):
            nudged, progress = origin.copy(), column / len(cells)
            nudged[cell] += _NUDGE * deviations[column]
            change = climber.expect(hmm.shaped(nudged)).better.flat() - stepped
            jacobian[:, column] = change[cells] / (_NUDGE * deviations)
        correlation = seen / deviations / deviations[:, None]
        probed = np.linalg.solve(np.eye(len(cells)) * (1 + 1e-9) - jacobian, correlation).diagonal()
        probed = np.abs(probed).clip(1, _MOST_INFLATION)
        inflation[:] = np.median(probed)
        inflation[cells] = probed
    inflated = hmm.shaped(inflation)
    return Hmm(
        row_intervals(hmm.moves, departures[:, None] / inflated.moves),
        emissions.intervals(hmm.emission, found.weights, inflated.emission),
    )
