"""What the dialects have found out about one call, and how that becomes a `TrafficCall`."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from repairwatch.adapters.json_values import Json, count_or_none, listed, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn
from repairwatch.core.errors import InputError
from repairwatch.core.reply.finish_reasons import FinishKind, finish_kind
from repairwatch.core.request import ChatMessage
from repairwatch.core.result import Reply, Unavailable, UnavailableCause
from repairwatch.core.schema.forms import unwrap
from repairwatch.core.traffic import SAMPLING, TrafficCall
from repairwatch.core.words import encodable
from repairwatch.traffic.messages import parsed, parsed_start, read_messages

ANY_TOOL = "any"  # makes a protocol take a call's arguments as the reply, whichever tool was called
MAX_LABEL_LENGTH = 200
_NO_REPLY = Reply("")
_MARKS = ("__REDACTED__", "redacted-by-litellm", "litellm_truncated", "[Scrubbed due to", "<truncated due to size")
_PLACEHOLDER = re.compile(r"\W*(?:redacted|(?:fully )?masked|filtered|hidden|elided|omitted)\W*|\*{3,}", re.IGNORECASE)
_CUT_MARK = re.compile(r"[\[(<]truncated\b[^\n\"]{0,30}[\])>]\.*$", re.IGNORECASE)


@dataclass(slots=True)
class Exchange:
    """Several dialects may describe one call. Each fills in what the ones before it left open.

    A field of type `Any` holds whatever was exported, and is checked only in `call`.
    """

    messages: list[ChatMessage] = field(default_factory=list)
    is_prompt_partial: bool = False
    model: Any = None
    provider: Any = None
    base_url: Any = None
    sampling: dict[str, float] = field(default_factory=dict)
    is_stream: bool = False
    format: Any = None  # the response format's schema, in any wrapper
    tools: Any = None  # each in any wrapper
    forced: Any = None  # the name of the tool that had to be called
    output_tool: Any = None  # the name of the tool that takes the record, where others may be called first

    answer: Reply | Unavailable | None = None  # from a whole body or an error; it goes before `turn`
    turn: Turn | None = None
    finish_reason: Any = None
    served_model: Any = None
    response_id: Any = None
    fingerprint: Any = None
    input_tokens: Any = None
    output_tokens: Any = None

    def take_messages(self, given: Any) -> None:
        """Takes a list of messages, or its JSON, which may be cut."""
        if given and not self.messages:
            self.messages = read_messages(self.prompt_json(given))

    def prompt_json(self, given: Any) -> Any:
        """Decodes some of the request. What is left of a cut prompt still tells whose call it is."""
        if given and (whole := parsed(given)) is None:
            self.is_prompt_partial = True
            return parsed_start(given)
        return whole if given else None

    def take_sampling(self, source: Json, names: tuple[str, ...] = SAMPLING) -> None:
        """`names` are the source's own for `SAMPLING`, in that order."""
        for key, name in zip(SAMPLING, names, strict=True):
            value = parsed(source.get(name))
            if type(value) in (int, float) and abs(value) < 2**64:
                self.sampling.setdefault(key, value)

    def call(
        self, id: str, started: float, latency: float | None, service: Any, trace_id: Any = None
    ) -> TrafficCall | None:
        """Returns None for a step of an agent: a call of a tool that is known not to take the record."""
        tool, schema = self._tool_and_schema()
        answer = self._answer()
        if isinstance(answer, Reply) and answer.tools_called and not self.forced:
            is_step = self.output_tool not in answer.tools_called if self.output_tool else bool(self.format)
            if is_step:
                return None
        hidden = [each for each in self.messages if is_hidden(each.content)]
        # A long text with a mark in it is only partly hidden.
        is_any_left = any(len(each.content) > (MAX_LABEL_LENGTH if each in hidden else 0) for each in self.messages)
        return TrafficCall(
            id,
            started,
            latency if latency is not None and latency >= 0 else None,
            answer,
            tuple(self.messages) if is_any_left else None,
            label(service),
            label(trace_id),
            label(self.model),
            self.sampling,
            schema,
            tool,
            label(self.provider),
            label(self.base_url and re.sub(r"(?<=//)[^/]*@|[?#].*", "", str(self.base_url)[:2000])),
            is_any_left and (self.is_prompt_partial or bool(hidden)),
        )

    def _answer(self) -> Reply | Unavailable | None:
        answer, turn = self.answer, self.turn
        if isinstance(answer, Reply):
            return None if is_hidden(answer.text) else replace(answer, **self._facts(answer))
        if answer or not turn:
            return answer
        reason = label(self.finish_reason)
        turn.reason = reason = reason and reason.removeprefix("FinishReason.")
        if reason not in (None, "stop") and finish_kind(reason) is FinishKind.ABORTED:
            return Unavailable(UnavailableCause.SERVER_ERROR, f'the generation ended in "{reason}"')
        if turn.calls or turn.refusal:
            reply = replace(turn.reply(ANY_TOOL), **self._facts())
        else:
            reply = Reply(turn.text, reason, reasoning=turn.reasoning or None, **self._facts())
        return None if is_hidden(reply.text) else reply

    def _facts(self, known: Reply = _NO_REPLY) -> Json:
        return {
            "tool": label(self.forced),
            "model": label(known.model or self.served_model),
            "fingerprint": label(known.fingerprint or self.fingerprint),
            "response_id": label(known.response_id or self.response_id),
            "input_tokens": known.input_tokens or count_or_none(parsed(self.input_tokens)),
            "output_tokens": known.output_tokens or count_or_none(parsed(self.output_tokens)),
        }

    def _tool_and_schema(self) -> tuple[str | None, Json | None]:
        name, wrapped = label(self.forced or self.output_tool), None
        if self.tools:
            tools = [table(parsed(each)) for each in listed(parsed(self.tools))]
            by_name = {label(each.get("name")): each for each in (table(t.get("function")) or t for t in tools)}
            name = name or (next(iter(by_name)) if len(by_name) == 1 and not self.format else None)
            wrapped = by_name.get(name) if name else None
        return name, _schema(wrapped or self.format)


def label(value: Any) -> str | None:
    """Returns a name that is safe to store, or None if the value is not text."""
    if not (text := text_or_none(value)):
        return None
    return text[:MAX_LABEL_LENGTH] if text.isascii() else encodable(text[:MAX_LABEL_LENGTH])


def is_hidden(text: str) -> bool:
    """Whether a logger has marked the text as redacted or cut."""
    for mark in _MARKS:
        if mark in text:
            return True
    is_placeholder = len(text) < 30 and _PLACEHOLDER.fullmatch(text)
    return bool(is_placeholder or ("truncated" in text[-50:].lower() and _CUT_MARK.search(text[-50:])))


def _schema(wrapped: Any) -> Json | None:
    try:
        return (unwrap(found).document or None) if isinstance(found := parsed(wrapped), dict) else None
    except (InputError, RecursionError):
        return None
