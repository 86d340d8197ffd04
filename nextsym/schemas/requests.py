"""What callers send. Sequences are checked as they are encoded, in `nextsym.data.alphabet`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from nextsym.inference.averaging import Averaging
from nextsym.schemas.specs import AutoSpec, Spec, SpecName, Strict

_AUTO = AutoSpec(type="auto")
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

# Checking a million labels through a pydantic union is slow, and its errors name no cause.
Symbols = Annotated[Any, WithJsonSchema(_SYMBOLS)]
Runs = Annotated[Any, WithJsonSchema({"type": "array", "items": _SYMBOLS})]
Labels = Annotated[Any, WithJsonSchema({"anyOf": [_LABELS, {"type": "string"}, {"type": "null"}]})]
Seed = Annotated[int, Field(ge=0, lt=1 << 53)]
NamedSpec = Annotated[
    Spec,
    BeforeValidator(
        lambda value: {"type": value} if isinstance(value, str) else value,
        json_schema_input_type=Spec | SpecName,
    ),
]


class SequenceRequest(Strict):
    """The data and the model, which every discrete request has."""

    sequence: Symbols = Field(
        description="A string (one symbol a character), or a list of strings or of integers. "
        "`null` is a missing observation."
    )
    history: Runs = Field(
        default_factory=tuple,
        description="Other runs of the same source, oldest first. No transition crosses from one "
        "run to the next.",
    )
    alphabet: Labels = Field(
        None, description="All possible symbols, at least two. Default: those seen."
    )
    # Factories keep these defaults out of generated clients, which would send them with `after`.
    model: NamedSpec = Field(
        default_factory=lambda: _AUTO,
        description="An object tagged by `type`, or just the type's name. Default `auto`.",
    )
    seed: Seed = Field(default_factory=int, description="For sampled methods. Default 0.")
    after: str | None = Field(
        None,
        max_length=128,
        description="A `state_id` to continue from, so that only new symbols are sent. The state "
        "fixes the model, the alphabet and the seed.",
    )
    new_run: bool = Field(False, description="With `after`: the sequence begins a new run.")


Keep = Annotated[bool, Field(description="Return a `state_id` to continue from with `after`.")]


class PredictRequest(SequenceRequest):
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


class ScoreRequest(SequenceRequest):
    """Asks how surprising each symbol of the sequence is, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "per_symbol": True}]}
    )

    per_symbol: bool = Field(False, description="Also return each symbol's surprise.")
    keep: Keep = False


class GenerateRequest(SequenceRequest):
    """Asks for sampled continuations. With `after`, a `seed` changes only the draws."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "length": 6, "count": 2}]}
    )

    length: int = Field(20, ge=1, description="How many symbols in each continuation.")
    count: int = Field(1, ge=1, description="How many continuations.")
