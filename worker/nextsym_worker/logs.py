"""One JSON object a line, on standard error. Callers' data and keys are never logged."""

import logging
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic_core import to_json

logger = logging.getLogger("nextsym")


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    # The message has the fields too, for the formatter of an application that mounts ours.
    logger.log(level, "%s %s", event, fields, extra={"event": event, "fields": fields})


def log_fault(event: str, **fields: object) -> None:
    """Log the exception that is being handled."""
    log(event, logging.ERROR, **fields, **_described(sys.exception()))


def log_batch(event: str, lines: Iterable[tuple[float, int, Mapping[str, object]]]) -> None:
    """Each line is a time, a level and fields. Our own handler's lines take one write."""
    wanted = [line for line in lines if logger.isEnabledFor(line[1])]
    if [*logger.handlers, *logging.root.handlers] == [_HANDLER]:
        text = (f"{_json_line(moment, level, event, fields)}\n" for moment, level, fields in wanted)
        sys.stderr.write("".join(text))
    else:
        for _, level, fields in wanted:
            log(event, level, **fields)


def _described(error: BaseException | None) -> dict[str, object]:
    """An exception's message may quote a symbol, so only its type and its place are given."""
    if error is None:
        return {}
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return {"exception": type(error).__name__, "stack": stack}


def _json_line(moment: float, level: int, event: str, fields: Mapping[str, object]) -> str:
    when, name = datetime.fromtimestamp(moment, UTC), logging.getLevelName(level).lower()
    return to_json({"time": when, "level": name, "event": event, **fields}).decode()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        fields = getattr(record, "fields", {}) | _described(error)
        event = getattr(record, "event", None) or record.getMessage()
        return _json_line(record.created, record.levelno, event, fields)


_HANDLER = logging.StreamHandler()
_HANDLER.setFormatter(JsonLines())


def configure_logs(level: str) -> None:
    """For a process that is ours: every library's warnings become JSON lines too."""
    logging.basicConfig(handlers=[_HANDLER], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logger.setLevel(level.upper())


@contextmanager
def default_logs(level: str) -> Iterator[None]:
    """For a process that may be another's: write our own lines only if nothing else would."""
    if logger.hasHandlers():
        yield
        return
    earlier = logger.level
    logger.addHandler(_HANDLER)
    logger.setLevel(earlier or level.upper())
    try:
        yield
    finally:
        logger.removeHandler(_HANDLER)
        logger.setLevel(earlier)
