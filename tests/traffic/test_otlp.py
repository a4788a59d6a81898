import json

import pytest
from google.protobuf.json_format import ParseDict
from google.protobuf.wrappers_pb2 import BytesValue
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from repairwatch.core.errors import InputError
from repairwatch.traffic import otlp_limits
from repairwatch.traffic.otlp import Batch, answer, decode, error_status
from tests.traffic import sending


def export(**span):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}], "later": 1}]}).encode()


def test_json_may_have_ids_in_capitals_numbers_as_strings_and_unknown_fields():
    values = {
        "a": {"intValue": "7"},
        "b": {"intValue": 7},
        "c": {"stringValue": "cut \ud83d"},
        "d": {"stringValue": ""},
    }
    attributes = [{"key": key, "value": value} for key, value in values.items()]
    body = export(spanId="AB" * 8, startTimeUnixNano=10**9, endTimeUnixNano="2000000000", attributes=attributes, new=1)
    (span,) = decode(body, "traces", True).spans
    assert (span.span_id, span.start, span.end) == ("ab" * 8, 1, 2)
    assert span.attributes == {"a": 7, "b": 7, "c": "cut \ud83d", "d": ""}


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_an_empty_request_is_an_empty_batch_and_a_plain_success(signal):
    assert decode(b"", signal, False) == decode(b"{}", signal, True) == Batch()
    assert (answer(signal, False), answer(signal, True)) == (b"", b"{}")


@pytest.mark.parametrize(
    ("body", "is_json", "words"),
    [
        (b"\xff\xff\xff", False, "not OTLP traces in protobuf"),
        (b"{", True, "not OTLP traces in JSON"),
        (b"[]", True, "is not an object"),
        pytest.param(b"[" * 100_000, True, "not OTLP traces in JSON", id="deep"),
        (b'{"resourceSpans": 3}', True, '"resourceSpans" has the wrong type'),
        (export(spanId="not hex"), True, '"spanId" is not in hex'),
        (export(startTimeUnixNano="soon"), True, '"startTimeUnixNano" is not an integer'),
    ],
)
def test_undecodable_data_is_refused_with_its_cause(body, is_json, words):
    with pytest.raises(InputError, match=words):
        decode(body, "traces", is_json)


def test_answers_are_in_the_encoding_of_the_request():
    partial = {"partialSuccess": {"rejectedSpans": "2", "errorMessage": "why"}}
    assert json.loads(answer("traces", True, 2, "why")) == partial
    assert ExportLogsServiceResponse.FromString(answer("logs", False, 3)).partial_success.rejected_log_records == 3
    assert json.loads(error_status(True, "no")) == {"message": "no"}
    assert Status.FromString(error_status(False, "no")).message == "no"


def nested(content, *fields):
    """Protobuf in which the content lies under these field numbers."""
    for number in reversed(fields):
        content = bytes([number * 8 + 2]) + BytesValue(value=content).SerializeToString()[1:]
    return content


@pytest.mark.parametrize("signal", ["traces", "logs"])
@pytest.mark.parametrize(("empty", "under"), [(b"\x12\0", (1, 2)), (b"\x12\0", (1,)), (b"\x0a\0", ())])
def test_a_body_of_empty_records_is_refused_before_it_is_parsed(signal, empty, under):
    # The parser would refuse the last byte, with other words.
    with pytest.raises(InputError, match="more than 100,000 spans or log records; send smaller batches"):
        decode(nested(empty * 100_001, *under) + b"\xff", signal, False)


@pytest.mark.parametrize("signal", ["traces", "logs"])
def test_counting_passes_over_unknown_fields_and_leaves_damage_to_the_parser(monkeypatch, signal):
    monkeypatch.setattr(otlp_limits, "MAX_RECORDS", 3)
    unknown = b"\x78\x92\x12" + b"\x79" + b"\x12" * 8 + b"\x7d" + b"\x12" * 4 + b"\x7a\x02\x12\0"
    body = nested((unknown + b"\x12\0") * 3, 1, 2)
    batch = decode(body, signal, False)
    assert len(batch.spans + batch.logs) == 3
    for cut in range(1, len(body)):
        with pytest.raises(InputError, match="not OTLP"):
            decode(body[:cut], signal, False)
    with pytest.raises(InputError, match="more than 3 spans"):
        decode(nested((unknown + b"\x12\0") * 4, 1, 2), signal, False)


@pytest.mark.parametrize("is_json", [False, True])
def test_an_export_may_reach_each_limit_but_not_pass_it(monkeypatch, is_json):
    def decoded(spans):
        body = json.dumps(sending.export(spans)).encode() if is_json else sending.protobuf(spans)
        return decode(body, "traces", is_json).spans

    monkeypatch.setattr(otlp_limits, "MAX_RECORDS", 3)
    monkeypatch.setattr(otlp_limits, "MAX_PARTS", 50)
    assert len(decoded([sending.span(text="{" * 200)] * 3)) == 3
    with pytest.raises(InputError, match="more than 3 spans"):
        decoded([sending.span()] * 4)
    for key in ("events", "attributes"):
        with pytest.raises(InputError, match="more than 50 attributes"):
            decoded([sending.span() | {key: [{}] * 30}] * 2)
    with pytest.raises(InputError, match="more than 50 attributes"):
        decoded([sending.span() | {"events": [{"attributes": [{}] * 51}]}])


@pytest.mark.parametrize(("signal", "groups"), [("traces", "resourceSpans"), ("logs", "resourceLogs")])
def test_the_attributes_of_a_resource_count_toward_the_limit(monkeypatch, signal, groups):
    monkeypatch.setattr(otlp_limits, "MAX_PARTS", 50)
    empty = ExportTraceServiceRequest() if signal == "traces" else ExportLogsServiceRequest()
    export = ParseDict({groups: [{"resource": {"attributes": [{}] * 30}}] * 2}, empty)
    with pytest.raises(InputError, match="more than 50 attributes"):
        decode(export.SerializeToString(), signal, False)
