"""From the arguments of a library call to its result."""

from collections.abc import Mapping
from typing import Any, TypeVar

from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan
from nextsym.limits import Limits
from nextsym.schemas.kinds import KINDS
from nextsym.schemas.results import Answer
from nextsym.schemas.specs import plain
from nextsym.schemas.validation import from_fields

Result = TypeVar("Result", bound=Answer)

_REQUESTS = {kind.result: kind.request for kind in KINDS.values()}
_PLAIN = {int, bool, str}
_AS_GIVEN = {"sequence", "sequences", "history", "alphabet"}
_NOT_FIELDS = {"self", "__class__", "limits"}


def answer(
    result: type[Result], arguments: Mapping[str, Any], limits: Limits, after: Learned | None = None
) -> tuple[Result, Learned | None]:
    """Run a library call. Its `arguments` are the request's fields, where None is the default."""
    request = _REQUESTS[result]
    fields = {
        name: value if type(value) in _PLAIN or name in _AS_GIVEN else plain(value)
        for name, value in arguments.items()
        if name.startswith("sequence") or (value is not None and name not in _NOT_FIELDS)
    }
    outcome = plan(from_fields(request, fields), limits, after).run()
    assert isinstance(outcome.result, result)
    return outcome.result, outcome.learned
