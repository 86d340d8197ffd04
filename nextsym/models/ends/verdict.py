"""Whether runs finished or were cut, judged from the last entries of those that are closed.

Runs finished if any of three tests finds that stopping depends on the symbol before.

- *Final symbols*: the last symbol explains most of the uncertainty about where runs stop.
- *Uneven hazards*: runs stop after some symbols more often than their positions would lead one to
  expect. As in a log-rank test only like positions are compared, so records may start oddly or
  drift. Runs of one length give nothing to compare.
- *An exit*: likewise, but for one symbol, however rare, after which nearly every run stops.

Each is a Bayes factor with a least effect. Both depend on counts alone, not on the runs' order.
"""

from dataclasses import dataclass
from math import lgamma, log
from typing import Self

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import BREAK, MISSING, Arrays, Codes, Floats, Integers

# How many of a run's last entries are counted.
_TAIL = 64
# Positions are pooled into bands, which end at these.
_BAND_ENDS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32, 45, 64, 90, 128, 256])
_BANDS = len(_BAND_ENDS) + 1
_BAND_OF = np.searchsorted(_BAND_ENDS, np.arange(_BAND_ENDS[-1] + 2))
# The tally has a column for each symbol. Its rows are the entries in each band, the stops, and the
# stops at a run's first entry.
_STOPS, _FIRST_STOPS, _ROWS = range(_BANDS, _BANDS + 3)
# The facts are the stops in each band, the open run's length, the extremes of the closed ones'
# lengths, and the answer.
_LENGTH, _SHORTEST, _LONGEST, _FINISHED, _FACTS = range(_BANDS, _BANDS + 5)

_LEAST_LOG_FACTOR = 3.0
_LEAST_EXPLAINED = 0.7
_LEAST_NATS_A_RUN = 0.005
# Of the Gamma prior on a symbol's hazard as a multiple of what its positions have.
_SHAPES = (0.3, 1.5, 8.0, 40.0)
_LEAST_EXIT_HAZARD = 0.8
_EXIT_STOPS, _EXIT_GOES = 1.0, 0.2  # the Beta prior on an exit's hazard


@kernel
def _count(codes: Codes, start: int, tally: Codes, facts: Integers) -> None:
    """Tally the runs that close from `start` on. Before it lies the open run's tail."""
    for position in range(start, len(codes)):
        length = facts[_LENGTH]
        facts[_LENGTH] = 0 if codes[position] == BREAK else length + 1
        if codes[position] != BREAK or length == 0 or codes[position - 1] == MISSING:
            continue
        facts[_SHORTEST] = min(facts[_SHORTEST], length)
        facts[_LONGEST] = max(facts[_LONGEST], length)
        facts[_BAND_OF[min(length, len(_BAND_OF) - 1)]] += 1
        tally[_STOPS, codes[position - 1]] += 1
        tally[_FIRST_STOPS, codes[position - 1]] += length == 1
        for back in range(min(length, _TAIL)):
            code = codes[position - 1 - back]
            if code != MISSING:
                tally[_BAND_OF[min(length - back, len(_BAND_OF) - 1)], code] += 1


@inlined
def _log_beta(one: float, other: float) -> float:
    return lgamma(one) + lgamma(other) - lgamma(one + other)


@inlined
def _nats(stops: float, entries: float) -> float:
    """What the stops and goes cost at their own rate."""
    if stops == 0 or stops == entries:
        return 0.0
    return -stops * log(stops / entries) - (entries - stops) * log(1 - stops / entries)


