"""Plain lines of `{time, request, response}`, and Helicone's exports, which differ only in their keys."""

from repairwatch.adapters.errors.faults import message_of
from repairwatch.adapters.json_values import Json, dig, table
from repairwatch.core.traffic import TrafficCall
from repairwatch.traffic.bodies import take_input, take_output, take_response
from repairwatch.traffic.dialects.times import read_time
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.losses import read_error
from repairwatch.traffic.messages import first, parsed

_HELICONE_KEYS = {
    "time": "request_created_at",
    "request": "request_body",
    "response": "response_body",
    "status": "response_status",
    "path": "request_path",
}


def is_row(record: Json) -> bool:
    return "request" in record or "request_created_at" in record or ("response" in record and "time" in record)


def call_of(row: Json, id: str) -> TrafficCall | None:
    """Returns None for an embedding."""
    if "request_created_at" in row:
        row = row | {key: row.get(theirs) for key, theirs in _HELICONE_KEYS.items()}
    started = read_time(first(row, "time", "timestamp"), "time")
    exchange, response = Exchange(), row.get("response")
    take_input(exchange, row.get("request"))
    if "embed" in f"{exchange.model} {row.get('path')}".lower() or dig(response, "data", 0, "embedding"):
        return None
    status = parsed(first(row, "status", "status_code"))
    status = status if type(status) is int and 400 <= status < 600 else 200
    if (error := row.get("error")) and not response:
        exchange.answer = read_error(first(table(error), "code", "type"), message_of(error), status)
    elif not take_response(exchange, parsed(response), status) and response != "{}":
        take_output(exchange, response)
    latency = parsed(row.get("latency"))
    latency = latency if type(latency) in (int, float) and latency < 10**6 else None
    return exchange.call(id, started, latency, row.get("service"), row.get("trace_id"))
