"""What explaining costs. `coordinates` is 0 for symbols."""

from nextsym.core.contract import Cost
from nextsym.models.regimes.intervals import MOST_PROBED
from nextsym.models.regimes.search import MOST_STATES, RACED_LENGTH

_USUAL_STATES = 7  # how far a search is expected to go
_RACED_PASSES, _WHOLE_PASSES = 400, 100  # for each count of states


def fitting_cost(length: int, states: int | None, size: int, coordinates: int) -> Cost:
    def one_pass(length: int, count: int) -> float:
        step = 1e-8 + 1.2e-9 * count**2 + 6e-9 * count * (1 + coordinates)
        return 5e-5 + length * step + 1e-8 * count * size

    last = states or _USUAL_STATES
    seconds = sum(
        _RACED_PASSES * one_pass(min(length, RACED_LENGTH), count)
        + _WHOLE_PASSES * one_pass(length, count)
        for count in range(2, last + 1)
    )
    probed = min(last * (last + 2 * size), 2 * MOST_PROBED)
    arrays = (7 if coordinates else 1) * (states or MOST_STATES) + 8
    return Cost(seconds + probed * one_pass(length, last), 8 * length * arrays, 0)


def decoding_cost(length: int, states: int, coordinates: int) -> Cost:
    seconds = 2e-4 + length * (2e-7 + 1.5e-8 * states**2 + 5e-9 * states * coordinates)
    return Cost(seconds, 8 * length * (4 * states + 6 * coordinates + 2), 0)
