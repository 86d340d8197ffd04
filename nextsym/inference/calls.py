"""From the arguments of a library call to its result."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

from nextsym.errors import InvalidRequest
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
_NOT_FIELDS = {"self", "__class__", "limits", "threads"}


def checked_threads(threads: object) -> int | None:
    if threads is None:
        return None
    if isinstance(threads, bool) or not isinstance(threads, Integral) or int(threads) < 1:
        fix = "Give 1 or more, or leave it out to use all the cores."
        raise InvalidRequest("threads", "It is not a positive whole number.", fix)
    return int(threads)


def answer(
    result: type[Result],
    arguments: Mapping[str, Any],
    limits: Limits,
    threads: int | None,
    after: Learned | None = None,
) -> tuple[Result, Learned | None]:
    """Run a library call. Its `arguments` are the request's fields, where None is the default."""
    request = _REQUESTS[result]
    fields = {
        name: value if type(value) in _PLAIN or name in _AS_GIVEN else plain(value)
        for name, value in arguments.items()
        if name.startswith("sequence") or (value is not None and name not in _NOT_FIELDS)
    }
    outcome = plan(from_fields(request, fields), limits, after).run(
        threads=checked_threads(threads)
    )
    assert isinstance(outcome.result, result)
    return outcome.result, outcome.learned
