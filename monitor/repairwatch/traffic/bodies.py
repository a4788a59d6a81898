"""Reads whole request and response bodies, in any chat protocol, with the code that reads a probe's."""

import json
from typing import Any

from pydantic.alias_generators import to_camel

from repairwatch.adapters.errors.faults import error_in
from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.json_values import Json, as_text, dig, listed, table
from repairwatch.adapters.protocols.chat_message import turn_of
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.core.result import Reply, Unavailable
from repairwatch.traffic.exchange import ANY_TOOL, Exchange
from repairwatch.traffic.losses import without_text
from repairwatch.traffic.messages import parsed, read_messages, read_turn

_OUTPUT_ITEMS = ("message", "function_call", "reasoning")


def take_request(exchange: Exchange, body: Json) -> None:
    """Takes a request's body, or only its parameters."""
    protocol = PROTOCOLS[_request_protocol(body)]
    capture = protocol.capture({"messages": [], "input": [], "contents": []} | protocol.respelt(body))
    exchange.messages = exchange.messages or read_messages(capture.messages)
    exchange.model = exchange.model or capture.settings.get("model")
    exchange.take_sampling(capture.settings)
    exchange.is_stream |= body.get("stream") is True
    exchange.format = exchange.format or capture.format
    exchange.tools = exchange.tools or capture.tools
    exchange.forced = exchange.forced or capture.forced


def take_input(exchange: Exchange, given: Any) -> None:
    """Takes whatever a logger calls the input: a request, messages or plain text, perhaps as JSON in a string."""
    is_json = isinstance(given, str) and given.lstrip().startswith(("{", "[", '"'))
    value = exchange.prompt_json(given) if is_json else given
    if isinstance(value, dict) and value.keys() & {"messages", "input", "contents"}:
        take_request(exchange, value)
    elif isinstance(value, list):
        is_items = any(dig(each, "type") == "function_call" for each in value)
        take_request(exchange, {"input" if is_items else "messages": value})
    elif given:
        text = value if isinstance(value, str) else table(value).get("prompt") or as_text(given)
        exchange.take_messages([{"role": "user", "content": text}])


def take_response(exchange: Exchange, body: Any, status: int = 200) -> bool:
    """Takes a response's body. Returns False if it is in no protocol that we know, and not an error either."""
    body = table(body)
    name = _response_protocol(body)
    if not name and status < 400 and not (body.keys() <= {"error", "type", "request_id"} and error_in(body)):
        return False
    choice = table(dig(body, "choices", 0))
    if "text" in choice and "message" not in choice:  # the old completions API
        body = body | {"choices": [choice | {"message": {"content": choice["text"]}}]}
    elif choice.get("finish_reason") == "stop" and table(choice.get("message")).keys() <= {"role"}:
        return True  # the logger has removed the content
    elif status == 200 and _take_ordinary_completion(exchange, body, choice):
        return True
    response = Response(status, {}, json.dumps(_in_camel_case(body) if name == "gemini" else body).encode())
    answer = PROTOCOLS[name or "openai"].read(response, 0.0, ANY_TOOL)
    exchange.answer = without_text(answer) if isinstance(answer, Unavailable) else answer
    return True


def _take_ordinary_completion(exchange: Exchange, body: Json, choice: Json) -> bool:
    """Most responses are one finished choice with its tokens counted. They need no search for a hidden error."""
    usage = table(body.get("usage"))
    is_ordinary = choice.get("finish_reason") == "stop" and usage.get("completion_tokens") and len(body["choices"]) == 1
    if not is_ordinary or "error" in body or choice.keys() & {"error", "native_finish_reason"}:
        return False
    exchange.turn, exchange.finish_reason = turn_of(choice.get("message"), None), "stop"
    exchange.served_model, exchange.response_id = body.get("model"), body.get("id")
    exchange.fingerprint = body.get("system_fingerprint")
    exchange.input_tokens, exchange.output_tokens = usage.get("prompt_tokens"), usage["completion_tokens"]
    return exchange.turn is not None


def take_output(exchange: Exchange, given: Any) -> None:
    """Takes whatever a logger calls the output: a response, a message or the reply itself, perhaps as JSON."""
    value = parsed(given)
    one = value[0] if isinstance(value, list) and value else value
    if take_response(exchange, value):
        return
    if _is_items(value):
        take_response(exchange, {"object": "response", "output": listed(value) or [value], "status": "completed"})
        exchange.answer = exchange.answer if isinstance(exchange.answer, Reply) else None
    elif dig(one, "role") in ("assistant", "model") and one.keys() & {"content", "parts", "tool_calls"}:
        exchange.turn = read_turn(one)
        exchange.finish_reason = exchange.finish_reason or one.get("finish_reason")
    elif given and not (value is None and _is_cut_envelope(given)) and given != "null":
        exchange.turn = read_turn({"content": value if isinstance(value, str) else as_text(given)})


def _is_items(value: Any) -> bool:
    """Whether this is the `output` of the Responses API, or one item of it."""
    items = [table(each) for each in listed(value) or [value]]
    return all(each.get("type") in _OUTPUT_ITEMS and each.keys() & {"role", "call_id", "summary"} for each in items)


def _is_cut_envelope(text: str) -> bool:
    start = text[:400].replace('": ', '":')
    return any(sign in start for sign in ('"role":"assistant"', '"choices":[', '"object":"response"'))


def _request_protocol(body: Json) -> str:
    if "contents" in body:
        return "gemini"
    if "messages" not in body and body.keys() & {"input", "instructions", "max_output_tokens", "text"}:
        return "responses"
    if body.keys() & {"system", "output_config", "output_format"} or dig(body, "tool_choice", "type") == "tool":
        return "anthropic"
    return "ollama" if body.keys() & {"options", "format"} else "openai"


def _response_protocol(body: Json) -> str | None:
    """A record may have a field called `choices` or `candidates` too, so the name alone does not count."""
    if table(dig(body, "choices", 0)).keys() & {"message", "finish_reason"}:
        return "openai"
    if body.get("object") == "response" or (body.get("output") and _is_items(body["output"])):
        return "responses"
    if "stop_reason" in body and isinstance(body.get("content"), list):
        return "anthropic"
    candidate = table(dig(body, "candidates", 0))
    if candidate.keys() & {"finishReason", "finish_reason"} or dig(candidate, "content", "parts"):
        return "gemini"
    if body.keys() & {"promptFeedback", "prompt_feedback"}:
        return "gemini"
    return "ollama" if "done" in body and isinstance(body.get("message"), dict) else None


def _in_camel_case(value: Any) -> Any:
    """Gemini's SDK writes the API's fields in snake case. The arguments of a tool are the model's own."""
    if isinstance(value, dict):
        return {to_camel(k): v if k == "args" else _in_camel_case(v) for k, v in value.items() if v is not None}
    return [_in_camel_case(each) for each in value] if isinstance(value, list) else value
