"""The model that each spec stands for, once the planner has made its choices."""

from functools import lru_cache
from typing import Any

from nextsym.core.contract import Model
from nextsym.core.forecast import Forecast
from nextsym.data.alphabet import Alphabet
from nextsym.data.encoding import Encoding
from nextsym.errors import InvalidRequest
from nextsym.models.auto import auto_model, open_auto_model
from nextsym.models.counts.context import context_model, open_context_model
from nextsym.models.counts.markov import markov_model
from nextsym.models.gaussian import real_model
from nextsym.models.hmm.approximation import MarkovApproximation
from nextsym.models.hmm.exact import ExactHmm
from nextsym.models.hmm.known import KnownHmm
from nextsym.models.hmm.large import LargeHmm
from nextsym.models.hmm.priors import row_priors
from nextsym.models.hmm.sampled import sampled_hmm
from nextsym.models.mixture import Mixture, Part
from nextsym.models.renewal import renewal_model
from nextsym.schemas.specs import (
    AnySpec,
    AutoSpec,
    ContextSpec,
    HmmSpec,
    IidSpec,
    KnownHmmSpec,
    LargeHmmSpec,
    MarkovSpec,
    RealSpec,
    RenewalSpec,
)

# Three states end near 30 symbols, too soon for a default.
_EXACT_STATE_COUNTS = (2, 1)


def build(spec: AnySpec, encoding: Encoding, seed: int, length: int, averaged: bool) -> Model[Any]:
    """With `averaged`, parts that cannot visit windows are left out."""
    if isinstance(spec, KnownHmmSpec):
        assert isinstance(encoding, Alphabet)
        return KnownHmm.checked(spec, [encoding.codes[label] for label in encoding.given])
    if isinstance(spec, RenewalSpec):
        assert isinstance(encoding, Alphabet)
        return renewal_model(spec.method, encoding.codes[spec.event], length)
    if isinstance(encoding, Alphabet) and encoding.is_open:
        assert isinstance(spec, AutoSpec | ContextSpec)
        return _open_model(spec, seed)
    return _learning_model(spec, encoding.size, seed, averaged)


def has_open_form(spec: AnySpec) -> bool:
    """Whether a new label can be an event of the model's own."""
    return isinstance(spec, AutoSpec | ContextSpec)


@lru_cache(maxsize=64)
def _open_model(spec: AutoSpec | ContextSpec, seed: int) -> Model[Forecast]:
    if isinstance(spec, ContextSpec):
        return open_context_model(spec.max_order)
    return open_auto_model(seed)


@lru_cache(maxsize=256)
def _learning_model(
    spec: IidSpec | MarkovSpec | HmmSpec | LargeHmmSpec | ContextSpec | AutoSpec | RealSpec,
    size: int,
    seed: int,
    averaged: bool,
) -> Model[Any]:
    match spec:
        case RealSpec():
            return real_model(spec, size, seed, averaged)
        case IidSpec():
            return markov_model(size, 0, spec.prior)
        case MarkovSpec():
            return markov_model(size, spec.order, spec.prior)
        case HmmSpec():
            return _hmm(spec, size, seed)
        case LargeHmmSpec():
            if averaged:
                cause = "`large_hmm` would have to be fitted again for every window."
                raise InvalidRequest("averaging", cause, 'Use "none", or the model `hmm`.')
            return LargeHmm(size, spec.states, spec.emissions == "single", seed)
        case ContextSpec():
            return context_model(size, spec.max_order, averaged)
        case AutoSpec():
            return auto_model(size, seed, averaged)


def _hmm(spec: HmmSpec, size: int, seed: int) -> Model[Forecast]:
    if spec.method == "markov_approximation":
        assert spec.order is not None
        return MarkovApproximation(spec.states, size, spec.order, spec.prior)
    if spec.method == "sampled":
        return sampled_hmm(spec.states, size, spec.prior, seed)

    def exact(states: int) -> Model[Forecast]:
        return ExactHmm(states, size, row_priors(spec.prior, states, size))

    if spec.states is not None:
        return exact(spec.states)
    return Mixture([Part(f"{k} state{'s' * (k > 1)}", 1.0, exact(k)) for k in _EXACT_STATE_COUNTS])
