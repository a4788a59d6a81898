"""Gemini's generateContent API."""

import json
import re
from dataclasses import replace
from itertools import groupby
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic.alias_generators import to_camel

from repairwatch.adapters.errors.blame import settle_chat
from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.partial_args import whole_calls
from repairwatch.adapters.http.stream import Stream
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, as_text, count_or_none, dig, listed, sum_of, table, text_or_none
from repairwatch.adapters.protocols.chat_message import Turn, one_turn, text_in, with_usage
from repairwatch.adapters.protocols.logprobs import CANDIDATES, TOKENS_KEPT, keep_first, read_logprobs
from repairwatch.adapters.protocols.protocol import Capture, Protocol, present, taken
from repairwatch.adapters.protocols.strict import Subset
from repairwatch.config.model import Target
from repairwatch.core.reply.finish_reasons import finish_kind, is_ordinary, later_reason
from repairwatch.core.request import ChatMessage, Mode, Request
from repairwatch.core.result import Reply, Unavailable

_SUBSET = Subset("Gemini does not enforce this", "pattern const minLength maxLength multipleOf not if uniqueItems")
_TOP_KEYS = ("responseId", "modelVersion", "usageMetadata")


def _address(base: str, request: Request) -> str:
    base = re.sub(r"/openai$|/models(?:/[^/]*)?$", "", base.rstrip("/"))
    model = quote((request.model or "").removeprefix("models/"), safe="@")
    method = "streamGenerateContent?alt=sse" if request.stream else "generateContent"
    return f"{base}{'' if urlsplit(base).path else '/v1beta'}/models/{model}:{method}"


