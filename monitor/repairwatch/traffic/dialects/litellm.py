"""LiteLLM's `StandardLoggingPayload`, and the rows of its spend logs."""

from repairwatch.adapters.json_values import Json, table
from repairwatch.core.traffic import TrafficCall
from repairwatch.traffic.bodies import take_input, take_output, take_request
from repairwatch.traffic.dialects.times import read_time
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.losses import read_error
from repairwatch.traffic.messages import first, parsed

_CHAT_CALLS = ("completion", "responses", "messages", "generate_content")


def is_row(record: Json) -> bool:
    return "call_type" in record


def call_of(row: Json, id: str) -> TrafficCall | None:
    """Returns None for an embedding or the like, and for a reply from LiteLLM's cache, which no model wrote now."""
    is_chat = not row["call_type"] or any(word in str(row["call_type"]) for word in _CHAT_CALLS)
    if not is_chat or str(row.get("cache_hit")).lower() == "true":
        return None
    started = read_time(row.get("startTime"), "startTime")
    latency = read_time(row["endTime"], "endTime") - started if row.get("endTime") else None
    exchange = Exchange(model=row.get("model"), provider=row.get("custom_llm_provider"), base_url=row.get("api_base"))
    exchange.input_tokens, exchange.output_tokens = row.get("prompt_tokens"), row.get("completion_tokens")
    if row.get("messages") != "{}":
        take_input(exchange, row.get("messages"))
    take_request(exchange, table(parsed(row.get("proxy_server_request"))))
    take_request(exchange, table(parsed(row.get("model_parameters"))))
    if row.get("status") == "failure":
        error = table(row.get("error_information") or table(parsed(row.get("metadata"))).get("error_information"))
        message = row.get("error_str") or error.get("error_message")
        exchange.answer = read_error(error.get("error_class"), message, error.get("error_code"))
    elif row.get("response") != "{}":
        take_output(exchange, row.get("response"))
    return exchange.call(id, started, latency, row.get("service"), first(row, "trace_id", "session_id"))
