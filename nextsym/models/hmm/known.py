"""The predictor that knows the true hidden Markov model: the forward filter.

Beliefs are kept as logarithms. A filter that is merely rescaled rounds a state to zero once it
is 1e-308 times as likely as another, and later symbols can never bring it back.
"""

import numpy as np

from nextsym.core.compilation import kernel
from nextsym.core.contract import (
    Averageable,
    BadObservation,
    Branches,
    Cost,
    Purpose,
    State,
    Tick,
    Windows,
    no_tick,
    spans,
)
from nextsym.core.forecast import Forecast
from nextsym.data.stream import BREAK, Arrays, Codes, Floats, Integers, Shape
from nextsym.errors import InvalidRequest
from nextsym.models.mixture.branches import branch_in_groups
from nextsym.schemas.specs import KnownHmmSpec

_ROW_TOLERANCE = 1e-6
_TERMS_PER_TICK = 1 << 22


class KnownHmm(Averageable[Forecast]):
    """`start` is (k,), `transition` (k, k) and `emission` (k, ℓ), all linear."""

    _branch_overhead = 0.05

    def __init__(self, start: Floats, transition: Floats, emission: Floats) -> None:
        self.transition = transition
        self.emission = emission
        with np.errstate(divide="ignore"):
            self.log_start = np.log(start)
            self.log_transition = np.log(transition)
            self.log_emission = np.ascontiguousarray(np.log(emission).T)
        self.symbols_per_tick = max(_TERMS_PER_TICK // (transition.size + 8), 1)
        self.window_block = max(min(_TERMS_PER_TICK // len(start) ** 3, 1 << 16), 1)

    @classmethod
    def checked(cls, spec: KnownHmmSpec, columns: list[int]) -> "KnownHmm":
        """`columns` is the code of the symbol in each column of the spec's emissions."""
        states = len(spec.start)
        start = checked_row("model.start", spec.start, states, "state")
        transition = checked_rows("model.transition", spec.transition, states, states, "state")
        emission = checked_rows("model.emission", spec.emission, states, len(columns), "symbol")
        model = cls(start, transition, emission[:, np.argsort(columns)])
        model.key = str(columns)
        return model

    def start(self) -> State[Forecast]:
        return _Filter(self, self.log_start.copy())

    def load(self, arrays: Arrays) -> State[Forecast]:
        return _Filter(self, arrays["log_belief"].copy())

    def windows(self, stream: Codes) -> Windows[Forecast]:
        return _KnownWindows(self, stream)

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        states = len(self.transition)
        terms = states ** (3 if purpose == "average" else 2)
        memory = 8 * shape.length + 32 * self.emission.size
        return Cost(shape.length * (5e-8 + 6e-9 * terms), memory, 1e-5 + 1e-9 * self.emission.size)

    def look_ahead_cost(self, steps: int) -> Cost:
        return Cost(steps * (6e-5 + 4e-9 * self.emission.size), 0, 0)


def checked_row(field: str, row: list[float], size: int, entry: str) -> Floats:
    if len(row) != size:
        fix = f"Give one for each {entry}: {size}."
        raise InvalidRequest(field, f"It has {len(row)} probabilities.", fix)
    total = sum(row)
    if abs(total - 1) > _ROW_TOLERANCE:
        fix = f"Make it sum to 1, within {_ROW_TOLERANCE:g}."
        raise InvalidRequest(field, f"It sums to {total:.9g}.", fix)
    return np.array([probability / total for probability in row])


def checked_rows(field: str, rows: list[list[float]], count: int, size: int, entry: str) -> Floats:
    if len(rows) != count:
        raise InvalidRequest(field, f"It has {len(rows)} rows.", f"Give one a state: {count}.")
    return np.array([checked_row(f"{field}[{i}]", row, size, entry) for i, row in enumerate(rows)])


def cannot_produce(index: int) -> BadObservation:
    cause = "The model cannot produce this symbol after those before it."
    return BadObservation(index, cause, "Check the data, and the zeros in the model.")


class _Filter(State[Forecast]):
    def __init__(self, model: KnownHmm, log_belief: Floats) -> None:
        self.model = model
        self.log_belief = log_belief  # of the state that emits the next symbol

    def advance(self, stream: Codes, tick: Tick = no_tick) -> Floats:
        model = self.model
        logs = np.zeros(len(stream))
        for span, _ in spans(len(stream), model.symbols_per_tick, tick):
            impossible = _filter(
                model.log_start,
                model.log_transition,
                model.log_emission,
                self.log_belief,
                stream[span],
                logs[span],
            )
            if impossible >= 0:
                raise cannot_produce(span.start + impossible)
        return logs

    def absorb(self, stream: Codes, tick: Tick = no_tick) -> float:
        # In one piece, so that an impossible symbol's index is in the whole stream.
        return float(self.advance(stream, tick).sum())

    def branch(
        self, stream: Codes, stops: Integers, forecasts: bool, tick: Tick = no_tick
    ) -> Branches:
        group = self.model.symbols_per_tick
        return branch_in_groups(self, stream, stops, forecasts, tick, self._at_once, group=group)

    def _at_once(self, stream: Codes, stops: Integers, forecasts: bool, _: Tick) -> Branches:
        model, logs = self.model, np.zeros(len(stream))
        beliefs = np.tile(self.log_belief, (len(stops), 1))
        matrices = model.log_start, model.log_transition, model.log_emission
        if (impossible := _filter_each(*matrices, beliefs, stream, stops, logs)) >= 0:
            raise cannot_produce(impossible)
        if not forecasts:
            return Branches(logs, logs)
        rows = np.exp(beliefs)[:, None] @ model.emission
        return Branches(logs, logs, rows, np.zeros((len(stops), 1)))

    def predict(self) -> Forecast:
        return Forecast(np.exp(self.log_belief)[None] @ self.model.emission)

    def look_ahead(self, steps: int, tick: Tick) -> tuple[Floats, Floats]:
        transition, emission = self.model.transition, self.model.emission
        belief = np.exp(self.log_belief)
        # Row y: the chance of being in each state with y yet to occur.
        waiting = np.tile(belief, (emission.shape[1], 1))
        distributions, first_at = np.empty((2, steps, emission.shape[1]))
        for step in range(steps):
            distributions[step] = belief @ emission
            first_at[step] = (waiting * emission.T).sum(axis=1)
            belief = belief @ transition
            waiting = (waiting * (1 - emission.T)) @ transition
            tick(step / steps)
        return distributions, first_at.cumsum(axis=0)

    def copy(self) -> "_Filter":
        return _Filter(self.model, self.log_belief.copy())

    def dump(self) -> Arrays:
        return {"log_belief": self.log_belief.copy()}


class _KnownWindows(Windows[Forecast]):
    """A window that cannot begin from `start` has no prediction, and is refused."""

    def __init__(self, model: KnownHmm, codes: Codes) -> None:
        self.model = model
        self.codes = codes
        self.stop = len(codes)
        # [next, first]: log P(the window, and the state after it | its first state)
        self.log_bridge = np.where(np.eye(len(model.transition)), 0.0, -np.inf)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        model = self.model
        joint = _prepend(
            model.log_start,
            model.log_transition,
            model.log_emission,
            self.log_bridge,
            self.codes[start : self.stop],
        )
        log_evidence: Floats = np.logaddexp.reduce(joint, axis=1)
        self.possible = log_evidence > -np.inf
        self.beliefs = np.exp(joint - np.where(self.possible, log_evidence, 0.0)[:, None])
        self.stop = start
        return log_evidence[None]

    def blend(self, weights: Floats) -> Forecast:
        if weights[:, ~self.possible].any():
            raise InvalidRequest(
                "averaging",
                "The model cannot produce one of the windows from its `start`.",
                'Use "none", or check the data with it.',
            )
        # A matrix product this long would wake BLAS's threads.
        return Forecast(np.einsum("rw,ws->rs", weights, self.beliefs) @ self.model.emission)


@kernel
def log_dot(first: Floats, second: Floats) -> float:
    peak = -np.inf
    for index in range(len(first)):
        peak = max(peak, first[index] + second[index])
    if peak == -np.inf:
        return peak
    total = 0.0
    for index in range(len(first)):
        total += np.exp(first[index] + second[index] - peak)
    return float(peak + np.log(total))


@kernel
def _filter(
    log_start: Floats,
    log_transition: Floats,
    log_emission: Floats,
    log_belief: Floats,
    codes: Codes,
    logs: Floats,
) -> int:
    """Advance the belief in place. Returns the index of an impossible symbol, or −1."""
    posterior = np.empty(len(log_belief))
    into = log_transition.T.copy()
    for position, code in enumerate(codes):
        if code >= 0:
            logs[position] = log_dot(log_belief, log_emission[code])
            if logs[position] == -np.inf:
                return position
        for state in range(len(posterior)):
            evidence = log_emission[code, state] - logs[position] if code >= 0 else 0.0
            posterior[state] = log_belief[state] + evidence
        for state in range(len(posterior)):
            log_belief[state] = (
                log_start[state] if code == BREAK else log_dot(posterior, into[state])
            )
    return -1


@kernel
def _filter_each(
    log_start: Floats,
    log_transition: Floats,
    log_emission: Floats,
    log_beliefs: Floats,
    codes: Codes,
    stops: Integers,
    logs: Floats,
) -> int:
    """`_filter` over each piece, which has its own row of the beliefs."""
    start = 0
    for piece, stop in enumerate(stops):
        part = slice(start, stop)
        impossible = _filter(
            log_start, log_transition, log_emission, log_beliefs[piece], codes[part], logs[part]
        )
        if impossible >= 0:
            return start + impossible
        start = stop
    return -1


@kernel
def _prepend(
    log_start: Floats,
    log_transition: Floats,
    log_emission: Floats,
    log_bridge: Floats,
    codes: Codes,
) -> Floats:
    """Returns log P(window, the state after it) for each window, shortest first."""
    states = len(log_start)
    joint, earlier = np.empty((len(codes), states)), np.empty(states)
    for window in range(len(codes)):
        code = codes[len(codes) - 1 - window]
        for after in range(states):
            for first in range(states):
                step = log_start if code == BREAK else log_transition[first]
                emitted = log_emission[code, first] if code >= 0 else 0.0
                earlier[first] = emitted + log_dot(step, log_bridge[after])
            for first in range(states):
                log_bridge[after, first] = earlier[first]
            joint[window, after] = log_dot(log_start, earlier)
    return joint
