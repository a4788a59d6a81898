import os
import resource
import signal
import sqlite3
from contextlib import closing

import pytest

from repairwatch.core.errors import StoreError
from repairwatch.store import locks
from repairwatch.store.store import Store
from tests.project import FakeClock
from tests.provider import record


@pytest.mark.parametrize("command", ["run", "status", "export"])
def test_a_newer_store_is_refused_untouched(project, provider, command):
    project.setup(2)("run")
    store = project.folder / "state" / "repairwatch.db"
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (store.read_bytes(), os.listdir(store.parent))
    done = project(command)
    assert (done.code, "newer repairwatch" in done.err, len(provider.calls)) == (2, True, 2)
    assert (store.read_bytes(), os.listdir(store.parent)) == before


def test_a_file_that_is_no_store_is_left_alone(project):
    (project.folder / "state").mkdir()
    (project.folder / "state" / "repairwatch.db").write_text("my notes " * 50)
    assert "not a repairwatch store" in project.setup()("run").err
    assert (project.folder / "state" / "repairwatch.db").read_text() == "my notes " * 50


def test_a_folder_that_cannot_be_made_costs_no_call(project, provider):
    done = project.setup(top={"state_dir": "tickets.jsonl/state"})("run")
    assert (done.code, "state_dir" in done.err, provider.calls) == (2, True, [])


def test_a_full_disk_gives_a_clear_error_and_loses_nothing(project, provider):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    project.setup(300)("run", "--limit", 10)
    before = project.exported()
    done = project.process("run", preexec_fn=fill_disk)
    assert (done.code, "disk is full" in done.err, "Traceback" in done.err) == (2, True, False)
    assert project.exported()[:10] == before
    assert len(provider.calls) < 50
    assert project("run").code == 0


def test_reading_makes_no_store(project):
    assert project.setup()("status", "--json").target["drift"]["exhaustion"] == "no_data"
    assert not (project.folder / "state").exists()


def test_retention_keeps_failures_longer_and_counts_for_good(project, provider):
    provider.answer = lambda call: "no" if call.number == 0 else record(call.ticket)
    clock = FakeClock()
    project.setup(2).run_at(clock)
    kept = []
    for days in (8, 60):
        clock.time += days * 86400
        project.run_at(clock)
        clock.time += 86400
        project.run_at(clock)
        kept.append({line["ticket"] for line in project.exported()[:2] if line["attempts"][0]["reply"]})
    assert kept == [{"T-0"}, set()]
    old = next(line for line in project.exported() if line["ticket"] == "T-0")
    assert (old["pruned"], [a["causes"] for a in old["attempts"]]) == (True, [["no_json"]] * 3)
    assert project("status", "--json").target["drift"]["exhaustion"] == "stable"
    assert "pruned" in project("show", old["id"]).out


def pruned_after(project, clock, *days):
    """Runs once after each step of the clock, and says which results have lost their text."""
    for step in days:
        clock.time += step * 86400
        project.run_at(clock)
    return [line["pruned"] for line in project.exported()]


@pytest.mark.parametrize("jump", [90, -90])
def test_a_false_time_prunes_nothing_and_real_ageing_still_does(project, jump):
    clock = FakeClock()
    assert not any(pruned_after(project.setup(1), clock, 0, jump, 0.1, 0.1, -jump, 1, 1))
    assert pruned_after(project, clock, *[1] * 6)[:6] == [True] * 5 + [False]


def test_weekly_runs_still_prune(project):
    assert pruned_after(project.setup(1), FakeClock(), 0, 8, 8, 8) == [True, True, False, False]


@pytest.mark.parametrize(
    "write",
    [
        lambda database: database.execute("INSERT INTO notes VALUES ('a', 'b')"),
        lambda database: database.many("INSERT INTO notes VALUES (?, ?)", [("a", "b")]),
        lambda database: database.one("INSERT INTO notes VALUES ('a', 'b') RETURNING name"),
    ],
)
def test_every_write_waits_for_the_lock_but_not_for_ever(tmp_path, monkeypatch, write):
    monkeypatch.setattr(locks, "LONGEST_WAIT", 0.01)
    with Store(tmp_path) as store:
        with locks.write_lock(f"{store.database.path}-lock"):
            with pytest.raises(StoreError, match="locked"):
                write(store.database)
            with Store(tmp_path, create=False) as reader:
                assert reader.database.one("SELECT count(*) FROM notes") == (0,)
        write(store.database)
        assert store.database.one("SELECT count(*) FROM notes") == (1,)


def test_the_lock_is_held_through_the_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LONGEST_WAIT", 0)
    locked = []

    def try_the_lock(sql):
        try:
            with locks.write_lock(f"{store.database.path}-lock"):
                pass
        except StoreError:
            locked.append(sql)

    with Store(tmp_path) as store:
        store.database._connection.set_trace_callback(try_the_lock)
        with store.transaction():
            pass
    assert locked == ["BEGIN IMMEDIATE", "COMMIT"]


def test_no_output_replaces_a_key_file(project):
    (key := project.folder / "key").write_text("sk-test-1234567890")
    done = project.setup(api_key_file="key")("export", "-o", "key")
    assert (key.read_text(), "this is a key file" in done.err) == ("sk-test-1234567890", True)
