import json
import random
import tomllib
from datetime import UTC, datetime

import pytest
import yaml

from repairwatch.config.load import load_config
from repairwatch.service.starter.traffic.config_text import edited
from repairwatch.service.starter.traffic.masking import masked
from repairwatch.suite.load import load_suite
from tests.provider import completion, record
from tests.stack.services import ROOT

SYSTEM = "You triage support tickets. Reply with JSON."
WORDS = "the printer is slow and I cannot log in to my account since we paid for an export of old data".split()  # noqa: SIM905
START = datetime(2026, 3, 1, tzinfo=UTC).timestamp()


def prose(number):
    chance = random.Random(number)
    return " ".join(chance.choices(WORDS, k=chance.randint(5, 60))).capitalize() + "."


def call(number, *texts, reply=None, **request):
    """The texts are a system turn, if there are two or more, and then the user's and the assistant's in turn."""
    texts = texts or (SYSTEM, f"Ticket T-{number}:\n{prose(number)}\nAnswer in JSON.")
    roles = ["system", "user", "assistant", "user"] if len(texts) > 1 else ["user"]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
    body = {"model": "small", "temperature": 0.2, "messages": messages} | request
    response = completion(reply or record(f"T-{number}"), id=f"call-{number}").body
    return {"time": START + 3600 * number, "request": body, "response": response}


def saved(project, calls, name="calls.jsonl"):
    (project.folder / name).write_text("".join(json.dumps(each) + "\n" for each in calls))
    return name


def init(project, calls, *flags):
    done = project("init", "--from-traffic", saved(project, calls), *flags)
    assert done.code == 0, done.err
    return done


def suite_of(project, at=0):
    config = load_config(project.config)
    return load_suite(config.suite_of(config.targets[at]))


def turns_of(project, at=0):
    return [turn.content for turn in suite_of(project, at).template.turns]


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def day(number):
    return datetime.fromtimestamp(START + 3600 * number, UTC)


@pytest.mark.parametrize(
    ("texts", "template"),
    [
        (lambda n: (SYSTEM, prose(n)), [SYSTEM, "{text}"]),
        (lambda n: (SYSTEM, f"Fault {n}"), [SYSTEM, "Fault {text}"]),
        (lambda n: (SYSTEM, f"{prose(n % 7)} Ref {n}. {prose(n)}"), [SYSTEM, "{text}"]),
        (lambda n: (f"Sort this as {{kind}}.\n\n{prose(n)}\n\nJSON:",), ["Sort this as {{kind}}.\n\n{text}\n\nJSON:"]),
        (
            lambda n: (f"Today is {day(n):%B %-d, %Y}. {SYSTEM}", f"Subject: {WORDS[n % 9]}\nBody: {prose(n)}"),
            [f"Today is {{today:%B %-d, %Y}}. {SYSTEM}", "Subject: {subject}\nBody: {text}"],
        ),
        (
            lambda n: (f"{SYSTEM}\nPlan: {['free', 'gold'][n % 2]}\nBe brief.", f"<ticket>{prose(n)}</ticket>"),
            [f"{SYSTEM}\nPlan: {{plan}}\nBe brief.", "<ticket>{text}</ticket>"],
        ),
        (
            lambda n: (SYSTEM, json.dumps({"id": f"T-{n}", "body": prose(n)})),
            [SYSTEM, '{"id": "{id}", "body": "{text}"}'],
        ),
        (lambda n: (f"{SYSTEM}\n\nTicket:\n{prose(n)}", "Go on."), [f"{SYSTEM}\n\nTicket:\n{{text}}", "Go on."]),
        (
            lambda n: (f"请对以下工单进行分类：\n{prose(n)}\n只返回结果",),
            ["请对以下工单进行分类：\n{text}\n只返回结果"],
        ),
    ],
)
def test_the_fixed_words_are_found_and_each_ticket_sends_what_production_sent(project, texts, template):
    init(project, [call(n, *texts(n)) for n in range(60)])
    assert (turns_of(project), len(load_config(project.config).targets)) == (template, 1)
    suite = suite_of(project)
    for number, ticket in enumerate(suite.tickets):
        assert tuple(turn.content for turn in suite.prompt(ticket, START + 3600 * number).messages) == texts(number)
    assert len(suite.tickets) == 60


