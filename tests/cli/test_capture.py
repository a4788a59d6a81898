"""`init --from-request`, and the worked example."""

import json
import re
import shlex
import shutil

import pytest

from repairwatch.adapters.protocols.registry import PROTOCOLS
from tests.adapters.test_protocols import GOOD, MESSAGES, saying
from tests.protocols import Said, answer, last_turn
from tests.stack.services import ROOT


def init(project, body, *arguments):
    (project.folder / "request.json").write_text(json.dumps(body))
    return project("init", "--from-request", "request.json", *arguments)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("form", ["json_schema", "tool"])
def test_a_captured_request_is_sent_again_as_it_was(project, provider, protocol, form):
    turns = [{"role": "system", "content": 'Keep {{name}} and {"a": {"b": 1}}.'}, *MESSAGES[1:]]
    (project.folder / "messages.json").write_text(json.dumps(turns))
    keys = {"adapter": protocol, "response_format": form, "strict": True, "tool_name": "record", "temperature": 0.2}
    project.setup(1, {"suite": {"messages": "messages.json"}}, **keys, extra_body={"labels": {"team": "x"}})
    provider.answer = lambda call: answer(protocol, call, saying(form, GOOD))
    project("run")

    project.folder /= "new"
    project.folder.mkdir()
    assert init(project, provider.calls[0].json, "--base-url", f"{provider.url}/v1", "--model", "small").code == 0
    assert project("run", "--json").target["valid"] == 1
    captured, again = provider.calls
    assert 'Keep {name} and {\\"a' in captured.body.decode()
    assert (again.path, again.json) == (captured.path, captured.json)


def test_what_production_leaves_to_the_provider_is_left_out_and_no_key_is_written(project, provider):
    body = {"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": "Ticket T-1: x"}]}]}
    done = init(project, body | {"api_key": "sk-0123456789", "stop": None}, "--base-url", provider.url)
    assert "holds no schema" in done.out
    assert "sk-01" not in project.config.read_text()
    project("run")
    assert provider.calls[0].json.keys() == {"model", "messages", "stream"}


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ([], "not a request body"),
        ({"messages": 3}, "must be a list"),
        ({"messages": [{"role": "system", "content": "x"}]}, 'no message has the role "user"'),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "message 1: only text"),
        ({"contents": [{"parts": [{"inline_data": {}}]}]}, "inlineData"),
        ({"input": "x", "tools": [{"name": n, "parameters": {}} for n in "ab"]}, "has 2 tools and forces none"),
        (
            {
                "input": "x",
                "tools": [{"name": "a", "parameters": {}}],
                "tool_choice": {"type": "function", "name": "b"},
            },
            'forces the tool "b", but has no tool of that name',
        ),
        ({"input": "x", "temperature": "hot"}, "temperature"),
    ],
)
def test_a_request_that_cannot_be_used_is_refused_and_nothing_is_written(project, body, problem):
    done = init(project, body)
    assert (done.code, [path.name for path in project.folder.iterdir()]) == (2, ["request.json"])
    assert "request.json: " in done.err
    assert problem in " ".join(done.err.split())


def test_no_file_is_replaced_unasked(project):
    (project.folder / "schema.json").write_text("mine")
    assert init(project, {"input": "x", "model": "m"}).code == 2
    assert (project.folder / "schema.json").read_text() == "mine"
    assert not project.config.exists()


def test_a_paid_preset_is_never_turned_on_by_its_key(project, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GROQ_API_KEY"):
        monkeypatch.setenv(name, "sk-0123456789")
    assert project("init", "--json").json["targets"] == ["groq"]
    assert project("init", "--force", "--preset", "anthropic", "--json").json["targets"] == ["anthropic"]


def test_the_worked_example_goes_from_a_captured_request_to_a_first_verdict(project, provider):
    page = (ROOT / "docs" / "guides" / "production.md").read_text()
    capture, use = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[:2]
    suite = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    shutil.copytree(ROOT / "docs" / "invoices", project.folder, dirs_exist_ok=True)

    def extract(call):
        number, buyer, net, tax, total = re.search(
            r"(\S+) for (.*)\. Net (\S+), VAT (\S+), due (\S+) ", last_turn(call)
        ).groups()
        is_careless = number == "A-103" and "rejected" not in last_turn(call)
        bill = {"number": number, "buyer": {"name": buyer.upper()}, "net": float(net), "tax": float(tax)}
        bill |= {"total": float(net if is_careless else total), "note": "Thanks."}
        return answer("openai", call, Said(calls=[("record_bill", json.dumps(bill))]))

    def commands(block):
        lines = block.replace("http://127.0.0.1:8080", provider.url).splitlines()
        return [project.process(*shlex.split(line, comments=True)[1:]) for line in lines]

    provider.answer = extract
    assert [done.code for done in commands(capture)] == [0]
    project.config.write_text(suite + "[[targets]]" + project.config.read_text().partition("[[targets]]")[2])
    check, run, show = commands(use)
    assert (check.code, run.code, "Warning" in check.out) == (0, 0, False)
    assert "total is not net plus tax" in show.out
    assert [turn["role"] for turn in provider.calls[0].json["messages"]] == [
        "system",
        *["user", "assistant"] * 2,
        "user",
    ]
    results = project.exported()
    assert [result["outcome"] for result in results] == ["valid"] * 4
    assert all(result["fields_right"] == {"number": True, "total": True, "buyer.name": True} for result in results)
    assert project("status", "--json").target["drift"]["exhaustion"] == "learning"
