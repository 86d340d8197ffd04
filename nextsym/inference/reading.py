"""A request's runs, their encoding and the model that it asks for, by its kind of observation."""

from typing import Any, NamedTuple

import numpy as np

from nextsym.data.alphabet import Alphabet, declared_labels
from nextsym.data.encoding import Encoding
from nextsym.data.nesting import as_meant, check_not_a_column
from nextsym.data.observations import Coordinates, RealRuns
from nextsym.data.runs import Runs, SymbolRuns, run_list
from nextsym.errors import InvalidRequest
from nextsym.inference.setup import Setup
from nextsym.limits import Limits
from nextsym.models.catalog import has_open_form
from nextsym.models.choices import ends_for, event_named
from nextsym.schemas.explanations import RealExplainRequest
from nextsym.schemas.real_requests import RealBatchRequest, RealRequest
from nextsym.schemas.requests import BatchRequest, DataRequest, SymbolRequest
from nextsym.schemas.specs import AnySpec, EndsChoice, RealSpec


class Reading(NamedTuple):
    runs: Runs  # the history, and then the sequence, which in a batch is empty
    encoding: Encoding  # of those runs, after a state's if there is one
    asked: AnySpec
    ends: EndsChoice = False
    batch: Runs | None = None


def read(request: DataRequest, limits: Limits, fixed: Setup[Any] | None) -> Reading:
    """The request must agree with what a state has `fixed`."""
    if not request.model_fields_set & {"sequence", "sequences", "history"}:
        raise InvalidRequest("sequence", "This field is required.", "Add it.")
    if isinstance(request, RealRequest | RealExplainRequest):
        return _read_real(request, limits, fixed)
    return _read_symbols(request, limits, fixed)


def fixed_by_state(field: str) -> InvalidRequest:
    return InvalidRequest(field, "It differs from the one that the state fixes.", "Leave it out.")


def _read_symbols(request: Any, limits: Limits, fixed: Setup[Any] | None) -> Reading:
    alphabet = None
    if request.alphabet is not None:
        alphabet = Alphabet(declared_labels(request.alphabet, limits.alphabet), declared=True)
    if fixed:
        _check_symbols_agree(request, alphabet, fixed)
        alphabet = fixed.encoding
    batched = isinstance(request, BatchRequest)
    asked = _some(request.sequences) if batched else [request.sequence]
    earlier, asked = as_meant(request.history, asked, alphabet.codes if alphabet else (), batched)
    if not fixed and request.ends == "auto":
        check_not_a_column(earlier, asked)
    runs = SymbolRuns([*earlier, [] if batched else asked[0]], limits.symbols)
    batch = SymbolRuns([*asked, []], limits.symbols, list_field="sequences") if batched else None
    if fixed:
        encoding = fixed.encoding.grown(runs, limits.alphabet)
        return Reading(runs, encoding, fixed.asked, fixed.ends, batch)
    spec = request.model
    if alphabet is None:
        is_open = has_open_form(spec) and getattr(request, "averaging", "none") == "none"
        is_text = len(earlier) > 1 and all(isinstance(run, str) for run in earlier)
        alphabet = Alphabet.seen_in(runs, limits.alphabet, is_open, is_text, event_named(spec))
        if not (alphabet.labels or batched or getattr(request, "keep", False)):
            fix = "Send at least one symbol, or declare an `alphabet`."
            raise InvalidRequest("sequence", "It is empty, so no symbols are known.", fix)
    return Reading(runs, alphabet, spec, ends_for(spec, request.ends), batch)


def _check_symbols_agree(
    request: SymbolRequest, declared: Alphabet | None, fixed: Setup[Any]
) -> None:
    given = request.model_fields_set
    if not isinstance(fixed.encoding, Alphabet):
        fix = "Use a route with /real in it."
        raise InvalidRequest("after", "The state holds real values.", fix)
    if "model" in given and request.model not in (fixed.asked, fixed.spec):
        raise fixed_by_state("model")
    if "ends" in given and ends_for(fixed.spec, request.ends) != fixed.ends:
        raise fixed_by_state("ends")
    if declared and not (fixed.encoding.declared and declared.labels == fixed.encoding.labels):
        raise fixed_by_state("alphabet")


def _read_real(request: Any, limits: Limits, fixed: Setup[Any] | None) -> Reading:
    given = request.model_dump(include=set(RealSpec.model_fields), exclude_unset=True)
    if isinstance(request, RealExplainRequest):
        given = {}  # its `states` are its own, not those of a model that learns
    like, batched = fixed.encoding if fixed else None, isinstance(request, RealBatchRequest)
    if fixed:
        if not isinstance(like, Coordinates):
            raise InvalidRequest("after", "The state holds symbols.", "Use a route without /real.")
        for field, value in given.items():
            if value is not None and value != getattr(fixed.spec, field):
                raise fixed_by_state(field)
    batch = None
    if batched:
        batch = RealRuns(_some(request.sequences), (), limits.symbols, like, "sequences")
        if not np.isnan(batch.rows).all():
            like = like or Coordinates.seen_in(batch)
    runs = RealRuns(request.history, () if batched else request.sequence, limits.symbols, like)
    if like is None:
        like = Coordinates.seen_in(runs)
        batch = batch and RealRuns(request.sequences, (), limits.symbols, like, "sequences")
    return Reading(runs, like, fixed.asked if fixed else RealSpec(**given), batch=batch)


def _some(sequences: Any) -> list[Any]:
    if not (runs := run_list("sequences", sequences)):
        raise InvalidRequest("sequences", "It is empty.", "Send at least one sequence.")
    return runs
