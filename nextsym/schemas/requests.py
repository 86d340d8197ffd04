"""What callers send. Sequences are checked as they are encoded, in `nextsym.data`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, WithJsonSchema

from nextsym.schemas.specs import (
    AutoSpec,
    Averaging,
    EndsChoice,
    Spec,
    SpecName,
    Strict,
)

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
ROLLOUTS, REAL_ROLLOUTS = 500, 2000
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
NAME_RULE = "1 to 128 ASCII letters, digits, `.`, `_` or `-`, the first a letter or digit"
_AUTO = AutoSpec()
_AUTO_ENDS: EndsChoice = "auto"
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
ABOUT_BATCH = "Each is a new run after the same history, and none learns from another."
ABOUT_HISTORY = (
    "Other runs of the same source, oldest first. No transition crosses from one run to the next."
)

# Checking a million labels through a pydantic union is slow, and its errors name no cause.
Symbols = Annotated[Any, WithJsonSchema(_SYMBOLS)]
Runs = Annotated[Any, WithJsonSchema({"type": "array", "items": _SYMBOLS})]
Labels = Annotated[Any, WithJsonSchema({"anyOf": [_LABELS, {"type": "string"}, {"type": "null"}]})]
NamedSpec = Annotated[
    Spec,
    BeforeValidator(
        lambda value: {"type": value} if isinstance(value, str) else value,
        json_schema_input_type=Spec | SpecName,
    ),
]
Keep = Annotated[bool, Field(description="Return a `state_id` to continue from with `after`.")]
NewRun = Annotated[bool, Field(description="With `after`: the sequence begins a new run.")]
TopK = Annotated[int, Field(ge=1, description="How many symbols to list.")]
Horizon = Annotated[int | None, Field(ge=1, description="Also predict this many steps ahead.")]
PerSymbol = Annotated[bool, Field(description="Also return each symbol's surprise.")]
Quantiles = Annotated[list[Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]], Field(max_length=100)]
_ABOUT_TIMES = "With two symbols and a `horizon`: which quantiles of `time_to_next` to give."


class DataRequest(Strict):
    """The data, which every request has. Each kind of observation adds its types and its model."""

    history: Any
    # A factory keeps the default out of generated clients, which would send it with `after`.
    seed: int = Field(
        default_factory=int, ge=0, lt=1 << 53, description="For sampled methods. Default 0."
    )
    after: str | None = Field(
        None,
        max_length=128,
        description="A `state_id` to continue from, so that only new data are sent. The state "
        "fixes the model, the seed, `ends` and a declared alphabet.",
    )
    using: str | None = Field(
        None,
        pattern=NAME_PATTERN,
        description="A named model to continue from, in place of `after`. It is not changed.",
    )


class SequenceFirst(Strict):
    """Generated clients take the first field as their first argument."""

    sequence: Any


class SymbolRequest(DataRequest):
    """The data and the model, which every request about symbols has."""

    history: Runs = Field(default_factory=tuple, description=ABOUT_HISTORY)
    alphabet: Labels = Field(
        None, description="All possible symbols, at least two. Default: those seen."
    )
    model: NamedSpec = Field(
        default_factory=lambda: _AUTO,
        description="An object tagged by `type`, or just the type's name. Default `auto`.",
    )
    ends: EndsChoice = Field(
        default_factory=lambda: _AUTO_ENDS,
        description="true: each earlier run finished where it stops. false: its record was merely "
        "cut. The default, `auto`, takes runs as finished if where they stop depends on their "
        "symbols.",
    )


class SequenceRequest(SymbolRequest, SequenceFirst):
    """A request about one sequence of symbols."""

    sequence: Symbols = Field(
        default_factory=tuple,
        description="A string (one symbol a character), or a list of strings or of integers. "
        "`null` is a missing observation. It may be left out if there is a `history`.",
    )
    new_run: NewRun = False


class BatchRequest(SymbolRequest):
    """A request about many sequences of symbols."""

    sequences: Runs = Field(description=ABOUT_BATCH)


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
    top_k: TopK = 100
    horizon: Horizon = None
    rollouts: int = Field(
        ROLLOUTS, ge=2, le=1_000_000, description="How many futures to sample for a long `horizon`."
    )
    quantiles: Quantiles = Field(list(QUANTILES), description=_ABOUT_TIMES)
    stationary: bool = Field(
        True,
        description="false if the sequence begins at a point chosen by what it holds, such as its "
        "first event. No `guarantee` covers that.",
    )
    keep: Keep = False


class ScoreRequest(SequenceRequest):
    """Asks how surprising each symbol of the sequence is, given only what came before it."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "per_symbol": True}]}
    )

    per_symbol: PerSymbol = False
    finished: bool = Field(False, description="The run stopped here, so score its end too.")
    keep: Keep = False


class GenerateRequest(SequenceRequest):
    """Asks for sampled continuations. With `after`, a `seed` changes only the draws."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"sequence": "aabaabaabaab", "length": 6, "count": 2}]}
    )

    length: int = Field(20, ge=1, description="The most symbols in each continuation.")
    count: int = Field(1, ge=1, description="How many continuations.")


_RUNS_EXAMPLE: dict[str, Any] = {
    "history": [["home", "cart", "paid"], ["home", "help"], ["home", "cart", "paid"]],
    "sequences": [["home", "cart"], ["home", "paid"]],
}


class PredictBatchRequest(BatchRequest):
    """Asks for the distribution of the symbol after each of many sequences."""

    model_config = ConfigDict(json_schema_extra={"examples": [_RUNS_EXAMPLE]})

    top_k: TopK = 100
    horizon: Horizon = None
    rollouts: int | None = Field(
        None,
        ge=2,
        le=1_000_000,
        description="How many futures to sample for a long `horizon`, for each sequence. Default "
        "500, and past 100 sequences an equal share of 50,000 but at least 16.",
    )
    quantiles: Quantiles = Field(list(QUANTILES), description=_ABOUT_TIMES)


class ScoreBatchRequest(BatchRequest):
    """Asks how surprising each of many sequences is."""

    model_config = ConfigDict(json_schema_extra={"examples": [_RUNS_EXAMPLE]})

    per_symbol: PerSymbol = False
    finished: bool | None = Field(
        None, description="Whether the runs stopped where they do. Default: as the history's did."
    )