@pytest.mark.parametrize("system", ["You are helpful.", prose(0) + prose(5)], ids=["short", "long"])
def test_each_prompt_gets_a_target_that_takes_its_own_calls(project, system):
    asks = ["Name the language of this message, and its script:", "List every product that this customer mentions:"]
    replies = ['{"language": "en", "script": "Latin"}', '{"products": []}']
    calls = [call(n, system, f"{asks[n % 4 == 0]}\n{prose(n)}", reply=replies[n % 4 == 0]) for n in range(80)]
    poems = [call(n, "You write poems about the sea.", prose(n), reply="Roses are red.") for n in range(80, 85)]
    done = init(project, calls + poems)
    assert [turns_of(project, at)[1] for at in (0, 1)] == [f"{ask}\n{{text}}" for ask in asks]
    assert "with 5 of the calls, is left out" in done.out
    verdict = project("ingest", "calls.jsonl", "--json").json
    assert ([each["valid"] for each in verdict["targets"]], verdict["unmatched"]) == ([60, 20], 5)


@pytest.mark.parametrize(
    "name",
    ["logfire", "openinference", "openllmetry", "otel-genai-spans", "otel-v2-events", "otel-v2-spans", "vercel-ai-6"],
)
def test_two_commands_lead_from_a_trace_file_to_a_verdict(project, name):
    file = ROOT / "tests" / "traffic" / "recordings" / f"{name}.jsonl"
    assert project("init", "--from-traffic", file).code == 0
    assert (turns_of(project), len(suite_of(project).tickets)) == ([SYSTEM, "Ticket {id}:\n{text}\nAnswer in JSON."], 8)
    target = project("ingest", file, "--json").target
    # Where no schema is reported, the inferred one has no enum, and only the truncated reply fails.
    assert (target["calls"], target["failed"], target["lost"]) == (9, 1 if "v2" in name else 3, 1)


def test_a_prompt_is_one_target_though_its_sdk_adds_the_schema_to_some_calls(project):
    file = ROOT / "tests" / "traffic" / "recordings" / "pydantic-ai.jsonl"
    assert project("init", "--from-traffic", file, "--json").json["targets"] == ["triage"]
    assert (turns_of(project)[1], suite_of(project).template.fields) == ("Ticket {id}:\n{text}\nAnswer in JSON.", [])
    assert project("ingest", file, "--json").target["calls"] == 9


def test_an_edited_prompt_is_written_in_its_newest_wording(project):
    init(project, [call(n, f"{SYSTEM} Be {'brief' if n < 40 else 'exact'}. Thanks.", prose(n)) for n in range(60)])
    assert turns_of(project) == [f"{SYSTEM} Be exact. Thanks.", "{text}"]


def test_a_reask_is_no_ticket_and_the_input_that_failed_is_tagged(project):
    calls = [call(n, SYSTEM, prose(n), reply="Sorry." if n == 7 else None) for n in range(500)]
    init(project, [*calls, call(500, SYSTEM, prose(7), "Sorry.", "That was no JSON. Try again.")])
    tickets = lines_of(project.folder / "tickets.jsonl")
    assert [(each["text"], each["tags"]) for each in tickets if "tags" in each] == [(prose(7), ["failed", "no_json"])]
    assert (len(tickets), len(load_config(project.config).targets)) == (200, 1)


def test_an_inferred_schema_is_said_to_be_so_and_leaves_out_rare_mistakes(project):
    replies = {3: record(components="api"), 4: '{"severity": "low"}', 5: record(severity=None)}
    done = init(project, [call(n, reply=replies.get(n)) for n in range(50)])
    assert "inferred from 50 replies" in done.out
    schema = suite_of(project).schema.document
    assert schema["required"] == ["ticket_id", "severity", "components", "customer_impact"]
    assert schema["properties"]["components"] == {"type": "array", "items": {"type": "string"}}
    assert schema["properties"]["severity"] == {"type": ["string", "null"]}


