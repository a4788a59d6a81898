"""Reads chat messages in the spellings of OpenTelemetry's conventions, chat completions and the Vercel AI SDK."""

import json
from typing import Any

from pydantic_core import from_json

from repairwatch.adapters.json_values import Json, as_text, listed, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn, calls_in, text_in
from repairwatch.core.request import Call, ChatMessage

_DECODER = json.JSONDecoder(strict=False)
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_PROMPT_ROLES = ("system", "user")
_TEXT_PARTS = ("text", "input_text", "output_text", None)
_CALL_PARTS = ("tool_call", "tool-call", "tool_use")
_RESULT_PARTS = ("tool_call_response", "tool-result", "tool_result")
_ARGUMENT_KEYS = ("arguments", "input", "args")
_ID_KEYS = ("id", "toolCallId", "tool_use_id")


def parsed(value: Any) -> Any:
    """Decodes a string that holds JSON, or returns None if it is broken. Any other value is returned as it is."""
    try:
        return _DECODER.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def parsed_start(value: Any) -> Any:
    """Decodes as much as is left of JSON that a length limit has cut."""
    try:
        return from_json(str(value).encode(errors="ignore"), allow_partial="trailing-strings")
    except ValueError:
        return None


def first(source: Json, *keys: str) -> Any:
    """Returns the value of the first key that has one."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def read_messages(given: Any) -> list[ChatMessage]:
    """Each result of a tool becomes a message of its own. Images and other media are left out."""
    messages: list[ChatMessage] = []
    for message in listed(given):
        if not isinstance(message, dict):
            continue
        role = text_or_none(message.get("role") or message.get("type")) or "user"
        role, parts = _ROLES.get(role.lower(), role.lower()), _parts(message)
        if role in _PROMPT_ROLES and len(parts) == 1 and parts[0].get("type") in _TEXT_PARTS:  # most messages
            messages.append(ChatMessage(role, _text(parts[0]) or ""))
            continue
        text = "".join([_text(part) or "" for part in parts if part.get("type") in _TEXT_PARTS])
        calls = tuple([Call(name, as_text(arguments) or "", id) for name, arguments, id in _calls(message, parts)])
        results = [part for part in parts if part.get("type") in _RESULT_PARTS]
        messages += map(_result, results)
        if role == "tool" and not results:
            messages.append(_result({"id": first(message, "tool_call_id", "id"), "result": text}))
        elif text or calls or not results:
            messages.append(ChatMessage(role, text, calls))
    return messages


def read_turn(message: Any) -> Turn | None:
    """Returns what the model said, or None if the content was left out. Absent is not empty."""
    if not isinstance(message, dict):
        return None
    parts = _parts(message)
    texts = [_text(part) for part in parts if part.get("type") in _TEXT_PARTS]
    calls = [(name, arguments) for name, arguments, _ in _calls(message, parts)]
    thoughts = [_text(part) for part in parts if part.get("type") in ("reasoning", "thinking")]
    refusals = [_text(part) for part in parts if part.get("type") == "refusal"]
    refusal = text_in(message.get("refusal") or refusals)
    if None in texts or any(arguments is None for _, arguments in calls):
        return None
    if not (texts or calls or refusal or any(thoughts) or message.get("parts") == []):
        return None
    return Turn("".join(filter(None, texts)), calls, "".join(filter(None, thoughts)), refusal)


def _parts(message: Json) -> list[Json]:
    content = first(message, "parts", "content", "contents")
    if isinstance(content, list):
        return [part if isinstance(part, dict) else {"text": part} for part in content]
    return [] if content is None else [{"text": content}]


def _text(part: Json) -> str | None:
    return as_text(first(part, "content", "text", "thinking", "refusal"))


def _calls(message: Json, parts: list[Json]) -> list[tuple[str, Any, str]]:
    """Returns the name, arguments and id of each call of a tool."""
    calls = []
    for call in calls_in(message) or [part for part in parts if part.get("type") in _CALL_PARTS]:
        call = table(table(call).get("tool_call") or call)
        function = table(call.get("function")) or call
        name, id = text_or_none(first(function, "name", "toolName")), text_or_none(first(call, *_ID_KEYS))
        calls.append((name or "", first(function, *_ARGUMENT_KEYS), id or ""))
    return calls


def _result(part: Json) -> ChatMessage:
    said = first(part, "response", "result", "output", "content")
    call = Call(text_or_none(first(part, "name", "toolName")) or "", "", text_or_none(first(part, *_ID_KEYS)) or "")
    return ChatMessage("tool", as_text(table(said).get("value", said)) or "", answers=call)
