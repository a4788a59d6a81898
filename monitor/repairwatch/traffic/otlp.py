"""Decodes OTLP/HTTP exports of traces and logs, in protobuf or JSON, and encodes the answers to them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from google.protobuf.json_format import MessageToJson
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from repairwatch.core.errors import InputError
from repairwatch.core.words import encodable, one_line
from repairwatch.traffic.otlp_limits import check_parts, check_protobuf, check_records, parse_json

Signal = Literal["traces", "logs"]
Attributes = dict[str, Any]
_STATUS_ERROR = 2


@dataclass(slots=True)
class Event:
    """A log record, or an event of a span. Only a log record has a body, ids and a source of its own."""

    name: str
    time: float
    attributes: Attributes
    body: Any = None
    trace_id: str = ""
    span_id: str = ""
    service: Any = None
    scope: str = ""


@dataclass(slots=True)
class Span:
    """Ids are in lower-case hex, and times in seconds. `scope` names the instrumentation."""

    trace_id: str
    span_id: str
    parent_id: str
    name: str
    start: float
    end: float
    attributes: Attributes
    service: Any = None
    scope: str = ""
    error: str | None = None  # the status message, which may be empty, if the span failed
    events: list[Event] = field(default_factory=list)
    dropped_attributes: int = 0


@dataclass(slots=True)
class Batch:
    spans: list[Span] = field(default_factory=list)
    logs: list[Event] = field(default_factory=list)


def decode(body: bytes, signal: Signal, is_json: bool) -> Batch:
    """Takes a request's body after any decompression. An empty body is an empty batch."""
    try:
        if is_json:
            export = parse_json(body or b"{}")
            check_records(sum(1 for _ in _json_items(export, signal)))
            return from_json(export, signal)
        check_protobuf(body)
        return Batch(spans=list(_spans(body))) if signal == "traces" else Batch(logs=list(_logs(body)))
    except InputError:
        raise
    except (DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"not OTLP {signal} in {'JSON' if is_json else 'protobuf'}: {one_line(str(error))}") from None


def answer(signal: Signal, is_json: bool, rejected: int = 0, message: str = "") -> bytes:
    """Returns the body of a 200. It reports a partial success only if there is something to say."""
    response = ExportTraceServiceResponse() if signal == "traces" else ExportLogsServiceResponse()
    if rejected or message:
        setattr(response.partial_success, "rejected_spans" if signal == "traces" else "rejected_log_records", rejected)
        response.partial_success.error_message = encodable(message)
    return _encoded(response, is_json)


def error_status(is_json: bool, message: str) -> bytes:
    """Returns the body of a 4xx or 5xx."""
    return _encoded(Status(message=encodable(message)), is_json)


def _encoded(message: Message, is_json: bool) -> bytes:
    return MessageToJson(message, indent=None).encode() if is_json else message.SerializeToString()


def _spans(body: bytes) -> Iterator[Span]:
    parts = 0
    for group in ExportTraceServiceRequest.FromString(body).resource_spans:
        check_parts(parts := parts + len(group.resource.attributes))
        service = _attributes(group.resource.attributes).get("service.name")
        for scoped in group.scope_spans:
            scope = scoped.scope.name
            for span in scoped.spans:
                pairs, events = span.attributes, span.events
                check_parts(parts := parts + len(pairs) + len(events))
                check_parts(parts := parts + sum(len(each.attributes) for each in events))
                yield Span(
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    span.name,
                    span.start_time_unix_nano / 1e9,
                    span.end_time_unix_nano / 1e9,
                    _attributes(pairs),
                    service,
                    scope,
                    span.status.message if span.status.code == _STATUS_ERROR else None,
                    [Event(each.name, each.time_unix_nano / 1e9, _attributes(each.attributes)) for each in events],
                    span.dropped_attributes_count,
                )


def _logs(body: bytes) -> Iterator[Event]:
    parts = 0
    for group in ExportLogsServiceRequest.FromString(body).resource_logs:
        check_parts(parts := parts + len(group.resource.attributes))
        service = _attributes(group.resource.attributes).get("service.name")
        for scoped in group.scope_logs:
            scope = scoped.scope.name
            for log in scoped.log_records:
                check_parts(parts := parts + len(pairs := log.attributes))
                attributes = _attributes(pairs)
                name = log.event_name or str(attributes.get("event.name", ""))
                time = (log.time_unix_nano or log.observed_time_unix_nano) / 1e9
                yield Event(
                    name, time, attributes, _value(log.body), log.trace_id.hex(), log.span_id.hex(), service, scope
                )


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    return getattr(value, kind) if kind and kind != "bytes_value" else None