def test_with_an_address_the_probes_send_productions_request(project, provider):
    schema = {"type": "object", "properties": {"severity": {"enum": ["low", "high"]}}, "required": ["severity"]}
    tools = [{"type": "function", "function": {"name": "Triage", "parameters": schema}}]
    forced = {"type": "function", "function": {"name": "Triage"}}
    calls = [call(n, tools=tools, tool_choice=forced, temperature=0) for n in range(6)]
    provider.answer = lambda _: record()
    init(project, calls, "--base-url", f"{provider.url}/v1")
    project("run")
    sent = [each.json for each in provider.calls]
    assert all(each["request"] | {"stream": False} in sent for each in calls)


def test_files_are_masked_private_and_never_replaced_unasked(project):
    system = f"{SYSTEM} For example, ann@corp.io on +44 20 7946 0958 is urgent."
    calls = [call(n, system, f"Call +1 415 555 26{n:02} about 4242 4242 4242 4242. {prose(n)}") for n in range(10)]
    done = init(project, calls, "--json")
    files = [project.folder / name for name in done.json["files"]]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}
    assert not any(word in file.read_text() for file in files for word in ("corp.io", "7946", "415", "4242"))
    assert "Read it before it is sent anywhere" in done.json["notes"][-1]
    project.config.unlink()
    again = project("init", "--from-traffic", "calls.jsonl", "--no-mask")
    assert (again.code, "--force" in again.err, project.config.exists()) == (2, True, False)
    init(project, calls, "--no-mask", "--force")
    assert "ann@corp.io" in turns_of(project)[0]


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        *((text, "[EMAIL]") for text in ("o'brien+x@mail.example.co.uk", "jörg@bücher.de", "ann%40corp.io")),
        *((text, "[PHONE]") for text in ("(415) 555-2671", "555-123-4567", "4155552671", "+49 30 901820")),
        *((text, "[PHONE]") for text in ("020 7946 0958", "06 12 34 56 78", "+91 98765 43210", "612 34 56 78")),
        *((text, "[CARD]") for text in ("4111111111111111", "5555-5555-5555-4444", "3782 822463 10005")),
        *((text, None) for text in ("2026-12-24 10:15", "24.12.2026", "192.168.10.254", "T-1234567", "$1,299.00")),
        *((text, None) for text in ("4111 1111 1111 1112", "v1.22.333", "react@18.2.0", "1798709683000")),
    ],
)
def test_addresses_and_numbers_are_masked_and_their_lookalikes_are_not(text, mask):
    assert masked(f"See {text}, please.") == f"See {mask or text}, please."


def test_a_card_is_found_among_other_digits():
    assert masked("ref 1234 4242 4242 4242 4242 12 28") == "ref 1234 [CARD] 12 28"


def test_a_file_without_messages_says_what_to_turn_on(project):
    done = project("init", "--from-traffic", saved(project, [call(1, "redacted-by-litellm")]))
    assert (done.code, "capture of content" in done.err, project.config.exists()) == (2, True, False)


def test_tickets_from_stored_traffic_fill_the_suites_placeholders_and_include_the_failures(project):
    init(project, [call(n) for n in range(10)])
    text = "Ticket T-99:\nWrite to ann@corp.io\nAnswer in JSON."
    later = [call(n) for n in range(10, 90)] + [call(99, SYSTEM, text, reply="No.")]
    project("ingest", saved(project, later))
    done = project("tickets", "--from-traffic", "-o", "new.jsonl", "--limit", 20)
    assert "Read it before it is sent anywhere" in done.out
    new = project.folder / "new.jsonl"
    assert lines_of(new)[-1] == {"id": "T-99", "text": "Write to [EMAIL]", "tags": ["failed", "no_json"]}
    assert new.stat().st_mode & 0o777 == 0o600
    assert project("tickets", "--from-traffic", "-o", "new.jsonl").code == 2
    assert project("tickets", "--from-traffic", "-o", "schema.json", "--force").code == 2
    project("tickets", "--from-traffic", "-o", "tickets.jsonl", "--force", "--no-mask")
    assert (len(tickets := suite_of(project).tickets), tickets[-1].text) == (81, "Write to ann@corp.io")


