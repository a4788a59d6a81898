import json

import pytest

from repairwatch.config.bundled import bundled
from tests.limits import gemini_refusal
from tests.provider import error, record


def test_diagnose_needs_no_config(project):
    done = project("diagnose", bundled("fixtures", "fenced.md"), "--json")
    text = bundled("fixtures", "fenced.md").read_text()
    expected = {"verdict": "valid", "wrappers": ["fence"], "length": len(text), "preview": text, "fence_start": True}
    assert (done.code, {key: done.json[key] for key in expected}) == (0, expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_diagnose_names_a_byte_order_mark_only_as_a_wrapper(project, encoding):
    done = project("diagnose", "-", "--json", stdin=record().encode(encoding))
    assert (done.code, done.json["wrappers"]) == (0, ["bom"] if encoding == "utf-8-sig" else [])


def test_diagnose_points_at_the_token_cap(project):
    done = project("diagnose", "--finish-reason", "length", stdin='{"a": "支付网关'.encode()[:-1])
    assert (done.code, "truncated" in done.out, "token cap" in done.out) == (1, True, True)
    assert project("diagnose", "missing.txt").code == 2


def test_init_writes_a_working_config_from_the_keys_it_finds(project, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or-0123456789")
    assert project("init").code == 0
    assert "sk-or" not in project.config.read_text()
    plan = project("check", "--json").target
    assert (plan["name"], plan["tickets_per_day"], plan["worst_case_calls_per_day"]) == ("openrouter", 48, 48)
    assert plan["days_to_full_pass"] == 300 / 48
    assert 0.02 < plan["detectable_in_a_week"] < plan["detectable_in_a_day"]
    assert project("init").code == 2


def test_check_makes_no_call_and_refuses_a_limit_that_nothing_fits(project, provider):
    assert (project.setup()("check").code, provider.calls) == (0, [])
    assert "tokens_per_minute is 100" in project.setup(tokens_per_minute=100)("check").err


def test_live_check_tells_key_model_and_quota_apart_with_one_call_each(project, provider):
    answers = {"small": record(), "key": error(401), "gone": error(404), "empty": gemini_refusal("Day")}
    provider.answer = lambda call: answers[call.json["model"]]
    project.setup(others=[{"name": name, "model": name} for name in ("key", "gone", "empty")])
    done = project("check", "--live", "--json")
    assert [t["live"]["cause"] for t in done.json["targets"]] == [None, "auth", "model_not_found", "quota_exhausted"]
    assert (done.code, len(provider.calls), project.exported()) == (3, 4, [])


def test_dashboards_are_written_out_and_never_overwritten_unasked(project):
    files = project("dashboards", "out", "--json").json["files"]
    boards = [json.loads((project.folder / "out" / name).read_text()) for name in files if name.endswith(".json")]
    assert (len(boards), project("dashboards", "out").code) == (2, 2)


def test_accepting_on_a_target_that_only_listens_says_that_there_is_nothing_to_accept(project):
    project.setup(base_url=None, model=None, rate_limit_wait=None, traffic={"service": "a"})
    project("silence", "--for", "1h", "--note", "this makes the store")
    done = project("baseline", "accept", "--note", "fine")
    assert (done.code, done.err) == (2, 'error: target "a" only listens, and has no open incident to accept\n')
