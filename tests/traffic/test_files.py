import csv
import gzip
import io
import json
import sys
from itertools import permutations

import pytest

from repairwatch.core.errors import InputError
from repairwatch.traffic import assembly, records
from repairwatch.traffic.files import read_calls
from tests.traffic.exports import RECORD, RECORDINGS, SCHEMA, exports, verdict

TIME = 1_798_000_000
MESSAGES = [{"role": "system", "content": "Triage."}, {"role": "user", "content": "Ticket"}]
REQUEST = {"model": "m", "messages": MESSAGES, "temperature": 0.2}


def completion(text=RECORD, reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
    return {"id": "c", "created": TIME, "choices": [choice], "usage": {"prompt_tokens": 4, "completion_tokens": 5}}


PLAIN = {"time": TIME, "request": REQUEST, "response": completion()}
LINE = json.dumps(PLAIN)


def lines(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    """Saves each content as a file, and reads them together. `read.bad` has the complaints."""

    def read(*contents):
        paths, read.bad, read.progress = [tmp_path / f"f{n}" for n in range(len(contents))], [], []
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        calls = list(read_calls(paths, read.bad.append, read.progress.append))
        read.bad = [each.removeprefix(f"{tmp_path}/") for each in read.bad]
        return calls

    return read


def verdicts(calls):
    return list(map(verdict, calls))


def test_spans_and_logs_in_separate_files_are_joined_with_little_waiting(read, monkeypatch):
    together = read((RECORDINGS / "otel-v2-events.jsonl").read_bytes())
    monkeypatch.setattr(assembly, "MAX_WAITING", 3)
    spans, logs = exports("otel-v2-events")

    def singly(export, kind, items):
        (group,) = export[f"resource{kind}"]
        found = (item for scoped in group[f"scope{kind}"] for item in scoped[items])
        return lines(*({f"resource{kind}": [group | {f"scope{kind}": [{items: [item]}]}]} for item in found))

    calls = read(singly(spans, "Spans", "spans"), singly(logs, "Logs", "logRecords"))
    assert sorted(verdicts(calls)) == sorted(verdicts(together))
    assert len(calls) == 10 and all(call.answer and call.messages for call in calls)


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(lines(PLAIN).encode()) * 2,
        lines(PLAIN, PLAIN).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lines(PLAIN, PLAIN).encode("utf-16"),
        json.dumps([PLAIN, PLAIN]),
        json.dumps([PLAIN, PLAIN], indent=2),
        json.dumps({"data": [PLAIN, PLAIN]}, indent=2),
        json.dumps(PLAIN, indent=2) * 2,
    ],
    ids=["gzip", "windows", "utf-16", "array", "indented", "page", "objects"],
)
def test_however_a_file_is_saved_it_gives_the_same_calls_and_ids(read, content):
    calls = read(content)
    assert (read.bad, sum(read.progress)) == ([], len(content))
    assert calls == read(lines(PLAIN, PLAIN))
    assert len({call.id for call in calls}) == 2


def test_a_file_that_has_grown_or_lost_its_start_keeps_its_ids(read):
    rows = [PLAIN | {"time": TIME + n} for n in range(3)]
    assert read(lines(*rows[:2]))[1].id == read(lines(*rows[1:]))[0].id


def test_standard_input_may_be_gzipped(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(f"{LINE}\nno\n".encode()))))
    bad = []
    assert verdicts(read_calls(["-"], bad.append, lambda _: None)) == ["valid"]
    assert [each.partition(";")[0] for each in bad] == ["standard input line 2: not JSON"]


