"""A request's runs, their encoding and the model that it asks for, by its kind of observation."""

from nextsym.data.alphabet import Alphabet, declared_labels
from nextsym.data.encoding import Encoding
from nextsym.data.observations import Coordinates, RealRuns
from nextsym.data.runs import Runs, SymbolRuns
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Setup
from nextsym.limits import Limits
from nextsym.models.choices import event_named
from nextsym.schemas.requests import DataRequest, RealRequest, SymbolRequest
from nextsym.schemas.specs import AnySpec, RealSpec


def read(
    request: DataRequest, limits: Limits, fixed: Setup[Encoding] | None
) -> tuple[Runs, Encoding, AnySpec]:
    """The request must agree with what a state has `fixed`."""
    if isinstance(request, RealRequest):
        return _read_real(request, limits, fixed)
    assert isinstance(request, SymbolRequest)
    return _read_symbols(request, limits, fixed)


def fixed_by_state(field: str) -> InvalidRequest:
    return InvalidRequest(field, "It differs from the one that the state fixes.", "Leave it out.")


def _read_symbols(
    request: SymbolRequest, limits: Limits, fixed: Setup[Encoding] | None
) -> tuple[Runs, Encoding, AnySpec]:
    runs, declared = SymbolRuns(request.history, request.sequence, limits.symbols), None
    if request.alphabet is not None:
        declared = Alphabet(declared_labels(request.alphabet, limits.alphabet), declared=True)
    if fixed is None:
        alphabet = declared or Alphabet.seen_in(runs, limits.alphabet, event_named(request.model))
        return runs, alphabet, request.model
    if not isinstance(fixed.encoding, Alphabet):
        raise InvalidRequest(
            "after", "The state holds real values.", "Use a route that ends in /real."
        )
    if "model" in request.model_fields_set and request.model not in (fixed.asked, fixed.spec):
        raise fixed_by_state("model")
    if declared and not (fixed.encoding.declared and declared.labels == fixed.encoding.labels):
        raise fixed_by_state("alphabet")
    return runs, fixed.encoding, fixed.asked


def _read_real(
    request: RealRequest, limits: Limits, fixed: Setup[Encoding] | None
) -> tuple[Runs, Encoding, AnySpec]:
    given = request.model_dump(include=set(RealSpec.model_fields), exclude_unset=True)
    if fixed is None:
        runs = RealRuns(request.history, request.sequence, limits.symbols)
        return runs, Coordinates.seen_in(runs), RealSpec(**given)
    if not isinstance(fixed.encoding, Coordinates):
        raise InvalidRequest("after", "The state holds symbols.", "Use a route without /real.")
    for field, value in given.items():
        if value is not None and value != getattr(fixed.spec, field):
            raise fixed_by_state(field)
    runs = RealRuns(request.history, request.sequence, limits.symbols, fixed.encoding)
    return runs, fixed.encoding, fixed.asked
