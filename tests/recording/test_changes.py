"""A swapped model, the panel and caches, through the whole product."""

import json
import tomllib
import uuid
from collections import Counter

import pytest

from repairwatch.recording.recorder import Recorder
from tests.project import FakeClock, eventually, samples
from tests.provider import Raw, completion, record


def unlabelled(size):
    return [{"id": f"T-{n}", "text": f"Fault {n}"} for n in range(size)]


def swapped(call):
    return record(call.ticket, severity="high")


def usual(call):
    return record(call.ticket)


def run(project, *arguments):
    return project("run", "--json", *arguments).target


def kinds(target):
    return [problem["kind"] for problem in target["problems"]]


@pytest.fixture
def hook(server):
    return server(lambda call: Raw())


@pytest.fixture
def settled(project, hook, learn):
    """`settled(**keys)` edits the config."""

    def edit(tickets=40, **keys):
        return project.setup(unlabelled(tickets), {"webhook": {"url": hook.url}}, **keys)

    edit()
    assert [each["changes"]["answers"] for each in learn()] == ["learning", "steady", "steady"]
    return edit


def test_a_swap_is_explained_everywhere_and_ends_when_the_old_replies_return(project, provider, settled, hook):
    provider.answer = lambda call: completion(swapped(call), system_fingerprint="fp2")
    done = project("run", "--json", "--limit", 14, "--metrics-file", "m.prom")
    [problem], [shift] = done.target["problems"], done.target["shifts"]
    assert (done.code, problem["kind"], problem["severity"]) == (0, "changed", "warning")
    assert done.target["changes"] == {"answers": "changed", "latency": "steady", "tokens": "steady"}
    assert problem["summary"] == (
        "answers changed: `severity` is high on 100% of replies, up from 0%; those replies came with the "
        "fingerprint fp2, and not none. Nothing has been found worse, but accuracy is not scored"
    )
    assert shift["moves"] == [{"field": "severity", "old": "low", "new": "high", "tickets": 14}]
    assert shift["first_result"] in [result["id"] for result in project.exported()[120:]]
    records = [project("show", shift["examples"][0][side], "--json").json["record"] for side in ("before", "after")]
    assert [each["severity"] for each in records] == ["low", "high"]
    metrics = samples((project.folder / "m.prom").read_text())
    assert [metrics["repairwatch_changed", signal, "a"] for signal in ("answers", "latency")] == [1, 0]
    assert (project("status").code, project("status", "--strict").code) == (0, 1)

    assert [kinds(run(project)) for _ in range(4)] == [["changed"]] * 4
    provider.answer = usual
    assert kinds(run(project)) == []
    assert [(call.json["signal"], call.json["verdict"]) for call in hook.calls] == [
        ("changed", "changed"),
        ("changed", "stable"),
    ]
    assert project("baseline", "--json").target["shifts"][0]["ended"]


def test_it_is_told_before_the_run_ends(project, provider, settled, hook):
    def answer(call):
        if len(provider.calls) == 145:
            eventually(lambda: hook.calls)
            told.append(True)
        return swapped(call)

    provider.answer, told = answer, []
    assert (run(project)["unavailable"], told) == (0, [True])


def test_accepting_makes_the_new_replies_the_usual_ones(project, provider, settled, hook):
    provider.answer = lambda call: completion(swapped(call), model="other", usage=(130, 20))
    for _ in range(2):
        target = run(project)
    assert [shift["aspect"] for shift in target["shifts"]] == ["answers", "input_tokens", "model"]
    assert target["problems"][0]["summary"].count("served model changed from small to other") == 1
    project("baseline", "accept", "--note", "an upgrade")
    assert [call.json["explanation"] for call in hook.calls[1:]] == ["accepted as the baseline: an upgrade"]
    assert (kinds(target := run(project)), target["changes"]["answers"]) == ([], "steady")
    provider.answer = usual
    assert len(run(project)["shifts"]) == 3


def test_a_new_served_model_is_a_problem_alone(project, provider, settled):
    provider.answer = lambda call: completion(usual(call), model="other")
    assert (kinds(target := run(project)), target["changes"]["answers"]) == (["changed"], "steady")
    provider.answer = usual
    assert kinds(run(project)) == []


def test_our_own_edits_neither_raise_it_nor_end_it(project, provider, settled):
    provider.answer = lambda call: swapped(call) if call.json["temperature"] else usual(call)
    settled(temperature=1)
    assert [kinds(run(project, *more)) for more in (["--limit", 30], [], [])] == [[]] * 3
    settled()
    assert (kinds(target := run(project)), target["changes"]["answers"]) == ([], "steady")

    provider.answer = swapped
    assert kinds(run(project)) == ["changed"]
    for edit in ({"max_tokens": 77}, {"tickets": 45}):
        settled(**edit)
        assert [kinds(run(project)) for _ in range(2)] == [["changed"]] * 2
    settled(max_tokens=77)
    run(project)
    project("baseline", "accept", "--note", "fine")
    settled()
    assert [kinds(run(project)) for _ in range(2)] == [[], []]


def test_slower_replies_are_a_change_unless_we_raised_the_concurrency(project, provider):
    clock = FakeClock()

    def latency_after(seconds, concurrency=1):
        def answer(call):
            clock.time += seconds
            return usual(call)

        provider.answer = answer
        return project.setup(40, concurrency=concurrency).run_at(clock).status.changes["latency"].verdict

    assert [latency_after(each) for each in (0.2, 0.2, 0.6, 0.6, 0.2)] == [
        "learning",
        "steady",
        "changed",
        "changed",
        "steady",
    ]
    assert latency_after(0.6, concurrency=2) == "learning"


