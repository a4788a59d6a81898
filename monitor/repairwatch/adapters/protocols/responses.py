"""OpenAI's Responses API."""

from dataclasses import replace
from typing import Any

from repairwatch.adapters.errors.blame import settle_chat
from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.deltas import NAMELESS
from repairwatch.adapters.http.pieces import Pieces
from repairwatch.adapters.http.stream import RESTARTED, Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, as_text, dig, listed, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn, text_in, with_usage
from repairwatch.adapters.protocols.logprobs import CANDIDATES, keep_first, read_logprobs
from repairwatch.adapters.protocols.openai import STRICT, format_of, function_of
from repairwatch.adapters.protocols.protocol import Capture, Protocol, taken, under
from repairwatch.config.model import Target
from repairwatch.core.reply.finish_reasons import finish_kind
from repairwatch.core.request import ChatMessage, Mode, Request
from repairwatch.core.result import Reply, Unavailable

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
# By the middle of an event's type: the type of the item whose text it carries, and that of the part.
_PIECES = {
    "output_text": ("message", "output_text"),
    "refusal": ("message", "refusal"),
    "function_call_arguments": ("function_call", ""),
    "reasoning_text": ("reasoning", "reasoning_text"),
    "reasoning_summary_text": ("reasoning", "summary_text"),
}


def _body(request: Request, _: Target) -> Json:
    output, sampling = request.output, request.sampling
    formats = {
        Mode.JSON_OBJECT: {"type": "json_object"},
        Mode.JSON_SCHEMA: {
            "type": "json_schema",
            "name": output.name,
            "schema": output.schema,
            "strict": output.strict,
        },
    }
    return {
        "model": request.model,
        "stream": request.stream,
        "store": False,
        "max_output_tokens": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "text": {"format": formats.get(output.mode) if isinstance(output.mode, Mode) else output.mode},
        # Here a tool is strict unless it says otherwise.
        "tools": [{"type": "function", **function_of(output), "strict": output.strict}] if output.tool else None,
        "tool_choice": {"type": "function", "name": output.name} if output.tool else None,
        "input": [item for message in request.prompt.messages for item in _items(message)],
    }


def _items(message: ChatMessage) -> list[Json]:
    if message.answers:
        return [{"type": "function_call_output", "call_id": message.answers.id, "output": message.content}]
    calls = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in message.calls
    ]
    return calls if calls and not message.content else [{"role": message.role, "content": message.content}, *calls]


def read_envelope(response: Response, now: float, tool: str | None = None) -> Reply | Unavailable:
    body = response.json()
    return settle_chat(response, body, _reply(body, tool), now, error=error_in(body), problem="not a Responses reply")


def _reply(body: Any, tool: str | None) -> Reply | None:
    status = text_or_none(dig(body, "status"))
    if not isinstance(dig(body, "output"), list) and status != "incomplete" and not finish_kind(status):
        return None

    def of_type(items: Any, kind: str) -> list[Json]:
        return [item for item in listed(items) if dig(item, "type") == kind]

    messages = of_type(body.get("output"), "message")
    answers = [each for each in messages if each.get("phase") != "commentary"]
    parts = [part for each in answers for part in listed(each.get("content"))]
    thoughts = [each.get("content") or each.get("summary") for each in of_type(body.get("output"), "reasoning")]
    calls = [(each.get("name"), each.get("arguments")) for each in of_type(body.get("output"), "function_call")]
    text, refusal = text_in(of_type(parts, "output_text")), text_in(of_type(parts, "refusal"))
    reason = text_or_none(dig(body, "incomplete_details", "reason")) or status
    reply = Turn(text, calls, text_in(thoughts), refusal, reason).reply(tool)
    comments = text_in([each.get("content") for each in messages if each.get("phase") == "commentary"])
    return replace(
        with_usage(reply, *(dig(body, "usage", key) for key in ("input_tokens", "output_tokens", "total_tokens"))),
        model=text_or_none(body.get("model")),
        request_id=text_or_none(body.get("id")),
        response_id=text_or_none(body.get("id")),
        remark=comments + (reply.remark or "") or None,
        logprobs=read_logprobs(dig(of_type(parts, "output_text"), 0, "logprobs"))
        or read_logprobs(body.get("logprobs")),
    )


