"""Markov chains, seen directly or through emissions."""

import numpy as np
from numpy.random import Generator

from nextsym.core.compilation import kernel
from nextsym.data.stream import Codes, Floats, Stream
from nextsym.models.hmm.known import KnownHmm
from nextsym.risk.sources.process import Process, Trial


def stationary(transition: Floats) -> Floats:
    """A distribution over states that the matrix leaves unchanged."""
    states = len(transition)
    equations = np.vstack([transition.T - np.eye(states), np.ones(states)])
    solution: Floats = np.linalg.lstsq(equations, np.eye(states + 1)[-1])[0].clip(0)
    return solution / float(solution.sum())


class Markov(Process):
    """Row c of `rows` follows context c: the last `order` symbols, read as a number in base ℓ.

    `start` is the stationary distribution of contexts. Order 0 is independent draws.
    """

    alphabet_size: int

    def __init__(self, rows: Floats, start: Floats) -> None:
        self.rows = rows
        self.start = start
        self.alphabet_size = rows.shape[1]
        self.order = round(np.log(len(rows)) / np.log(max(self.alphabet_size, 2)))

    @classmethod
    def mixing(cls, rows: Floats) -> "Markov":
        """Finds `start` by iteration, which suits many contexts but not a chain that is slow."""
        start = np.full(len(rows), 1 / len(rows))
        while True:
            onward = (start[:, None] * rows).reshape(-1, len(rows)).sum(axis=0)
            if np.abs(onward - start).sum() < 1e-13:
                return cls(rows, onward)
            start = (start + onward) / 2

    def sample(self, length: int, generator: Generator) -> Codes:
        context = generator.choice(len(self.start), p=self.start)
        return _walk(self.rows, context, generator.random(length))

    def predict(self, sequence: Codes) -> Floats:
        size, known = self.alphabet_size, min(self.order, len(sequence))
        recent = sum(int(sequence[-back]) * size ** (back - 1) for back in range(1, known + 1))
        if known == self.order:
            row: Floats = self.rows[recent]
            return row
        possible = slice(recent, None, size**known)
        onward: Floats = self.start[possible] @ self.rows[possible]
        return onward / float(onward.sum())


class Hmm(Process):
    """`transition` is (k, k) and `emission` (k, ℓ)."""

    alphabet_size: int

    def __init__(self, transition: Floats, emission: Floats) -> None:
        self.hidden = Markov(transition, stationary(transition))
        self.emission = emission
        self.alphabet_size = emission.shape[1]

    def sample(self, length: int, generator: Generator) -> Codes:
        return self.emit(self.hidden.sample(length, generator), generator)

    def emit(self, path: Codes, generator: Generator) -> Codes:
        thresholds = self.emission.cumsum(axis=1)[path, :-1]
        codes: Codes = (generator.random((len(path), 1)) >= thresholds).sum(axis=1, dtype=np.int32)
        return codes

    def predict(self, sequence: Codes) -> Floats:
        state = KnownHmm(self.hidden.start, self.hidden.rows, self.emission).start()
        state.absorb(sequence)
        return state.predict().probabilities


class LazyHmm(Hmm):
    """An HMM with one more state, which it enters and leaves with probability `rate` (eq. 18).

    With a rate of 1/n, the time since the last switch is spread evenly up to n. The risk comes
    from short times, so half of the trials draw that time t with probability in proportion to 1/t.
    """

    def __init__(self, inner: Hmm, lazy_emission: Floats, rate: float) -> None:
        self.inner = inner.hidden
        self.rate = rate
        states = len(self.inner.start)
        transition = np.full((states + 1, states + 1), rate)
        transition[:-1, :-1] = (1 - rate) * self.inner.rows
        transition[-1] = *(rate * self.inner.start), 1 - rate
        emission = np.zeros((states + 1, len(lazy_emission)))
        emission[:-1, : inner.alphabet_size], emission[-1] = inner.emission, lazy_emission
        super().__init__(transition, emission)

    def trial(self, length: int, generator: Generator) -> Trial:
        if length < 2:
            return super().trial(length, generator)
        # Entry t − 1 is a switch with t symbols after it.
        switches = generator.random(length - 1) < self.rate
        times = np.arange(1, length)
        favoured = 1 / times / (1 / times).sum()
        if generator.random() < 0.5:
            last = generator.choice(length - 1, p=favoured)
            switches[:last], switches[last] = False, True
        last = int(switches.argmax())
        excess = favoured[last] / (self.rate * (1 - self.rate) ** last) if switches[last] else 0.0

        stretches = np.diff([0, *(length - times[switches][::-1]), length])
        path = [
            np.full(size, len(self.inner.start)) if turn % 2 else self.inner.sample(size, generator)
            for turn, size in enumerate(stretches, start=int(generator.integers(2)))
        ]
        return Trial(self.emit(np.concatenate(path), generator), 2 / (1 + excess))


class GaussianHmm(Process):
    """State i emits N(means[i], I), for `means` of shape (k, dimensions)."""

    alphabet_size = None

    def __init__(self, transition: Floats, means: Floats) -> None:
        self.hidden = Markov(transition, stationary(transition))
        self.means = means

    def sample(self, length: int, generator: Generator) -> Floats:
        centres = self.means[self.hidden.sample(length, generator)]
        values: Floats = generator.normal(centres)
        return values

    def log_densities(self, values: Floats) -> Floats:
        """Of shape (values, states)."""
        squares = ((values[:, None] - self.means) ** 2).sum(axis=2)
        logs: Floats = -(squares + self.means.shape[1] * np.log(2 * np.pi)) / 2
        return logs

    def predict(self, sequence: Stream) -> Floats:
        # A filter needs only each position's likelihoods, so position t is treated as symbol t.
        logs = self.log_densities(sequence)
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True)).T
        states = len(self.means)
        # The further symbols of the identity read the belief out.
        emission = np.hstack([likelihoods, np.eye(states)])
        state = KnownHmm(self.hidden.start, self.hidden.rows, emission).start()
        state.absorb(np.arange(len(sequence), dtype=np.int32))
        return state.predict().probabilities[-states:]


@kernel
def _walk(rows: Floats, context: int, uniforms: Floats) -> Codes:
    contexts, size = rows.shape
    codes = np.empty(len(uniforms), np.int32)
    for position, left in enumerate(uniforms):
        symbol = 0
        while symbol < size - 1 and left >= rows[context, symbol]:
            left -= rows[context, symbol]
            symbol += 1
        codes[position] = symbol
        context = (context * size + symbol) % contexts
    return codes
