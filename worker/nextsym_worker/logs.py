"""One JSON object a line, on standard error. Callers' data and keys are never logged."""

import logging
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic_core import to_json

logger = logging.getLogger("nextsym")


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    logger.log(level, event, extra={"fields": fields})


def log_fault(event: str, **fields: object) -> None:
    """Log the exception that is being handled."""
    logger.exception(event, extra={"fields": fields})


def json_line(moment: float, level: int, event: str, fields: Mapping[str, object]) -> str:
    when, name = datetime.fromtimestamp(moment, UTC), logging.getLevelName(level).lower()
    return to_json({"time": when, "level": name, "event": event, **fields}).decode()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = dict(getattr(record, "fields", {}))
        # An exception's message may quote a symbol, so only its type and its place are given.
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            fields["exception"] = type(error).__name__
            fields["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json_line(record.created, record.levelno, record.getMessage(), fields)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logger.setLevel(level.upper())
