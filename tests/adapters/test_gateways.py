"""What gateways and local servers send. The cases are model-labelled, and shaped after public reports."""

import json
from pathlib import Path

import pytest

from repairwatch.adapters.http.wire import Response
from repairwatch.adapters.protocols.registry import PROTOCOLS
from repairwatch.core.reply.finish_reasons import FinishKind, finish_kind
from tests.adapters.reading import GOOD, changed, chunk, each_protocol, each_way, read, verdict
from tests.protocols import IMITATIONS, Said, answer
from tests.provider import Raw, completion

CASES = [json.loads(line) for line in Path(__file__).with_name("wire.jsonl").read_text("utf-8").splitlines()]
COUNTS = {"usage", "usageMetadata", "prompt_eval_count", "eval_count"}
REASONS = {"finish_reason", "done_reason", "stop_reason", "finishReason", "status"}


def uncounted(body):
    return changed(body, COUNTS, lambda _: None)


def zeroed(body):
    return changed(body, COUNTS, lambda counts: dict.fromkeys(counts, 0) if isinstance(counts, dict) else 0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_what_a_gateway_sends_is_blamed_on_the_right_party(project, provider, case):
    def paused(body, at, seconds):
        yield body[:at]
        provider.closing.wait(seconds)
        yield body[at:]

    def respond(_):
        body = case["body"].encode()
        return Raw(case["status"], paused(body, **case["pause"]) if "pause" in case else body, case["headers"])

    provider.answer = respond
    project.setup(1, adapter=case["adapter"], **case["target"])("run")
    first = project.exported()[0]["attempts"][0]
    outcome = first["verdict"] if first["verdict"] in ("valid", "unavailable") else "failed"
    assert (outcome, next(iter(first["causes"]), None)) == (case["expect"]["outcome"], case["expect"]["cause"])
    assert (first["wrappers"], len(provider.calls)) == ([], 3 if outcome == "failed" else 1)


@each_protocol
@each_way
def test_an_empty_reply_is_an_outage_only_if_nothing_shows_that_a_model_ran(protocol, stream):
    def verdicts(said):
        body = IMITATIONS[protocol](said, stream)
        return [verdict(read(protocol, each)) for each in (body, uncounted(body), zeroed(body))]

    assert verdicts(Said()) == ["empty", "server_error", "server_error"]
    assert verdicts(Said(ending="cut")) == ["truncated"] * 3
    assert verdicts(Said(ending="refused")) == ["no_json"] * 3
    assert verdicts(Said(reasoning="Hm.")) == ["empty"] * 3
    assert verdicts(Said(GOOD)) == ["valid"] * 3


def test_a_model_that_read_the_prompt_and_stopped_at_once_gave_an_empty_reply():
    assert verdict(read("openai", completion("", usage=(90, 0)).body)) == "empty"
    assert verdict(read("openai", completion("", None, usage=(90, 0)).body)) == "server_error"


@each_protocol
@each_way
@pytest.mark.parametrize(
    "reason",
    [
        "serverError",
        "SERVER-ERROR",
        "FINISH_REASON_ERROR",
        "error: upstream",
        "request_aborted",
        "Timed out",
        "failure",
    ],
)
def test_a_finish_reason_that_tells_of_a_fault_is_an_outage_in_any_spelling(protocol, stream, reason):
    body = changed(IMITATIONS[protocol](Said(GOOD[:30]), stream), REASONS, lambda _: reason)
    assert verdict(read(protocol, body)) == "server_error"


def test_a_finish_reason_that_tells_of_the_models_error_is_no_outage():
    reasons = ["ERROR_TOXIC", "ERROR_LIMIT", "contentFilterError", "tool_use_failed", "json_parse_error", "no_error"]
    endings = [
        FinishKind.FILTERED,
        FinishKind.UNFINISHED,
        FinishKind.FILTERED,
        FinishKind.MALFORMED,
        FinishKind.MALFORMED,
        None,
    ]
    assert list(map(finish_kind, reasons)) == endings


@pytest.mark.parametrize(("reason", "cause"), [("error", "server_error"), ("length", "truncated")])
def test_a_closing_stop_does_not_hide_the_real_finish_reason(reason, cause):
    assert verdict(read("openai", [chunk(content="Well"), chunk(reason), chunk("stop")])) == cause


@each_protocol
@each_way
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("You have hit your plan's usage limit.", "quota_exhausted"),
        ("[Proxy Error] The upstream answered 503.", "server_error"),
        ('[Gateway error] 502 {"error": {"message": "down"}}', "server_error"),
        (GOOD[:30] + "\n\n[Proxy Error] The connection was reset.", "server_error"),
        ('API Error: 529 {"error": {"type": "overloaded_error"}}', "server_error"),
        ("Error: upstream request timed out", "server_error"),
        ("Service unavailable. Try again later.", "server_error"),
        ("Rate limit exceeded.", "rate_limited"),
        ("Error 401: invalid API key", "auth"),
    ],
)
def test_a_gateways_notice_is_an_outage_unless_a_model_wrote_it(protocol, stream, text, cause):
    body = IMITATIONS[protocol](Said(text), stream)
    assert [verdict(read(protocol, each)) for each in (uncounted(body), zeroed(body))] == [cause] * 2
    assert read(protocol, body).text == text


