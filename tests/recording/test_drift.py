import pytest

from tests.project import FakeClock, samples
from tests.provider import completion, error, record


def swapped(call):
    return completion('{"ticket_id": "' if call.number < 12 else record(call.ticket), "length", model="tiny")


@pytest.fixture
def learnt(project, learn):
    project.setup(40)
    verdicts = [each["drift"] for each in learn()]
    assert [set(each.values()) for each in verdicts] == [{"learning"}, {"stable"}, {"stable"}]
    return project


def test_drift_explains_itself_and_stays_raised_until_it_recovers(learnt, provider):
    good, provider.answer = provider.answer, swapped
    done = learnt("run", "--json", "--metrics-file", "m.prom")
    finding = done.target["findings"]["exhaustion"]
    assert (done.code, set(finding["flipped"])) == (1, {f"T-{n}" for n in range(12)})
    parts = ("exhaustion 0.0% → 30.0% since", "mostly `truncated`", "served model changed from small to tiny")
    assert all(part in finding["explanation"] for part in parts)
    metrics = samples((learnt.folder / "m.prom").read_text())
    assert [metrics["repairwatch_drift", signal, "a"] for signal in ("exhaustion", "parse", "validation")] == [1, 1, 0]

    codes = []
    for provider.answer in (swapped, lambda call: error(500), swapped, good):
        codes.append((learnt("run").code, learnt("status", "--json").target["drift"]["exhaustion"]))
    assert codes == [(1, "drifting"), (3, "drifting"), (1, "drifting"), (0, "stable")]


def test_accepting_needs_a_note_and_makes_the_present_the_baseline(learnt, provider):
    provider.answer = swapped
    learnt("run")
    assert learnt("baseline", "accept").code == 2
    assert learnt("baseline", "accept", "--note", "cheaper model").code == 0
    assert (learnt("status").code, learnt("run").code) == (0, 0)
    assert "cheaper model" in learnt("baseline").out
    provider.answer = lambda call: "no"
    assert "100.0% of tickets get no valid record in three attempts, up from 30.0%" in learnt("run").out


@pytest.mark.parametrize(
    ("answer", "signal"),
    [
        (lambda call: record(call.ticket, severity="high"), "accuracy"),
        (lambda call: f"```{record(call.ticket)}```", "wrappers"),
        (lambda call: record(call.ticket, severity="low" if "mid" in call.prompt else "mid"), "validation"),
    ],
)
def test_each_signal_drifts_alone(learnt, provider, answer, signal):
    provider.answer = answer
    assert [name for name, verdict in learnt("run", "--json").target["drift"].items() if verdict != "stable"] == [
        signal
    ]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"model": "other"}, "requested model"),
        ({"temperature": 0.5}, "sampling"),
        ({"headers": {"x-route": "b"}}, "headers"),
    ],
)
def test_our_own_change_starts_a_new_baseline_and_says_so(learnt, provider, change, part):
    provider.answer = swapped
    done = learnt.setup(**{"tickets": 40} | change)("run", "--json")
    assert (done.code, done.target["drift"]["exhaustion"]) == (0, "regressed")
    assert done.target["new_baseline"] == f"our own side changed: {part}"


def test_limits_and_timeouts_do_not_start_a_new_baseline(learnt):
    done = learnt.setup(40, timeout=5, requests_per_day=900, temperature=0.0)("run", "--json")
    assert done.target["drift"]["exhaustion"] == "stable"


def test_the_end_of_an_outage_is_not_drift(project, provider):
    def answer(call):
        is_repair = sum(each.ticket == call.ticket for each in provider.calls[-3:]) > 1
        if in_outage and is_repair and call.number % 4:
            return error(500)
        return "no" if call.number < 24 else record(call.ticket)

    provider.answer = answer
    project.setup(60, concurrency=1)
    for in_outage in (True, True, True, False, False):  # noqa: B007
        done = project("run", "--json")
        assert (done.code, done.target["exhaustion_rate"]["value"]) == (0, pytest.approx(0.4))


def test_fifty_calls_a_day_give_a_verdict_within_four_days_at_worst(project, provider):
    provider.answer = lambda call: "no"
    clock = FakeClock()
    project.setup(300, requests_per_day=50, quota_reset="UTC")
    for _ in range(4):
        state = project.run_at(clock).status.state
        clock.time += 86400
    assert (state.verdict, len(provider.calls)) == ("stable", 4 * 48)
