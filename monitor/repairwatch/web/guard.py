"""Access control. It refuses requests from other sites, foreign Host headers on loopback, and wrong tokens."""

import base64
import ipaddress
import logging
import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from repairwatch.core.errors import InputError, StoreError
from repairwatch.core.log import event

OPEN_PATHS = ("/metrics", "/healthz")
TRAFFIC_PATHS = ("/v1/traces", "/v1/logs")
CAN_ACT = "repairwatch.can_act"  # in a request's scope
_READING = ("GET", "HEAD")


class Token(Enum):
    """Each token has an environment variable, and a file in state_dir for when that is not set."""

    FULL = "REPAIRWATCH_TOKEN", "token"
    READ = "REPAIRWATCH_READ_TOKEN", "read-token"
    TRAFFIC = "REPAIRWATCH_TRAFFIC_TOKEN", "traffic-token"

    def __init__(self, variable: str, file: str) -> None:
        self.variable = variable
        self.file = file

    def allows(self, method: str, path: str) -> bool:
        return self is Token.FULL or (method in _READING if self is Token.READ else path in TRAFFIC_PATHS)


@dataclass(frozen=True)
class Access:
    """With no tokens, whoever reaches the port may do everything."""

    tokens: Mapping[Token, str] = field(default_factory=dict)
    is_loopback: bool = True


def access_at(host: str, state_dir: Path) -> Access:
    """On loopback no token is needed, unless the environment sets one."""
    given = {token: os.environ.get(token.variable, "").strip() for token in Token}
    if is_loopback(host) and not any(given.values()):
        return Access()
    tokens = {token: given[token] or _stored_token(state_dir / token.file, token) for token in Token}
    if len(set(tokens.values())) < len(tokens):
        raise InputError(f"{', '.join(token.variable for token in Token)} must all differ")
    if not given[Token.FULL]:
        event(logging.INFO, "all but /metrics and /healthz need a token", token_file=str(state_dir / Token.FULL.file))
    return Access(tokens, is_loopback(host))


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _stored_token(path: Path, token: Token) -> str:
    """Reads the token's file. If there is none, it makes one that only its owner can read."""
    try:
        if not path.exists() or not path.read_text().strip():
            with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                print(secrets.token_urlsafe(24), file=file)
        return path.read_text().strip()
    except OSError as error:
        raise StoreError(f"{path}: {error.strerror}; fix that, or set {token.variable}") from None


class Guard:
    def __init__(self, app: ASGIApp, access: Access, public_url: Callable[[], str | None]) -> None:
        self._app = app
        self._access = access
        self._public_url = public_url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope, Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope, headers: Headers) -> Response | None:
        public, method, path = urlsplit(self._public_url() or ""), scope["method"], scope["path"]
        # A web page can point a name of its own at 127.0.0.1; the Host header gives it away.
        host = _hostname(headers.get("host", ""))
        if self._access.is_loopback and not is_loopback(host) and host != public.hostname:
            return JSONResponse({"error": "this Host is not served; use localhost, or set public_url"}, 400)
        if _is_from_another_site(method, headers, public.netloc):
            return JSONResponse({"error": "a request from another site is not served"}, 403)
        token = self._token(_offered_token(headers.get("authorization", "")))
        scope[CAN_ACT] = token is Token.FULL
        if path in OPEN_PATHS or (token and token.allows(method, path)):
            return None
        if token:
            may = "read" if token is Token.READ else "send traffic"
            return JSONResponse({"error": f"this token can only {may}"}, 403)
        error = (
            f"send the token ({Token.FULL.variable}, or the file `token` in state_dir) as a bearer token or password"
        )
        return JSONResponse({"error": error}, 401, {"www-authenticate": 'Basic realm="repairwatch"'})

    def _token(self, offered: bytes) -> Token | None:
        if not (tokens := self._access.tokens):
            return Token.FULL
        return next((token for token, value in tokens.items() if secrets.compare_digest(offered, value.encode())), None)


def _is_from_another_site(method: str, headers: Headers, public_host: str) -> bool:
    """A link to a page may stand anywhere, such as in a message. Programs send none of these headers."""
    site = headers.get("sec-fetch-site")
    if site in ("same-origin", "none") or (method in _READING and headers.get("sec-fetch-mode") == "navigate"):
        return False
    source = headers.get("origin") or (None if method in _READING else headers.get("referer"))
    if site or not source:
        return site is not None
    own = {headers.get("host", "").lower(), public_host.lower()} - {""}
    return source.partition("://")[2].partition("/")[0].lower() not in own


def _hostname(header: str) -> str:
    try:
        return "" if "@" in header else urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _offered_token(header: str) -> bytes:
    """Programs send a bearer token; a browser sends it as the password of any user."""
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
