"""Production's calls, from a file to the figures and the stored sample."""

import json
import random

import pytest

from repairwatch.config.load import load_config
from repairwatch.service.traffic.receiver import Export, Order, WorkerSetup
from repairwatch.service.traffic.worker import ReceiverWorker
from repairwatch.store.store import Store
from repairwatch.store.tables import samples, traffic
from repairwatch.traffic import ordering
from tests.project import FakeClock
from tests.traffic.sending import BAD, GOOD, LISTENING, START, SYSTEM, export, figures, ingest, reask, span

CALLS = ("calls", "valid", "failed", "lost", "without_content")
REQUESTS = ("requests", "reasked", "without_record")


@pytest.fixture
def listening(project):
    return project.setup(tickets=0, **LISTENING)


def stored_bytes(project):
    return b"".join(path.read_bytes() for path in (project.folder / "state").iterdir())


def worker_of(project, clock):
    worker = ReceiverWorker(WorkerSetup(load_config(project.config), ["a"]), clock)

    def send(*spans):
        assert worker.handle(Export(json.dumps(export(spans)).encode(), "traces", True)).answer.status == 200

    return worker, send


def test_a_target_that_only_listens_needs_no_key_or_tickets_and_is_passed_over(project):
    quiet = LISTENING | {"name": "quiet", "api_key_env": "NOT_SET", "suite": "own"}
    project.setup(others=[quiet], top={"suites": {"own": {"tickets": "missing.jsonl"}}})
    assert [each["name"] for each in project("run", "--json").json["targets"]] == ["a"]
    assert project("check", "--json").json["traffic"][0]["probed"] is False
    assert "only listens" in project("check").out
    for command in (["run", "--target", "quiet"], ["compare", "a", "quiet"]):
        done = project(*command)
        assert (done.code, "only listens" in done.err) == (2, True)
    assert project("status", "--json", "--target", "quiet").target["traffic"] is None
    with project.monitor(FakeClock(2_000_000_000)) as monitor:
        assert not monitor.scrape().statuses[1].problems


def test_each_call_is_valid_failed_lost_or_without_content(listening):
    done = ingest(listening, [span(), span(), span(BAD), span("Sorry."), span(status=429), span(None)])
    assert [done.target[name] for name in CALLS] == [6, 2, 2, 1, 1]
    assert figures(listening, *CALLS, *REQUESTS) == (6, 2, 2, 1, 1, 4, 0, 2)
    rate, causes = figures(listening, "failed_rate", "causes")
    assert (rate["value"], causes) == (0.5, {"enum": 1, "no_json": 1, "rate_limited": 1})
    assert "calls that failed: 2 of 4" in listening("status").out


def test_reading_twice_counts_nothing_twice(listening):
    spans = [span(), span(BAD), span(None)]
    ingest(listening, spans + spans)
    again = ingest(listening, [*spans, span()]).target
    assert (again["calls"], again["already_counted"]) == (1, 3)
    assert figures(listening, "calls") == (4,)


def test_two_processes_that_take_the_same_calls_count_them_once(listening):
    spans, workers = [span(), span(BAD)], [worker_of(listening, FakeClock()) for _ in range(2)]
    for _, send in workers:
        send(*spans)
    for worker, _ in workers:
        worker.handle(Order.STOP)
        worker.store.close()
    assert figures(listening, "calls", "without_record") == (2, 1)


def test_an_hour_whose_ids_have_been_dropped_counts_nothing_twice(listening, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_IDS", 5)
    worker, send = worker_of(listening, clock := FakeClock())
    old = [span(at=n) for n in range(10)]
    for spans in (old, [span(at=4000)], old):
        send(*spans)
        worker.handle(Order.STOP)
        clock.time += 7200
    assert worker.store.database.one("SELECT count(*) FROM traffic_ids")[0] == 1
    worker.store.close()
    assert figures(listening, "calls") == (11,)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"trace": 1, "more": reask(BAD)}, (1, 1, 0)),
        ({"more": reask(BAD)}, (1, 1, 0)),  # with no span around them, each call has a trace of its own
        ({"more": reask(json.dumps(json.loads(BAD), indent=2))}, (1, 1, 0)),
        ({"text": f"Help.\n\nYou wrote {json.dumps(BAD)}. Fix it."}, (1, 1, 0)),
        ({"trace": 1, "text": f"Mend this: {BAD}"}, (1, 1, 0)),
        ({"more": reask(BAD), "reply": BAD}, (1, 1, 1)),
        ({"more": reask(BAD), "status": 500}, (1, 1, 0)),
        ({"more": reask(BAD), "reply": None}, (1, 1, 0)),
        ({"trace": 1, "text": "Another ticket."}, (2, 0, 1)),
        ({"text": "Another ticket.", "more": reask(BAD)}, (2, 0, 1)),
        ({}, (2, 0, 1)),
    ],
)
def test_a_reask_repeats_the_failed_reply_for_the_same_input_or_trace(listening, second, expected):
    ingest(listening, [span(BAD, "Help.", trace=1), span(), span(**{"text": "Help."} | second)])
    assert figures(listening, *REQUESTS) == (expected[0] + 1, *expected[1:])