def test_a_killed_run_is_followed_again_and_told_once(project, provider, settled, hook, monkeypatch):
    def first_comes_back_late(call):
        eventually(lambda: call is not provider.calls[sent] or len(provider.calls) > sent + 20)
        return swapped(call)

    sent, provider.answer = len(provider.calls), first_comes_back_late
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "_review", lambda *_: None)
        first = run(project)["shifts"][0]["id"]
    assert [shift["id"] for shift in run(project)["shifts"]] == [first]
    assert (len(hook.calls), len(project("baseline", "--json").target["shifts"])) == (1, 1)


def test_an_id_that_never_repeats_hides_no_other_field_once_it_is_accepted(project, provider, settled):
    provider.answer = lambda call: record(f"{call.ticket}-{uuid.uuid4().hex}")
    assert run(project)["shifts"][0]["moves"] == [{"field": "ticket_id", "old": None, "new": None, "tickets": 40}]
    run(project)
    project("baseline", "accept", "--note", "ids vary")
    assert (kinds(target := run(project)), target["changes"]["answers"]) == ([], "steady")
    provider.answer = lambda call: record(f"{call.ticket}-{uuid.uuid4().hex}", severity="high")
    assert run(project)["shifts"][0]["fields"] == ["severity"]


@pytest.mark.parametrize(("keys", "flags"), [({"tickets_per_run": 48}, []), ({}, ["--limit", 48])])
def test_with_48_tickets_a_run_the_panel_shows_a_swap_on_the_fourth(project, provider, keys, flags):
    project.setup(unlabelled(300), **keys)
    runs = [run(project, *flags) for _ in range(3)]
    provider.answer = swapped
    runs.append(run(project, *flags))
    assert [(each["tickets"], each["panel"], kinds(each)) for each in runs] == [
        (48, 0, []),
        (48, 20, []),
        (48, 20, []),
        (48, 20, ["changed"]),
    ]


def test_the_panel_favours_steady_tickets_is_in_no_rate_and_stops_when_it_is_not_needed(project, provider):
    provider.answer = lambda call: f"no {len(provider.calls)}" if call.number % 4 == 0 else usual(call)
    project.setup(unlabelled(120), tickets_per_run=24, max_exhaustion=1)
    runs = [run(project) for _ in range(13)]
    results = project.exported()
    for each in runs:
        fair = [r["outcome"] != "valid" for r in results if r["run"] == each["run"] and not r["panel"]]
        assert each["exhaustion_rate"]["value"] == pytest.approx(sum(fair) / len(fair))
    assert len({result["ticket"] for result in [r for r in results if not r["panel"]][:130]}) == 120
    assert max(Counter(r["ticket"] for r in results if r["panel"] and r["cause"]).values(), default=0) <= 1
    assert (runs[2]["panel"], runs[-1]["panel"] < 4) == (10, True)


def test_the_drift_test_leaves_out_the_panel_which_was_picked_for_having_passed(project, provider):
    project.setup(unlabelled(300), tickets_per_run=48, max_exhaustion=1)
    for _ in range(3):
        run(project)
    known = {call.ticket for call in provider.calls}
    provider.answer = lambda call: f"Sure: {usual(call)}" if call.ticket in known else usual(call)
    target = run(project)
    assert (target["panel"], target["drift"]["wrappers"], kinds(target)) == (20, "stable", ["changed"])


def test_a_daily_allowance_brings_the_panel_and_the_config_turns_it_off(project):
    clock = FakeClock()

    def panel_of(**keys):
        clock.time += 2 * 86400
        return project.setup(unlabelled(300), requests_per_day=50, **keys).run_at(clock).tally.panel

    assert (panel_of(), panel_of().tickets, panel_of(panel=0)) == (None, 20, None)


HITS = {
    "cf-aig-cache-status": "HIT",
    "x-litellm-cache-key": "8c1f",
    "Helicone-Cache": "HIT",
    "x-portkey-cache-status": "SEMANTIC HIT",
    "X-OpenRouter-Cache-Status": "hit",
}


@pytest.mark.parametrize("header", HITS)
def test_cache_hits_are_in_no_figure_and_say_how_to_bypass_them(project, provider, header):
    provider.answer = lambda call: Raw(200, completion(usual(call)).body, {header: HITS[header]})
    target = run(project.setup(40))
    assert (kinds(target), target["exhaustion_rate"], target["stopped"]) == (["cached"], None, "cached")
    if "set " in (advice := target["problems"][0]["advice"]):
        project.setup(40, **tomllib.loads(advice.partition("set ")[2].rstrip(".")))
    provider.answer = lambda call: Raw(200, completion(usual(call)).body, {header: "" if "key" in header else "MISS"})
    target = run(project)
    assert (kinds(target), target["valid"]) == ([], 40)


def test_a_cache_is_no_loss_of_calls_and_extract_may_use_it(project, provider):
    hit = {"cf-aig-cache-status": "HIT"}
    provider.answer = lambda call: Raw(200, completion(record()).body, {} if "Fault 1" in call.prompt else hit)
    target = run(project.setup(unlabelled(20)))
    assert (kinds(target), target["valid"], target["unavailable_causes"]) == (["cached"], 11, {"cached": 9})
    assert project("check", "--live", "--json").target["live"]["cause"] == "cached"
    with project.serving() as client:
        assert client.post("/extract", json={"text": "x"}).json()["record"] == json.loads(record())