def test_a_bad_line_is_named_and_the_good_ones_are_kept(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_LENGTH", 5000)
    bad = [LINE[:50], '{"a": 1}', json.dumps(PLAIN | {"time": "01/02/2026"}), "x" * 20_000, "[" * 4000, '"\udcff"']
    content = "".join(f"{LINE}\n{each}\n" for each in bad) + LINE
    assert verdicts(read(content.encode(errors="surrogateescape"))) == ["valid"] * 7
    causes = ["not JSON", "not a call", '"time" is "01/02/2026"', "longer than", "not JSON that", "not valid UTF-8"]
    for number, (said, cause) in enumerate(zip(read.bad, causes, strict=True), 1):
        assert said.startswith(f"f0 line {2 * number}: {cause}")


def test_a_broken_item_of_an_array_loses_no_other(read):
    assert len(read(f"[\n {LINE},\n {LINE.replace(':', '', 1)},\n {LINE}\n]")) == 2
    assert [each[:19] for each in read.bad] == ["f0 line 3: not JSON"]


def test_a_table_that_is_not_traffic_is_told_what_its_header_lacks(read):
    assert read("id,text\n1,Login fails\n") == []
    assert "CSV whose header has a time or startTime column" in read.bad[0]


def test_an_empty_file_is_named(read):
    assert (read("\n"), read.bad) == ([], ["f0: holds no records"])


def test_a_cut_gzip_gives_what_it_holds(read):
    assert len(read(gzip.compress(lines(PLAIN, PLAIN).encode())[:-6])) == 2
    assert read.bad[0].startswith("f0 line 3: the rest of the file cannot be read")


def test_a_line_without_an_end_is_not_read_to_its_end(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD_LENGTH", 5000)
    monkeypatch.setattr(records, "MAX_SKIPPED_LENGTH", 20_000)
    assert len(read(f"{LINE}\n" + "x" * 5_000_000)) == 1
    assert "longer than the limit" in read.bad[0] and sum(read.progress) < 2_000_000


@pytest.mark.parametrize(("content", "words"), [(b"PAR1\x15", "Parquet"), (b"\n\x88\x01\n\x00", "not text")])
def test_a_file_of_another_kind_is_refused_by_name(read, content, words):
    with pytest.raises(InputError, match=f"f0: this is .*{words}"):
        read(content)


@pytest.mark.parametrize("time", [TIME * 1000, str(TIME), "2026-12-23T04:26:40Z", "2026-12-23 05:26:40+01:00"])
def test_a_time_may_be_iso_or_a_count_in_any_unit(read, time):
    (call,) = read(lines(PLAIN | {"time": time, "service": "triage"}))
    assert (call.started, call.service, call.sampling) == (TIME, "triage", {"temperature": 0.2})


@pytest.mark.parametrize(
    ("request_body", "response"),
    [
        (
            {"instructions": "Triage.", "input": "Ticket", "text": {"format": {"schema": SCHEMA}}},
            {
                "object": "response",
                "output": [{"type": "message", "content": [{"type": "output_text", "text": RECORD}]}],
            },
        ),
        (
            {"system": "Triage.", "messages": MESSAGES[1:], "tools": [{"name": "T", "input_schema": SCHEMA}]},
            {"content": [{"type": "tool_use", "name": "T", "input": json.loads(RECORD)}], "stop_reason": "tool_use"},
        ),
        (
            {"contents": "Ticket", "config": {"system_instruction": "Triage.", "response_json_schema": SCHEMA}},
            {"candidates": [{"content": {"parts": [{"text": RECORD}]}, "finish_reason": "STOP"}]},
        ),
        ({"messages": MESSAGES, "format": SCHEMA}, {"message": {"content": RECORD}, "done": True}),
    ],
)
def test_bodies_may_be_in_any_protocol(read, request_body, response):
    (call,) = read(lines({"time": TIME, "request": request_body, "response": response}))
    assert (verdict(call), call.schema) == ("valid", SCHEMA)
    assert [each[:2] for each in call.messages] == [("system", "Triage."), ("user", "Ticket")]


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"response": RECORD}, "valid"),
        ({"response": json.loads(RECORD)}, "valid"),
        ({"response": json.dumps(completion())}, "valid"),
        ({"response": completion(RECORD[:30], "length")}, "truncated"),
        ({"response": completion("")}, "empty"),
        ({"response": None}, "without_content"),
        ({"response": {}}, "without_content"),
        ({"response": json.dumps(completion())[:90]}, "without_content"),
        ({"response": {"error": {"code": "rate_limit_exceeded", "message": "Wait."}}}, "rate_limited"),
        ({"response": "<html>Bad gateway</html>", "status": 502}, "server_error"),
        ({"response": None, "error": "Request timed out."}, "timeout"),
    ],
)
def test_a_plain_line_is_a_reply_a_loss_or_without_content(read, fields, found):
    assert verdicts(read(lines(PLAIN | fields))) == [found]


