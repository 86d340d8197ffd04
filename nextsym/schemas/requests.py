"""What callers send. Sequences are checked as they are encoded, in `nextsym.data`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from nextsym.schemas.specs import AutoSpec, Averaging, RealSpec, Spec, SpecName, Strict, Variance

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_AUTO = AutoSpec()
_SYMBOLS = {
    "anyOf": [
        {"type": "string"},
        {
            "type": "array",
            "items": {"anyOf": [{"type": "string"}, {"type": "integer"}, {"type": "null"}]},
        },
    ]
}
_LABELS = {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "integer"}]}}
_NUMBER_OR_NULL = [{"type": "number"}, {"type": "null"}]
_VECTOR = {"type": "array", "items": {"anyOf": _NUMBER_OR_NULL}}
_VALUES = {"type": "array", "items": {"anyOf": [*_NUMBER_OR_NULL, _VECTOR]}}
_ABOUT_HISTORY = (
    "Other runs of the same source, oldest first. No transition crosses from one run to the next."
)

# Checking a million labels through a pydantic union is slow, and its errors name no cause.
Symbols = Annotated[Any, WithJsonSchema(_SYMBOLS)]
Runs = Annotated[Any, WithJsonSchema({"type": "array", "items": _SYMBOLS})]
Labels = Annotated[Any, WithJsonSchema({"anyOf": [_LABELS, {"type": "string"}, {"type": "null"}]})]
Values = Annotated[Any, WithJsonSchema(_VALUES)]
RealRuns = Annotated[Any, WithJsonSchema({"type": "array", "items": _VALUES})]
NamedSpec = Annotated[
    Spec,
    BeforeValidator(
        lambda value: {"type": value} if isinstance(value, str) else value,
        json_schema_input_type=Spec | SpecName,
    ),
]


class DataRequest(Strict):
    """The data, which every request has. Each kind of observation adds its types and its model."""

    sequence: Any
    history: Any
    # A factory keeps the default out of generated clients, which would send it with `after`.
    seed: int = Field(
        default_factory=int, ge=0, lt=1 << 53, description="For sampled methods. Default 0."
    )
    after: str | None = Field(
        None,
        max_length=128,
        description="A `state_id` to continue from, so that only new data are sent. The state "
        "fixes the model, the alphabet and the seed.",
    )
    new_run: bool = Field(False, description="With `after`: the sequence begins a new run.")


class SymbolRequest(DataRequest):
    """The data and the model, which every request about symbols has."""

    sequence: Symbols = Field(
        description="A string (one symbol a character), or a list of strings or of integers. "
        "`null` is a missing observation."
    )
    history: Runs = Field(default_factory=tuple, description=_ABOUT_HISTORY)
    alphabet: Labels = Field(
        None, description="All possible symbols, at least two. Default: those seen."
    )
    model: NamedSpec = Field(
        default_factory=lambda: _AUTO,
        description="An object tagged by `type`, or just the type's name. Default `auto`.",
    )


class RealRequest(DataRequest):
    """The data and the model, which every request about real values has."""

    sequence: Values = Field(
        description="Numbers, or vectors of one length. `null` is a missing observation, or a "
        "missing coordinate. NaN and infinities are refused."
    )
    history: RealRuns = Field(default_factory=tuple, description=_ABOUT_HISTORY)
    states: int | None = Field(
        None, ge=1, description="How many hidden states. Left out, state counts are mixed."
    )
    variance: Variance = Field(
        default_factory=lambda: RealSpec().variance,
        description="`learned`, the default, gives each state its own variance in each "
        "coordinate, and works in any units. `unit` is the paper's case: every variance is 1 and "
        "the means are near 0.",
    )


Keep = Annotated[bool, Field(description="Return a `state_id` to continue from with `after`.")]


class PredictRequest(SymbolRequest):
    """Asks for the distribution of the symbol after the sequence."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"sequence": "abaaabbccaabcaba", "model": {"type": "markov", "order": 1}},
                {"sequence": ["home", "cart"], "history": [["home", "cart", "paid"]], "top_k": 5},
                {"sequence": [0, 1, 0, 0, 1, 0, 0, 1, 0], "model": "renewal", "horizon": 3},
            ]
        }
    )

    averaging: Averaging = Field(
        "none",
        description="`cesaro` averages the predictions from the last t symbols over t = 1…n, as "
        "the papers do, and `tail` over t = n/2…n. `none` is usually the most accurate.",
    )
    top_k: int = Field(100, ge=1, description="How many symbols to list.")
    horizon: int | None = Field(None, ge=1, description="Also predict this many steps ahead.")
    rollouts: int = Field(
        500, ge=2, le=1_000_000, description="How many futures to sample for a long `horizon`."
    )
    keep: Keep = False


class ScoreRequest(SymbolRequest):
    """Asks how surprising each symbol of the sequence is, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "per_symbol": True}]}
    )

    per_symbol: bool = Field(False, description="Also return each symbol's surprise.")
    keep: Keep = False


class GenerateRequest(SymbolRequest):
    """Asks for sampled continuations. With `after`, a `seed` changes only the draws."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "length": 6, "count": 2}]}
    )

    length: int = Field(20, ge=1, description="How many symbols in each continuation.")
    count: int = Field(1, ge=1, description="How many continuations.")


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
        list(QUANTILES), max_length=100, description="Which quantiles to return."
    )
    keep: Keep = False


class RealScoreRequest(RealRequest):
    """Asks for the density of each value of the sequence, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": [80, 71, 57, 80, 75, 77, 60, 86, 77, 56]}]}
    )

    keep: Keep = False
