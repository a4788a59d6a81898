"""How the streams of gateways and local servers are put together. The cases are model-labelled."""

import json
import math

import pytest

from repairwatch.adapters.http import stream as streams
from tests import protocols
from tests.adapters.reading import GOOD, changed, chunk, each_protocol, each_way, fed, read, verdict
from tests.protocols import IMITATIONS, Said, framed
from tests.provider import Raw

THIRDS = [GOOD[:20], GOOD[20:50], GOOD[50:]]


@pytest.fixture
def in_pieces(monkeypatch):
    """A protocol's events for text, or a call, that comes in the given pieces. No closing event repeats it."""

    def events(protocol, parts, tool=None, ending="stop"):
        monkeypatch.setattr(protocols, "pieces", lambda text: parts if text else [])
        said = Said(calls=[(tool, "{}")], ending=ending) if tool else Said("text", ending=ending)
        found = changed(IMITATIONS[protocol](said, True), {"output"}, lambda _: [])
        if tool and protocol == "responses":
            item = {"type": "function_call", "name": tool, "arguments": ""}
            found.insert(1, {"type": "response.output_item.added", "output_index": 0, "item": item})
        return found

    return events


def call(arguments, name=None, **place):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **place}])


def candidate(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, **more}]}


@each_protocol
@pytest.mark.parametrize("notice", [{"detail": "It died."}, {"code": 500, "msg": "It died."}, {"message": "It died."}])
def test_an_unmarked_error_is_an_outage_unless_the_reply_goes_on(in_pieces, protocol, notice):
    events = in_pieces(protocol, THIRDS)
    last = next(n for n, event in enumerate(events) if json.dumps(THIRDS[2]) in json.dumps(event))
    for lost in ([notice], [*events[:last], notice], [*events[:last], notice, *events[last + 1 :]]):
        found = read(protocol, lost)
        assert found.cause in ("server_error", "bad_envelope")
        assert "It died." in found.detail
    for at in range(1, len(events) + 1):
        assert read(protocol, [*events[:at], notice, *events[at:]]).text == GOOD


@pytest.mark.parametrize(
    "frame",
    [b"event: error\ndata: It died.\n\n", b'event: error\ndata: {"why": "It died."}\n\n', b"data: It died.\n\n"],
)
def test_an_error_in_plain_words_keeps_its_message(frame):
    found = read("openai", [chunk(content="{"), frame, b"data: [DONE]\n\n"])
    assert (found.cause, "It died." in found.detail) == ("server_error", True)


@pytest.mark.parametrize("ping", [b"data: ping\n\n", {"type": "ping", "message": "Still here"}, b": busy\n\n"])
def test_a_keep_alive_is_no_error(ping):
    assert verdict(read("openai", [chunk(content="Well"), ping, chunk("stop")])) == "no_json"


@pytest.mark.parametrize(
    ("protocol", "piece"),
    [
        ("openai", lambda text, stops: chunk("stop" if stops else None, content=text)),
        ("gemini", lambda text, stops: candidate({"text": text}, finishReason="STOP" if stops else None)),
    ],
)
def test_a_stop_reason_starts_the_short_wait_only_after_a_whole_answer(protocol, piece):
    events = [piece(THIRDS[0], True), piece(THIRDS[1], False), piece(THIRDS[2], True)]
    waits = [fed(protocol, events[:n])[0].patience for n in (1, 2, 3)]
    assert waits == [streams.AFTER_DOUBTFUL_STOP, math.inf, streams.AFTER_STOP]
    assert [verdict(read(protocol, events[:n])) for n in (2, 3)] == ["connection", "valid"]


ROUNDABOUT = {
    "cumulative": [GOOD[:20], GOOD[:50], GOOD],
    "cumulative in two": [GOOD[:20], GOOD],
    "cumulative by letters": [GOOD[:n] for n in range(1, len(GOOD) + 1)] + [GOOD],
    "snapshot": [*THIRDS, GOOD],
}


@each_protocol
@pytest.mark.parametrize("parts", ROUNDABOUT.values(), ids=ROUNDABOUT)
def test_text_that_is_sent_again_is_read_once(in_pieces, protocol, parts):
    assert read(protocol, in_pieces(protocol, parts)).text == GOOD


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic"])
@pytest.mark.parametrize(
    "parts",
    [*ROUNDABOUT.values(), ["{}", *THIRDS], [{}, *THIRDS], [*THIRDS, "{}"], [GOOD, GOOD], [{}, json.loads(GOOD)]],
)
def test_arguments_are_read_without_their_placeholders_and_snapshots(in_pieces, protocol, parts):
    assert read(protocol, in_pieces(protocol, parts, "record"), "record").text == GOOD


