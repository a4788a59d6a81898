"""Sends a request in one of the chat protocols."""

from dataclasses import replace
from typing import Any

from repairwatch.adapters.base import AdapterContext, HttpAdapter
from repairwatch.adapters.http.stream import Stream
from repairwatch.adapters.http.wire import MAX_BODY_BYTES, MAX_STREAM_BYTES, Response, encode
from repairwatch.adapters.json_values import Json
from repairwatch.adapters.protocols.protocol import Protocol
from repairwatch.config.model import Target
from repairwatch.core.request import Request
from repairwatch.core.result import Reply, Unavailable, UnavailableCause, asides

SCHEMA_PLACEHOLDER = "{schema}"
# A token with its five candidates, their bytes and indentation takes up to this much of a body.
LOGPROB_BYTES_PER_TOKEN = 4096


class Chat(HttpAdapter):
    def __init__(self, protocol: Protocol, context: AdapterContext) -> None:
        secrets, self._target = context.secrets, context.target
        url = url_of(protocol, secrets.expand(self._target.base_url), context.request)
        super().__init__(context, url, headers_of(protocol, secrets.key(), context.request))
        self._protocol = protocol
        self._extra = secrets.expand(self._target.extra_body)

    async def generate(self, request: Request) -> Reply | Unavailable:
        body = encode(body_of(self._protocol, request, self._target, self._extra))
        room = request.extras.logprobs * request.sampling.max_tokens * LOGPROB_BYTES_PER_TOKEN
        send = self._streamed if request.stream else self._whole
        answer = await send(body, request.output.tool, min(MAX_BODY_BYTES + room, MAX_STREAM_BYTES))
        texts = (answer.text, *asides(answer).values()) if room and isinstance(answer, Reply) else ()
        if sum(map(len, texts)) > MAX_BODY_BYTES:
            return Unavailable(UnavailableCause.BAD_ENVELOPE, f"the reply is larger than {MAX_BODY_BYTES // 2**20} MB")
        return answer

    async def _whole(self, body: bytes, tool: str | None, max_bytes: int) -> Reply | Unavailable:
        response = await self._wire.post(body, self._headers, max_bytes=max_bytes)
        return response if isinstance(response, Unavailable) else self._protocol.read(response, self._clock.now(), tool)

    async def _streamed(self, body: bytes, tool: str | None, max_bytes: int) -> Reply | Unavailable:
        stream, started = self._protocol.stream(), self._clock.now()
        stream.max_event_bytes = max_bytes
        first_token: float | None = None

        def take(chunk: bytes) -> float | None:
            nonlocal first_token
            stream.feed(chunk)
            if first_token is None and stream.has_token:
                first_token = max(0.0, self._clock.now() - started)
            return stream.patience and min(stream.patience, self._target.timeout)

        response = await self._wire.post(body, self._headers, take, max_bytes)
        if isinstance(response, Unavailable):
            return response
        answer = read_stream(self._protocol, stream, response, self._clock.now(), tool)
        return replace(answer, first_token=first_token) if isinstance(answer, Reply) else answer


def read_stream(
    protocol: Protocol, stream: Stream, response: Response, now: float, tool: str | None
) -> Reply | Unavailable:
    """`stream` has been fed the response's body, if its status is a success."""
    stream.close()
    if stream.is_oversized:
        detail = f"the stream's content is larger than {MAX_BODY_BYTES // 2**20} MB"
        return Unavailable(UnavailableCause.BAD_ENVELOPE, detail, response.status)
    if response.status >= 300 or (not stream.events and response.json() is not None):
        return protocol.read(response, now, tool)  # an error, or a server that does not stream
    if not stream.events and ((stream.has_ended and not stream.error) or response.body.lstrip()[:1] not in b"d:e{"):
        return protocol.read(response, now, tool)  # neither a stream nor JSON
    if not stream.is_finished:
        detail = f"the stream broke off after {stream.events:,} events, with no stop reason"
        return Unavailable(UnavailableCause.CONNECTION, detail, response.status)
    try:
        whole = encode(stream.body() | ({"error": stream.error} if stream.error else {}))
    except RecursionError:
        return Unavailable(UnavailableCause.BAD_ENVELOPE, "the stream is nested too deeply", response.status)
    if stream.problem and not stream.error:
        return Unavailable(UnavailableCause.BAD_ENVELOPE, stream.problem, response.status)
    return protocol.read(replace(response, body=whole), now, tool)


def url_of(protocol: Protocol, base_url: str, request: Request) -> str:
    base, _, query = base_url.partition("?")
    address = protocol.address(base, request)
    return f"{address}{'&' if '?' in address else '?'}{query}" if query else address


def headers_of(protocol: Protocol, key: str | None, request: Request) -> dict[str, str]:
    is_events = request.stream and not protocol.stream().is_json_lines
    return protocol.headers(key) | ({"accept": "text/event-stream, application/json"} if is_events else {})


def body_of(protocol: Protocol, request: Request, target: Target, extra: Json) -> Json:
    """The protocol's fields and `extra`, less those that are unset or omitted."""

    def kept(fields: Json) -> Json:
        return {name: value for name, value in fields.items() if value is not None and name not in target.omit}

    own, extra = protocol.body(request, target), _with_schema(extra, request.output.schema)
    if request.extras.logprobs:
        extra = _merged(extra, protocol.logprobs)
    if request.extras.is_greedy:
        zero: Any = 0
        for name in reversed(protocol.temperature):
            zero = {name: zero}
        extra = _merged(extra, zero)
    body = own | extra
    for name in protocol.tables:
        added: Any = extra.get(name, {})
        if isinstance(added, dict):
            body[name] = kept(own.get(name, {}) | added) or None
    return kept(body)


def _merged(given: Any, added: Any) -> Any:
    """Tables and lists keep what they had. Any other value is replaced."""
    if isinstance(given, dict) and isinstance(added, dict):
        return given | {key: _merged(given.get(key), value) for key, value in added.items()}
    if isinstance(given, list) and isinstance(added, list):
        return given + [item for item in added if item not in given]
    return added


def _with_schema(value: Any, schema: Json) -> Any:
    """A server may take the schema in a field of its own, such as vLLM's `guided_json`."""
    if isinstance(value, dict):
        return {key: _with_schema(item, schema) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_schema(item, schema) for item in value]
    return schema if value == SCHEMA_PLACEHOLDER else value
