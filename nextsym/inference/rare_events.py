"""Looking ahead over two symbols, where whole futures can be scored at once.

One future alone avoids a symbol, so the chance that it has occurred is exact. And where one symbol
is rare, rollouts go from event to event: each round scores every distinct future so far, continued
quietly, and draws where its next event falls.
"""

from collections.abc import Iterator

import numpy as np

from nextsym.core.contract import Tick
from nextsym.data.stream import Codes, Floats
from nextsym.inference.source import LEAST_LASTING, Source

# Each round scores the futures from their start, which pays only while events are few.
MOST_EVENTS, _MOST_STEPS, _MOST_CELLS = 4.0, 1024, 1 << 20


def fits(steps: int, rollouts: int) -> bool:
    return steps <= _MOST_STEPS and steps * rollouts <= _MOST_CELLS


def _scored(source: Source, futures: Codes) -> tuple[Floats, Floats]:
    """At each step: the chance of the other symbol, and that of the run lasting that long."""
    stream, stops = futures.ravel(), futures.shape[1] * np.arange(1, len(futures) + 1)
    logs = source.symbols.branch(stream, stops, False).log_probabilities.reshape(futures.shape)
    lasting = np.ones(futures.shape)
    if source.ends:
        going_on = source.ends.branch(stream, stops, False).log_probabilities
        lasting = np.exp(going_on.reshape(futures.shape).cumsum(axis=1)).clip(LEAST_LASTING)
    return -np.expm1(logs), lasting


class Unbroken:
    """The two futures that each repeat one symbol. `source` is a rollout copy."""

    def __init__(self, source: Source, steps: int) -> None:
        self._source = source
        self._futures = np.repeat(np.array([[0], [1]], np.int32), steps, axis=1)
        self._hazards, self._lasting = _scored(source, self._futures)
        self.quiet = int(self._hazards.sum(axis=1).argmin())
        self.has_rare_events = bool(self._hazards[self.quiet].sum() <= MOST_EVENTS)

    def occurred(self) -> Floats:
        """Of shape (steps, 2)."""
        first = _first_event(self._hazards)[:, :-1] * self._lasting
        return first.cumsum(axis=1)[::-1].T

    def rollouts(
        self, count: int, generator: np.random.Generator, tick: Tick
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each round, arrays of shape (futures, steps): how many rollouts pass there, the
        chance of an event, and that of lasting."""
        own, steps = slice(self.quiet, self.quiet + 1), np.arange(self._futures.shape[1])
        futures, hazards, lasting = self._futures[own], self._hazards[own], self._lasting[own]
        counts, decided, done = np.array([count]), np.zeros(1, np.int64), 0.0
        while True:
            is_open = steps >= decided[:, None]
            drawn = generator.multinomial(counts, _first_event(hazards * is_open))[:, :-1]
            passing = (counts[:, None] - drawn.cumsum(axis=1) + drawn) * is_open
            yield passing, hazards, lasting
            tick(done := done + passing.sum() / (count * len(steps)))
            parents, events = drawn[:, :-1].nonzero()
            if not len(parents):
                return
            futures, counts, decided = futures[parents], drawn[parents, events], events + 1
            futures[np.arange(len(parents)), events] = 1 - self.quiet
            hazards, lasting = _scored(self._source, futures)


def _first_event(hazards: Floats) -> Floats:
    """The chance that it falls at each step, and then that none does."""
    chances = np.ones((len(hazards), hazards.shape[1] + 1))
    chances[:, 1:] = (1 - hazards).cumprod(axis=1)
    chances[:, :-1] *= hazards
    return chances