@each_protocol
@pytest.mark.parametrize(
    "parts",
    [
        ['{"a":', '{"a":1}}'],
        ['{"a":', '{"a":', '{"a":'],
        ["[", "[", "[1]]]"],
        ["{", GOOD],
        ["ha", "haha", "hahaha"],
        ["\n", "\n\n", "\n\n\n"],
        ['{"n": 1', "1", "1", "11}"],
        ['{"a":', "{}", "}"],
        [GOOD, GOOD],
        THIRDS * 2,
    ],
)
def test_pieces_that_merely_repeat_are_all_kept(in_pieces, protocol, parts):
    assert read(protocol, in_pieces(protocol, parts)).text == "".join(parts)


@pytest.mark.parametrize("protocol", ["gemini", "ollama"])
def test_an_empty_call_that_opens_a_streamed_one_is_no_second_call(protocol):
    found = read(protocol, IMITATIONS[protocol](Said(calls=[("record", "{}"), ("record", GOOD)]), True), "record")
    assert (found.text, found.tools_called) == (GOOD, ("record",))


def test_a_closing_message_stands_in_only_for_what_the_deltas_lack():
    def closing(**message):
        return {"choices": [{"message": message, "finish_reason": "stop"}]}

    whole = [{"id": "c", "function": {"name": "record", "arguments": GOOD}}]
    assert read("openai", [chunk(content=GOOD), closing(content=GOOD)]).text == GOOD
    assert read("openai", [chunk(reasoning="Hm."), closing(content=GOOD)]).text == GOOD
    assert read("openai", [call(GOOD, "record", index=0), closing(tool_calls=whole)], "record").text == GOOD


@pytest.mark.parametrize(
    "places",
    [
        [{"index": 0, "id": "a"}, {}, {}],
        [{"id": "a"}, {"index": 0}, {"index": 0}],
        [{"index": 1, "id": "a"}, {"id": "a"}, {"index": None}],
        [{"index": 0}, {"index": 1}, {"index": 2}],
        [{"index": 0, "id": "a"}, {"index": "0", "id": "b"}, {"index": 0, "id": ""}],
    ],
)
@pytest.mark.parametrize("later_name", [None, "record"])
def test_the_pieces_of_one_call_are_joined_however_they_are_numbered(places, later_name):
    events = [
        call(*piece, **place) for *piece, place in zip(THIRDS, ["record", *[later_name] * 2], places, strict=True)
    ]
    found = read("openai", [*events, chunk("tool_calls")], "record")
    assert (found.text, found.tools_called) == (GOOD, ("record",))


def test_interleaved_calls_are_kept_apart_and_a_piece_that_fits_neither_is_an_outage():
    begun = [call('{"a"', "record", index=0), call('{"b"', "record", index=1)]
    ends = [call(": 1}", index=0), call(": 2}", index=1), chunk("tool_calls")]
    assert read("openai", begun + ends, "record").text == '{"a": 1}\n{"b": 2}'
    assert verdict(read("openai", [*begun, call(": 1}"), *ends[1:]], "record")) == "bad_envelope"
    assert verdict(read("openai", ends, "record")) == "bad_envelope"


@each_protocol
@each_way
def test_a_call_that_the_cap_cut_is_truncated_though_the_server_closed_it(protocol, stream):
    is_text = protocol in ("openai", "responses") or (protocol == "anthropic" and stream)
    cut = '{"ticket_id": "T-0"' + ("" if is_text else "}")
    for calls in ([("record", cut)], [("record", GOOD), ("record", GOOD), ("record", cut)]):
        found = read(protocol, IMITATIONS[protocol](Said(calls=calls, ending="cut"), stream), "record")
        assert (verdict(found), found.tools_called) == ("truncated", ("record",))


def test_a_turn_that_is_split_over_choices_is_one_reply():
    made = {"functionCall": {"name": "record", "args": json.loads(GOOD)}}
    second = call(GOOD, "record")
    second["choices"][0] |= {"index": 1, "finish_reason": "tool_calls"}
    both = {
        "candidates": candidate({"text": "Now."})["candidates"] + candidate(made, finishReason="STOP")["candidates"]
    }
    for found in (read("openai", [chunk(content="Now."), second], "record"), read("gemini", both, "record")):
        assert (found.text, found.remark) == (GOOD, "Now.")
    assert read("openai", [chunk(reasoning="Hm."), chunk("stop", 1, content=GOOD)]).text == GOOD


