"""The errors that a caller can put right. Each names a field, a cause and a fix.

RequestError
├── InvalidRequest   the request makes no sense as sent
└── OverLimit        it makes sense, but is larger than a limit allows
"""


class RequestError(ValueError):
    """A request that was refused."""

    def __init__(self, field: str, cause: str, fix: str) -> None:
        super().__init__(field, cause, fix)
        self.field = field
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.field}: {self.cause} {self.fix}"


class InvalidRequest(RequestError):
    """A request that is malformed or contradicts itself."""


class OverLimit(RequestError):
    """A request that needs more time, memory or output than is allowed."""
