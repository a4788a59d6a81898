import json
import signal
import threading
from collections import Counter

import pytest

from tests.project import eventually, samples
from tests.provider import completion, error, record


def mixed(calls):
    """Ten tickets: 0 fenced, 1 repaired, 2 exhausted, 3 lost, 4 valid but wrong, the rest right."""

    def answer(call):
        calls[call.number] += 1
        return {
            0: f"```json\n{record(call.ticket)}\n```",
            1: record(call.ticket, severity="medium" if calls[1] == 1 else "low"),
            2: completion('{"ticket_id": "T', "length"),
            3: error(500),
            4: record(call.ticket, severity="high"),
        }.get(call.number, record(call.ticket))

    return answer


def test_run_reports_every_figure_and_its_metrics_agree(project, provider):
    provider.answer = mixed(Counter())
    done = project.setup()("run", "--json", "--metrics-file", "m.prom")
    counts = {"tickets": 10, "calls": 13, "valid": 8, "first_try_valid": 7, "exhausted": 1, "unavailable": 1}
    causes = {"parse_failures": {"truncated": 3}, "validation_failures": {"enum": 1}, "wrappers": {"fence": 1}}
    expected = counts | causes | {"unavailable_causes": {"server_error": 1}, "tokens": {"input": 1200, "output": 240}}
    assert (done.code, {key: done.target[key] for key in expected}) == (0, expected)
    assert done.target["exhaustion_rate"]["value"] == pytest.approx(1 / 9)
    assert done.target["field_accuracy"]["severity"]["value"] == 7 / 8
    assert done.target["drift"]["exhaustion"] == "learning"

    metrics = samples((project.folder / "m.prom").read_text())
    assert metrics["repairwatch_exhaustion_ratio", "a"] == done.target["exhaustion_rate"]["value"]
    assert metrics["repairwatch_tickets_total", "validation_budget_exhausted", "a"] == 1
    assert metrics["repairwatch_attempt_failures_total", "truncated", "parse", "a"] == 3
    assert metrics["repairwatch_attempt_failures_total", "syntax", "parse", "a"] == 0
    assert metrics["repairwatch_unavailable_total", "server_error", "a"] == 1
    assert metrics["repairwatch_wrappers_total", "a", "fence"] == 1


def test_table_gives_counts_and_intervals(project, provider):
    provider.answer = mixed(Counter())
    out = " ".join(project.setup()("run").out.split())
    assert all(part in out for part in ("first-try valid 7 of 9 77.8% (45.3% to 93.7%)", "parse failures truncated 3"))


def test_export_carries_the_whole_trail(project, provider):
    provider.answer = mixed(Counter())
    project.setup()("run")
    lines = {line["ticket"]: line for line in project.exported()}
    assert sorted(a["prompt"] for line in lines.values() for a in line["attempts"]) == sorted(
        c.prompt for c in provider.calls
    )
    assert [a["reply"] for a in lines["T-1"]["attempts"]] == [record(severity="medium"), record()]
    assert (lines["T-1"]["record"], lines["T-3"]["attempts"][0]["reply"]) == (json.loads(record()), None)


@pytest.mark.parametrize("cause", ["rate_limited", "server_error", "timeout"])
def test_an_outage_costs_one_request_and_enters_no_quality_figure(project, provider, cause):
    provider.answer = (
        provider.hang if cause == "timeout" else lambda call: error(429 if cause == "rate_limited" else 500)
    )
    done = project.setup(4, timeout=1)("run", "--json", "--metrics-file", "m.prom", "--max-exhaustion", 0.1)
    assert (done.code, len(provider.calls), done.target["unavailable_causes"]) == (3, 4, {cause: 4})
    assert (done.target["exhaustion_rate"], done.target["field_accuracy"]) == (None, None)
    assert set(done.target["drift"].values()) == {"no_data"}
    assert ("repairwatch_exhaustion_ratio", "a") not in samples((project.folder / "m.prom").read_text())


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        (("--max-exhaustion", 0.1), 1),
        (("--max-exhaustion", 0.2), 0),
        (("--min-accuracy", 0.9), 1),
        (("--min-first-try", 0.7), 0),
    ],
)
def test_gates_decide_the_exit_code(project, provider, gate, code):
    provider.answer = mixed(Counter())
    assert project.setup()("run", *gate).code == code


def test_ctrl_c_keeps_what_finished(project, provider):
    provider.answer = lambda call: record(call.ticket) if len(provider.calls) <= 5 else provider.hang()
    child = project.setup(concurrency=1).spawn("run", "--json")
    eventually(lambda: len(provider.calls) == 6)
    child.send_signal(signal.SIGINT)
    out, err = child.communicate(timeout=30)
    assert (child.returncode, err, json.loads(out)["targets"][0]["valid"], len(project.exported())) == (130, "", 5, 5)


def test_one_sick_target_never_delays_another(project, provider):
    healthy_done = threading.Event()

    def answer(call):
        if call.json["model"] == "sick":
            return record(call.ticket) if healthy_done.wait(20) else error(500)
        if sum(each.json["model"] == "small" for each in provider.calls) == 10:
            healthy_done.set()
        return record(call.ticket)

    provider.answer = answer
    done = project.setup(model="sick", others=[{"name": "b"}])("run", "--json")
    assert [target["valid"] for target in done.json["targets"]] == [10, 10]


def test_a_missing_key_is_refused_before_any_call(project, provider):
    done = project.setup(others=[{"name": "b", "api_key_env": "NO_SUCH_KEY"}])("run")
    assert (done.code, provider.calls, "NO_SUCH_KEY is not set" in done.err) == (2, [], True)


def test_a_preset_needs_no_config_to_run_or_to_be_looked_at(project, provider, monkeypatch):
    from repairwatch.config.presets import presets

    monkeypatch.setitem(presets()["groq"].settings, "base_url", provider.url)
    monkeypatch.setenv("GROQ_API_KEY", "gsk_0123456789")
    assert project("run", "--preset", "groq", "--limit", 3, "--json").target["valid"] == 3
    assert project("status", "--json").target["tickets"] == 3


def test_a_target_that_fails_every_ticket_exits_1_from_its_first_run(project, provider):
    provider.answer = lambda call: "no"
    assert [project.setup(20)(command).code for command in ("run", "status", "run")] == [1, 1, 1]
    project("export", "-o", "main.jsonl")
    assert project("run", "--against", "main.jsonl").code == 1


def test_the_lost_calls_that_stopped_a_run_are_all_counted_though_some_were_the_panels(project, provider):
    provider.answer = lambda call: error(503)
    out = project.setup(60, temperature=0.7, concurrency=1)("run").out
    assert all(words in out for words in ("20 calls in a row", "20 of 20", "server_error 20", "4 tickets sent again"))