def test_a_second_choice_does_not_mend_or_spoil_the_first():
    for first, second in (("Well.", GOOD), (GOOD, "{}")):
        events = [candidate({"text": text}, index=n, finishReason="STOP") for n, text in enumerate((first, second))]
        assert read("gemini", events).text == first
        assert read("openai", [chunk("stop", 0, content=first), chunk("stop", 1, content=second)]).text == first


@pytest.mark.parametrize("tool", [None, "record"])
def test_closing_events_that_are_hollow_leave_the_reply_to_the_deltas(in_pieces, tool):
    *events, last = in_pieces("responses", THIRDS, tool)
    item = {"type": "function_call", "name": tool, "arguments": ""} if tool else {"type": "message", "content": []}
    last["response"]["output"] = [{"type": "reasoning", "summary": [{"text": "Hm."}]}, item]
    found = read("responses", [*events, {"type": "response.output_item.done", "item": item}, last], tool)
    assert (found.text, found.reasoning) == (GOOD, "Hm.")


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic", "gemini"])
def test_a_generation_that_starts_over_is_an_outage(in_pieces, protocol):
    events = in_pieces(protocol, THIRDS)
    cut = next(n for n, event in enumerate(events) if json.dumps(THIRDS[1]) in json.dumps(event))
    again = changed(events, {"id", "responseId"}, lambda _: "another")
    assert verdict(read(protocol, events[:cut] + again)) == "bad_envelope"
    assert read(protocol, events[:1] * (protocol != "gemini") + again).text == GOOD
    if protocol != "gemini":  # these have an opening event, which tells even under the same id
        assert verdict(read(protocol, events[:cut] + events)) == "bad_envelope"


def test_a_call_that_starts_over_is_an_outage():
    events = [call(THIRDS[0], "record", index=0, id="a"), call(GOOD, "record", index=0, id="b"), chunk("tool_calls")]
    assert verdict(read("openai", events, "record")) == "bad_envelope"


def test_an_id_that_changes_with_each_chunk_is_no_restart():
    events = [chunk(None, 0, str(n), content=text, role="assistant") for n, text in enumerate(THIRDS * 2)]
    assert read("openai", [*events, chunk("stop")]).text == GOOD * 2


def partial_call(*partials, reason="STOP", is_closed=True):
    pieces = [{"name": "record"}, *({"partialArgs": [partial]} for partial in partials)]
    parts = [{"functionCall": piece | {"willContinue": True}} for piece in pieces] + [{"functionCall": {}}] * is_closed
    return read("gemini", [*map(candidate, parts), candidate(finishReason=reason)], "record")


def test_partial_arguments_are_put_together_or_are_an_outage():
    first = {"jsonPath": "$.a[0]['b c']", "stringValue": "x", "willContinue": True}
    others = [{"jsonPath": "$.a[1].n", "numberValue": 0}, {"jsonPath": "$.z", "nullValue": None}]
    found = partial_call(first, first, *others, {"jsonPath": "$.f", "boolValue": False})
    assert json.loads(found.text) == {"a": [{"b c": "xx"}, {"n": 0}], "z": None, "f": False}
    for path in ("$.a[999999]", "$[0]", "$.a[0]['b c'].d", "a", "$" + ".a" * 500):
        assert verdict(partial_call(first, first | {"jsonPath": path})) == "bad_envelope"
    assert verdict(partial_call(first, is_closed=False)) == "bad_envelope"
    assert verdict(partial_call(first, is_closed=False, reason="MAX_TOKENS")) == "truncated"


@each_protocol
def test_the_cap_counts_a_streams_content_and_not_its_framing(in_pieces, protocol):
    padded = [
        event | {"padding": "x" * 1000} for event in in_pieces(protocol, ['{"a": "', *["so "] * 2500], ending="cut")
    ]
    assert verdict(read(protocol, padded)) == "truncated"
    assert "larger than 2 MB" in read(protocol, in_pieces(protocol, ["é" * 100_000] * 11)).detail


@pytest.mark.parametrize("line", [b"x" * 1000, b"data: [" + b"1," * 500 + b"\n", b"x" * 1000 + b"\n"])
def test_a_line_or_an_event_that_never_ends_is_refused(line):
    stream, _ = fed("openai", [chunk(content="{"), line * 2200])
    assert (stream.is_oversized, stream.patience) == (True, streams.AFTER_END)


def test_a_long_stream_with_no_blank_lines_is_a_reply_over_a_real_socket(project, provider):
    events = [chunk(content=" ") | {"padding": "x" * 1000}] * 2500 + [chunk("stop", content=GOOD)]
    provider.answer = lambda _: Raw(200, iter(frame[:-1] for frame in framed("openai", events)))
    project.setup(1, stream=True)("run")
    assert project.exported()[0]["outcome"] == "valid"
