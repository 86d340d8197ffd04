"""All the sweeps of a refresh in one kernel, for symbols that fit in one piece.

It draws exactly what `Sweeper` and the sampler's loop would. On short data their many small calls
would hold the interpreter lock for a third of the time, and threads would queue for it.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.data.stream import Codes, Floats
from nextsym.models.hmm.sampled.dirichlet import draw_rows
from nextsym.models.hmm.sampled.lanes import LaneArray
from nextsym.models.hmm.sampled.paths import filter_piece, sample_piece
from nextsym.models.hmm.sampled.variates import Counter


@kernel
def sweep_and_filter(
    codes: Codes,
    matrices: tuple[LaneArray, LaneArray],
    spare: tuple[LaneArray, LaneArray],
    priors: tuple[Floats, Floats],
    ahead: LaneArray,
    space: LaneArray,
    counter: Counter,
    sweeps: int,
    ends_centred: bool,
) -> None:
    """Pairs are transitions and emissions. Each sweep writes over the pair that it does not read.

    `ahead` is uniform at first, and ends as a multiple of the next state's distribution.
    """
    for done in range(sweeps):
        (transitions, emissions), (counts, statistics) = matrices, spare
        counts.fill(0)
        statistics.fill(0)
        start, following = ahead.copy(), np.zeros(ahead.shape)
        given = (transitions, emissions, start, space, following)
        sample_piece(codes, codes, *given, counts, statistics, counter)
        centred = ends_centred and done == sweeps - 1
        draw_rows(counts, priors[0], counter, centred)
        draw_rows(statistics, priors[1], counter, centred)
        matrices, spare = spare, matrices
    filter_piece(codes, codes, matrices[0], matrices[1], ahead, space)