def _body(request: Request, _: Target) -> Json:
    output, sampling = request.output, request.sampling
    function = present(name=output.name, description=output.description, parametersJsonSchema=output.schema)
    forced = {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": [output.name]}}
    instructions = [{"text": text} for text in request.instructions]
    return {
        "generationConfig": {
            "maxOutputTokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "topP": sampling.top_p,
            "seed": sampling.seed,
            "responseMimeType": "application/json" if output.mode in (Mode.JSON_OBJECT, Mode.JSON_SCHEMA) else None,
            "responseJsonSchema": output.schema if output.mode is Mode.JSON_SCHEMA else None,
            **table(output.mode),
        },
        "tools": [{"functionDeclarations": [function]}] if output.tool else None,
        "toolConfig": forced if output.tool else None,
        "systemInstruction": {"parts": instructions} if instructions else None,
        "contents": _contents(request.turns),
    }


def _contents(messages: list[ChatMessage]) -> list[Json]:
    """Gemini needs the results of parallel calls in one turn."""
    contents: list[Json] = []
    for are_results, group in groupby(messages, lambda message: message.answers is not None):
        turns = list(map(_turn, group))
        contents += [{"role": "user", "parts": [turn["parts"][0] for turn in turns]}] if are_results else turns
    return contents


def _turn(message: ChatMessage) -> Json:
    if message.answers:
        result = {"name": message.answers.name, "response": {"output": message.content}}
        return {"role": "user", "parts": [{"functionResponse": result}]}
    calls: list[Json] = [{"functionCall": {"name": c.name, "args": json.loads(c.arguments)}} for c in message.calls]
    text: list[Json] = [{"text": message.content}] if message.content or not calls else []
    return {"role": "model" if message.role == "assistant" else "user", "parts": text + calls}


def read_envelope(response: Response, now: float, tool: str | None = None) -> Reply | Unavailable:
    body = response.json()
    reply = _reply(body, tool)
    return settle_chat(response, body, reply, now, error=error_in(body), problem="not a generateContent reply")


def _reply(body: Any, tool: str | None) -> Reply | None:
    if not (turn := one_turn(list(map(_read_candidate, listed(dig(body, "candidates")))))):
        return None
    usage = table(body.get("usageMetadata"))
    written = sum_of(usage.get("candidatesTokenCount"), usage.get("thoughtsTokenCount"))
    return replace(
        with_usage(turn.reply(tool), usage.get("promptTokenCount"), written, usage.get("totalTokenCount")),
        model=text_or_none(body.get("modelVersion")),
        complaint=text_or_none(dig(body, "candidates", 0, "finishMessage")) if finish_kind(turn.reason) else None,
        request_id=text_or_none(body.get("responseId")),
        response_id=text_or_none(body.get("responseId")),
        logprobs=read_logprobs(_logprob_entries(dig(body, "candidates", 0, "logprobsResult"))),
    )


def _logprob_entries(result: Any) -> list[Json]:
    """Gemini lists the chosen tokens apart from their candidates."""
    return [
        {
            "token": dig(result, "chosenCandidates", place, "token"),
            "top_logprobs": [
                {"token": dig(each, "token"), "logprob": dig(each, "logProbability")}
                for each in listed(dig(top, "candidates"))
            ],
        }
        for place, top in enumerate(listed(dig(result, "topCandidates"))[:TOKENS_KEPT])
    ]


def _read_candidate(candidate: Any) -> Turn | None:
    reason = text_or_none(dig(candidate, "finishReason"))
    if not reason and not isinstance(dig(candidate, "content"), dict):
        return None
    parts = list(map(table, listed(dig(candidate, "content", "parts"))))
    text, thoughts = (
        text_in([p.get("text") for p in parts if bool(p.get("thought")) is side]) for side in (False, True)
    )
    pieces = [part["functionCall"] for part in parts if isinstance(part.get("functionCall"), dict)]
    calls = whole_calls(pieces, may_be_cut=not is_ordinary(reason))
    return None if calls is None else Turn(text, calls, thoughts, "", reason, candidate.get("index"))


class _Candidate:
    def __init__(self, stream: Stream) -> None:
        self.text, self.thoughts = stream.pieces(), stream.pieces(is_answer=False)
        self.calls: list[Json] = []
        self.reason: str | None = None
        self.message: Any = None
        self.logprobs: dict[str, list[Any]] = {"chosenCandidates": [], "topCandidates": []}

    def whole(self) -> Json:
        parts = [{"text": self.thoughts.text(), "thought": True}, {"text": self.text.text()}, *self.calls]
        ending = {"finishReason": self.reason, "finishMessage": self.message}
        return {"content": {"parts": parts}, "logprobsResult": self.logprobs} | ending


class _GeminiStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._top: Json = {}
        self._candidates: dict[int, _Candidate] = {}

    def take(self, event: Json) -> None:
        self._top |= {key: event[key] for key in _TOP_KEYS if event.get(key)}
        self.identify(event.get("responseId"))
        for given in map(table, listed(event.get("candidates"))):
            index, reason = count_or_none(given.get("index")) or 0, text_or_none(given.get("finishReason"))
            if not (candidate := self._candidates.get(index)):
                candidate = self._candidates[index] = _Candidate(self)
            for part in map(table, listed(dig(given, "content", "parts"))):
                self.add(candidate.thoughts if part.get("thought") else candidate.text, text_or_none(part.get("text")))
                if isinstance(call := part.get("functionCall"), dict):
                    if candidate.calls[-1:] == [{"functionCall": {"name": call.get("name"), "args": {}}}]:
                        candidate.calls.pop()  # it was a placeholder for this call
                    candidate.calls.append({"functionCall": call})
                    self.add(self.pieces(is_answer=not call.get("willContinue")), call)
            for key, kept in candidate.logprobs.items():
                keep_first(kept, dig(given, "logprobsResult", key))
            candidate.reason = later_reason(candidate.reason, reason)
            candidate.message = given.get("finishMessage") or candidate.message
            self.stop(reason)

    def body(self) -> Json:
        candidates = [self._candidates[index].whole() | {"index": index} for index in sorted(self._candidates)]
        return self._top | {"candidates": candidates}


def _respelt(given: Json) -> Json:
    """Gemini takes snake case too, and its SDK has one `config` for what the API keeps in several fields."""
    body = _in_camel_case(given)
    config = _in_camel_case(body.pop("generationConfig", None) or body.pop("config", None))
    outside = ("systemInstruction", "tools", "toolConfig", "safetySettings", "cachedContent", "labels")
    body |= {name: config.pop(name) for name in outside if name in config}
    if "tools" in body:
        body["tools"] = list(map(_in_camel_case, listed(body["tools"])))
    if "toolConfig" in body:
        body["toolConfig"] = {name: _in_camel_case(v) or v for name, v in _in_camel_case(body["toolConfig"]).items()}
    return body | present(generationConfig=config or None)


def _capture(body: Json) -> Capture:
    config = table(body.get("generationConfig"))
    settings = taken(config, "temperature", "seed", top_p="topP", max_tokens="maxOutputTokens") | taken(body, "model")
    schema = config.get("responseJsonSchema") or config.get("responseSchema")
    form = schema or ("json_object" if config.get("responseMimeType") == "application/json" else None)
    tools = [each for tool in listed(body.get("tools")) for each in listed(tool.get("functionDeclarations"))]
    allowed = listed(dig(body, "toolConfig", "functionCallingConfig", "allowedFunctionNames"))
    system, contents = body.get("systemInstruction"), body["contents"]
    messages = [{"role": "system", "content": dig(system, "parts") or system}] if system else []
    messages += [turn for each in (contents if isinstance(contents, list) else [contents]) for turn in _as_chat(each)]
    return Capture(messages, settings, form, tools, allowed[0] if len(allowed) == 1 else None)


def _as_chat(content: Any) -> list[Any]:
    if not isinstance(content, dict):
        return [{"role": "user", "content": content}]
    given = content.get("parts")
    parts = list(map(_in_camel_case, given if isinstance(given, list) else [given]))
    made, results = ([part[key] for part in parts if key in part] for key in ("functionCall", "functionResponse"))
    calls = [{"function": {"name": dig(call, "name"), "arguments": dig(call, "args") or {}}} for call in made]
    turns = [{"role": "tool", "content": as_text(dig(r, "response", "output") or dig(r, "response"))} for r in results]
    rest = [
        p if "text" in p else {"type": "".join(p)} for p in parts if not p.keys() & {"functionCall", "functionResponse"}
    ]
    role = "assistant" if content.get("role") == "model" else "user"
    return [*turns, *([{"role": role, "content": rest, "tool_calls": calls}] if rest or calls else [])]


def _in_camel_case(given: Any) -> Json:
    return {to_camel(key): value for key, value in table(given).items() if value is not None}


PROTOCOL = Protocol(
    address=_address,
    headers=lambda key: {"x-goog-api-key": key} if key else {},
    body=_body,
    tables=("generationConfig",),
    temperature=("generationConfig", "temperature"),
    logprobs={"generationConfig": {"responseLogprobs": True, "logprobs": CANDIDATES}},
    read=read_envelope,
    stream=_GeminiStream,
    subset=lambda output: _SUBSET if output.sends_schema else None,
    cautions=lambda request, _: ["Gemini has no strict flag, so none is sent."] * request.output.strict,
    respelt=_respelt,
    capture=_capture,
    home={"base_url": "https://generativelanguage.googleapis.com/v1beta", "api_key_env": "GEMINI_API_KEY"},
)
