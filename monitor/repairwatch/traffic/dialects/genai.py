"""OpenTelemetry's GenAI conventions, with what OpenLLMetry and pydantic-ai add to them."""

from repairwatch.adapters.json_values import dig, listed, table
from repairwatch.core.traffic import SAMPLING
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.messages import first, parsed, read_messages, read_turn
from repairwatch.traffic.otlp import Attributes, Span

_CHAT_OPERATIONS = ("chat", "completion", "acompletion", "text_completion", "generate_content", "responses", "response")
_SAMPLING = tuple(f"gen_ai.request.{key}" for key in SAMPLING)


def is_call(span: Span) -> bool:
    """Agents, tools and embeddings have other operations. Old instrumentations name none."""
    attributes = span.attributes
    if operation := first(attributes, "gen_ai.operation.name", "llm.request.type"):
        return operation in _CHAT_OPERATIONS
    model = first(attributes, "gen_ai.request.model", "gen_ai.response.model")
    if "gen_ai.agent.name" in attributes or "embed" in f"{span.name} {model}".lower():
        return False
    return bool(model) or "gen_ai.output.messages" in attributes


def read(attributes: Attributes, exchange: Exchange) -> None:
    get = attributes.get
    if not exchange.messages:
        exchange.take_messages(get("gen_ai.input.messages"))
        _take_instructions(attributes, exchange)
    if choice := dig(parsed(get("gen_ai.output.messages")), 0):
        exchange.turn = exchange.turn or read_turn(choice)
    reasons = first(attributes, "gen_ai.response.finish_reasons", "gen_ai.response.finish_reason")
    reasons = (parsed(reasons) or [reasons]) if isinstance(reasons, str) else reasons
    exchange.finish_reason = exchange.finish_reason or dig(reasons, 0) or table(choice).get("finish_reason")

    exchange.model = exchange.model or get("gen_ai.request.model")
    exchange.provider = exchange.provider or first(attributes, "gen_ai.provider.name", "gen_ai.system")
    exchange.base_url = exchange.base_url or get("gen_ai.openai.api_base")
    exchange.take_sampling(attributes, _SAMPLING)
    exchange.is_stream |= first(attributes, "gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming") is True
    exchange.format = exchange.format or get("gen_ai.request.structured_output_schema")
    exchange.tools = exchange.tools or get("gen_ai.tool.definitions")
    if parameters := table(parsed(get("model_request_parameters"))):
        exchange.format = exchange.format or dig(parameters, "output_object", "json_schema")
        if len(tools := listed(parameters.get("output_tools"))) == 1:
            exchange.output_tool = dig(tools, 0, "name")

    exchange.served_model = exchange.served_model or get("gen_ai.response.model")
    exchange.response_id = exchange.response_id or get("gen_ai.response.id")
    exchange.fingerprint = exchange.fingerprint or first(
        attributes, "openai.response.system_fingerprint", "gen_ai.openai.response.system_fingerprint"
    )
    if exchange.output_tokens is None:
        exchange.input_tokens = first(attributes, "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
        exchange.output_tokens = first(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")


def _take_instructions(attributes: Attributes, exchange: Exchange) -> None:
    if not (given := attributes.get("gen_ai.system_instructions")):
        return
    parts = exchange.prompt_json(given) if str(given).startswith("[") else given
    exchange.is_prompt_partial |= not exchange.messages
    exchange.messages[:0] = [
        each for each in read_messages([{"role": "system", "parts": parts}]) if each not in exchange.messages
    ]
