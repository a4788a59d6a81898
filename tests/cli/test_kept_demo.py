import re
import shutil

import pytest

from repairwatch.store.store import Store
from tests.project import Project, drop_outside_settings, eventually, samples


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("demo"), None)
    with pytest.MonkeyPatch.context() as monkeypatch:
        drop_outside_settings(monkeypatch)
        return project, project("demo", "--keep", "kept")


def test_demo_catches_the_swaps_lays_the_blame_on_one_screen_and_says_that_it_is_recorded(demo):
    project, done = demo
    words, lines = " ".join(done.out.split()), done.out.splitlines()
    assert (done.code, "are recorded" in words, "production's traffic are simulated" in words) == (0, True, True)
    assert (len(lines) <= 30, max(map(len, lines)) <= 100, lines[-4]) == (True, True, "What to try next")
    assert ("The provider is to blame" in words, "The users' inputs changed" in words) == (True, True)
    targets = project("status", "-c", "kept/repairwatch.toml", "--json").json["targets"]
    falls = {t["name"]: each["blame"] for t in targets for each in t["problems"] if each["kind"] == "traffic_worse"}
    assert falls == {"demo": "provider", "support": "inputs"}
    hours = [line.split()[-1] for line in done.out.splitlines() if line.startswith("hour ")]
    assert hours == ["learning", "stable", "no_data", "stable", "drifting"]
    silent = [line.split()[-3::2] for line in done.out.splitlines() if line.startswith("run ")]
    assert silent == [["stable,", "steady"], ["stable,", "changed"]]
    replies = project.exported("-c", "kept/repairwatch.toml", "--target", "silent")
    assert len({each["record"]["summary"] for each in replies}) > 200, "each pass has recorded replies of its own"
    [shift] = project("status", "-c", "kept/repairwatch.toml", "--target", "silent", "--json").target["shifts"]
    assert shift["first_result"] == replies[-60]["id"], "the calls to the alarm are counted from the swap"
    lost = project("failures", "-c", "kept/repairwatch.toml", "--cause", "bad_request", "--json")
    assert lost.json["failures"] == [], "the recordings do not match the prompts: run scripts/record_demo.py"


def test_the_kept_demo_goes_on_from_its_recording_with_no_edit(demo, tmp_path):
    kept = Project(shutil.copytree(demo[0].folder / "kept", tmp_path / "kept"), None)
    with kept.serving() as client:
        assert "are recorded" in client.get("/").text
        for name, blame in (("demo", "The provider"), ("support", "inputs")):
            page = client.get(f"/targets/{name}").raise_for_status().text
            assert ("of production" in page, f"{blame}</b>" in page) == (True, True)
        eventually(lambda: "run finished" in (kept.folder / "serve.log").read_text())
        assert samples(client.get("/metrics").text)["repairwatch_drift", "exhaustion", "demo"] == 1
    log = (kept.folder / "serve.log").read_text()
    assert ("unavailable=0" in log, "new baseline" in log) == (True, False)
    done = kept("run")
    assert (done.code, "New baseline" in done.out, "lost call" in done.out) == (1, False, False)


def test_a_restart_of_the_automatic_demo_is_no_edit(project):
    for _ in range(2):
        with project.serving("--auto"):
            eventually(lambda: "run finished" in (project.folder / "serve.log").read_text(), 60)
        log = (project.folder / "serve.log").read_text()
        assert ("unavailable=0" in log, "new baseline" in log) == (True, False)
        with Store(project.folder / "state") as store:
            store.targets.set_last_start("demo", 0)


def test_status_says_since_when_and_keeps_the_figures_of_a_change_below_its_summary(demo):
    lines = demo[0]("status", "-c", "kept/repairwatch.toml", "--target", "demo").out.splitlines()
    [at] = [number for number, line in enumerate(lines) if line.startswith(" changed (warning)")]
    summary, since, figures = lines[at : at + 3]
    assert summary.endswith(
        ": `components` has fewer items; also `ticket_id`; "
        "the served model changed from smollm2:360M-Q8_0 to smollm2:360M-Q2_K. It is worse too"
    )
    assert re.fullmatch(r"   since .* UTC; incidents \d+, \d+", since)
    assert figures.startswith("   `components` has fewer items: about ")
