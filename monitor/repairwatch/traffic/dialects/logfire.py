"""Logfire, which follows the GenAI conventions but splits a stream into two spans. Old versions export bodies."""

from repairwatch.adapters.json_values import table
from repairwatch.traffic.bodies import take_request
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import first, parsed, read_turn
from repairwatch.traffic.otlp import Span

REQUEST = "request_data"
_SIGNS_OF_REPLY = ("gen_ai.output.messages", "gen_ai.response.id", "gen_ai.usage.output_tokens", "response_data")


def is_call(span: Span) -> bool:
    return span.name.startswith(("Chat Completion", "Completion", "Responses API", "Message", "streaming response"))


def is_stream_request(span: Span) -> bool:
    """Whether the span ended when a stream began. The reply comes in another span, once it has been read."""
    attributes = span.attributes
    is_open = REQUEST in attributes and span.error is None and first(attributes, *_SIGNS_OF_REPLY) is None
    return is_open and not is_stream_reply(span)


def is_stream_reply(span: Span) -> bool:
    return REQUEST in span.attributes and span.attributes.get("logfire.span_type") == "log"


def stream_key(span: Span) -> int:
    """Returns what both spans of a stream share. Without a parent they are in different traces."""
    request = first(span.attributes, "gen_ai.input.messages", REQUEST)
    return hash((str(span.service), span.parent_id and span.trace_id, str(request)))


def read(span: Span, exchange: Exchange) -> None:
    request = table(parsed(span.attributes[REQUEST]))
    if len(request) > 1:
        take_request(exchange, request)
    if not exchange.turn and (response := table(parsed(span.attributes.get("response_data")))):
        exchange.turn = read_turn(response.get("message") or {"content": response.get("combined_chunk_content")})
