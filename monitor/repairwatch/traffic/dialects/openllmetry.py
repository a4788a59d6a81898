"""OpenLLMetry before it adopted the GenAI conventions' messages: `gen_ai.prompt.N.*` and `gen_ai.completion.N.*`."""

from typing import Any

from repairwatch.adapters.json_values import Json, dig, listed, table
from repairwatch.traffic.bodies import take_input, take_output
from repairwatch.traffic.dialects.flattened import unflattened
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import parsed, read_turn
from repairwatch.traffic.otlp import Span


def read(span: Span, exchange: Exchange) -> None:
    attributes = span.attributes
    if not exchange.messages:
        exchange.take_messages([_with_parts(each) for each in unflattened(attributes, "gen_ai.prompt.")])
        exchange.is_prompt_partial |= bool(span.dropped_attributes)
        take_input(exchange, attributes.get("gen_ai.prompt"))
    choices = [table(each) for each in unflattened(attributes, "gen_ai.completion.")]
    # Anthropic's thinking is a completion of its own, ahead of the answer.
    if choice := next((each for each in choices if each.get("role") != "thinking"), None):
        exchange.turn = exchange.turn or read_turn(choice)
        exchange.finish_reason = exchange.finish_reason or choice.get("finish_reason")
    elif not exchange.turn:
        take_output(exchange, attributes.get("gen_ai.completion"))
    functions = map(table, unflattened(attributes, "llm.request.functions."))
    exchange.tools = exchange.tools or [each | {"parameters": parsed(each.get("parameters"))} for each in functions]
    exchange.fingerprint = exchange.fingerprint or attributes.get("gen_ai.openai.system_fingerprint")


def _with_parts(message: Any) -> Json:
    """A content of several parts is exported as JSON."""
    content = dig(message, "content")
    parts = listed(parsed(content)) if isinstance(content, str) and content.startswith("[{") else []
    is_parts = any(dig(part, "type") in ("text", "input_text", "tool_result") for part in parts)
    return table(message) | ({"content": parts} if is_parts else {})
