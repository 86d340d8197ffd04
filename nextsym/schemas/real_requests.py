"""What callers send about real values."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, WithJsonSchema

from nextsym.schemas.requests import (
    ABOUT_BATCH,
    ABOUT_HISTORY,
    QUANTILES,
    REAL_ROLLOUTS,
    DataRequest,
    Horizon,
    Keep,
    NewRun,
    Quantiles,
    SequenceFirst,
)
from nextsym.schemas.specs import (
    LONGEST_PERIOD,
    Averaging,
    RealSpec,
    Variance,
)

_NUMBER_OR_NULL = [{"type": "number"}, {"type": "null"}]


_VECTOR = {"type": "array", "items": {"anyOf": _NUMBER_OR_NULL}}


_VALUES = {"type": "array", "items": {"anyOf": [*_NUMBER_OR_NULL, _VECTOR]}}


Values = Annotated[Any, WithJsonSchema(_VALUES)]


RealRuns = Annotated[Any, WithJsonSchema({"type": "array", "items": _VALUES})]


RealRollouts = Annotated[
    int, Field(ge=2, le=1_000_000, description="How many futures to simulate for a `horizon`.")
]


class RealRequest(DataRequest):
    """The data and the model, which every request about real values has."""

    history: RealRuns = Field(default_factory=tuple, description=ABOUT_HISTORY)
    states: int | None = Field(
        None, ge=1, description="How many hidden states. Left out, the model is chosen by the data."
    )
    variance: Variance = Field(
        default_factory=lambda: RealSpec().variance,
        description="`learned`, the default, gives each state its own variance in each "
        "coordinate, and works in any units. `unit` is the paper's case: every variance is 1 and "
        "the means are near 0.",
    )
    period: int | None = Field(
        None,
        ge=1,
        le=LONGEST_PERIOD,
        description="The steps in a season, such as 12 for months, or 1 for no season. Left out, "
        "it is found from the data.",
    )


class RealSequenceRequest(RealRequest, SequenceFirst):
    """A request about one sequence of real values."""

    sequence: Values = Field(
        default_factory=tuple,
        description="Numbers, or vectors of one length. `null` is a missing observation, or a "
        "missing coordinate. NaN and infinities are refused.",
    )
    new_run: NewRun = False


class RealPredictRequest(RealSequenceRequest):
    """Asks for the distribution of the value after the sequence."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"sequence": [80, 71, 57, 80, 75, 77, 60, 86, 77, 56, 81, 50, 89, 54, 90]},
                {"sequence": [[0.1, 2.0], [0.3, 1.8], None, [-0.2, 2.1]], "states": 2},
            ]
        }
    )

    averaging: Averaging = Field(
        "none",
        description="`cesaro` averages the predictions from the last t values over t = 1…n, as "
        "the paper does, and `tail` over t = n/2…n. `none` is usually the most accurate.",
    )
    quantiles: Quantiles = Field(list(QUANTILES), description="Which quantiles to return.")
    horizon: Horizon = None
    rollouts: RealRollouts = REAL_ROLLOUTS
    keep: Keep = False


class RealScoreRequest(RealSequenceRequest):
    """Asks for the density of each value of the sequence, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": [80, 71, 57, 80, 75, 77, 60, 86, 77, 56]}]}
    )

    keep: Keep = False


class RealGenerateRequest(RealSequenceRequest):
    """Asks for sampled continuations. With `after`, a `seed` changes only the draws."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": [80, 71, 57, 80, 75, 77], "length": 3}]}
    )

    length: int = Field(20, ge=1, description="How many values in each continuation.")
    count: int = Field(1, ge=1, description="How many continuations.")


class RealBatchRequest(RealRequest):
    """A request about many sequences of real values."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"history": [[80, 71, 57, 80, 75, 77, 60, 86]], "sequences": [[77], [56]]}]
        }
    )

    sequences: RealRuns = Field(description=ABOUT_BATCH)


class RealPredictBatchRequest(RealBatchRequest):
    """Asks for the distribution of the value after each of many sequences."""

    quantiles: Quantiles = Field(list(QUANTILES), description="Which quantiles to return.")
    horizon: Horizon = None
    rollouts: RealRollouts = REAL_ROLLOUTS


class RealScoreBatchRequest(RealBatchRequest):
    """Asks for the density of each value of many sequences."""
