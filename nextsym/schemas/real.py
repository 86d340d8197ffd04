"""What callers send and get back. Sequences are checked in `nextsym.data.observations`."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from nextsym.inference.averaging import Averaging
from nextsym.schemas.requests import Seed
from nextsym.schemas.results import Answer, Component
from nextsym.schemas.specs import Strict

_NUMBER_OR_NULL = [{"type": "number"}, {"type": "null"}]
_VECTOR = {"type": "array", "items": {"anyOf": _NUMBER_OR_NULL}}

Values = Annotated[
    Any, WithJsonSchema({"type": "array", "items": {"anyOf": [*_NUMBER_OR_NULL, _VECTOR]}})
]
Variance = Literal["learned", "unit"]
# A number if the sequence held numbers, and otherwise one for each coordinate.
Value = float | list[float]


class RealRequest(Strict):
    """The data and the model, which every real-valued request has."""

    sequence: Values = Field(
        description="Numbers, or vectors of one length. `null` is a missing observation, or a "
        "missing coordinate. NaN and infinities are refused."
    )
    states: int | None = Field(
        None, ge=1, description="How many hidden states. Left out, state counts are mixed."
    )
    variance: Variance = Field(
        "learned",
        description="`learned` gives each state its own variance in each coordinate, and works in "
        "any units. `unit` is the paper's case: every variance is 1 and the means are near 0.",
    )
    seed: Seed = Field(0, description="For the sampler.")


class RealPredictRequest(RealRequest):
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
    quantiles: list[Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]] = Field(
        [0.05, 0.25, 0.5, 0.75, 0.95], max_length=100, description="Which quantiles to return."
    )


class RealScoreRequest(RealRequest):
    """Asks for the density of each value of the sequence, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": [80, 71, 57, 80, 75, 77, 60, 86, 77, 56]}]}
    )


class Gaussian(Answer):
    """One term of a predictive mixture. Its coordinates are independent."""

    weight: float
    mean: Value
    standard_deviation: Value


class Quantile(Answer):
    """The value that is not exceeded with this probability, in each coordinate on its own."""

    probability: float
    value: Value


class RealResult(Answer):
    """What every real-valued result says about how it was reached."""

    states: int | None = Field(description="The request's.")
    variance: Variance
    method: Literal["sampled"]
    components: list[Component] = Field(description="With no `states`, each count's weight.")


class RealPrediction(RealResult):
    """The distribution of the next value."""

    kind: Literal["real_prediction"]
    mixture: list[Gaussian] = Field(description="The predictive distribution, heaviest first.")
    mean: Value
    standard_deviation: Value
    quantiles: list[Quantile]
    averaging: Averaging
    standard_error: Value = Field(description="The error that sampling leaves in `mean`.")
    cached_symbols: int = Field(description="How many leading values were not recomputed.")


class RealScore(RealResult):
    """How well the sequence was predicted. Logarithms are natural, densities in its own units."""

    kind: Literal["real_score"]
    log_densities: list[float | None] = Field(
        description="Each value's log density given those before it. It is null where the value "
        "is missing, or is among the first few, which set the location and scale."
    )
    total_log_density: float
    mean_log_density: float | None = Field(description="null if no value was scored.")
    scored: int = Field(description="How many values were scored.")