def test_litellms_logs(read):
    row = {"call_type": "acompletion", "status": "success", "startTime": TIME, "endTime": TIME + 2, "model": "m"}
    row |= {"messages": MESSAGES, "response": completion(), "model_parameters": {"response_format": {"schema": SCHEMA}}}
    changes = [
        {},
        {"response": completion("redacted-by-litellm"), "messages": [{"content": "redacted-by-litellm"}]},
        {"response": {"text": "redacted-by-litellm"}},
        {"response": completion('{"a... (litellm_truncated skipped 9 chars) ...}')},
        {"status": "failure", "response": {}, "error_str": "litellm.RateLimitError: OpenAIException - Slow down"},
        {"cache_hit": True},
        {"call_type": "aembedding"},
    ]
    calls = read(lines(*(row | change | {"id": f"c{n}"} for n, change in enumerate(changes))))
    assert verdicts(calls) == ["valid", *["without_content"] * 3, "rate_limited"]
    assert (calls[0].latency, calls[0].schema, calls[1].messages) == (2, SCHEMA, None)


@pytest.mark.parametrize("form", ["jsonl", "json", "csv", "camel case"])
def test_langfuses_exports(read, form):
    row = {"trace_id": "t", "type": "GENERATION", "start_time": "2026-12-23 04:26:40.000", "level": "DEFAULT"}
    row |= {"input": json.dumps(MESSAGES), "model_parameters": '{"temperature": "0.2"}', "provided_model_name": "m"}
    changes = [
        {"output": json.dumps({"role": "assistant", "content": RECORD})},
        {"output": RECORD},
        {"output": f"```json\n{RECORD}\n```"},
        {"output": json.dumps({"role": "assistant", "tool_calls": [{"function": {"name": "T", "arguments": RECORD}}]})},
        {"output": RECORD, "parent_observation_id": "o3"},
        {"level": "ERROR", "status_message": "Error code: 503"},
        {},
        {"type": "SPAN", "output": RECORD},
    ]
    rows = [row | change | {"id": f"o{n}"} for n, change in enumerate(changes)]
    writer = csv.DictWriter(table := io.StringIO(), sorted({key for each in rows for key in each}))
    writer.writeheader()
    writer.writerows(rows)
    camel = lines(*rows).replace("start_time", "startTime").replace("trace_id", "traceId")
    calls = read({"jsonl": lines(*rows), "json": json.dumps(rows), "csv": table.getvalue(), "camel case": camel}[form])
    assert verdicts(calls) == ["valid", "valid", "valid_fenced", "valid", "server_error", "without_content"]
    assert (calls[0].id, calls[0].started, calls[0].sampling, read.bad) == ("t-o0", TIME, {"temperature": 0.2}, [])


def test_a_garbled_type_is_named_and_not_skipped(read):
    assert read(lines({"id": "o", "type": "GENERATION.", "start_time": TIME})) == []
    assert read.bad[0].startswith('f0 line 1: "type" is "generation."')


def test_helicones_exports(read):
    row = {"request_created_at": TIME, "request_body": REQUEST, "response_body": completion(), "response_status": 200}
    lost = row | {"response_body": None, "response_status": 429}
    assert verdicts(read(lines(row, lost, {"request_created_at": TIME}))) == [
        "valid",
        "rate_limited",
        "without_content",
    ]


def test_batch_files_are_joined_in_any_order(read):
    asked = lines(*({"custom_id": id, "body": {"messages": [{"role": "user", "content": id}]}} for id in "abcd"))
    answered = lines(*({"custom_id": id, "response": {"status_code": 200, "body": completion()}} for id in "ba"))
    failed = lines(
        {"custom_id": "c", "response": {"status_code": 500, "body": {"error": {"message": "Sorry."}}}},
        {"custom_id": "d", "response": None, "error": {"code": "batch_expired", "message": "Too late."}},
    )
    ids = set()
    for files in permutations([asked, answered, failed]):
        calls = read(*files)
        found = {call.messages[0].content: verdict(call) for call in calls}
        assert found == {"a": "valid", "b": "valid", "c": "server_error", "d": "timeout"}
        assert {call.started for call in calls} == {TIME}
        ids |= {call.id for call in calls}
    assert len(ids) == 4
    assert [call.messages for call in read(answered)] == [None, None]
    assert (read(asked), read.bad) == ([], ["a batch's input file holds no replies; name its output file too"])
