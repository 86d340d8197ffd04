"""Emissions of symbols: a cell for each symbol, holding its count or its probability."""

from nextsym.core.forecast import Forecast
from nextsym.data.stream import Codes, Floats
from nextsym.models.hmm.priors import emission_priors
from nextsym.models.hmm.sampled.dirichlet import draw_rows, prior_table
from nextsym.models.hmm.sampled.emissions import Emissions, implements, tally, weigh
from nextsym.models.hmm.sampled.lanes import LaneArray, double, load, store
from nextsym.models.hmm.sampled.variates import Counter


class Categorical(Emissions[Forecast]):
    observation_bytes = 4
    weigh_seconds = 0.1e-9

    def __init__(self, alphabet_size: int, prior: float | str) -> None:
        self.cells = alphabet_size
        self.free_parameters = alphabet_size - 1
        self.row_priors: Floats = prior_table(emission_priors(prior, alphabet_size), alphabet_size)

    def draw(self, statistics: LaneArray, counter: Counter, centred: bool) -> None:
        draw_rows(statistics, self.row_priors, counter, centred)

    def forecast(self, parameters: LaneArray, masses: Floats) -> Forecast:
        blocks = len(parameters)
        by_block = masses.reshape(len(masses), blocks, -1).swapaxes(0, 1)
        chances = parameters.reshape(blocks, self.cells, -1).swapaxes(1, 2)
        return Forecast((by_block @ chances).sum(axis=0))


@implements(weigh, stream_axes=1)
def _weigh(stream: Codes, parameters: LaneArray, likelihoods: LaneArray, _: LaneArray) -> None:
    for t in range(len(stream)):
        symbol = stream[t]
        for state in range(parameters.shape[1]):
            chance = load(parameters, (symbol, state)) if symbol >= 0 else double(1.0)
            store(likelihoods, (t, state), chance)


@implements(tally, stream_axes=1)
def _tally(stream: Codes, path: LaneArray, counts: LaneArray) -> None:
    for t in range(len(stream)):
        symbol = stream[t]
        if symbol >= 0:
            for state in range(counts.shape[1]):
                store(
                    counts, (symbol, state), load(counts, (symbol, state)) + load(path, (t, state))
                )
