"""A config from `init --from-request` sends what was captured, or `init` says where it does not."""

import json
import re
from pathlib import Path

import pytest

from repairwatch.adapters.json_values import dig
from tests.protocols import Said, answer

CASES = [json.loads(line) for line in Path(__file__).with_name("captures.jsonl").read_text().splitlines()]
REFUSED = ("cloud-claude-a", "converse-a")
ROUTES = {"completions": "openai", "responses": "responses", "messages": "anthropic", "chat": "ollama"}

SCHEMA = {
    "type": "object",
    "properties": {"parcel": {"type": "string"}, "password": {"enum": ["${HOME}", None], "default": None}},
    "required": ["parcel"],
}
PLAIN = {"type": "object", "properties": {"parcel": {"type": "string"}}, "required": ["parcel"]}
CAPITALS = {"type": "OBJECT", "properties": {"parcel": {"type": "STRING"}}, "required": ["parcel"]}
TURNS = [{"role": "user", "content": "Parcel P-17 is late."}]
CHAT = {"model": "m", "stream": False, "messages": TURNS}
RESPONSES = {"model": "m", "stream": False, "store": False, "input": TURNS}
CLAUDE = CHAT | {"max_tokens": 2000}
OLLAMA = CHAT | {"truncate": False, "shift": False}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Parcel P-17 is late."}]}]}
FUNCTION = {"type": "function", "function": {"name": "f", "parameters": SCHEMA}}
OTHER = {"type": "function", "function": {"name": "g", "parameters": {"type": "object"}}}
CLAUDE_TOOL = {"name": "f", "input_schema": SCHEMA}
JSON_SCHEMA = {"type": "json_schema", "json_schema": {"name": "f", "schema": SCHEMA}}
CHAT_PATH, GEMINI_PATH = "/v1/chat/completions", "/v1beta/models/gem:generateContent"


def init(project, given, url="/v1", *arguments, file="request.json"):
    (project.folder / file).write_text(given if isinstance(given, str) else json.dumps(given))
    return project("init", "--from-request", file, "--base-url", project.url + url, *arguments)


def run(project, provider):
    """Every reply is `{}`. Returns the first call, and the outcome of the first ticket."""

    def empty(call):
        return answer(ROUTES.get(call.path.partition("?")[0].rpartition("/")[2], "gemini"), call, Said("{}"))

    provider.answer = empty
    project("run")
    return provider.calls[0], project.exported()[0]["outcome"]


def required(project):
    return json.loads((project.folder / "schema.json").read_text()).get("required")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_reported_capture_is_sent_as_production_sends_it_or_refused_by_name(project, provider, case):
    expect, done = case["expect"], init(project, case["text"], case["url"], file=case["file"])
    if case["id"] in REFUSED:
        assert (done.code, project.config.exists()) == (2, False)
        assert re.search(expect["or_says"], done.err)
        return
    call, outcome = run(project, provider)
    assert (call.path, outcome) == (expect.get("path", call.path), "validation_budget_exhausted")
    assert required(project) == expect.get("required", required(project))
    for pointer, value in expect.get("sent", {}).items():
        assert dig(call.json, *pointer.split("/")[1:]) == value
    for pointer, value in expect.get("unlike", {}).items():
        assert dig(call.json, *pointer.split("/")[1:]) != value


def gemini(**config):
    return GEMINI | {"generationConfig": config}


