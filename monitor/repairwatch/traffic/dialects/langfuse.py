"""Langfuse: the attributes of its SDK's spans, and the rows of its exports, which are turned into such spans."""

from functools import lru_cache

from pydantic.alias_generators import to_snake

from repairwatch.adapters.json_values import Json, dig, table
from repairwatch.core.errors import InputError
from repairwatch.core.words import one_line
from repairwatch.traffic.bodies import take_input, take_output, take_request
from repairwatch.traffic.dialects.times import read_time
from repairwatch.traffic.exchange import Exchange, label
from repairwatch.traffic.messages import first, parsed
from repairwatch.traffic.otlp import Span

TYPE = "langfuse.observation.type"
_PREFIX = "langfuse.observation."
_snake = lru_cache(maxsize=500)(to_snake)


def is_row(record: Json) -> bool:
    return ("start_time" in record or "startTime" in record) and bool(record.keys() & {"type", "trace_id", "traceId"})


def span_of(record: Json) -> Span:
    """Takes a row of the storage export, or one of the UI's or the API's, whose keys are in camel case."""
    row = {_snake(key): value for key, value in record.items() if value not in ("", None)}
    if not (id := label(str(row.get("id", "")))):
        raise InputError('this row has no "id"; include that column in the export')
    model = first(row, "provided_model_name", "model")
    kind = str(row.get("type", "generation" if model else "span")).strip().lower()
    if not (kind.isascii() and kind.isidentifier()):
        raise InputError(f'"type" is "{one_line(kind, 40)}"; a call of a model has the type GENERATION')
    attributes = {
        TYPE: kind,
        _PREFIX + "input": row.get("input"),
        _PREFIX + "output": row.get("output"),
        _PREFIX + "model.name": model,
        _PREFIX + "model.parameters": row.get("model_parameters"),
        _PREFIX + "usage_details": first(row, "usage_details", "usage"),
    }
    start = read_time(row.get("start_time"), "start_time")
    end = read_time(row["end_time"], "end_time") if "end_time" in row else 0.0
    metadata = table(parsed(row.get("metadata")))
    service = row.get("service") or dig(parsed(metadata.get("resourceAttributes")), "service.name")
    error = str(row.get("status_message", "")) if str(row.get("level")).upper() == "ERROR" else None
    trace, parent = label(row.get("trace_id")) or "", label(row.get("parent_observation_id")) or ""
    return Span(trace, id, parent, str(row.get("name", "")), start, end, attributes, service, "langfuse", error)


def is_call(span: Span) -> bool:
    attributes = span.attributes
    return attributes[TYPE] == "generation" and "embed" not in str(attributes.get(_PREFIX + "model.name")).lower()


def read(span: Span, exchange: Exchange) -> None:
    get = span.attributes.get
    take_input(exchange, get(_PREFIX + "input"))
    parameters = table(parsed(get(_PREFIX + "model.parameters")))
    take_request(exchange, parameters | {key: parsed(parameters.get(key)) for key in ("response_format", "tools")})
    take_output(exchange, get(_PREFIX + "output"))
    usage = table(parsed(get(_PREFIX + "usage_details")))
    exchange.input_tokens = first(usage, "input", "prompt_tokens", "input_tokens")
    exchange.output_tokens = first(usage, "output", "completion_tokens", "output_tokens")
    # Langfuse replaces the name that was requested with the one that the provider answers with.
    exchange.served_model = get(_PREFIX + "model.name")
