"""OpenInference, which exports whole bodies, and the same messages again as flattened attributes."""

from typing import Any

from repairwatch.adapters.json_values import Json, dig, listed, table
from repairwatch.traffic.bodies import take_request, take_response
from repairwatch.traffic.dialects.flattened import unflattened
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import first, parsed, parsed_start, read_turn
from repairwatch.traffic.otlp import Span

KIND = "openinference.span.kind"


def read(span: Span, exchange: Exchange) -> None:
    """The bodies survive a limit on the number of attributes, and the flattened messages one on their length."""
    attributes, get = span.attributes, span.attributes.get
    request = table(parsed(get("input.value")))
    # Frameworks such as LangChain put their own objects here.
    if dig(request, "messages", 0, "role") or request.keys() & {"contents", "input"}:
        take_request(exchange, request)
    if not exchange.messages:
        take_request(exchange, table(parsed(get("llm.invocation_parameters"))))
        exchange.messages = []
        exchange.take_messages([_message(each) for each in unflattened(attributes, "llm.input_messages.")])
        exchange.is_prompt_partial |= bool(span.dropped_attributes)
        exchange.model = exchange.model or dig(parsed_start(get("llm.invocation_parameters")), "model")
        tools = [dig(each, "tool", "json_schema") for each in unflattened(attributes, "llm.tools.")]
        exchange.tools = exchange.tools or tools
    exchange.provider = first(attributes, "llm.provider", "llm.system")
    exchange.served_model = get("llm.model_name")
    exchange.input_tokens, exchange.output_tokens = get("llm.token_count.prompt"), get("llm.token_count.completion")
    response = parsed(get("output.value"))
    if take_response(exchange, response):
        return
    exchange.turn = read_turn(_answer(list(map(_message, unflattened(attributes, "llm.output_messages.")))))
    exchange.finish_reason = (
        get("llm.finish_reason")
        or dig(response, "generations", 0, 0, "generation_info", "finish_reason")
        or dig(parsed_start(get("output.value")), "choices", 0, "finish_reason")
    )


def _message(item: Any) -> Json:
    message = table(dig(item, "message"))
    if "function_call_name" in message:
        call = {"name": message["function_call_name"], "arguments": message.get("function_call_arguments_json")}
        message["function_call"] = call
    return message | {"contents": [dig(each, "message_content") for each in listed(message.get("contents"))] or None}


def _answer(messages: list[Json]) -> Json | None:
    """Returns the answer. With the Responses API, the reasoning is a message of its own ahead of it."""
    said = (each for each in messages if (turn := read_turn(each)) and (turn.text or turn.calls))
    return next(said, messages[0] if messages else None)