FAITHFUL = {
    "structured_outputs": (CHAT_PATH, CHAT | {"structured_outputs": {"json": SCHEMA}}),
    "schema_as_text": (CHAT_PATH, CHAT | {"guided_json": json.dumps(PLAIN), "stop_token_ids": [2]}),
    "nvext": (CHAT_PATH, CHAT | {"nvext": {"guided_json": SCHEMA}}),
    "llama_cpp": (CHAT_PATH, CHAT | {"json_schema": SCHEMA, "response_format": {"type": "json_object"}}),
    "tgi": (CHAT_PATH, CHAT | {"response_format": {"type": "json", "value": SCHEMA}}),
    "flat_json_schema": (CHAT_PATH, CHAT | {"response_format": {"type": "json_schema", "schema": SCHEMA}}),
    "described_format": (
        CHAT_PATH,
        CHAT | {"response_format": JSON_SCHEMA | {"json_schema": {"name": "f", "description": "A", "schema": SCHEMA}}},
    ),
    "required_tool": (CHAT_PATH, CHAT | {"tools": [FUNCTION], "tool_choice": "required", "keep_alive": "5m"}),
    "unforced_tool": (CHAT_PATH, CHAT | {"tools": [FUNCTION], "parallel_tool_calls": False}),
    "two_tools": (
        CHAT_PATH,
        CHAT | {"tools": [OTHER, FUNCTION], "tool_choice": {"type": "function", "function": {"name": "f"}}},
    ),
    "claude_by_a_gateway": (CHAT_PATH, CLAUDE | {"model": "claude-x", "system": "", "response_format": JSON_SCHEMA}),
    "responses_search": (
        "/v1/responses",
        RESPONSES
        | {
            "tools": [{"type": "web_search"}],
            "text": {"format": {"type": "json_schema", "name": "f", "schema": SCHEMA}},
        },
    ),
    "responses_object": ("/v1/responses", RESPONSES | {"text": {"format": {"type": "json_object", "schema": SCHEMA}}}),
    "claude_any": (
        "/v1/messages",
        CLAUDE | {"tools": [CLAUDE_TOOL | {"cache_control": {"type": "ephemeral"}}], "tool_choice": {"type": "any"}},
    ),
    "claude_search": (
        "/v1/messages",
        CLAUDE
        | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
        | {"output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}},
    ),
    "gemini_parameters": (
        GEMINI_PATH,
        GEMINI
        | {"tools": [{"functionDeclarations": [{"name": "f", "parameters": CAPITALS}]}]}
        | {"toolConfig": {"functionCallingConfig": {"mode": "VALIDATED"}}},
    ),
    "gemini_streamed": (
        "/v1beta/models/gem:streamGenerateContent?alt=sse",
        gemini(responseJsonSchema=SCHEMA, thinkingConfig={"thinkingBudget": 0}),
    ),
    "ollama": ("/api/chat", OLLAMA | {"format": SCHEMA, "max_tokens": 9, "options": {"num_predict": -1}}),
}


@pytest.mark.parametrize(("path", "body"), FAITHFUL.values(), ids=FAITHFUL)
def test_a_request_goes_out_as_it_came_and_its_schema_judges(project, provider, path, body):
    done = init(project, body, path if "contents" in body else "/v1", "--json")
    call, outcome = run(project, provider)
    assert (call.path, call.json, done.json["differences"]) == (path, body, [])
    assert (required(project), outcome) == (["parcel"], "validation_budget_exhausted")


def test_an_edit_to_the_schema_reaches_the_servers_own_field(project, provider):
    init(project, CHAT | {"guided_json": SCHEMA})
    (project.folder / "schema.json").write_text(json.dumps(PLAIN))
    assert run(project, provider)[0].json["guided_json"] == PLAIN


CACHED = [{"type": "text", "text": "File it. " * 50, "cache_control": {"type": "ephemeral"}}]
CHANGED = {
    "cache_control": (CLAUDE | {"system": CACHED}, {"$.system": "cache_control"}),
    "instructions": (RESPONSES | {"instructions": "File it."}, {"$.instructions": "we send nothing", "$.input[0]": ""}),
    "a_customers_conversation": (
        RESPONSES | {"store": True, "conversation": "conv_1"},
        {"$.store": "we send false", "$.conversation": "we send nothing"},
    ),
    "mcp": (RESPONSES | {"tools": [{"type": "mcp", "server_label": "crm"}]}, {"$.tools": "we send nothing"}),
    "an_agents_tools": (
        CHAT | {"response_format": JSON_SCHEMA, "tools": [OTHER], "parallel_tool_calls": True},
        {"$.tools": "we send nothing", "$.parallel_tool_calls": "we send nothing"},
    ),
    "null_and_variable": (
        CHAT | {"metadata": {"a": None, "b": "${HOME}", "c": "x"}},
        {"$.metadata.a": "sends null", "$.metadata.b": "we send nothing"},
    ),
    "lone_surrogate": (CHAT | {"user": "a\ud800"}, {"$.user": "a?"}),
    "added": (CHAT | {"stream": True}, {"$.stream_options": "production sends nothing"}),
    "old_functions": (
        CHAT | {"functions": [FUNCTION["function"]], "function_call": {"name": "f"}},
        dict.fromkeys(("$.functions", "$.function_call", "$.tools", "$.tool_choice"), "nothing"),
    ),
}


@pytest.mark.parametrize(("body", "expected"), CHANGED.values(), ids=CHANGED)
def test_every_difference_is_printed(project, body, expected):
    found = dict(line.split(": ", 1) for line in init(project, body, "/v1", "--json").json["differences"])
    assert found.keys() == expected.keys()
    printed = init(project, body, "/v1", "--force").out
    for place, words in expected.items():
        assert words in found[place]
        assert f"{place}: {found[place]}" in printed


def test_no_key_of_the_capture_is_written_or_printed(project):
    key = "sk-0123456789"
    body = GEMINI | {"vault": {"servers": [{"authorization_token": key}]}}
    done = init(project, body, f"{GEMINI_PATH}?key={key}")
    assert (done.code, key in done.out + project.config.read_text()) == (0, False)


def test_a_whole_address_settles_the_protocol_and_names_the_model(project, provider):
    path = "/openai/deployments/blue/chat/completions?api-version=1"
    init(project, {"messages": TURNS, "format": SCHEMA}, path)
    call, _ = run(project, provider)
    assert (call.path, call.json["model"]) == (path, "blue")


@pytest.mark.parametrize(
    ("given", "url", "name"),
    [
        (CLAUDE | {"anthropic_version": "bedrock-2023-05-31"}, "/v1", "Claude on Bedrock"),
        ({"recordId": "1", "modelInput": CLAUDE | {"anthropic_version": "bedrock-2023-05-31"}}, "", "Bedrock"),
        (CLAUDE, "/v1/projects/p/locations/l/publishers/anthropic/models/c:streamRawPredict", "Vertex"),
        ({"messages": [{"role": "user", "content": [{"text": "x"}]}]}, "", "Converse"),
        (CHAT, "/model/m/invoke", "Bedrock"),
        (CHAT, "/v2/chat", "Cohere"),
        ({"model": "m", "prompt": "x"}, "", "/api/generate"),
        ({"url": "/v1/embeddings", "body": {"model": "m", "input": "x"}}, "/v1", "embeddings"),
        (CHAT, "/v1/responses", 'has no "input"'),
        ("curl $URL \\\n  -H 'Authorization: Bearer sk-0123456789' \\\n  -d '{}'", "", "JSON after -d"),
        ("#!/bin/sh\n$ curl --json @body.json $URL", "", "JSON after -d"),
        ("POST /v1/messages HTTP/1.1\nx-api-key: sk-0123456789\n\n{}", "", "after the empty line"),
        (json.dumps(CHAT) + "\n{broken", "", "line 2"),
        ("", "", "not a request body"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name(project, given, url, name):
    done = init(project, given, url)
    assert (done.code, name in " ".join(done.err.split()), "sk-01" in done.err) == (2, True, False)
    assert not project.config.exists()


def chat(text, model="m"):
    return CLAUDE | {"model": model, "messages": [{"role": "user", "content": text}]}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


BODIES = [chat("one"), chat("other", model="big"), chat("two")]
CONTENTS = [{"model": body["model"], "contents": body["messages"][0]["content"]} for body in BODIES]
BATCHES = {
    "openai": lines({"custom_id": "r", "url": CHAT_PATH, "body": body} for body in BODIES),
    "anthropic": {"requests": [{"custom_id": "r", "params": body} for body in BODIES]},
    "gemini": lines({"key": "r", "request": body} for body in CONTENTS),
    "a_proxys_log": [{"request": {"body": json.dumps(body)}} for body in BODIES],
}


@pytest.mark.parametrize("batch", BATCHES.values(), ids=BATCHES)
def test_the_lines_of_a_batch_that_share_a_prompt_become_tickets(project, batch):
    assert "Of 3 requests, 2 have" in init(project, batch).out
    tickets = (project.folder / "tickets.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in tickets] == ["one", "two"]
    assert project("check").code == 0
