"""Asking for the regimes behind the data, and the answer."""

from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field

from nextsym.schemas.real_requests import RealRuns, Values
from nextsym.schemas.requests import DataRequest, Labels, NewRun, Runs, Symbols
from nextsym.schemas.results import Answer, Value
from nextsym.schemas.specs import HmmSpec, KnownHmmSpec, KnownRealHmm, Label

_ABOUT_HISTORY = "Other runs of the same source. They teach the model, but have no `path`."
_ABOUT_SEQUENCE = "The run that `path` covers. `null` is a missing observation."
_ABOUT_KNOWN = "A model to use as it is, such as an earlier result's `known_hmm`."
_ABOUT_INTERVALS = "90% intervals given the number of states; null if the model was known."
Interval = Annotated[list[float], Field(description="The lower and the upper end.")]


class RegimesRequest(DataRequest):
    """What both kinds of explanation take."""

    new_run: NewRun = False
    states: int | None = Field(
        None, ge=1, description="How many hidden states. Default: the fewest that explain the data."
    )
    per_symbol: bool = Field(False, description="Also return `filtered` and `smoothed`.")


class ExplainRequest(RegimesRequest):
    """Asks for one hidden Markov model that explains the symbols, and the states behind them."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aaabaaaaccdcdccd" * 3}]}
    )
    # The runs are read as for this model, with no ends.
    model: ClassVar[HmmSpec] = HmmSpec(method="sampled")
    ends: ClassVar[bool] = False

    sequence: Symbols = Field(default_factory=tuple, description=_ABOUT_SEQUENCE)
    history: Runs = Field(default_factory=tuple, description=_ABOUT_HISTORY)
    alphabet: Labels = Field(
        None, description="All possible symbols, in the order of the emission columns."
    )
    known_hmm: KnownHmmSpec | None = Field(None, description=_ABOUT_KNOWN)


class RealExplainRequest(RegimesRequest):
    """Asks for one Gaussian hidden Markov model that explains the values, and their states."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": [9, 11, 10, 12, 10, 31, 29, 30, 33, 30]}]}
    )

    sequence: Values = Field(default_factory=tuple, description=_ABOUT_SEQUENCE)
    history: RealRuns = Field(default_factory=tuple, description=_ABOUT_HISTORY)
    known_hmm: KnownRealHmm | None = Field(None, description=_ABOUT_KNOWN)


class _MoveIntervals(Answer):
    start: list[Interval]
    transition: list[list[Interval]]


class Intervals(_MoveIntervals):
    """Shaped as the parameters, with an interval in place of each number."""

    emission: list[list[Interval]]


class RealIntervals(_MoveIntervals):
    """Shaped as the parameters, with an interval in place of each number."""

    means: list[Interval | list[Interval]]
    standard_deviations: list[Interval | list[Interval]]


class Regimes(Answer):
    """What both kinds of explanation hold. States count from 0, the most occupied first."""

    states: int
    caution: str | None = Field(description="Why these states may not be regimes, if so.")
    start: list[float] = Field(description="The distribution of a run's first state.")
    transition: list[list[float]] = Field(description="Row i: the state after state i.")
    occupancy: list[float] = Field(description="Each state's share of all the data.")
    mean_duration: list[float | None] = Field(
        description="How many steps a visit lasts; null for a state that is never left."
    )
    current: list[float] = Field(
        description="The state's distribution at the sequence's last position, or `start`."
    )
    path: list[int] = Field(description="The likeliest states, one for each entry of `sequence`.")
    filtered: list[list[float]] | None = Field(
        description="With `per_symbol`: each entry's state, given the data up to and at it."
    )
    smoothed: list[list[float]] | None = Field(
        description="With `per_symbol`: each entry's state, given all the data."
    )
    cached_symbols: int = Field(description="All of them if the answer was cached, or else 0.")


class Explanation(Regimes):
    """One hidden Markov model of symbols, and the states behind the sequence."""

    kind: Literal["explanation"]
    alphabet: list[Label] = Field(description="In the order of the emission columns.")
    emission: list[list[float]] = Field(description="Row i: state i's distribution of symbols.")
    intervals: Intervals | None = Field(description=_ABOUT_INTERVALS)
    known_hmm: KnownHmmSpec = Field(
        description="The model, to send back with `alphabet` as `known_hmm` or as `model`."
    )


class RealExplanation(Regimes):
    """One hidden Markov model of Gaussian values, and the states behind the sequence."""

    kind: Literal["real_explanation"]
    means: list[Value]
    standard_deviations: list[Value]
    intervals: RealIntervals | None = Field(description=_ABOUT_INTERVALS)
    known_hmm: KnownRealHmm = Field(description="The model, to send back as `known_hmm`.")
