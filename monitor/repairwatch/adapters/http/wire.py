"""One HTTP request, with a cap on the body and no redirect, retry, cookie or tracing header."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx

from repairwatch.adapters.http.caches import gateway_in, replayed_by
from repairwatch.adapters.http.compression import decoded
from repairwatch.config.network import Route, root_cause, route_to
from repairwatch.core.result import Unavailable, UnavailableCause
from repairwatch.core.version import __version__

MAX_BODY_BYTES = 2 * 2**20
# A stream wraps each token in hundreds of bytes. Its reader caps the content, and this bounds the rest.
MAX_STREAM_BYTES = 64 * 2**20
_HEADERS = {
    "accept": "application/json",
    "accept-encoding": "identity",
    "content-type": "application/json",
    "user-agent": f"repairwatch/{__version__}",
}
# Many servers drop an idle connection at five seconds; reusing one just then would waste a call.
_KEEP_SECONDS = 4
_BROKEN = (httpx.TransportError, OSError)

_ID_HEADERS = (
    *(b"x-generation-id", b"x-request-id", b"request-id", b"apim-request-id", b"x-amzn-requestid"),
    *(b"mistral-correlation-id", b"nvcf-reqid", b"x-siliconcloud-trace-id", b"x-litellm-call-id"),
)
# The provider's id for this task's last call. It is set when the headers come, so a call that times out has one too.
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
# Whether this task's call must leave the idle connections alone.
needs_new_connection: ContextVar[bool] = ContextVar("needs_new_connection", default=False)
# Takes each piece of a body as it comes. Once it has its answer, it gives the seconds to wait for the rest.
Sink = Callable[[bytes], float | None]


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes  # of a stream, at most the first `max_bytes` + 1

    def json(self) -> Any:
        """The body's JSON value; None if it has none."""
        try:
            return json.loads(self.body, strict=False)
        except (ValueError, RecursionError):
            return None

    @property
    def text(self) -> str:
        return self.body.decode("utf-8", "replace")

    def bad_envelope(self, problem: str) -> Unavailable:
        return Unavailable(UnavailableCause.BAD_ENVELOPE, f"{problem}: {self.text.strip()}", self.status)


class StaleConnection(Unavailable):
    """A reused connection died before any byte of the response, so the server has most likely not seen the call."""

    __slots__ = ()


class Wire:
    """Posts to one URL. Building one raises `InputError` if the URL, the proxy or the certificates cannot be used.

    Each call in flight has a client of its own, which is thrown away if the call fails. So nothing that a failure
    leaves in httpx's pool, such as a tunnel whose handshake failed, can hold up a later call.
    """

    def __init__(self, url: str, owner: str) -> None:
        self._route = route = route_to(url, owner)
        self._idle: list[_Client] = []
        self._place = route.url.netloc.decode()
        if route.proxy:
            self._place += f" through the proxy {route.proxy.url.netloc.decode()}"

    async def post(
        self, body: bytes, headers: Mapping[str, str], sink: Sink | None = None, max_bytes: int = MAX_BODY_BYTES
    ) -> Response | Unavailable:
        """Header names must be in lower case."""
        request_id.set(None)
        client = self._idle.pop() if self._idle and not needs_new_connection.get() else _Client(self._route)
        answer: Response | Unavailable | None = None
        try:
            async with aclosing(await client.post(body, headers)) as response:
                said = {name.lower(): value for name, value in response.headers.raw}
                request_id.set(next((said[name].decode("latin-1") for name in _ID_HEADERS if said.get(name)), None))
                replayed_by.set(gateway_in(said))
                answer = await _read(response, sink if response.status_code < 300 else None, max_bytes)
        except _BROKEN as error:
            kind = StaleConnection if client.is_reused_and_silent else Unavailable
            answer = kind(UnavailableCause.CONNECTION, f"{self._place}: {_reason(error)}")
        finally:
            if isinstance(answer, Response):
                self._idle.append(client)
            else:
                await client.close()
        return answer

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()


class _Client:
    """An httpx client that makes one call at a time, and watches what happens on its connection."""

    def __init__(self, route: Route) -> None:
        self.is_reused_and_silent = False
        self._url = route.url
        self._client = httpx.AsyncClient(
            auth=httpx.Auth(),  # a name in the URL must not replace the key
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
            follow_redirects=False,
            limits=httpx.Limits(keepalive_expiry=_KEEP_SECONDS),
            proxy=route.proxy,
            timeout=None,  # the endpoint has one deadline for the whole call
            trust_env=False,
            verify=route.tls,
        )

    async def post(self, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        """Returns once the headers have come."""
        headers = {**_HEADERS, **headers, "content-length": str(len(body))}
        self.is_reused_and_silent = True  # until a connection is opened, or a byte comes
        try:
            request = httpx.Request("POST", self._url, headers=headers, content=body, extensions={"trace": self._trace})
            return await self._client.send(request, stream=True)
        except (httpx.InvalidURL, ValueError) as error:  # a header of ours, or a redirect, which httpx always parses
            self.is_reused_and_silent = False
            raise httpx.ProtocolError(str(error)) from error

    async def close(self) -> None:
        await self._client.aclose()

    async def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.started"):
            self.is_reused_and_silent = False
        elif event.endswith(("connect_tcp.complete", "start_tls.complete")):
            # httpx gives the same error for half a header as for no byte at all, so the reads are watched.
            stream = info["return_value"]
            stream.read = partial(self._watched_read, stream.read)

    async def _watched_read(self, read: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if data := await read(*arguments, **options):
            self.is_reused_and_silent = False
        return data


def encode(body: Any) -> bytes:
    """ASCII-only JSON, which can carry even a lone surrogate."""
    return json.dumps(body).encode()


async def _read(response: httpx.Response, sink: Sink | None, max_bytes: int) -> Response | Unavailable:
    def refused(problem: str) -> Unavailable:
        return Unavailable(UnavailableCause.BAD_ENVELOPE, problem, response.status_code)

    limit = MAX_STREAM_BYTES if sink else max_bytes
    body, length = bytearray(), 0
    patience: float | None = None
    try:
        async with asyncio.timeout(None) as rest:
            async for piece in decoded(response):
                length += len(piece)
                if max(length, response.num_bytes_downloaded) > limit:
                    return refused(f"the body is larger than {limit // 2**20} MB")
                body += piece[: max_bytes + 1 - len(body)]
                if sink and (wait := sink(piece)) is not None and wait != patience:
                    patience = wait
                    rest.reschedule(asyncio.get_running_loop().time() + wait)
    except httpx.DecodingError as error:
        return refused(str(error))
    except _BROKEN:  # our own TimeoutError is one
        if patience is None:
            raise
    return Response(response.status_code, response.headers, bytes(body))


def _reason(error: BaseException) -> str:
    cause = root_cause(error)
    return f"{type(cause).__name__}: {cause}" if isinstance(cause, OSError) else str(cause) or type(cause).__name__
