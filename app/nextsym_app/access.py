"""Who may use the service.

With keys, the bearer key names the caller. Without, the service trusts this machine, except a
browser acting for another site, directly or by pointing that site's name at this host.
"""

import hashlib
import hmac
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request

from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.quota import ANYONE
from nextsym_worker.settings import Settings, comma_separated, variable

_TO_LET_OTHERS_IN = (
    f"Set {variable('api_keys')}, or {variable('allow_no_keys')}=true on a trusted network."
)


def check_listening(host: str, settings: Settings) -> None:
    if not (_is_loopback(host) or settings.api_keys.get_secret_value() or settings.allow_no_keys):
        cause = f"Listening on {host or 'every address'} would let other machines in without a key."
        raise SystemExit(f"{cause} {_TO_LET_OTHERS_IN}")


@lru_cache(maxsize=64)
def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False


def _fingerprint(key: bytes) -> str:
    return hashlib.sha256(b"nextsym key " + key).hexdigest()[:32]


@lru_cache(maxsize=64)
def _is_own_host(host: str, names: frozenset[str]) -> bool:
    """Another site can point a name here, but it cannot own an address."""
    try:
        name = urlsplit("//" + host).hostname or ""
        return name in names or ip_address(name) is not None
    except ValueError:
        return False


class Access:
    def __init__(self, settings: Settings) -> None:
        keys = comma_separated(settings.api_keys.get_secret_value())
        self._callers = [_fingerprint(key.encode()) for key in keys]
        self._names = frozenset(["localhost", *comma_separated(settings.allowed_hosts.lower())])
        self._origins = comma_separated(settings.cors_origins)
        self._is_local_only = not settings.allow_no_keys

    def caller(self, request: Request) -> str:
        """A name for the caller that does not reveal the key."""
        headers: dict[bytes, bytes] = dict(request.scope["headers"])
        if self._callers:
            return self._holder(headers.get(b"authorization", b""))
        # Whoever chose what to listen on, this is the address that the connection came in on.
        address, port = request.scope.get("server") or ("", 0)
        if self._is_local_only and port is not None and not _is_loopback(address):
            cause = "With no API keys, the service answers only on a loopback address."
            raise Refusal(ProblemType.CROSS_SITE, None, cause, _TO_LET_OTHERS_IN)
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

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"localhost").decode("latin-1")
        origin = headers.get(b"origin", b"").decode("latin-1")
        if not _is_own_host(host, self._names):
            fix = f"Use localhost or an IP address, or list it in {variable('allowed_hosts')}."
            raise Refusal(
                ProblemType.CROSS_SITE, "Host", "The service does not know this name.", fix
            )
        # The browser's own word comes first, since a proxy may have dropped the port from Host.
        site = headers.get(b"sec-fetch-site", b"none")
        is_foreign = site != b"same-origin" and (
            site != b"none" or (b"origin" in headers and origin.partition("://")[2] != host)
        )
        if is_foreign and origin not in self._origins:
            cause = "With no API keys, a page from another site cannot use this service."
            fix = f"Use the service's own page, or list the site in {variable('cors_origins')}."
            raise Refusal(ProblemType.CROSS_SITE, "Origin", cause, fix)
