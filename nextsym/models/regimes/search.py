"""The search for the HMM with the fewest states that explains the data.

States are added one at a time. For each count many guesses race, some grown from the best HMM with
one state fewer and some fresh, and only the leaders climb on.
"""

from collections.abc import Iterator

import numpy as np

from nextsym.core.contract import Tick
from nextsym.data.stream import BREAK, Codes, Floats
from nextsym.models.regimes.climbing import Climber, Hmm
from nextsym.models.regimes.emissions import Emissions
from nextsym.models.regimes.rows import normalised

MOST_STATES = 12  # unless more are asked for
RACED_LENGTH = 20_000  # longer data race on an excerpt
_EXCERPT_PIECES = 40
_GUESSES = 16
_HEATS = ((5, 5), (10, 2))  # rounds, and how many guesses go on
_LAST_ROUNDS = 60
_MARGIN = 1.0  # nats of evidence by which more states must win
_ORDER_MARGIN = 3.0  # and by which they must beat the same states drawn independently
_PATIENCE = 2  # counts tried past the best
_LONGEST_WINDOW = 64
_WINDOW_WEIGHT = 10.0


def search(emissions: Emissions, states: int | None, most: int, seed: int, tick: Tick) -> Hmm:
    """With so many `states`, or else with the fewest up to `most`."""
    finder = _Finder(emissions, seed, tick)
    best = latest = finder.single
    evidence = finder.whole.evidence(best)
    for count in range(2, (states or most) + 1):
        if not states and count > len(best.emission) + _PATIENCE:
            break
        finder.progress = (count - 2) / (states or count + _PATIENCE)
        latest = finder.grown(latest)
        found = finder.whole.evidence(latest)
        if states or found > evidence + _MARGIN:
            best, evidence = latest, found
    best = _by_occupancy(best, finder.whole.expect(best).counts.sum(axis=0))
    if states or len(best.emission) == 1:
        return best
    # Skewed or heavy-tailed noise also takes several Gaussians, but their order means nothing.
    iid = Climber(emissions, finder.pulse, memoryless=True)
    mixture = iid.climb(iid.expect(best).better, _LAST_ROUNDS)[1]
    return best if evidence > iid.evidence(mixture) + _ORDER_MARGIN else finder.single


class _Finder:
    def __init__(self, emissions: Emissions, seed: int, tick: Tick) -> None:
        self.tick, self.progress = tick, 0.0
        self.generator = np.random.default_rng(seed)
        self.whole = self.racer = Climber(emissions, self.pulse)
        if len(emissions.codes) > RACED_LENGTH:
            excerpt = emissions.excerpt(_excerpt(emissions.codes))
            self.racer = Climber(excerpt, self.pulse)
        self.single = Hmm(np.ones((2, 1)), _emitting(emissions, emissions.codes, None))

    def pulse(self) -> None:
        self.tick(self.progress)

    def grown(self, fewer: Hmm) -> Hmm:
        """The best HMM found with one more state."""
        field = list(self._guesses(fewer))
        for rounds, going_on in _HEATS:
            climbed = [self.racer.climb(hmm, rounds) for hmm in field]
            field = [hmm for _, hmm in sorted(climbed, key=lambda pair: -pair[0])[:going_on]]
        if self.racer is not self.whole:
            field = [self.racer.climb(field[0], _LAST_ROUNDS)[1]]
        field.append(self._mended(fewer))
        if self.racer is not self.whole:
            field = [max((self.whole.climb(hmm, 3) for hmm in field), key=lambda pair: pair[0])[1]]
        finished = (self.whole.climb(hmm, _LAST_ROUNDS)[1] for hmm in field)
        return max(finished, key=self.whole.evidence)

    def _guesses(self, fewer: Hmm) -> Iterator[Hmm]:
        states, generator = len(fewer.emission) + 1, self.generator
        parents = generator.permutation(states - 1)
        for index in range(_GUESSES):
            moves = generator.dirichlet(np.full(states, 0.5), states + 1) + 0.02
            if is_sticky := index % 2 == 0:
                moves = 0.15 * moves + 0.85 * np.eye(states + 1, states)
            if index < _GUESSES * 5 // 8 and states > 2:
                parent = parents[index // 2 % len(parents)]
                emission = (fewer.emission[parent] + self._window(is_sticky)) / 2
                split = _with_twin(fewer, parent, emission)
                yield Hmm(normalised(0.7 * split.moves + 0.3 * moves), split.emission)
            else:
                windows = np.vstack([self._window(is_sticky) for _ in range(states)])
                yield Hmm(normalised(moves), 0.75 * windows + 0.25 * self.single.emission)

    def _window(self, is_long: bool) -> Floats:
        """The emission of a random stretch of the data."""
        emissions = self.racer.emissions
        seen = emissions.codes[emissions.codes >= 0]
        length = self.generator.integers(4, _LONGEST_WINDOW) if is_long else 2
        first = self.generator.integers(max(len(seen) - length, 0) + 1)
        return _emitting(emissions, seen[first : first + length], _WINDOW_WEIGHT)

    def _mended(self, fewer: Hmm) -> Hmm:
        """With a state for the stretch that is explained worst, which may be too rare to draw."""
        emissions, states = self.whole.emissions, len(fewer.emission) + 1
        codes, logs = emissions.codes, np.log(self.whole.expect(fewer).chances)
        logs[codes >= 0] += emissions.log_factors(fewer.emission)[codes[codes >= 0]]
        length, totals = min(_LONGEST_WINDOW // 4, len(codes)), np.append(0, logs.cumsum())
        first = (totals[length:] - totals[:-length]).argmin()
        emission = _emitting(emissions, codes[first : first + length], None)
        moves = np.insert(np.pad(fewer.moves, ((0, 0), (0, 1))), -1, np.eye(states)[-1], axis=0)
        return Hmm(normalised(moves + 0.01), np.vstack([fewer.emission, emission]))


def _emitting(emissions: Emissions, codes: Codes, weight: float | None) -> Floats:
    """The one state that emits these codes, which may be given a total weight."""
    counts = np.bincount(codes[codes >= 0], minlength=emissions.rows).astype(float)
    return emissions.estimate(counts[:, None] * (weight / max(len(codes), 1) if weight else 1))


def _with_twin(hmm: Hmm, parent: int, emission: Floats) -> Hmm:
    """With a new last state, which moves as its parent does and takes half of the visits."""
    moves = np.insert(hmm.moves, -1, hmm.moves[parent], axis=0)
    moves[:, parent] /= 2
    return Hmm(np.hstack([moves, moves[:, [parent]]]), np.vstack([hmm.emission, emission]))


def _by_occupancy(hmm: Hmm, visits: Floats) -> Hmm:
    order = np.argsort(-visits, kind="stable")
    return Hmm(hmm.moves[np.ix_(np.append(order, -1), order)], hmm.emission[order])


def _excerpt(codes: Codes) -> Codes:
    """Evenly spaced pieces, each as a run."""
    length = RACED_LENGTH // _EXCERPT_PIECES
    firsts = np.linspace(0, len(codes) - length, _EXCERPT_PIECES).astype(int)
    pieces: Codes = codes[firsts[:, None] + np.arange(length)]
    pieces[:, -1] = BREAK
    return pieces.ravel()
