"""Whether runs finished or were cut, judged from the last entries of those that are closed.

Runs finished if either test finds that stopping depends on the symbol before.

- *Final symbols*: the last symbol explains most of the uncertainty about where runs stop.
- *Last steps*: in a cut record the last step enters each symbol as often as it leaves it, even if
  units differ or drift. Runs of one length are not tested so, since a cycle would pass.

Each is a Bayes factor with a least effect. Both depend on counts alone, not on the runs' order.
"""

from dataclasses import dataclass
from math import lgamma, log
from typing import Self

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import BREAK, MISSING, Arrays, Codes, Integers

# How many of a run's last entries are counted.
_TAIL = 64
# Columns of the tally, which has a row for each symbol. A run's first entry is counted apart,
# since cut records often start in a way of their own.
_STOPS, _GOES, _FIRST_STOPS, _FIRST_GOES, _ENTERED, _LEFT = range(6)
# What is kept beside it: the open run's length, the extremes of the closed ones', and the answer.
_LENGTH, _SHORTEST, _LONGEST, _FINISHED = range(4)

_LEAST_LOG_FACTOR = 4.0
_LEAST_EXPLAINED = 0.7
_LEAST_NATS_A_STEP = 0.01
_CONCENTRATIONS = (1.0, 8.0, 64.0)


@kernel
def _count(codes: Codes, start: int, tally: Integers, facts: Integers) -> None:
    """Tally the runs that close from `start` on. Before it lies the open run's tail."""
    for position in range(start, len(codes)):
        length = facts[_LENGTH]
        facts[_LENGTH] = 0 if codes[position] == BREAK else length + 1
        if codes[position] != BREAK or length == 0:
            continue
        facts[_SHORTEST] = min(facts[_SHORTEST], length)
        facts[_LONGEST] = max(facts[_LONGEST], length)
        last = codes[position - 1]
        if last == MISSING:
            continue
        for back in range(1, min(length, _TAIL) + 1):
            if codes[position - back] != MISSING:
                column = (_FIRST_STOPS if back == length else _STOPS) + (back > 1)
                tally[codes[position - back], column] += 1
        if length > 2 and codes[position - 2] != last and codes[position - 2] != MISSING:
            tally[last, _ENTERED] += 1
            tally[codes[position - 2], _LEFT] += 1


@inlined
def _log_beta(one: float, other: float) -> float:
    return lgamma(one) + lgamma(other) - lgamma(one + other)


@kernel
def _log_evidence(hits: Integers, misses: Integers, mean: float, concentration: float) -> float:
    """If each symbol has its own rate, drawn from a Beta distribution."""
    one, other = mean * concentration, (1 - mean) * concentration
    total, prior = 0.0, _log_beta(one, other)
    for symbol in range(len(hits)):
        if hits[symbol] + misses[symbol]:
            total += _log_beta(hits[symbol] + one, misses[symbol] + other) - prior
    return total


def _entropy(hits: Integers, misses: Integers) -> float:
    """In nats, of all the events together, at each symbol's own rate."""
    counts = np.array((hits, misses))
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=0), 1)
    return -float((counts * np.log(shares)).sum())


def _has_final_symbols(stops: Integers, goes: Integers) -> bool:
    all_stops, all_goes = int(stops.sum()), int(goes.sum())
    if not all_stops or not all_goes:
        return False
    pooled = _entropy(np.array([all_stops]), np.array([all_goes]))
    if _entropy(stops, goes) > (1 - _LEAST_EXPLAINED) * pooled:
        return False
    mean = all_stops / (all_stops + all_goes)
    gain = _log_evidence(stops, goes, mean, 1.0) + pooled
    return gain > max(_LEAST_LOG_FACTOR, 0.3 * pooled)


def _last_steps_lean(entered: Integers, left: Integers) -> bool:
    steps = int(entered.sum())
    evidence = max(_log_evidence(entered, left, 0.5, each) for each in _CONCENTRATIONS)
    return evidence + 2 * steps * log(2) > 1.5 * _LEAST_LOG_FACTOR + _LEAST_NATS_A_STEP * steps


def _are_finished(tally: Integers, lengths_vary: bool) -> bool:
    stops, goes, first_stops, first_goes, entered, left = np.ascontiguousarray(tally.T)
    return (
        (lengths_vary and _last_steps_lean(entered, left))
        or _has_final_symbols(stops + first_stops, goes + first_goes)
        or (lengths_vary and _has_final_symbols(stops, goes))
    )


@dataclass(frozen=True, slots=True)
class Verdict:
    tally: Integers
    facts: Integers
    tail: Codes  # the stream's last entries

    @classmethod
    def start(cls) -> Self:
        facts = np.array([0, np.iinfo(np.int64).max, 0, 0])
        return cls(np.zeros((0, 6), np.int64), facts, np.empty(0, np.int32))

    @property
    def are_finished(self) -> bool:
        return bool(self.facts[_FINISHED])

    def after(self, stream: Codes) -> "Verdict":
        codes, tally, facts = np.concatenate((self.tail, stream)), self.tally, self.facts.copy()
        if BREAK in stream:
            tally = np.zeros((max(len(tally), int(codes.max()) + 1), 6), np.int64)
            tally[: len(self.tally)] = self.tally
            _count(codes, len(self.tail), tally, facts)
            facts[_FINISHED] = _are_finished(tally, bool(facts[_SHORTEST] < facts[_LONGEST]))
        else:
            facts[_LENGTH] += len(stream)
        return Verdict(tally, facts, codes[-_TAIL:].copy())

    def dump(self) -> Arrays:
        return {"tally": self.tally, "facts": self.facts, "tail": self.tail}

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        return cls(arrays["tally"], arrays["facts"], arrays["tail"])
