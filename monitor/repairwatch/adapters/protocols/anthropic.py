"""Anthropic's Messages API."""

import json
from dataclasses import replace
from typing import Any

from repairwatch.adapters.chat import body_of
from repairwatch.adapters.errors.blame import settle_chat
from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.deltas import NAMELESS
from repairwatch.adapters.http.pieces import Pieces
from repairwatch.adapters.http.stream import RESTARTED, Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, as_text, dig, listed, sum_of, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn, text_in, with_usage
from repairwatch.adapters.protocols.protocol import Capture, Protocol, present, taken, under
from repairwatch.adapters.protocols.strict import Subset
from repairwatch.config.model import Target
from repairwatch.core.request import ChatMessage, Mode, Request
from repairwatch.core.result import Reply, Unavailable

VERSION = "2026-10-21"  # from which any temperature or top_p is refused
_SUBSET = Subset(
    "Anthropic refuses this under json_schema or strict",
    "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems uniqueItems "
    "contains oneOf not",
    closed_objects=True,
    recursion=False,
    most_min_items=1,
    formats=("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
)
# By a delta's type: the type of its block, and the key of its piece.
_PIECES = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("tool_use", "partial_json"),
}
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_COUNTS = (*_INPUT_COUNTS, "output_tokens", "total_tokens")


def _body(request: Request, target: Target) -> Json:
    output, sampling = request.output, request.sampling
    form = {"type": "json_schema", "schema": output.schema} if output.mode is Mode.JSON_SCHEMA else output.mode
    tool = present(name=output.name, description=output.description, input_schema=output.schema)
    samples = {"temperature": sampling.temperature, "top_p": sampling.top_p} if _takes_sampling(target) else {}
    return {
        "model": request.model,
        "stream": request.stream,
        "max_tokens": sampling.max_tokens,
        **{name: value for name, value in samples.items() if name in target.model_fields_set},
        "output_config": {"format": form if isinstance(form, dict) else None},
        "tools": [tool | present(strict=output.strict or None)] if output.tool else None,
        "tool_choice": {"type": "tool", "name": output.name} if output.tool else None,
        "system": "\n\n".join(request.instructions) or None,
        "messages": list(map(_turn, request.turns)),
    }


def _takes_sampling(target: Target) -> bool:
    return any(name.lower() == "anthropic-version" and value < VERSION for name, value in target.headers.items())


def _turn(message: ChatMessage) -> Json:
    if message.answers:
        result = {"type": "tool_result", "tool_use_id": message.answers.id, "content": message.content}
        return {"role": "user", "content": [result]}
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)} for c in message.calls]
    text = [{"type": "text", "text": message.content}] if message.content else []
    return {"role": message.role, "content": text + calls if calls else message.content}


def _cautions(request: Request, target: Target) -> list[str]:
    refused = {"seed"} if _takes_sampling(target) else {"seed", "temperature", "top_p"}
    found = [
        f"This version of Anthropic's API takes no {name}, so none is sent."
        for name in sorted(refused & target.model_fields_set)
    ]
    body = body_of(PROTOCOL, request, target, target.extra_body)
    if dig(body, "thinking", "type") == "enabled" and dig(body, "tool_choice", "type") in ("tool", "any"):
        found.append(
            'Anthropic refuses a forced tool while thinking is "enabled". Set response_format = "json_schema", '
            'or add tool_choice = { type = "auto" } to extra_body.'
        )
    return found


def read_envelope(response: Response, now: float, tool: str | None = None) -> Reply | Unavailable:
    body = response.json()
    return settle_chat(response, body, _reply(body, tool), now, error=error_in(body), problem="not a Messages reply")


def _reply(body: Any, tool: str | None) -> Reply | None:
    if not isinstance(blocks := dig(body, "content"), list):
        return None
    text, thinking, uses = ([b for b in blocks if dig(b, "type") == kind] for kind in ("text", "thinking", "tool_use"))
    calls = [(use.get("name"), use.get("input")) for use in uses]
    refusal = text_in(dig(body, "stop_details", "explanation"))
    reply = Turn(text_in(text), calls, text_in(thinking), refusal, text_or_none(body.get("stop_reason"))).reply(tool)
    usage = table(body.get("usage"))
    return replace(
        with_usage(
            reply, sum_of(*map(usage.get, _INPUT_COUNTS)), usage.get("output_tokens"), usage.get("total_tokens")
        ),
        model=text_or_none(body.get("model")),
        request_id=text_or_none(body.get("id")),
        response_id=text_or_none(body.get("id")),
    )