def from_json(export: Any, signal: Signal | None = None) -> Batch:
    """Reads OTLP/JSON. Protobuf's own parser would misread its hex ids, and refuse a batch for one cut emoji."""
    try:
        spans = [] if signal == "logs" else [_json_span(*each) for each in _json_items(export, "traces")]
        logs = [] if signal == "traces" else [_json_log(*each) for each in _json_items(export, "logs")]
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"not OTLP/JSON: {one_line(str(error))}") from None
    return Batch(spans, logs)


def _json_items(export: Any, signal: Signal) -> Iterator[tuple[Any, Any, str]]:
    kind, items = ("Spans", "spans") if signal == "traces" else ("Logs", "logRecords")
    for group in _field(export, f"resource{kind}", list):
        service = _json_attributes(_field(group, "resource", dict)).get("service.name")
        for scoped in _field(group, f"scope{kind}", list):
            scope = _field(_field(scoped, "scope", dict), "name", str)
            yield from ((item, service, scope) for item in _field(scoped, items, list))


def _json_span(span: Any, service: Any, scope: str) -> Span:
    status = _field(span, "status", dict)
    return Span(
        _hex(span, "traceId"),
        _hex(span, "spanId"),
        _hex(span, "parentSpanId"),
        _field(span, "name", str),
        _integer(span, "startTimeUnixNano") / 1e9,
        _integer(span, "endTimeUnixNano") / 1e9,
        _json_attributes(span),
        service,
        scope,
        _field(status, "message", str) if status.get("code") in (_STATUS_ERROR, "STATUS_CODE_ERROR") else None,
        [
            Event(_field(each, "name", str), _integer(each, "timeUnixNano") / 1e9, _json_attributes(each))
            for each in _field(span, "events", list)
        ],
        _integer(span, "droppedAttributesCount"),
    )


def _json_log(log: Any, service: Any, scope: str) -> Event:
    attributes = _json_attributes(log)
    name = _field(log, "eventName", str) or str(attributes.get("event.name", ""))
    time = (_integer(log, "timeUnixNano") or _integer(log, "observedTimeUnixNano")) / 1e9
    body = _json_value(_field(log, "body", dict))
    return Event(name, time, attributes, body, _hex(log, "traceId"), _hex(log, "spanId"), service, scope)


def _json_attributes(parent: Any, key: str = "attributes") -> Attributes:
    return {_field(pair, "key", str): _json_value(_field(pair, "value", dict)) for pair in _field(parent, key, list)}


def _json_value(value: Any) -> Any:
    if text := _field(value, "stringValue", str):
        return text
    if "intValue" in value:
        return _integer(value, "intValue")
    if "doubleValue" in value:
        return float(str(value["doubleValue"] or 0))
    if "kvlistValue" in value:
        return _json_attributes(_field(value, "kvlistValue", dict), "values")
    if "arrayValue" in value:
        return [_json_value(each) for each in _field(_field(value, "arrayValue", dict), "values", list)]
    return value.get("boolValue", value.get("stringValue"))


def _field(parent: Any, key: str, kind: type) -> Any:
    """Returns the field, or the empty value of its type if it is missing or null."""
    if not isinstance(parent, dict):
        raise ValueError(f'what should hold "{key}" is not an object')
    if isinstance(value := parent.get(key), kind):
        return value
    if value is not None:
        raise ValueError(f'"{key}" has the wrong type')
    return kind()


def _integer(parent: dict[str, Any], key: str) -> int:
    try:
        number = int(parent.get(key) or 0)
    except (TypeError, ValueError):
        raise ValueError(f'"{key}" is not an integer') from None
    if abs(number) >= 2**64:
        raise ValueError(f'"{key}" is larger than 64 bits')
    return number


def _hex(parent: Any, key: str) -> str:
    text = _field(parent, key, str)
    try:
        return bytes.fromhex(text).hex()
    except ValueError:
        raise ValueError(f'"{key}" is not in hex') from None
