"""What callers get back."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from nextsym.core.contract import Method
from nextsym.schemas.specs import Averaging, Label, Spec, Variance

# A number if the sequence held numbers, and otherwise one for each coordinate.
Value = float | list[float]
StateId = Annotated[str | None, Field(description="With `keep`, what to send as `after`.")]
Revision = Annotated[
    int | None,
    Field(description="With `using`, the model's revision. For an update, the one that it made."),
]


class Answer(BaseModel):
    """Every field is always present, and the schema says so."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class SymbolProbability(Answer):
    """A label, as it was sent, and a probability."""

    symbol: Label
    probability: float


class Component(Answer):
    """A model class or a state count in a mixture, and its posterior weight given all the data."""

    name: str
    weight: float


class Guarantee(Answer):
    """A proved bound on the expected KL error, for every stationary source of a class."""

    sources: str = Field(description="The class.")
    scope: Literal["this_prediction", "mean_over_positions"] = Field(
        description="With averaging the bound is on this prediction. Without, it is on the mean "
        "over the predictions from every prefix."
    )
    excess_bits: float


class HorizonStep(Answer):
    """A step ahead, with the steps before it marginalised out. Step 1 is the next symbol."""

    step: int
    distribution: list[SymbolProbability] = Field(
        description="Most likely first, given that the run lasts this long."
    )
    other_probability: float = Field(description="The share of the symbols not listed.")
    occurred: list[SymbolProbability] = Field(
        description="Each symbol's chance of having occurred by this step, most likely first."
    )
    ended: float | None = Field(
        description="The chance that the run has stopped before this step's symbol; null if `ends` "
        "is false."
    )
    standard_error: float | None = Field(
        description="The largest that rollouts leave in this step; null if it is exact."
    )


class TimeQuantile(Answer):
    """The steps within which a symbol comes with this probability, or null past the horizon."""

    probability: float
    steps: int | None


class TimeToNext(Answer):
    """How long until a symbol next comes. One step is the next symbol."""

    symbol: Label
    median: int | None = Field(description="null if it lies past the horizon.")
    quantiles: list[TimeQuantile]


class _Counted(Answer):
    unknown_symbols: int = Field(
        description="How many symbols had a label that was new to the state of `after`, or for an "
        "entry of a batch new to its history."
    )


class SymbolResult(_Counted):
    """What every result about symbols says about how it was reached."""

    alphabet_size: int
    model: Spec = Field(description="The request's, with defaults and choices filled in.")
    method: Method
    components: list[Component] = Field(description="For a mixture, what explains the data.")
    ends: bool = Field(description="Whether earlier runs were taken as finished, or else as cut.")
    cached_symbols: int = Field(description="How many leading symbols were not recomputed.")
    revision: Revision = None


class PredictionEntry(_Counted):
    """What is predicted after one sequence."""

    distribution: list[SymbolProbability] = Field(
        description="Most likely first. It is conditional on the run going on, and with no "
        "declared alphabet on the next symbol being one already seen."
    )
    other_probability: float = Field(description="The share of the symbols not listed.")
    novel_probability: float | None = Field(
        description="With no declared alphabet, the chance of a symbol not yet seen."
    )
    end_probability: float | None = Field(
        description="The chance that the run stops here; null if `ends` is false."
    )
    entropy_bits: float
    standard_error: float | None = Field(description="If sampled, the largest over the symbols.")
    horizon: list[HorizonStep] | None
    time_to_next: list[TimeToNext] | None = Field(
        description="With two symbols and a horizon. The one that is slower to come is first."
    )


class Prediction(PredictionEntry, SymbolResult):
    """The distribution of the next symbol."""

    kind: Literal["prediction"]
    averaging: Averaging
    guarantee: Guarantee | None
    state_id: StateId = None


class ScoreEntry(_Counted):
    """How well one sequence was predicted."""

    p_value: float | None = Field(
        description="The share of runs in the later half of the history that were at least this "
        "odd; null with under 20 earlier runs. Oddness is the largest sum of a surprise and a "
        "third of a smaller one beside it. An end also counts as its own neighbour, and in an open "
        "alphabet a new label's surprise gains the logarithm of the number of labels."
    )
    max_surprise_bits: float | None = Field(description="null if nothing was scored.")
    max_surprise_position: int | None = Field(
        description="Where that was, from 0. The sequence's length stands for its end."
    )
    bits_per_symbol: float = Field(description="A scored end counts as a symbol.")
    total_bits: float
    end_bits: float | None = Field(description="The surprise of stopping here, if it was scored.")
    symbols: int = Field(description="How many were scored. Missing ones are not.")
    surprise_bits: list[float | None] | None = Field(
        description="With `per_symbol`: each symbol's −log₂ probability, or null if it is missing. "
        "Where runs end, that includes the chance of going on."
    )


class Score(ScoreEntry, SymbolResult):
    """How well the sequence was predicted. `history` is learned from but not scored."""

    kind: Literal["score"]
    alphabet_declared: bool = Field(description="Scores are conditional on a declared alphabet.")
    state_id: StateId = None


class Generation(SymbolResult):
    """Continuations drawn from the model, each symbol given all before it, up to any end."""

    kind: Literal["generation"]
    continuations: list[list[Label | None]] = Field(
        description="null stands for the unnamed second symbol of a one-symbol sequence."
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
    period: int | None = Field(None, description="The request's.")
    method: Literal["sampled"]
    components: list[Component] = Field(description="With no `states`, each kind's weight.")
    cached_symbols: int = Field(description="How many leading values were not recomputed.")
    revision: Revision = None


class RealHorizonStep(Answer):
    """A step ahead, with the steps before it marginalised out. Step 1 is the next value."""

    step: int
    mean: Value
    standard_deviation: Value
    quantiles: list[Quantile]


class RealPredictionEntry(Answer):
    """What is predicted after one sequence."""

    mixture: list[Gaussian] = Field(description="Each coordinate's distribution, heaviest first.")
    mean: Value
    standard_deviation: Value
    quantiles: list[Quantile]
    correlation: list[list[float]] | None = Field(
        None, description="Between the coordinates of the next vector. null for numbers."
    )
    standard_error: Value = Field(description="The error that sampling leaves in `mean`.")
    horizon: list[RealHorizonStep] | None


class RealPrediction(RealPredictionEntry, RealResult):
    """The distribution of the next value."""

    kind: Literal["real_prediction"]
    averaging: Averaging
    state_id: StateId = None


class RealScoreEntry(Answer):
    """How well one sequence was predicted. Logarithms are natural, densities in its own units."""

    log_densities: list[float | None] = Field(
        description="Each value's log density given those before it. It is null where the value "
        "is missing, or is among the first few, which set the location and scale."
    )
    total_log_density: float
    mean_log_density: float | None = Field(description="null if no value was scored.")
    scored: int = Field(description="How many values were scored.")


class RealScore(RealScoreEntry, RealResult):
    """How well the sequence was predicted. `history` is learned from but not scored."""

    kind: Literal["real_score"]
    state_id: StateId = None


class RealGeneration(RealResult):
    """Continuations drawn from the model, each value given all before it."""

    kind: Literal["real_generation"]
    continuations: list[list[Value]]
