"""What callers get back."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from nextsym.core.contract import Method
from nextsym.schemas.specs import Averaging, Label, Spec, Variance

# A number if the sequence held numbers, and otherwise one for each coordinate.
Value = float | list[float]
StateId = Annotated[str | None, Field(description="With `keep`, what to send as `after`.")]


class Answer(BaseModel):
    """Every field is always present, and the schema says so."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class SymbolProbability(Answer):
    """A label, as it was sent, and a probability."""

    symbol: Label
    probability: float


class Component(Answer):
    """A part of a mixture and its posterior weight given all the data."""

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
    distribution: list[SymbolProbability] = Field(description="Most likely first.")
    other_probability: float = Field(description="The share of the symbols not listed.")
    occurred: list[SymbolProbability] = Field(
        description="Each symbol's chance of having occurred by this step, most likely first."
    )
    standard_error: float | None = Field(
        description="The largest that rollouts leave in this step; null if it is exact."
    )


class SymbolResult(Answer):
    """What every result about symbols says about how it was reached."""

    alphabet_size: int
    model: Spec = Field(description="The request's, with defaults and choices filled in.")
    method: Method
    components: list[Component] = Field(description="For a mixture, what explains the data.")
    cached_symbols: int = Field(description="How many leading symbols were not recomputed.")
    unknown_symbols: int = Field(
        description="With `after` and no declared alphabet: how many symbols of this request were "
        "new to the state, and counted as missing."
    )


class Prediction(SymbolResult):
    """The distribution of the next symbol."""

    kind: Literal["prediction"]
    distribution: list[SymbolProbability] = Field(
        description="Most likely first. With no declared alphabet it is conditional on the next "
        "symbol being one already seen."
    )
    other_probability: float = Field(description="The share of the symbols not listed.")
    novel_probability: float | None = Field(
        description="With no declared alphabet, the estimated chance of a symbol not yet seen."
    )
    entropy_bits: float
    averaging: Averaging
    standard_error: float | None = Field(description="If sampled, the largest over the symbols.")
    guarantee: Guarantee | None
    horizon: list[HorizonStep] | None
    state_id: StateId = None


class Score(SymbolResult):
    """How well the sequence was predicted. `history` is learned from but not scored."""

    kind: Literal["score"]
    bits_per_symbol: float
    total_bits: float
    symbols: int = Field(description="How many were scored. Missing ones are not.")
    surprise_bits: list[float | None] | None = Field(
        description="With `per_symbol`: each symbol's −log₂ probability, or null if it is missing."
    )
    alphabet_declared: bool = Field(description="Scores are conditional on the alphabet.")
    state_id: StateId = None


class Generation(SymbolResult):
    """Continuations drawn from the model, each symbol given all before it."""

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
    method: Literal["sampled"]
    components: list[Component] = Field(description="With no `states`, each count's weight.")
    cached_symbols: int = Field(description="How many leading values were not recomputed.")
    state_id: StateId = None


class RealPrediction(RealResult):
    """The distribution of the next value."""

    kind: Literal["real_prediction"]
    mixture: list[Gaussian] = Field(description="The predictive distribution, heaviest first.")
    mean: Value
    standard_deviation: Value
    quantiles: list[Quantile]
    averaging: Averaging
    standard_error: Value = Field(description="The error that sampling leaves in `mean`.")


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
