"""Green means that we looked and found nothing."""

import itertools
import time

import pytest

from repairwatch.core.clock import Clock
from tests.project import eventually, samples
from tests.provider import Raw, error, record


class Watched:
    """A target with a webhook, whose every source of problems is held against the others after each run."""

    def __init__(self, project, provider, hook):
        self.project, self.provider, self.hook = project, provider, hook
        self.good = provider.answer
        self.edit()

    def edit(self, **target):
        self.project.setup(40, {"webhook": {"url": self.hook.url}}, **target)

    def run(self, answer=None):
        self.provider.answer = answer or self.good
        problems = self.project("run", "--json", "--metrics-file", "m.prom").target["problems"]
        status = self.project("status", "--strict", "--json")
        metrics = samples((self.project.folder / "m.prom").read_text())
        loud = {problem["kind"] for problem in problems if problem["severity"] != "info"}
        assert (status.target["problems"], status.code) == (problems, bool(loud))
        assert {key[1] for key, value in metrics.items() if key[0] == "repairwatch_problem" and value} == {
            problem["kind"] for problem in problems
        }
        assert self.told() == loud
        return {problem["kind"]: problem["severity"] for problem in problems}

    def messages(self):
        return [message for call in self.hook.calls for message in (call.json, *call.json["also"])]

    def told(self):
        latest = {message["signal"]: message for message in self.messages()}
        return {message["kind"] for message in latest.values() if message["open"]}

    def summary(self):
        return self.project("status", "--json").target["problems"][0]["summary"]


@pytest.fixture
def watched(project, provider, server):
    return Watched(project, provider, server(lambda call: Raw()))


@pytest.fixture
def later(monkeypatch):
    return lambda seconds: monkeypatch.setattr(Clock, "now", lambda _: time.time() + seconds)


def exhausting(tickets):
    return lambda call: "no" if call.number < tickets else record(call.ticket)


def losing(every):
    calls = itertools.count()
    return lambda call: error(500) if next(calls) % every == 0 else record(call.ticket)


def test_each_kind_opens_and_closes_the_same_everywhere(watched, later):
    assert watched.run(exhausting(40)) == {"failing": "critical"}
    assert watched.run() == {}
    watched.project("baseline", "accept", "--note", "fixed")
    assert watched.run() == watched.run() == {}
    assert watched.run(exhausting(16)) == {"drifting": "critical", "failing": "warning"}
    assert watched.run() == {}

    watched.edit(temperature=1)
    assert watched.run(exhausting(16)) == {"failing": "warning", "regressed": "warning"}
    assert "our own side changed: sampling" in watched.project("status").out
    watched.edit()
    assert watched.run() == {}

    assert watched.run(losing(2)) == {"losing_calls": "warning"}
    assert watched.run() == {}
    assert watched.run(lambda call: error(500)) == {"down": "warning"}
    assert watched.run() == {}
    assert watched.run(lambda call: error(401)) == {"blocked": "warning", "down": "warning"}
    assert watched.run() == {}

    def wait_a_day(call):
        is_refused = call is watched.provider.calls[before]
        return error(429, "slow down", {"Retry-After": 86400}) if is_refused else record(call.ticket)

    before = len(watched.provider.calls) + 5
    assert watched.run(
        lambda call: record(call.ticket) if len(watched.provider.calls) <= before else wait_a_day(call)
    ) == {"paused": "warning"}
    assert "a wait of 1d" in watched.summary()
    later(86401)
    assert [each["kind"] for each in watched.project("status", "--json").target["problems"]] == ["stale"]
    assert watched.run() == {}


def test_serve_tells_of_a_target_that_goes_stale_and_comes_back(watched, later):
    watched.edit(cron="0 0 29 2 *")
    later(-20 * 366 * 86400)
    watched.run()
    with watched.project.serving() as client:
        eventually(lambda: watched.told() == {"stale"})
        assert samples(client.get("/metrics").text)["repairwatch_problem", "stale", "a"] == 1
        assert "Results are overdue: " in client.get("/").text
    later(0)
    assert watched.run() == {}