class _MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._has_reopened = False
        self._blocks: list[tuple[Json, Pieces]] = []
        self._at: dict[tuple[str | None, str], tuple[Json, Pieces]] = {}  # by index and type; None is the latest

    def take(self, event: Json) -> None:
        kind, index, delta = event.get("type"), as_text(event.get("index")), table(event.get("delta"))
        if kind == "message_start":
            message = table(event.get("message"))
            if self.has_token and message.get("id") != self._message.get("id"):
                self.problem = RESTARTED
            self.identify(None, is_opening=True)
            self._has_reopened = self.has_token
            self._message = message
        elif kind == "content_block_start":
            self._begin(index, table(event.get("content_block")))
        elif kind == "content_block_delta" and str(delta.get("type")) in _PIECES:
            sort, key = _PIECES[delta["type"]]
            known = self._at.get((index, sort)) or self._at.get((None, sort))
            self.add((known or self._begin(index, {"type": sort}))[1], delta.get(key))
        elif kind == "message_delta":
            usage, latest = table(self._message.get("usage")), table(event.get("usage"))
            counts = {key: latest.get(key) or usage.get(key, latest.get(key)) for key in _COUNTS}
            self._message |= {"usage": counts, "stop_details": delta.get("stop_details")}
            self.stop(delta.get("stop_reason"))
        self.has_ended = kind == "message_stop"

    def _begin(self, index: str | None, block: Json) -> tuple[Json, Pieces]:
        sort = "tool_use" if "input" in block else str(block.get("type"))
        known = self._at.get((index, sort))
        is_unfinished_call = index and known and sort == "tool_use" and known[1].parts and not known[1].is_closed
        if is_unfinished_call or (known and self._has_reopened):
            self.problem = RESTARTED
        if index and known and not known[1].parts and not known[0].get("input"):
            known[0].clear()  # the start came twice, so the first is dropped
        begun = self._at[index, sort] = self._at[None, sort] = (block, self.pieces(is_answer=sort != "thinking"))
        self._blocks.append(begun)
        self.count([index, block])
        self.add(begun[1], text_or_none(block.get(sort)))
        return begun

    def body(self) -> Json:
        for block, pieces in self._blocks:
            if block.get("type") in ("text", "thinking"):
                block[block["type"]] = pieces.text()
            elif pieces.parts:
                block["input"] = pieces.arguments()
            if block.get("type") == "tool_use" and not block.get("name"):
                self.problem = NAMELESS
        content = [block for block, _ in self._blocks] or listed(self._message.get("content"))
        return self._message | {"content": content, "stop_reason": self.reason or self._message.get("stop_reason")}


def _capture(body: Json) -> Capture:
    settings = taken(body, "model", "max_tokens", "temperature", "top_p", "stream")
    if settings["temperature"] is not None or settings["top_p"] is not None or "top_k" in body:
        settings["headers"] = {"anthropic-version": "2023-06-01"}
    messages = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    messages += [turn for given in listed(body["messages"]) for turn in _as_chat(given)]
    form = dig(body, "output_config", "format") or body.get("output_format")
    return Capture(messages, settings, form, body.get("tools"), dig(body, "tool_choice", "name"))


def _as_chat(turn: Any) -> list[Any]:
    if not isinstance(blocks := dig(turn, "content"), list):
        return [turn]
    uses, results = ([b for b in blocks if dig(b, "type") == kind] for kind in ("tool_use", "tool_result"))
    calls = [{"id": u.get("id"), "function": {"name": u.get("name"), "arguments": u.get("input")}} for u in uses]
    turns = [{"role": "tool", "tool_call_id": r.get("tool_use_id"), "content": r.get("content", "")} for r in results]
    rest = [block for block in blocks if block not in uses + results]
    return turns + ([{"role": turn.get("role"), "content": rest, "tool_calls": calls}] if rest or calls else [])


PROTOCOL = Protocol(
    address=lambda base, _: under(base, "/v1/messages", "/v1"),
    headers=lambda key: present(**{"anthropic-version": VERSION, "x-api-key": key}),
    body=_body,
    tables=("output_config",),
    read=read_envelope,
    stream=_MessagesStream,
    subset=lambda output: _SUBSET if output.strict or output.mode is Mode.JSON_SCHEMA else None,
    cautions=_cautions,
    capture=_capture,
    home={"base_url": "https://api.anthropic.com/v1", "api_key_env": "ANTHROPIC_API_KEY"},
)