def test_a_trail_may_have_more_than_three_calls(listening):
    ingest(listening, [span(GOOD if n == 4 else BAD, "Help.", trace=7, more=reask(*[BAD] * n)) for n in range(5)])
    assert figures(listening, "calls", *REQUESTS) == (5, 1, 1, 0)
    [result] = listening.exported()
    assert (result["source"], result["outcome"], len(result["attempts"])) == ("traffic", "valid", 5)
    assert "attempt 5: valid" in listening("show", f"{7:032x}").out
    [group] = listening("failures", "--json").json["traffic"]
    assert (group["cause"], group["calls"], group["examples"][0]["id"]) == ("enum", 4, result["id"])


def test_a_reask_in_a_later_file_corrects_the_counts(listening):
    ingest(listening, [span(BAD, "Help.")])
    assert figures(listening, "calls", *REQUESTS) == (1, 1, 0, 1)
    ingest(listening, [span(GOOD, "Help.", more=reask(BAD))])
    assert figures(listening, "calls", *REQUESTS) == (2, 1, 1, 0)
    assert [each["outcome"] for each in listening.exported()] == ["valid"]


def test_a_failure_is_settled_after_a_few_seconds_and_a_late_reask_corrects_it(listening):
    worker, send = worker_of(listening, clock := FakeClock())
    send(span(BAD, "Help."))
    worker.handle(Order.SETTLE)
    assert figures(listening) is None
    clock.time += 6
    worker.handle(Order.SETTLE)
    assert figures(listening, *REQUESTS) == (1, 0, 1)
    send(span(GOOD, "Help.", more=reask(BAD)))
    worker.handle(Order.SETTLE)
    worker.store.close()
    assert figures(listening, "calls", *REQUESTS) == (2, 1, 1, 0)


def test_a_store_that_fails_for_a_while_loses_nothing(listening):
    worker, send = worker_of(listening, FakeClock())
    send(span(), span())
    worker.store.database.one("PRAGMA query_only = ON")
    assert worker.handle(Order.SETTLE).fault
    worker.store.database.one("PRAGMA query_only = OFF")
    assert not worker.handle(Order.SETTLE).fault
    worker.store.close()
    assert figures(listening, "calls") == (2,)


def test_a_file_in_any_order_gives_the_same_figures(listening, monkeypatch):
    monkeypatch.setattr(ordering, "SORTED_AT_ONCE", 100_000)
    spans = [span(BAD, f"Help {n}.", at=n) for n in range(300)]
    spans += [span(GOOD, f"Help {n}.", at=n + 0.5, more=reask(BAD)) for n in range(300)]
    random.Random(1).shuffle(spans)
    ingest(listening, spans)
    assert figures(listening, *REQUESTS) == (300, 300, 0)


def test_calls_go_to_the_target_whose_service_and_text_they_match(project):
    def target(name, **source):
        return LISTENING | {"name": name, "traffic": source}

    others = [target("notes", service="triage", contains="release notes"), target("billing", service="billing")]
    project.setup(tickets=0, others=others, **target("a", service="triage", contains="You triage"))

    def calls(spans, *arguments, **more):
        found = ingest(project, spans, *arguments, **more).json
        return [*(each["calls"] for each in found["targets"]), found["unmatched"]]

    prompts = (SYSTEM, SYSTEM, "You write release notes.", "Something else.")
    assert calls([span(system=each) for each in prompts]) == [2, 1, 0, 1]
    assert calls([span(system=each) for each in prompts], service=None) == [2, 1, 0, 1]
    assert calls([span(system=each) for each in prompts], service="billing") == [0, 0, 4, 0]
    assert calls([span(system=each) for each in prompts], "--target", "notes", service="other") == [4, 0]
    # With no messages, nothing says whose schema the reply was meant for.
    assert [each["without_content"] for each in ingest(project, [span("Hi.", system=None)]).json["targets"]] == [
        1,
        1,
        0,
    ]