def test_a_spent_allowance_is_information_until_results_are_overdue(watched, later):
    watched.edit(requests_per_day=30)
    assert watched.run() == {"paused": "info"}
    later(23 * 3600)
    assert watched.run() == {"paused": "warning"}


def test_an_endpoint_that_dies_late_in_a_long_run_is_a_problem_at_once(project, provider):
    provider.answer = lambda call: error(500) if len(provider.calls) > 150 else record(call.ticket)
    assert [each["kind"] for each in project.setup(200)("run", "--json").target["problems"]] == ["losing_calls"]


@pytest.mark.parametrize(
    ("bad", "near"), [(exhausting(12), [exhausting(3), exhausting(5)]), (losing(2), [losing(6), losing(4)])]
)
def test_a_rate_near_its_threshold_does_not_flap(watched, bad, near):
    opened = watched.run(bad)
    assert opened
    assert all(watched.run(answer) == opened for answer in near * 3)
    assert len(watched.hook.calls) == 1


def test_raising_the_limit_ends_failing_and_an_edit_that_fixes_nothing_does_not(watched):
    watched.run(exhausting(12))
    watched.edit(temperature=1)
    assert watched.run(lambda call: error(500)).keys() == {"failing", "down"}
    assert watched.run(exhausting(12)) == {"failing": "warning"}
    watched.edit(temperature=1, max_exhaustion=0.5)
    assert watched.project("status", "--json").target["problems"] == []


def test_a_regression_outlives_the_new_baseline_until_it_is_accepted(watched):
    def wrong(call):
        return record(call.ticket, severity="high")

    watched.run()
    watched.edit(model="cheaper")
    assert [watched.run(wrong) for _ in range(6)] == [{"regressed": "warning"}] * 6
    assert "100.0% of valid records have the wrong `severity`, up from 0.0%" in watched.summary()
    watched.project("baseline", "accept", "--note", "cheap")
    assert (watched.hook.calls[-1].json["explanation"], watched.run(wrong)) == ("accepted as the baseline: cheap", {})


def test_a_harmless_edit_is_not_blamed_for_what_the_provider_does_next(watched):
    watched.run()
    watched.edit(seed=1)
    assert watched.run() == {}
    assert watched.run(exhausting(16)).keys() == {"drifting", "failing"}


def test_a_second_field_that_drifts_is_news(watched):
    for _ in range(2):
        watched.run()
    for wrong in ({"severity": "high"}, {"severity": "high", "components": []}, {"components": []}, {}):
        watched.run(lambda call, wrong=wrong: record(call.ticket, **wrong))
    messages = [each for each in watched.messages() if each["signal"] == "accuracy"]
    wrong = "100.0% of valid records have the wrong"
    assert [(each["previous"], each["verdict"], each["explanation"].split(", up")[0]) for each in messages] == [
        ("stable", "drifting", f"{wrong} `severity`"),
        ("drifting", "drifting", f"{wrong} `components`"),
        ("drifting", "drifting", f"accuracy of `severity` is back to its baseline; still {wrong} `components`"),
        ("drifting", "stable", "field accuracy is back to its baseline"),
    ]


@pytest.mark.parametrize(
    ("answer", "code"), [(losing(2), 3), (losing(10), 0), (lambda call: error(500) if call.number % 2 else "no", 1)]
)
def test_a_gate_cannot_pass_on_a_run_that_lost_much(project, provider, answer, code):
    provider.answer = answer
    assert project.setup(100, concurrency=1)("run", "--max-exhaustion", 0.05).code == code


def test_metrics_cannot_be_written_over_the_config(project, provider):
    assert (project.setup()("run", "--metrics-file", "repairwatch.toml").code, provider.calls) == (2, [])
