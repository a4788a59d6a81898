"""The GenAI conventions' events, which carry a call's content as log records or as events of its span."""

from repairwatch.adapters.json_values import Json, listed, table
from repairwatch.adapters.protocols.chat_message import Turn
from repairwatch.traffic.bodies import take_input, take_output
from repairwatch.traffic.dialects import genai
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import first, parsed, read_messages, read_turn
from repairwatch.traffic.otlp import Event, Span

CHOICE = "gen_ai.choice"
DETAILS = "gen_ai.client.inference.operation.details"
ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
NAMES = {CHOICE, DETAILS, *ROLES}


def read(span: Span, exchange: Exchange) -> None:
    events = span.events
    if "events" in span.attributes:  # early pydantic-ai
        listing = map(table, listed(parsed(span.attributes["events"])))
        events = [*events, *(Event(str(each.get("event.name")), 0, {}, each) for each in listing)]
    messages = []
    for event in events:
        if role := ROLES.get(event.name):
            messages.append({"role": role} | _body(event))
        elif event.name == DETAILS:
            genai.read(event.attributes | table(event.body), exchange)
        elif event.name == "gen_ai.content.prompt":
            take_input(exchange, event.attributes.get("gen_ai.prompt"))
        elif event.name == "gen_ai.content.completion" and not exchange.turn:
            take_output(exchange, event.attributes.get("gen_ai.completion"))
    exchange.messages = exchange.messages or read_messages(messages)
    for choice in (_body(event) for event in events if event.name == CHOICE):
        if not exchange.turn and not choice.get("index"):
            _take_choice(choice, exchange)


def _take_choice(choice: Json, exchange: Exchange) -> None:
    message = first(choice, "message", "content")
    message = parsed(message) if isinstance(message, str) and message.startswith('{"role"') else message
    message = message if isinstance(message, dict) else {"content": message}
    exchange.turn = read_turn(({"tool_calls": choice["tool_calls"]} if "tool_calls" in choice else {}) | message)
    exchange.finish_reason = exchange.finish_reason or choice.get("finish_reason")
    # An empty reply is logged just like one that was not captured. Only the count of tokens tells them apart.
    is_captured = any(each.content for each in exchange.messages)
    if not exchange.turn and is_captured and exchange.input_tokens and exchange.output_tokens == 0:
        exchange.turn = Turn()


def _body(event: Event) -> Json:
    return table(parsed(event.body or event.attributes.get("gen_ai.event.content") or event.attributes))