def test_tickets_says_when_nothing_is_stored(project):
    done = project.setup()("tickets", "--from-traffic", "-o", "new.jsonl")
    assert (done.code, "no stored traffic" in done.err) == (2, True)


@pytest.mark.parametrize("source", [(), ("--from-traffic", "calls.jsonl")])
def test_an_update_changes_what_differs_and_keeps_the_rest(project, source):
    init(project, [call(n) for n in range(10)], "--base-url", f"{project.url}/v1")
    (project.folder / "tickets.jsonl").write_text('{"id": "mine", "text": "Slow", "expected": {"severity": "low"}}\n')
    before = project.config.read_text() + 'every = "2h"  # ours\n\n# The pager.\n[webhook]\nurl_env = "HOOK"\n'
    project.config.write_text(before)
    system = f"{SYSTEM} Ask help@corp.io if in doubt."
    newer = [call(n, system, call(n)["request"]["messages"][1]["content"], temperature=0.7) for n in range(30, 60)]
    project("ingest", saved(project, [call(n) for n in range(30)] + newer))

    told = project("init", "--update", "production", *source, "--json").json
    assert told["differences"] == [
        "the system message differs",
        "temperature is 0.7 in production and 0.2 in the probes",
    ]
    assert project.config.read_text() == before

    assert project("init", "--update", "production", *source, "--force").code == 0
    assert turns_of(project) == [f"{SYSTEM} Ask [EMAIL] if in doubt.", "Ticket {id}:\n{text}\nAnswer in JSON."]
    assert [(each.id, each.expected) for each in suite_of(project).tickets] == [("mine", {"severity": "low"})]
    assert set(before.splitlines()) - set(project.config.read_text().splitlines()) == {"temperature = 0.2"}
    assert project("init", "--update", "production", *source, "--json").json["differences"] == []


def test_an_update_draws_new_tickets_if_the_messages_take_other_inputs(project):
    init(project, [call(n, SYSTEM, f"Ticket: {prose(n)}") for n in range(10)], "--base-url", f"{project.url}/v1")
    newer = [call(n, SYSTEM, f"Plan: {WORDS[n % 5]}\nTicket: {prose(n)}", model="large") for n in range(10, 40)]
    done = project("init", "--update", "production", "--from-traffic", saved(project, newer), "--force")
    assert "The tickets are new" in done.out
    assert (turns_of(project)[1], len(suite_of(project).tickets)) == ("Plan: {plan}\nTicket: {text}", 30)
    assert load_config(project.config).targets[0].model == "large"


@pytest.mark.parametrize(
    "text",
    [
        'targets = [{ name = "a", model = "x" }, { name = "b", model = "x" }]\n',
        '[[targets]]\nname = "a"\nmodel = "x"\n[[targets]]\nname = "b"\nmodel = """\nx"""\n[targets.headers]\n',
        '[[targets]]\nname = "a"\nmodel = "x"\n[[targets]]\nname = "b"',
    ],
)
def test_a_config_in_any_spelling_is_edited_rightly(text):
    after = tomllib.loads(edited(text, 1, {"model": "y"}, {"b-v2": {"schema": "s.json"}}))
    assert ([each["model"] for each in after["targets"]], after["suites"]) == (
        ["x", "y"],
        {"b-v2": {"schema": "s.json"}},
    )


def test_the_collectors_config_is_written_out_and_every_part_that_it_names_is_defined(project):
    project("dashboards", "out")
    config = yaml.safe_load((project.folder / "out" / "collector" / "collector.yml").read_text())
    tokens = {exporter["headers"]["authorization"] for exporter in config["exporters"].values()}
    assert tokens == {"Bearer ${env:REPAIRWATCH_TRAFFIC_TOKEN}"}, "a Collector may only send traffic"
    pipelines = config["service"]["pipelines"]
    for kind in ("receivers", "processors", "exporters"):
        used = {name for pipeline in pipelines.values() for name in pipeline[kind]}
        assert used - config["connectors"].keys() == config[kind].keys()
    for name, routing in config["connectors"].items():
        routed = {*routing["default_pipelines"], *(each for row in routing["table"] for each in row["pipelines"])}
        assert routed == {key for key, pipeline in pipelines.items() if name in pipeline["receivers"]}