class _ResponsesStream(Stream):
    """The last event holds the whole reply, though some gateways leave its output to the events before it."""

    def __init__(self) -> None:
        super().__init__()
        self._whole: Json = {}
        self._done: list[Any] = []
        self._place = ""  # of the latest item, for an event that names none
        self._begun: dict[str, Json] = {}
        self._pieces: dict[tuple[str, str], Pieces] = {}
        self._has_restarted = False
        self._logprobs: list[Any] = []  # of the deltas, which stand in where the last event has none

    def take(self, event: Json) -> None:
        kind, item = str(event.get("type")), table(event.get("item"))
        subject, _, step = kind.removeprefix("response.").partition(".")
        unnumbered = f"item {len(self._begun)}" if kind == "response.output_item.added" else self._place
        self._place = as_text(event.get("output_index")) or unnumbered
        if subject in _PIECES:
            if not (pieces := self._pieces.get((self._place, subject))):
                pieces = self._pieces[self._place, subject] = self.pieces(is_answer="reasoning" not in subject)
            if step == "delta":
                self.add(pieces, event.get("delta"))
                keep_first(self._logprobs, event.get("logprobs"))
            elif not pieces.parts:
                self.add(pieces, event.get("text") or event.get("arguments") or event.get("refusal"))
        elif subject == "output_item":
            labels = {key: item[key] for key in ("name", "phase") if item.get(key)}
            self._begun[self._place] = self._begun.get(self._place, {}) | labels
            self._done += [item] if step == "done" else []
            self.count([self._place, item], "items")
        self._has_restarted |= kind == "response.created" and self.has_token
        self._whole = table(event.get("response")) or self._whole
        if kind in _LAST_EVENTS:
            self.has_ended = True
            self.stop(dig(self._whole, "incomplete_details", "reason") or self._whole.get("status"))

    def body(self) -> Json:
        """Each kind of item is taken from the latest events that hold its text."""
        sources = [listed(self._whole.get("output")), self._done, [self._item(*key) for key in self._pieces]]
        output = []
        for kind in ("reasoning", "commentary", "message", "function_call"):
            found = [[item for item in source if _kind(item) == kind] for source in sources]
            items = next((each for each in found if any(map(_has_text, each))), found[0] or found[1] or found[2])
            if self._has_restarted and items != found[0]:
                self.problem = RESTARTED
            if kind == "function_call":
                name = next(filter(None, (item.get("name") for each in found for item in each)), None)
                items = [item | {"name": item.get("name") or name} for item in items]
                self.problem = NAMELESS if items and not name else self.problem
            output += items
        return self._whole | {"output": output, "logprobs": self._logprobs}

    def _item(self, place: str, subject: str) -> Json:
        (kind, part), pieces = _PIECES[subject], self._pieces[place, subject]
        text = {"content": [{"type": part, "text": pieces.text()}]} if part else {"arguments": pieces.arguments()}
        return self._begun.get(place, {}) | {"type": kind} | text


def _kind(item: Any) -> Any:
    return "commentary" if dig(item, "phase") == "commentary" else dig(item, "type")


def _has_text(item: Json) -> bool:
    return item.get("arguments") not in (None, "", "{}", {}) or bool(
        text_in(item.get("content") or item.get("summary"))
    )


def _capture(body: Json) -> Capture:
    settings = taken(body, "model", "temperature", "top_p", "stream", max_tokens="max_output_tokens")
    given, instructions = body["input"], body.get("instructions")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else listed(given)
    messages = [{"role": "system", "content": instructions}] if instructions else []
    form, forced = format_of(dig(body, "text", "format")), dig(body, "tool_choice", "name")
    return Capture([*messages, *map(_as_chat, items)], settings, form, body.get("tools"), forced)


def _as_chat(item: Any) -> Any:
    if dig(item, "type") == "function_call":
        return {"role": "assistant", "tool_calls": [{"id": item.get("call_id"), "function": item}]}
    if dig(item, "type") == "function_call_output":
        return {"role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
    return {"role": dig(item, "role"), "content": dig(item, "content")}


PROTOCOL = Protocol(
    address=lambda base, _: under(base, "/responses"),
    body=_body,
    tables=("text",),
    logprobs={"include": ["message.output_text.logprobs"], "top_logprobs": CANDIDATES},
    read=read_envelope,
    stream=_ResponsesStream,
    subset=lambda output: STRICT if output.strict else None,
    cautions=lambda _, target: ["The Responses API has no seed, so none is sent."] * (target.seed is not None),
    capture=_capture,
    home={"base_url": "https://api.openai.com/v1", "api_key_env": "OPENAI_API_KEY"},
)
