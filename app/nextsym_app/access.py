"""Who may use the service.

With keys, the bearer key names the caller. Without, the service trusts whatever can reach it
except a browser acting for another site, directly or by pointing that site's name at this host.
"""

import hashlib
import hmac
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import ANYONE
from nextsym_worker.settings import Settings, comma_separated, variable

Headers = dict[bytes, bytes]


def check_listening(host: str, settings: Settings) -> None:
    with suppress(ValueError):
        if host == "localhost" or ip_address(host).is_loopback:
            return
    if not (settings.api_keys.get_secret_value() or settings.allow_no_keys):
        raise SystemExit(
            f"Listening on {host or 'every address'} would let other machines in without a key. "
            f"Set {variable('api_keys')}, or {variable('allow_no_keys')}=true on a trusted network."
        )


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(b"nextsym key " + key).hexdigest()[:32]


@lru_cache(maxsize=64)
def _is_own_host(host: bytes, names: frozenset[str]) -> bool:
    """Another site can point a name here, but it cannot own an address."""
    try:
        name = urlsplit("//" + host.decode("latin-1")).hostname or ""
        return name in names or ip_address(name) is not None
    except ValueError:
        return False


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = comma_separated(settings.api_keys.get_secret_value())
        self._callers = [_fingerprint(key.encode()) for key in keys]
        self._names = frozenset(["localhost", *comma_separated(settings.allowed_hosts.lower())])

    def caller(self, headers: Headers) -> str:
        """A name for the caller that does not reveal the key."""
        if self._callers:
            return self._holder(headers.get(b"authorization", b""))
        self._check_site(headers)
        return ANYONE

    def _holder(self, authorization: bytes) -> str:
        scheme, _, key = authorization.partition(b" ")
        caller = _fingerprint(key.strip())
        matches = [hmac.compare_digest(caller, known) for known in self._callers]
        if scheme.lower() == b"bearer" and any(matches):
            return caller
        cause = "This key is not accepted." if authorization else "This service needs a key."
        raise Refusal(
            ProblemType.NO_KEY, "Authorization", cause, "Send `Authorization: Bearer KEY`."
        )

    def _check_site(self, headers: Headers) -> None:
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if not _is_own_host(host, self._names):
            fix = f"Use localhost or an IP address, or list it in {variable('allowed_hosts')}."
            raise Refusal(
                ProblemType.CROSS_SITE, "Host", "The service does not know this name.", fix
            )
        is_foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if is_foreign or (origin is not None and origin.partition(b"://")[2] != host):
            cause = "With no API keys, a page from another site cannot use this service."
            fix = "Use the service's own page, or call it from a program."
            raise Refusal(ProblemType.CROSS_SITE, "Origin", cause, fix)
