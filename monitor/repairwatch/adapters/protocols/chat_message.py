"""Takes a chat message apart: its answer, its reasoning and its refusal."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from repairwatch.adapters.json_values import as_text, count_or_none, dig, text_or_none
from repairwatch.core.reply.finish_reasons import is_cut_off, is_ordinary, later_reason
from repairwatch.core.reply.scanner import canonical
from repairwatch.core.request import Call
from repairwatch.core.result import Reply

# Some servers fill two of these with the same text, so the first counts.
REASONING_KEYS = (
    "reasoning_content",
    "reasoning",
    "thinking",
    "reasoning_text",
    "reasoning_details",
    "thinking_blocks",
)
_KIND_OF_PART = {
    **dict.fromkeys(("text", "output_text"), "text"),
    **dict.fromkeys(("thinking", "think", "reasoning", "reasoning_text"), "reasoning"),
    "refusal": "refusal",
}
_TEXT_KEYS = ("text", "refusal", "thinking", "think", "reasoning", "summary", "content")
_MAX_DEPTH = 4
MAX_CALLS_NAMED = 20


@dataclass
class Turn:
    """What a model said, in no protocol's terms. A call is a name and arguments, which are text or a decoded object."""

    text: str = ""
    calls: list[tuple[Any, Any]] = field(default_factory=list)
    reasoning: str = ""
    refusal: str = ""
    reason: str | None = None
    index: Any = None  # among the choices

    def reply(self, tool: str | None) -> Reply:
        """The reply is the call's arguments if a tool was asked for, or if there is no text; or else the refusal."""
        calls = [Call(text_or_none(name) or "", as_text(arguments) or "") for name, arguments in self.calls]
        named = calls
        if calls and is_cut_off(self.reason):
            named = calls[:-1] or calls  # a call that was cut is no second opinion
            if isinstance(self.calls[-1][1], dict):
                # The server closed the object, so its last brace is not the model's.
                calls[-1] = calls[-1]._replace(arguments=calls[-1].arguments[:-1])
        text, arguments = self.text, "\n".join(call.arguments for call in calls if call.arguments)
        said = Reply(text, self.reason, reasoning=self.reasoning or None, refusal=self.refusal or None)
        if tool and calls:
            names = tuple(name for name, _ in dict.fromkeys(map(_gist, named)))[:MAX_CALLS_NAMED]
            return replace(said, text=arguments, tools_called=names, remark=text if text.strip() else None)
        return said if text.strip() else replace(said, text=arguments or self.refusal or text)


def turn_of(message: Any, reason: str | None, index: Any = None) -> Turn | None:
    """Reads a chat message, or returns None if it is not one."""
    if not isinstance(message, dict) or not isinstance(message.get("content"), str | list | None):
        return None
    texts = texts_in(message)
    functions = filter(None, (dig(call, "function") for call in calls_in(message)))
    calls = [(dig(function, "name"), dig(function, "arguments")) for function in functions]
    return Turn(texts["content"], calls, texts["reasoning"], texts["refusal"], reason, index)


def one_turn(choices: list[Turn | None]) -> Turn | None:
    """The first choice. Some gateways make a choice of each block, so one that lacks the answer goes on in the next."""
    if not choices or not (turn := choices[0]):
        return None
    for later in filter(None, choices[1:MAX_CALLS_NAMED]):
        is_alternative = turn.text.strip() and (later.index != turn.index or "{" in turn.text) and not later.calls
        if turn.calls or turn.refusal or is_alternative or not is_ordinary(turn.reason):
            break
        text, reasoning = turn.text + later.text, turn.reasoning + later.reasoning
        turn = Turn(text, later.calls, reasoning, later.refusal, later_reason(turn.reason, later.reason), later.index)
    return turn


def texts_in(message: dict[str, Any]) -> dict[str, str]:
    """The `content`, `reasoning` and `refusal` of a message or a delta."""
    content = message.get("content")
    if isinstance(content, list):
        text, reasoning, refusal = (
            text_in([part for part in content if _kind(part) == kind]) for kind in ("text", "reasoning", "refusal")
        )
    else:
        text, reasoning, refusal = text_or_none(content) or "", "", ""
    reasoning = next(filter(None, (text_in(message[key]) for key in REASONING_KEYS if key in message)), reasoning)
    return {"content": text, "reasoning": reasoning, "refusal": text_in(message.get("refusal")) or refusal}


def calls_in(message: dict[str, Any]) -> list[Any]:
    calls, legacy = message.get("tool_calls"), message.get("function_call")
    return calls if isinstance(calls, list) and calls else [{"function": legacy}] if legacy else []


def with_usage(reply: Reply, given: Any, written: Any, total: Any = None) -> Reply:
    """Adds the counts of input and output tokens. xAI counts reasoning only in the total, so its excess is output."""
    given, written = count_or_none(given), count_or_none(written)
    rest = (count_or_none(total) or 0) - (given or 0)
    return replace(reply, input_tokens=given, output_tokens=rest if rest > (written or 0) else written)


def _gist(call: Call) -> tuple[str, Any]:
    try:
        return call.name, canonical(json.loads(call.arguments))
    except (ValueError, RecursionError):
        return call.name, call.arguments


def _kind(part: Any) -> str | None:
    return "reasoning" if dig(part, "thought") is True else _KIND_OF_PART.get(text_or_none(dig(part, "type")) or "text")


def text_in(part: Any, depth: int = _MAX_DEPTH) -> str:
    if isinstance(part, list) and depth:
        return "".join(text_in(inner, depth - 1) for inner in part)
    if isinstance(part, dict) and depth:
        return text_in(next(filter(None, map(part.get, _TEXT_KEYS)), None), depth - 1)
    return part if isinstance(part, str) else ""
