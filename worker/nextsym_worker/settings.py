"""Every setting, each read from the variable NEXTSYM_ and its name in capitals."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from nextsym.core.threads import usable_cores
from nextsym.limits import DEFAULT_LIMITS, Limits

MIB, GIB = 1 << 20, 1 << 30
DAY = 86_400.0
_SHORTEST_KEY = 16

# A number of bytes, or text such as "512MiB".
Bytes = Annotated[PositiveInt, BeforeValidator(TypeAdapter(ByteSize).validate_python)]


def variable(name: str) -> str:
    return f"NEXTSYM_{name.upper()}"


def comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def redis_server(url: str) -> str | None:
    """The server at an address, whichever its database. None if it is no address of Redis."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if url.startswith("unix://"):
            return parts.path or None
        if url.startswith(("redis://", "rediss://")):
            return f"{parts.hostname or 'localhost'}:{parts.port or 6379}"
    return None


class Settings(BaseSettings):
    """docs/production.md describes each. API processes and workers should share them."""

    model_config = SettingsConfigDict(
        env_prefix="NEXTSYM_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    redis_url: str | None = Field(None, repr=False)
    cache_url: str | None = Field(None, repr=False)
    data_dir: Path = Field(default_factory=lambda: user_data_path("nextsym"))

    api_keys: SecretStr = SecretStr("")
    allow_no_keys: bool = False
    allowed_hosts: str = ""
    cors_origins: str = ""
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")

    max_body_bytes: Annotated[Bytes, Field(le=500 * MIB)] = 64 * MIB
    max_symbols: PositiveInt = DEFAULT_LIMITS.symbols
    max_alphabet: PositiveInt = DEFAULT_LIMITS.alphabet
    max_states: PositiveInt = DEFAULT_LIMITS.states
    max_order: PositiveInt = DEFAULT_LIMITS.order
    max_output: PositiveInt = DEFAULT_LIMITS.output
    max_output_bytes: Bytes = DEFAULT_LIMITS.output_bytes
    max_job_seconds: PositiveFloat = DEFAULT_LIMITS.seconds
    max_job_bytes: Bytes = DEFAULT_LIMITS.memory_bytes

    max_inline_requests: PositiveInt = 256
    max_inline_requests_per_key: PositiveInt = 128
    max_upload_bytes: Bytes = 512 * MIB
    max_upload_bytes_per_key: Bytes = 256 * MIB
    max_long_polls: PositiveInt = 512
    max_long_polls_per_key: PositiveInt = 256
    max_queued_jobs: PositiveInt = 2000
    max_queued_jobs_per_key: PositiveInt = 500
    max_queued_bytes: Bytes = GIB
    max_queued_bytes_per_key: Bytes = 256 * MIB

    inline_seconds: float = Field(0.05, ge=0)
    short_job_seconds: PositiveFloat = 5.0
    job_timeout_seconds: PositiveFloat = 3 * DEFAULT_LIMITS.seconds
    job_threads: PositiveInt = usable_cores()
    worker_bytes: Bytes = 5 * GIB
    lease_seconds: float = Field(10.0, ge=1)
    shutdown_seconds: int = Field(20, ge=0)

    memory_cache_bytes: Bytes = GIB
    redis_cache_bytes: Bytes = GIB
    result_bytes: Bytes = GIB
    result_seconds: PositiveFloat = DAY
    state_bytes: Bytes = GIB
    state_seconds: PositiveFloat = DAY
    model_bytes: Bytes = GIB

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @field_validator("redis_url", "cache_url")
    @classmethod
    def _check_address(cls, url: str | None) -> str | None:
        if url is not None and not redis_server(url):
            raise ValueError("write redis://host:port, rediss://host:port or unix:///path")
        return url

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, keys: SecretStr) -> SecretStr:
        text = keys.get_secret_value()
        if text and min(map(len, comma_separated(text)), default=0) < _SHORTEST_KEY:
            raise ValueError(f"each key needs at least {_SHORTEST_KEY} characters")
        return keys

    @field_validator("cors_origins")
    @classmethod
    def _check_origins(cls, text: str) -> str:
        """Browsers send an origin in this one form, so any other would never match."""
        origins = comma_separated(text.lower())
        if not all(re.fullmatch(r"[a-z][a-z\d+.-]*://[^/*\s]+", origin) for origin in origins):
            raise ValueError("write each origin as https://example.org, with no path and no *")
        return ",".join(origins)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            faults = (f"{variable(str(f['loc'][0]))}: {f['msg']}." for f in error.errors())
            raise SystemExit("\n".join(faults)) from None

    @property
    def short_pool_bytes(self) -> int:
        """The part of a worker's memory that long jobs cannot take."""
        return self.worker_bytes // 5

    @property
    def long_pool_bytes(self) -> int:
        return self.worker_bytes - self.short_pool_bytes

    def limits(self) -> Limits:
        return Limits(
            symbols=self.max_symbols,
            alphabet=self.max_alphabet,
            states=self.max_states,
            order=self.max_order,
            output=self.max_output,
            seconds=self.max_job_seconds,
            memory_bytes=min(self.max_job_bytes, self.long_pool_bytes),
            output_bytes=self.max_output_bytes,
            state_bytes=self.state_bytes // 2,
        )