def test_a_call_that_names_no_service_goes_to_the_only_target_with_traffic(listening):
    assert ingest(listening, [span()], service=None).target["calls"] == 1


def test_ingest_names_a_bad_line_keeps_the_good_ones_and_says_what_to_do(listening):
    lines = [json.dumps(export([span(BAD)])), "{oops", json.dumps(export([span()], "other"))]
    (listening.folder / "calls.jsonl").write_text("\n".join(lines))
    done = listening("ingest", "calls.jsonl")
    assert (done.code, "calls.jsonl line 2" in done.err) == (0, True)
    for words in ("1 new call", "traffic: learning", "repairwatch failures --target a", "other 1"):
        assert words in done.out
    assert listening("ingest", "missing.jsonl").code == 2


def test_the_sample_is_capped_varied_and_recent_while_the_counts_are_whole(listening, monkeypatch):
    monkeypatch.setattr(samples, "VALID_CAP", samples.Cap(20, 10**6))
    monkeypatch.setattr(samples, "FAILURE_CAP", samples.Cap(5, 10**6))
    spans = [span(BAD if n % 4 == 0 else GOOD, at=n) for n in range(1200)]
    ingest(listening, [span("Rare.", at=0), *spans])
    assert figures(listening, "valid", "failed") == (900, 301)
    kept = listening.exported()
    assert [sum(each["cause"] == cause for each in kept) for cause in (None, "enum", "no_json")] == [20, 5, 1]
    with Store(listening.folder / "state") as store:
        asked = [sample.asked for sample in store.samples.of("a")]
        assert store.database.one("SELECT count(DISTINCT seq) FROM labels")[0] == len(asked) == 26
    assert max(call.started for call in asked) > START + 900
    assert {(call.model, call.messages[0].content) for call in asked} == {("small", SYSTEM)}


def test_retention_takes_a_samples_row_and_every_byte_of_its_text(listening):
    ingest(listening, spans := [span(BAD if n % 3 else GOOD, f"Words-{n % 3} " * (n + 1), at=n) for n in range(90)])
    listening.setup(tickets=0, top={"retention": {"valid_days": 0}}, **LISTENING)
    ingest(listening, spans[-1:])
    assert (b"Words-0" in stored_bytes(listening), b"Words-1" in stored_bytes(listening)) == (False, True)
    assert (len(listening.exported()), figures(listening, "calls")) == (60, (90,))


def test_no_key_in_a_call_reaches_the_store(project, monkeypatch):
    keys = [
        "plainwordsofourown",
        "sk-proj-Ab3dEf6hIj9kLm2nOp5q",
        "q7Zr81LmPw04xTnB",
        "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.abc",
    ]
    monkeypatch.setenv("OUR_KEY", keys[0])
    project.setup(traffic={"service": "triage"}, api_key_env="OUR_KEY")
    text = f"Use {keys[0]} or {keys[1]}, with api_key={keys[2]} and the header Authorization: Bearer {keys[3]}"
    ingest(project, [span(json.dumps(json.loads(GOOD) | {"severity": key}), text, system=text) for key in keys])
    assert [key for key in keys if key[-10:].encode() in stored_bytes(project)] == []
    assert project.exported("--source", "traffic")[0]["text"].count("[key]") == 4


def test_a_listening_target_keeps_its_traffic_when_it_is_renamed_or_removed(listening):
    ingest(listening, spans := [span(), span(BAD)])
    listening.setup(tickets=0, name="b", **LISTENING)
    assert figures(listening, "calls") == (2,)
    assert ingest(listening, spans).target["calls"] == 0
    listening.setup(tickets=0, name="c", **LISTENING | {"traffic": {"service": "other"}})
    ingest(listening, [span()], service="other")
    assert figures(listening, "calls") == (1,)
    assert listening("status", "--json", "--target", "b").target["traffic"]["calls"] == 2


def test_ingest_ends_with_the_verdict_on_a_fall_even_if_the_file_is_newest_first(listening):
    draw = random.Random(2)
    words = [f"word{n}" for n in range(2000)]
    spans = [
        span(BAD if draw.random() < (0.02 if n < 1000 else 0.3) else GOOD, " ".join(draw.sample(words, 12)), at=n)
        for n in range(1400)
    ]
    found = ingest(listening, spans[::-1]).target
    assert (found["traffic"]["verdict"], found["problems"][0]["kind"]) == ("worse", "traffic_worse")
