"""`POST /read`, by which the page reads a pasted text or a file just as the command line would."""

import json
from urllib.parse import parse_qsl

from pydantic import TypeAdapter, ValidationError

from nextsym.errors import InvalidRequest, OverLimit
from nextsym_app.reading import read
from nextsym_app.reading.options import ReadError, ReadOptions

# Larger files are for the command line: a browser struggles with their results.
_LARGEST_UPLOAD = 4 << 20

_OPTIONS = TypeAdapter(ReadOptions)


def read_upload(body: bytes, query: bytes) -> bytes:
    """The query holds the file's `name` and the fields of `ReadOptions`."""
    if len(body) > _LARGEST_UPLOAD:
        cause = f"It is over the page's limit of {_LARGEST_UPLOAD >> 20} MiB."
        raise OverLimit("data", cause, "Run `nextsym predict FILE`, with --url for this service.")
    given = dict(parse_qsl(query.decode("latin-1")))
    name, columns = given.pop("name", ""), [given.pop("column")] if "column" in given else None
    try:
        reading = read(body, name, _OPTIONS.validate_python({**given, "column": columns}))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidRequest(str(fault["loc"][0]), f"{fault['msg']}.", "Correct it.") from None
    except ReadError as error:
        fix = "The page has these options under “How to read it”." if "--" in str(error) else ""
        raise InvalidRequest("data", str(error), fix) from None
    described = {"how": reading.how, "is_real": reading.is_real, "step": reading.step}
    return json.dumps({**described, "fields": reading.request_fields()}).encode()
