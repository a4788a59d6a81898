"""The OpenAI-compatible chat completions API."""

from dataclasses import replace
from typing import Any

from repairwatch.adapters.errors.blame import settle_chat
from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.deltas import Deltas
from repairwatch.adapters.http.stream import Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, count_or_none, dig, listed, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn, one_turn, turn_of, with_usage
from repairwatch.adapters.protocols.logprobs import CANDIDATES, keep_first, read_logprobs
from repairwatch.adapters.protocols.protocol import Capture, Protocol, present, taken, under
from repairwatch.adapters.protocols.strict import Subset
from repairwatch.config.model import Target
from repairwatch.core.reply.finish_reasons import FinishKind, finish_kind, is_cut_off, is_ordinary, later_reason
from repairwatch.core.request import Mode, Output, Request
from repairwatch.core.result import Reply, Unavailable

STRICT = Subset(
    "OpenAI refuses this under strict",
    "allOf oneOf not if then else dependentRequired dependentSchemas patternProperties propertyNames uniqueItems "
    "contains prefixItems minProperties maxProperties unevaluatedProperties unevaluatedItems",
    closed_objects=True,
    all_required=True,
    object_root=True,
)
_TOP_KEYS = ("id", "request_id", "model", "provider", "system_fingerprint", "usage", "x_groq")


def _body(request: Request, target: Target) -> Json:
    output, sampling = request.output, request.sampling
    body: Json = {
        "model": request.model,
        "stream": request.stream,
        "stream_options": {"include_usage": True} if request.stream else None,
        target.max_tokens_field: sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": sampling.seed,
    }
    if output.tool:
        body["tools"] = [{"type": "function", "function": function_of(output) | present(strict=output.strict or None)}]
        body["tool_choice"] = {"type": "function", "function": {"name": output.name}}
    elif output.mode is Mode.JSON_SCHEMA:
        wrapped = present(name=output.name, schema=output.schema, strict=output.strict or None)
        body["response_format"] = {"type": "json_schema", "json_schema": wrapped}
    elif output.mode is not Mode.OFF:
        body["response_format"] = {"type": "json_object"} if output.mode is Mode.JSON_OBJECT else output.mode
    return body | {"messages": request.prompt.as_json()}


def function_of(output: Output) -> Json:
    return present(name=output.name, description=output.description, parameters=output.schema)


def read_envelope(response: Response, now: float, tool: str | None = None) -> Reply | Unavailable:
    body = response.json()
    return settle_chat(response, body, _reply(body, tool), now, error=error_in(body), problem="not a chat completion")


def _reply(body: Any, tool: str | None) -> Reply | None:
    if not (turn := one_turn(list(map(_read_choice, listed(dig(body, "choices")))))):
        return None
    counts = (dig(body, "usage", key) for key in ("prompt_tokens", "completion_tokens", "total_tokens"))
    return replace(
        with_usage(turn.reply(tool), *counts),
        model=text_or_none(dig(body, "model")),
        provider=text_or_none(dig(body, "provider")),
        fingerprint=text_or_none(dig(body, "system_fingerprint")),
        request_id=text_or_none(dig(body, "x_groq", "id") or dig(body, "request_id") or dig(body, "id")),
        response_id=text_or_none(dig(body, "id")),
        logprobs=read_logprobs(dig(body, "choices", 0, "logprobs", "content")),
    )


def _read_choice(choice: Any) -> Turn | None:
    reason, message = _reason(choice), dig(choice, "message")
    if message is None and not is_ordinary(reason):
        message = {}  # Gemini sends none when it filters, or when reasoning took all the tokens
    return turn_of(message, reason, dig(choice, "index"))


def _reason(choice: Any) -> str | None:
    reason, native = (text_or_none(dig(choice, key)) for key in ("finish_reason", "native_finish_reason"))
    # OpenRouter has five words for all endings, and its "error" covers the model's failures too.
    if finish_kind(native) and finish_kind(reason) in (None, FinishKind.ABORTED) and not is_cut_off(reason):
        return native
    return reason


class _Choice:
    """A chunk's `message` is a snapshot. It counts only for what the deltas lack, since some servers send no others."""

    def __init__(self, stream: Stream) -> None:
        self.deltas, self.snapshots = Deltas(stream), Deltas(stream)
        self.reason: str | None = None
        self.had_role = True
        self.logprobs: list[Any] = []

    def whole(self) -> Json:
        message = self.deltas.message()
        for key, value in self.snapshots.message().items():
            if not message[key] or (isinstance(value, str) and value.startswith(message[key])):
                message[key] = value
        return {"message": message, "finish_reason": self.reason, "logprobs": {"content": self.logprobs}}


class _CompletionsStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._top: Json = {}
        self._choices: dict[int, _Choice] = {}

    def take(self, event: Json) -> None:
        self._top |= {key: event[key] for key in _TOP_KEYS if event.get(key)}
        for given in map(table, listed(event.get("choices"))):
            index = count_or_none(given.get("index")) or 0
            if not (choice := self._choices.get(index)):
                choice = self._choices[index] = _Choice(self)
            delta, reason = table(given.get("delta")), _reason(given)
            had_role, choice.had_role = choice.had_role, bool(delta.get("role"))
            self.identify(event.get("id"), is_opening=choice.had_role and not had_role)
            choice.deltas.take(delta)
            keep_first(choice.logprobs, dig(given, "logprobs", "content"))
            if given.get("message") and (reason or not delta):
                choice.snapshots.take(table(given["message"]))
            choice.reason = later_reason(choice.reason, reason)
            self.stop(reason)

    def body(self) -> Json:
        choices = [self._choices[index].whole() | {"index": index} for index in sorted(self._choices)]
        return {"usage": dig(self._top, "x_groq", "usage")} | self._top | {"choices": choices or [{"message": {}}]}


def _capture(body: Json) -> Capture:
    field = "max_completion_tokens" if body.get("max_completion_tokens") else "max_tokens"
    settings = taken(body, "model", "temperature", "top_p", "seed", "stream", max_tokens=field)
    settings["max_tokens_field"] = field
    forced = dig(body, "tool_choice", "function", "name") or dig(body, "function_call", "name")
    tools = body.get("tools") or body.get("functions")
    return Capture(body["messages"], settings, format_of(body.get("response_format")), tools, forced)


def format_of(given: Any) -> Any:
    return {"text": None, "json_object": "json_object"}.get(str(dig(given, "type")), given)


PROTOCOL = Protocol(
    address=lambda base, _: under(base, "/chat/completions"),
    body=_body,
    logprobs={"logprobs": True, "top_logprobs": CANDIDATES},
    read=read_envelope,
    stream=_CompletionsStream,
    subset=lambda output: STRICT if output.strict else None,
    capture=_capture,
    home={"base_url": "https://api.openai.com/v1", "api_key_env": "OPENAI_API_KEY"},
)
