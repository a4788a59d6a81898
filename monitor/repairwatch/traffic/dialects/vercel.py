"""The Vercel AI SDK up to version 6. Later versions follow the GenAI conventions."""

from repairwatch.adapters.json_values import dig
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import first, parsed, read_turn
from repairwatch.traffic.otlp import Span

OPERATION = "ai.operationId"
_SAMPLING = tuple(f"ai.settings.{key}" for key in ("temperature", "topP", "maxOutputTokens", "seed"))


def is_call(span: Span) -> bool:
    """The span around these repeats their content."""
    return str(span.attributes[OPERATION]).endswith((".doGenerate", ".doStream"))


def read(span: Span, exchange: Exchange) -> None:
    attributes, get = span.attributes, span.attributes.get
    exchange.take_messages(get("ai.prompt.messages"))
    exchange.take_sampling(attributes, _SAMPLING)
    exchange.model, exchange.provider = get("ai.model.id"), str(get("ai.model.provider", "")).partition(".")[0]
    exchange.is_stream = str(get(OPERATION)).endswith(".doStream")
    exchange.tools, exchange.forced = get("ai.prompt.tools"), dig(parsed(get("ai.prompt.toolChoice")), "toolName")
    exchange.finish_reason = first(attributes, "ai.response.finishReason", "ai.finishReason")
    calls = first(attributes, "ai.response.toolCalls", "ai.result.toolCalls") or []
    if (calls := parsed(calls)) is not None:  # they are cut otherwise, and the text is only a remark
        text = first(attributes, "ai.response.object", "ai.response.text", "ai.result.object", "ai.result.text")
        exchange.turn = read_turn({"content": text, "tool_calls": calls})
