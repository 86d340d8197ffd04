"""Turning fields or JSON into a request, with errors that name the field, the cause and the fix."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from nextsym.errors import InvalidRequest
from nextsym.schemas.specs import SymbolSpec

Request = TypeVar("Request", bound=BaseModel)

_SPECS = {spec.model_fields["type"].default: spec for spec in get_args(SymbolSpec)}


def from_fields(kind: type[Request], fields: Mapping[str, Any]) -> Request:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise _explained(kind, error) from None


def from_json(kind: type[Request], body: bytes | str) -> Request:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise _explained(kind, error) from None


def _explained(kind: type[BaseModel], error: ValidationError) -> InvalidRequest:
    """The first fault. Values are never echoed: they may be private, huge or not JSON."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    # A misspelt field also shows up as a missing one, which is the less helpful of the two.
    fault = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    path = list(fault["loc"])
    if len(path) > 1 and path[0] == "model" and path[1] in _SPECS:
        kind = _SPECS[path.pop(1)]
    field = _field_name(path)
    match fault["type"]:
        case "json_invalid":
            return InvalidRequest("body", f"{fault['msg']}.", "Send one JSON object, in UTF-8.")
        case "model_type" if not path:
            return InvalidRequest("body", "It is not a JSON object.", 'Send {"sequence": …}.')
        case "extra_forbidden":
            fix = f"Use only: {', '.join(kind.model_fields)}."
            return InvalidRequest(field, "This field is unknown.", fix)
        case "missing":
            return InvalidRequest(field, "This field is required.", "Add it.")
        case "union_tag_invalid" | "union_tag_not_found" | "model_attributes_type" | "dict_type":
            fix = f"Name one of these, alone or as an object's `type`: {', '.join(_SPECS)}."
            return InvalidRequest(field, "The model's type is missing or unknown.", fix)
    # Each member of a union reports its own fault.
    causes = [
        other["msg"]
        for other in faults
        if other is fault or (other["loc"][:-1] == fault["loc"][:-1] and _is_member(other["loc"]))
    ]
    cause = ", or ".join(dict.fromkeys(causes[:3])).replace(", or Input", ", or it")
    return InvalidRequest(field, f"{cause.rstrip('.')}.", "Correct the value.")


def _is_member(path: tuple[int | str, ...] | list[int | str]) -> bool:
    """Whether the last step names a member of a union, such as `int`, rather than a field."""
    last = str(path[-1])
    return len(path) > 1 and (not last.isidentifier() or last in ("int", "str", "float"))


def _field_name(path: list[int | str]) -> str:
    if len(path) > 1 and isinstance(path[-1], str) and _is_member(path):
        path = path[:-1]
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:40]}" for step in path)
    return name.removeprefix(".") or "body"