@pytest.mark.parametrize(
    "text",
    [
        "I cannot help with that.",
        "Error: no id was given.",
        "The customer sees 503 service unavailable.",
        '{"error": "cannot classify"}',
        '{"summary": "[Proxy Error] upstream is down"}',
        f"API error: {GOOD}",
    ],
)
def test_a_models_words_are_a_reply_on_a_server_that_counts_no_tokens(text):
    assert [read("openai", way(completion(text).body)).text for way in (uncounted, zeroed)] == [text] * 2


def test_prose_that_only_mentions_an_outage_is_a_reply_unless_zero_tokens_were_counted():
    body = completion("Checkout fails with a bad gateway.").body
    assert [verdict(read("openai", way(body))) for way in (uncounted, zeroed)] == ["no_json", "server_error"]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("The model ID is not valid.", "model_not_found"),
        ("Could not resolve the foundation model from the provided model identifier.", "model_not_found"),
        ("The requested model 'small-1' is not supported.", "model_not_found"),
        ("The model `small` has been deprecated.", "model_not_found"),
        ("This model version has reached the end of its life.", "model_not_found"),
        ("Model Not Exist", "model_not_found"),
        ("Unsupported model: small", "model_not_found"),
        ("The value of max_tokens for this model is invalid.", "bad_request"),
        ("Using json_schema with model small-1 is not supported.", "bad_request"),
        ("The model parameter top_k is not supported.", "bad_request"),
    ],
)
def test_an_unknown_model_is_told_from_a_setting_that_the_model_refuses(message, cause):
    response = Response(400, {}, json.dumps({"message": message}).encode())
    assert {protocol.read(response, 0, None).cause for protocol in PROTOCOLS.values()} == {cause}


@pytest.mark.parametrize("protocol", ["openai", "responses", "gemini"])
@each_way
@pytest.mark.parametrize(("total", "written"), [(520, 420), (120, 20), (7, 20)])
def test_tokens_that_only_the_total_counts_are_output(protocol, stream, total, written):
    totals = {"totalTokenCount" if protocol == "gemini" else "total_tokens": total}
    found = read(protocol, changed(IMITATIONS[protocol](Said(GOOD), stream), COUNTS, lambda usage: usage | totals))
    assert (found.input_tokens, found.output_tokens) == (100, written)


@each_protocol
@each_way
def test_the_id_in_the_body_is_kept(protocol, stream):
    found = read(protocol, IMITATIONS[protocol](Said(GOOD), stream))
    assert found.response_id == (None if protocol == "ollama" else "body-id")


def test_gemini_gets_the_results_of_parallel_calls_in_one_turn(project, provider):
    calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    messages = [{"role": "user", "content": "An example."}, {"role": "assistant", "tool_calls": calls}]
    messages += [{"role": "tool", "tool_call_id": name, "content": "ok"} for name in "ab"]
    messages += [{"role": "user", "content": "Ticket {id}: {text}"}]
    (project.folder / "messages.json").write_text(json.dumps(messages))
    provider.answer = lambda sent: answer("gemini", sent, Said(GOOD))
    project.setup(1, {"suite": {"messages": "messages.json"}}, adapter="gemini")("run")
    _, _, results, _ = provider.calls[0].json["contents"]
    assert [part["functionResponse"]["name"] for part in results["parts"]] == ["a", "b"]
