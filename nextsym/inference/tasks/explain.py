"""One hidden Markov model of all the data, and the states behind the sequence."""

from abc import abstractmethod
from typing import Any

import numpy as np

from nextsym.core.contract import BadObservation, Cost, Tick, portion
from nextsym.data.alphabet import Alphabet
from nextsym.data.observations import Coordinates
from nextsym.data.stream import BREAK, Codes, Floats, Shape, Stream
from nextsym.data.units import Units
from nextsym.errors import InvalidRequest
from nextsym.inference.caching import PrefixCache
from nextsym.inference.learned import Learned
from nextsym.inference.listing import Fields
from nextsym.inference.setup import E
from nextsym.inference.task import Task, output_cost
from nextsym.limits import Limits, check_size
from nextsym.models.hmm.known import checked_row, checked_rows
from nextsym.models.regimes.climbing import Hmm
from nextsym.models.regimes.cost import decoding_cost, fitting_cost
from nextsym.models.regimes.decoding import Decoding, decode
from nextsym.models.regimes.drift import drifts
from nextsym.models.regimes.emissions import Categorical, Emissions, Gaussian, range_units
from nextsym.models.regimes.intervals import intervals
from nextsym.models.regimes.search import MOST_STATES, search
from nextsym.schemas.explanations import Explanation, Intervals, RealExplanation, RealIntervals
from nextsym.schemas.results import Answer
from nextsym.schemas.specs import KnownHmmSpec, KnownRealHmm

_DRIFT = (
    "Each value follows the one before it, as in a trend, a season or a random walk, so the "
    "states may only be slices of the range. Explain the changes between values instead."
)
_CROWDED = "The search stopped at {} states, and more may fit better. Set `states` to try more."


class _ExplainTask(Task[E]):
    @abstractmethod
    def _known_emission(self, states: int) -> Floats:
        """That of the request's model, checked."""

    @abstractmethod
    def _emissions(self, stream: Stream) -> Emissions: ...

    @abstractmethod
    def _result(self, hmm: Hmm, ends: Hmm | None, fields: Fields) -> Answer:
        """`ends` are those of the intervals."""

    def _caution(self, emissions: Emissions, hmm: Hmm, path: Codes, tick: Tick) -> str | None:
        is_crowded = 1 < len(hmm.emission) == self.most and not self.states
        return _CROWDED.format(self.most) if is_crowded else None

    def _check(self, limits: Limits) -> None:
        self.cheaper = "Fewer `states` cost less, and so does a `known_hmm` from part of the data."
        self.states: int | None = self.request.states
        self.known = self._known(limits) if self.request.known_hmm else None
        check_size("states", self.states or 1, limits.states, "states")
        if self.shape.length == self.shape.missing and not self.known:
            raise InvalidRequest("sequence", "It holds no observation.", "Send at least one.")
        length, size = self.data.runs.sequence_length, self.setup.encoding.size
        check_size("sequence", length, limits.output, "states in `path`")
        self.most = self.states or min(MOST_STATES, limits.states)
        # Each parameter is listed twice, and with the two ends of its interval.
        parameters, posteriors = 4 * self.most * size, 2 * self.most * length
        check_size("states", parameters, limits.output, "parameters and ends of intervals")
        posteriors *= self.request.per_symbol
        check_size(
            "per_symbol", posteriors, limits.output, f"probabilities, for {self.most} states,"
        )
        self.listed = length + parameters + posteriors

    def _known(self, limits: Limits) -> Hmm:
        known = self.request.known_hmm
        states = len(known.start)
        check_size("known_hmm.start", states, limits.states, "states")
        if self.states not in (None, states):
            raise InvalidRequest("states", f"`known_hmm` has {states}.", "Leave it out.")
        self.states = states
        start = checked_row("known_hmm.start", known.start, states, "state")
        transition = checked_rows("known_hmm.transition", known.transition, states, states, "state")
        return Hmm(np.vstack([transition, start]), self._known_emission(states))

    def estimate(self, shape: Shape) -> Cost:
        length, size = shape.length + shape.breaks, self.setup.encoding.size
        coordinates = size if self.stream.ndim == 2 else 0
        cost = decoding_cost(length, self.most, coordinates) + output_cost(self.listed)
        return cost if self.known else cost + fitting_cost(length, self.states, size, coordinates)

    def _common_fields(self, learned: Learned, cached: int) -> dict[str, Any]:
        return {"cached_symbols": cached}

    def _run(self, cache: PrefixCache | None, tick: Tick) -> tuple[Answer, None]:
        earlier = self._earlier()
        emissions = self._emissions(np.concatenate([earlier, self.stream]))
        hmm, ends, decoding_tick = self.known, None, tick
        if hmm is None:
            seed, decoding_tick = self._draw_seed(), portion(tick, 0.9, 1)
            hmm = search(emissions, self.states, self.most, seed, portion(tick, 0, 0.8))
            ends = intervals(emissions, hmm, portion(tick, 0.8, 0.9))
        codes = emissions.codes
        try:
            decoding = decode(codes, emissions.log_table(hmm.emission), hmm.moves, decoding_tick)
        except BadObservation as error:
            if error.index < len(earlier):
                cause = "It cannot produce the data that the state has learned."
                raise InvalidRequest("known_hmm", cause, error.fix) from None
            raise self._refusal(error, -len(earlier)) from None
        caution = self._caution(emissions, hmm, decoding.path, tick)
        fields = self._decoded_fields(hmm, decoding, codes, len(earlier))
        return self._result(hmm, ends, fields | {"caution": caution, "cached_symbols": 0}), None

    def _earlier(self) -> Stream:
        """What a state has learned, under this request's encoding."""
        after, encoding = self.after, self.setup.encoding
        if not (after and len(after.tape)):
            return self.stream[:0]
        if isinstance(encoding, Alphabet) and not encoding.keeps_codes(after.setup.encoding):
            return encoding.recoded(after.tape.read(), after.setup.encoding)
        return after.tape.read()

    def _decoded_fields(self, hmm: Hmm, decoding: Decoding, codes: Codes, offset: int) -> Fields:
        listed = slice(offset + self.data.sequence.start, None)
        start, per_symbol = hmm.moves[-1], self.request.per_symbol
        goes_on, visits = len(codes) and codes[-1] != BREAK, decoding.smoothed.sum(axis=0)
        stays = hmm.moves.diagonal().tolist()
        return {
            "states": len(start),
            "occupancy": (visits / visits.sum() if visits.any() else start).tolist(),
            "mean_duration": [1 / (1 - stay) if stay < 1 else None for stay in stays],
            "current": (decoding.filtered[-1] if goes_on else start).tolist(),
            "path": decoding.path[listed].tolist(),
            "filtered": decoding.filtered[listed].tolist() if per_symbol else None,
            "smoothed": decoding.smoothed[listed].tolist() if per_symbol else None,
        }


