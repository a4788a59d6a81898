"""Ollama's native chat API."""

import json
from dataclasses import replace
from typing import Any

from repairwatch.adapters.errors.blame import settle_chat
from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.deltas import Deltas
from repairwatch.adapters.http.stream import Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, dig, table, text_or_none
from repairwatch.adapters.protocols.chat_message import turn_of, with_usage
from repairwatch.adapters.protocols.logprobs import CANDIDATES, keep_first, read_logprobs
from repairwatch.adapters.protocols.openai import function_of
from repairwatch.adapters.protocols.protocol import Capture, Protocol, present, taken, under
from repairwatch.config.model import Target
from repairwatch.core.reply.finish_reasons import REPEAT_LIMIT
from repairwatch.core.request import ChatMessage, Mode, Request
from repairwatch.core.result import Reply, Unavailable


def _body(request: Request, _: Target) -> Json:
    output, sampling = request.output, request.sampling
    formats = {Mode.JSON_OBJECT: "json", Mode.JSON_SCHEMA: output.schema}
    return {
        "model": request.model,
        "stream": request.stream,
        # Left alone, Ollama silently cuts a prompt that does not fit, and the model would get the blame.
        "truncate": False,
        "shift": False,
        "format": formats.get(output.mode) if isinstance(output.mode, Mode) else output.mode,
        "tools": [{"type": "function", "function": function_of(output)}] if output.tool else None,
        "options": {
            "num_predict": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed,
        },
        "messages": list(map(_turn, request.prompt.messages)),
    }


def _turn(message: ChatMessage) -> Json:
    calls = [{"function": {"name": call.name, "arguments": json.loads(call.arguments)}} for call in message.calls]
    role, answered = "system" if message.role == "developer" else message.role, message.answers
    return present(role=role, content=message.content, tool_calls=calls or None, tool_name=answered and answered.name)


def _cautions(request: Request, _: Target) -> list[str]:
    found = (
        ["Ollama cannot force a tool call, so a reply in plain text may come, and counts as a failure."]
        if request.output.tool
        else []
    )
    return found + (["Ollama has no strict flag, so none is sent."] if request.output.strict else [])


def read_envelope(response: Response, now: float, tool: str | None = None) -> Reply | Unavailable:
    """Reads one object, or the lines of a stream from a server that ignored `stream: false`."""
    whole = body = response.json()
    error = error_in(whole)
    if whole is None:
        lines = _Lines()
        lines.feed(response.body)
        lines.close()
        body, error = lines.body() if lines.events else None, lines.error if lines.events else None
        body = None if lines.problem else body
    reply = _reply(body, tool)
    if reply and not error and (body.get("done") is False or (whole is None and not body.get("done"))):
        # Ollama 0.24 answers so when it stops a model that repeats itself. A stream that ends so was dropped.
        has_looped = (reply.text or reply.reasoning) and whole and not _is_stream(response)
        reply = replace(reply, finish_reason=REPEAT_LIMIT) if has_looped else None
    return settle_chat(response, whole, reply, now, error=error, problem="not a finished Ollama chat reply")


def _reply(body: Any, tool: str | None) -> Reply | None:
    if not (turn := turn_of(dig(body, "message"), text_or_none(dig(body, "done_reason")))):
        return None
    reply = with_usage(turn.reply(tool), body.get("prompt_eval_count"), body.get("eval_count"))
    return replace(reply, model=text_or_none(body.get("model")), logprobs=read_logprobs(body.get("logprobs")))


def _is_stream(response: Response) -> bool:
    kind = response.headers.get("content-type", "")
    return "ndjson" in kind or (response.body.endswith(b"\n") and "application/json" not in kind)


class _Lines(Stream):
    is_json_lines = True

    def __init__(self) -> None:
        super().__init__()
        self._last: Json = {}
        self._deltas = Deltas(self)
        self._logprobs: list[Any] = []

    def take(self, event: Json) -> None:
        self._deltas.take(table(event.get("message")))
        keep_first(self._logprobs, event.get("logprobs"))
        self._last = event if "done" in event else self._last
        if event.get("done") is True:
            self.has_ended = True
            self.stop(event.get("done_reason") or "stop")

    def body(self) -> Json:
        return self._last | {"message": self._deltas.message(), "logprobs": self._logprobs}


def _capture(body: Json) -> Capture:
    settings = taken(table(body.get("options")), "temperature", "top_p", "seed", max_tokens="num_predict")
    settings |= {"model": body.get("model"), "stream": body.get("stream", True)}
    form = body.get("format") or None
    return Capture(body["messages"], settings, "json_object" if form == "json" else form, body.get("tools"))


PROTOCOL = Protocol(
    address=lambda base, _: under(base, "/api/chat", "/v1", "/api"),
    body=_body,
    tables=("options",),
    temperature=("options", "temperature"),
    logprobs={"logprobs": True, "top_logprobs": CANDIDATES},
    read=read_envelope,
    stream=_Lines,
    cautions=_cautions,
    capture=_capture,
    home={"base_url": "http://localhost:11434"},
)
