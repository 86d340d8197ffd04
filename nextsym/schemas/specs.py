"""The model classes that a request can name."""

from typing import Annotated, Any, Literal, TypeAlias, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

Label: TypeAlias = str | int
Averaging: TypeAlias = Literal["none", "tail", "cesaro"]
EndsChoice: TypeAlias = bool | Literal["auto"]
Variance: TypeAlias = Literal["learned", "unit"]
LONGEST_PERIOD = 10_000

Prior = Annotated[
    Literal["adaptive"] | Annotated[float, Field(ge=1e-6, le=1e6)],
    Field(
        description='"adaptive" mixes several priors. A number is a pseudocount: 1 is Laplace and '
        "the papers' choice, 0.5 is Krichevsky–Trofimov."
    ),
]
Probability = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]


class Strict(BaseModel):
    """Refuses unknown fields, NaN, and values of another type that merely look right."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def plain(value: Any) -> Any:
    """Arrays, tuples and numpy's scalars as the lists and numbers that JSON would give."""
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def _with_plain_fields(fields: Any) -> Any:
    if isinstance(fields, dict):
        return {name: plain(value) for name, value in fields.items()}
    return fields


class _Spec(Strict):
    # The class implies its `type`, but JSON must say it.
    model_config = ConfigDict(
        json_schema_extra=lambda schema: schema.update(
            required=["type", *cast(list[str], schema.get("required", []))]
        )
    )

    _arrays = model_validator(mode="before")(_with_plain_fields)

    def numbers(self) -> int:
        """How many it holds, if they are many. A result repeats its spec."""
        return 0


class IidSpec(_Spec):
    """Independent draws from one distribution."""

    type: Literal["iid"] = "iid"
    prior: Prior = "adaptive"


class MarkovSpec(_Spec):
    """A Markov chain: the next symbol depends on the last few."""

    type: Literal["markov"] = "markov"
    order: int = Field(1, ge=0, description="How many earlier symbols matter.")
    prior: Prior = "adaptive"


class HmmSpec(_Spec):
    """The Bayesian mixture of all hidden Markov models."""

    type: Literal["hmm"] = "hmm"
    states: int | None = Field(
        None, ge=1, description="How many hidden states. Left out, state counts are mixed."
    )
    prior: Prior = "adaptive"
    method: Literal["auto", "exact", "sampled", "markov_approximation"] = Field(
        "auto", description="`auto` is `exact` where that takes about a second, else `sampled`."
    )
    order: int | None = Field(
        None,
        ge=0,
        description="The order of `markov_approximation`. Left out, the largest d with "
        "alphabet size^(2d) ≤ length.",
    )


class LargeHmmSpec(_Spec):
    """A hidden Markov model of many states, fitted by EM. It wants tens of thousands of symbols."""

    type: Literal["large_hmm"] = "large_hmm"
    emissions: Literal["single", "noisy"] = Field(
        "single",
        description="`single`: each state emits one symbol. `noisy`: each state may emit any.",
    )
    states: int = Field(
        64,
        ge=32,
        le=256,
        multiple_of=32,
        description="How many hidden states: for each symbol with `single`, in all with `noisy`.",
    )


class RenewalSpec(_Spec):
    """Events separated by independent gaps, in a sequence of two symbols."""

    type: Literal["renewal"] = "renewal"
    event: Label | None = Field(None, description='The symbol of an event. Default 1 or "1".')
    method: Literal["adaptive", "harmonic", "nml"] = Field(
        "adaptive",
        description="`adaptive` mixes the worst-case `harmonic` with smoother hazards. `nml` is "
        "the paper's optimal predictor, for 50 symbols at most.",
    )


class ContextSpec(_Spec):
    """Contexts of varying length, for text, logs and DNA."""

    type: Literal["context"] = "context"
    max_order: int = Field(24, ge=0, description="The longest context used.")


class KnownHmmSpec(_Spec):
    """A hidden Markov model whose parameters are given. It needs a declared `alphabet`."""

    type: Literal["known_hmm"] = "known_hmm"
    start: list[Probability] = Field(min_length=1, description="The first state's distribution.")
    transition: list[list[Probability]] = Field(
        description="Row i is the distribution of the state after state i."
    )
    emission: list[list[Probability]] = Field(
        description="Row i is state i's distribution of symbols, in the order of `alphabet`."
    )

    def numbers(self) -> int:
        return sum(map(len, self.emission))


class KnownRealHmm(Strict):
    """A hidden Markov model of Gaussian values whose parameters are given."""

    start: list[Probability] = Field(min_length=1, description="The first state's distribution.")
    transition: list[list[Probability]] = Field(
        description="Row i is the distribution of the state after state i."
    )
    means: list[float | list[float]] = Field(description="Each state's, shaped as a value is.")
    standard_deviations: list[Positive | list[Positive]]

    _arrays = model_validator(mode="before")(_with_plain_fields)


class AutoSpec(_Spec):
    """A mixture of every learning model that applies. It follows whichever predicts best."""

    type: Literal["auto"] = "auto"


class RealSpec(_Spec):
    """The model of real values. Their requests hold these fields themselves."""

    type: Literal["real"] = "real"
    states: int | None = Field(None, ge=1)
    variance: Variance = "learned"
    period: int | None = Field(None, ge=1, le=LONGEST_PERIOD)


SymbolSpec: TypeAlias = (
    AutoSpec
    | IidSpec
    | MarkovSpec
    | HmmSpec
    | LargeHmmSpec
    | RenewalSpec
    | ContextSpec
    | KnownHmmSpec
)
AnySpec: TypeAlias = SymbolSpec | RealSpec
Spec = Annotated[SymbolSpec, Field(discriminator="type")]
SpecName: TypeAlias = Literal["auto", "iid", "markov", "hmm", "large_hmm", "renewal", "context"]
