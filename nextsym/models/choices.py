"""The choices that a spec leaves open, made from the request alone."""

from collections.abc import Callable

from nextsym.core.contract import Cost
from nextsym.data.alphabet import Alphabet
from nextsym.data.encoding import Encoding
from nextsym.data.runs import quoted
from nextsym.data.stream import Shape
from nextsym.errors import InvalidRequest
from nextsym.limits import Limits, check_size
from nextsym.models.hmm.approximation import approximation_order
from nextsym.schemas.specs import (
    AnySpec,
    ContextSpec,
    EndsChoice,
    HmmSpec,
    KnownHmmSpec,
    Label,
    MarkovSpec,
    RealSpec,
    RenewalSpec,
)

_EXACT_SECONDS = 1.0


def resolve(
    spec: AnySpec,
    alphabet: Encoding,
    shape: Shape,
    limits: Limits,
    keep: bool,
    cost_of: Callable[[AnySpec], Cost],
) -> AnySpec:
    """The spec, checked, with its method, order and event filled in."""
    if isinstance(spec, RealSpec):
        check_size("states", spec.states or 1, limits.states, "states")
        if spec.period and (spec.states or spec.variance == "unit"):
            cause = "With `states` or unit variance the model is an HMM alone, which has no season."
            raise InvalidRequest("period", cause, "Leave out one or the other.")
        return spec
    assert isinstance(alphabet, Alphabet)
    match spec:
        case MarkovSpec():
            check_size("model.order", spec.order, limits.order, "symbols of context")
        case ContextSpec():
            check_size("model.max_order", spec.max_order, limits.order, "symbols of context")
        case KnownHmmSpec():
            check_size("model.start", len(spec.start), limits.states, "states")
            if not alphabet.declared:
                fix = "List the symbols in the order of the emission columns."
                raise InvalidRequest("alphabet", "`known_hmm` needs a declared alphabet.", fix)
        case RenewalSpec():
            return _with_event(spec, alphabet)
        case HmmSpec():
            check_size("model.states", spec.states or 1, limits.states, "states")
            if spec.method == "markov_approximation":
                return _with_order(spec, alphabet, shape, limits, keep)
            if spec.order is not None:
                cause = 'Only the method "markov_approximation" has an order.'
                raise InvalidRequest("model.order", cause, "Leave it out.")
            if spec.method == "auto":
                may_be_exact = spec.states is not None and not keep and not shape.missing
                exact = spec.model_copy(update={"method": "exact"})
                if may_be_exact and _is_quick(cost_of(exact), limits):
                    return exact
                return spec.model_copy(update={"method": "sampled"})
    return spec


def _is_quick(cost: Cost, limits: Limits) -> bool:
    return cost.seconds <= _EXACT_SECONDS and limits.allow(cost)


def cannot_keep(name: str, instead: str) -> InvalidRequest:
    cause = f"{name} depends on the total length, so its state cannot be continued."
    return InvalidRequest("keep", cause, instead)


def event_named(spec: AnySpec) -> Label | None:
    """A symbol that the spec names, which belongs to the alphabet whether or not it is seen."""
    return spec.event if isinstance(spec, RenewalSpec) else None


def reads_counts(spec: AnySpec) -> bool:
    """Whether its method depends on which symbols came. No bound covers such a choice."""
    return isinstance(spec, HmmSpec) and spec.method == "auto"


def ends_for(spec: AnySpec, ends: EndsChoice) -> EndsChoice:
    if not isinstance(spec, RenewalSpec):
        return ends
    if ends is True:
        cause = "`renewal` is for records that are cut, since its events never stop."
        raise InvalidRequest("ends", cause, "Leave it out, or use `auto` as the model.")
    return False


def check_grown(spec: AnySpec, alphabet: Encoding) -> None:
    """Refuse new labels that a state's model cannot take."""
    if isinstance(spec, RenewalSpec) and isinstance(alphabet, Alphabet):
        _with_event(spec, alphabet)


def _with_order(
    spec: HmmSpec, alphabet: Alphabet, shape: Shape, limits: Limits, keep: bool
) -> HmmSpec:
    if spec.order is not None:
        check_size("model.order", spec.order, limits.order, "symbols of context")
        return spec
    if keep:
        raise cannot_keep('"markov_approximation"', 'Use the method "sampled", or set `order`.')
    return spec.model_copy(update={"order": approximation_order(alphabet.size, shape.length)})


def _with_event(spec: RenewalSpec, alphabet: Alphabet) -> RenewalSpec:
    if alphabet.size > 2:
        cause = f"`renewal` needs two symbols, and there are {alphabet.size}."
        raise InvalidRequest("model", cause, "Recode the data as event or none, or use `auto`.")
    if not alphabet.labels:
        fix = "Send at least one symbol, or declare an `alphabet`."
        raise InvalidRequest("sequence", "`renewal` must know its symbols from the start.", fix)
    event = spec.event
    if event is None:
        event = "1" if isinstance(alphabet.labels[0], str) else 1
    if event not in alphabet.codes:
        choices = " or ".join(map(quoted, alphabet.labels))
        cause = f"The event {quoted(event)} is not one of the symbols."
        raise InvalidRequest("model.event", cause, f"Set it to {choices}.")
    return spec.model_copy(update={"event": event})