@kernel
def _has_final_symbols(stops: Integers, entries: Integers) -> bool:
    pooled, left = _nats(stops.sum(), entries.sum()), 0.0
    for symbol in range(len(stops)):
        left += _nats(stops[symbol], entries[symbol])
    if left >= (1 - _LEAST_EXPLAINED) * pooled:
        return False
    # Each symbol's hazard has a Beta prior that is worth one entry at the pooled rate.
    rate, log_factor = stops.sum() / entries.sum(), pooled
    for symbol in range(len(stops)):
        goes = entries[symbol] - stops[symbol]
        log_factor += _log_beta(stops[symbol] + rate, goes + 1 - rate) - _log_beta(rate, 1 - rate)
    # Many symbols that were each seen once would explain everything, but earn little.
    return log_factor > max(_LEAST_LOG_FACTOR, 0.3 * pooled)


@kernel
def _has_uneven_hazards(stops: Integers, expected: Floats) -> bool:
    """Each symbol's stops are taken as Poisson."""
    for shape in _SHAPES:
        log_factor = 0.0
        for symbol in range(len(stops)):
            log_factor += expected[symbol]
            log_factor -= (stops[symbol] + shape) * log(1 + expected[symbol] / shape)
            if stops[symbol]:
                log_factor += lgamma(stops[symbol] + shape) - lgamma(shape)
                log_factor -= stops[symbol] * log(shape)
        if log_factor > _LEAST_LOG_FACTOR + _LEAST_NATS_A_RUN * stops.sum():
            return True
    return False


@kernel
def _has_an_exit(stops: Integers, entries: Integers, expected: Floats) -> bool:
    candidates = np.count_nonzero(entries)
    for symbol in range(len(stops)):
        if stops[symbol] > max(_LEAST_EXIT_HAZARD * entries[symbol], expected[symbol] + 1):
            goes, rate = entries[symbol] - stops[symbol], expected[symbol] / entries[symbol]
            as_exit = _log_beta(stops[symbol] + _EXIT_STOPS, goes + _EXIT_GOES)
            as_exit -= _log_beta(_EXIT_STOPS, _EXIT_GOES) + log(candidates)
            if as_exit - stops[symbol] * log(rate) - goes * log(1 - rate) > _LEAST_LOG_FACTOR:
                return True
    return False


def _are_finished(tally: Codes, facts: Integers) -> bool:
    bands, stops = tally[:_BANDS], tally[_STOPS].astype(np.int64)
    entries = bands.sum(axis=0)
    if _has_final_symbols(stops, entries):
        return True
    if facts[_SHORTEST] >= facts[_LONGEST]:
        return False
    expected = (facts[:_BANDS] / np.maximum(bands.sum(axis=1), 1)) @ bands
    return (
        _has_uneven_hazards(stops, expected)
        or _has_an_exit(stops, entries, expected)
        # Runs that stop at once, as many visits do, would hide the final symbols of the others.
        or _has_final_symbols(stops - tally[_FIRST_STOPS], entries - bands[0])
    )


@dataclass(frozen=True, slots=True)
class Verdict:
    tally: Codes
    facts: Integers
    tail: Codes  # the stream's last entries

    @classmethod
    def start(cls) -> Self:
        facts = np.zeros(_FACTS, np.int64)
        facts[_SHORTEST] = np.iinfo(np.int64).max
        return cls(np.zeros((_ROWS, 0), np.int32), facts, np.empty(0, np.int32))

    @property
    def are_finished(self) -> bool:
        return bool(self.facts[_FINISHED])

    def after(self, stream: Codes) -> "Verdict":
        codes, tally, facts = np.concatenate((self.tail, stream)), self.tally, self.facts.copy()
        if BREAK in stream:
            known = tally.shape[1]
            tally = np.zeros((_ROWS, max(known, int(codes.max()) + 1)), np.int32)
            tally[:, :known] = self.tally
            _count(codes, len(self.tail), tally, facts)
            facts[_FINISHED] = _are_finished(tally, facts)
        else:
            facts[_LENGTH] += len(stream)
        return Verdict(tally, facts, codes[-_TAIL:].copy())

    def dump(self) -> Arrays:
        return {"tally": self.tally, "facts": self.facts, "tail": self.tail}

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        return cls(arrays["tally"], arrays["facts"], arrays["tail"])