class ExplainTask(_ExplainTask[Alphabet]):
    def _known_emission(self, states: int) -> Floats:
        alphabet, rows = self.setup.encoding, self.request.known_hmm.emission
        if not alphabet.declared:
            fix = "List the symbols in the order of the emission columns."
            raise InvalidRequest("alphabet", "`known_hmm` needs a declared alphabet.", fix)
        emission = checked_rows("known_hmm.emission", rows, states, alphabet.size, "symbol")
        return emission[:, np.argsort([alphabet.codes[label] for label in alphabet.given])]

    def _emissions(self, stream: Stream) -> Emissions:
        return Categorical(stream, len(self.setup.encoding.labels))

    def _result(self, hmm: Hmm, ends: Hmm | None, fields: Fields) -> Answer:
        alphabet = self.setup.encoding
        labels = list(alphabet.given) if alphabet.declared else sorted(alphabet.labels)
        columns = [alphabet.codes[label] for label in labels]

        def listed(hmm: Hmm) -> Fields:
            return _moves(hmm) | {"emission": hmm.emission[:, columns].tolist()}

        return Explanation(
            kind="explanation",
            alphabet=labels,
            intervals=Intervals(**listed(ends)) if ends else None,
            known_hmm=KnownHmmSpec(**(parameters := listed(hmm))),
            **parameters,
            **fields,
        )


class RealExplainTask(_ExplainTask[Coordinates]):
    def _known_emission(self, states: int) -> Floats:
        coordinates, parts = self.setup.encoding, []
        shape = (coordinates.size,) if coordinates.vectors else ()
        for name in ("means", "standard_deviations"):
            values = getattr(self.request.known_hmm, name)
            if len(values) != states or any(np.shape(value) != shape for value in values):
                each = f"a list of {coordinates.size} numbers" if shape else "one number"
                fix = f"Give {each} for each of the {states} states."
                raise InvalidRequest(f"known_hmm.{name}", "It does not fit the data.", fix)
            parts.append(np.array(values, float).reshape(states, -1))
        return np.hstack(parts)

    def _units(self) -> Units:
        if self.known:
            return Units.natural(self.setup.encoding.size)
        return range_units(np.concatenate([self._earlier(), self.stream]))

    def _emissions(self, stream: Stream) -> Emissions:
        emissions = Gaussian(stream, self._units())
        return emissions if self.known else emissions.with_prior()

    def _caution(self, emissions: Emissions, hmm: Hmm, path: Codes, tick: Tick) -> str | None:
        assert isinstance(emissions, Gaussian)
        if not self.known and drifts(emissions, hmm, path, tick):
            return _DRIFT
        return super()._caution(emissions, hmm, path, tick)

    def _result(self, hmm: Hmm, ends: Hmm | None, fields: Fields) -> Answer:
        units, kept = self._units(), slice(None) if self.setup.encoding.vectors else 0

        def listed(hmm: Hmm) -> Fields:
            means, deviations = (part.swapaxes(1, -1) for part in np.hsplit(hmm.emission, 2))
            deviations = (deviations * units.scale).clip(np.finfo(float).smallest_subnormal)
            return _moves(hmm) | {
                "means": units.restored(means).swapaxes(1, -1)[:, kept].tolist(),
                "standard_deviations": deviations.swapaxes(1, -1)[:, kept].tolist(),
            }

        return RealExplanation(
            kind="real_explanation",
            intervals=RealIntervals(**listed(ends)) if ends else None,
            known_hmm=KnownRealHmm(**(parameters := listed(hmm))),
            **parameters,
            **fields,
        )


def _moves(hmm: Hmm) -> Fields:
    return {"start": hmm.moves[-1].tolist(), "transition": hmm.moves[:-1].tolist()}
