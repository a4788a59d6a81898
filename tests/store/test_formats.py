"""A store of each released format opens whole. Beside each lies what that release said of it."""

import json
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime
from functools import partialmethod
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from repairwatch.config.load import load_config
from repairwatch.core.clock import Clock
from repairwatch.probing.quota.ledger import Ledger
from repairwatch.recording import rejudging
from repairwatch.store.store import Store
from tests.project import FakeClock
from tests.provider import Raw, completion

LAST_USED = 1_790_871_300.0
FORMAT_3_SAVED = 1_798_720_037.5
SAVED_COMMANDS = (["status"], ["baseline"], ["failures", "--since", "2020-01-01"])
EVERY_FORMAT = pytest.mark.parametrize("stored", [1, 2], indirect=True)


@pytest.fixture
def stored(request, project):
    folder = Path(__file__).with_name(f"format-{getattr(request, 'param', 1)}")
    shutil.copytree(folder, project.folder, dirs_exist_ok=True)
    project.config.write_text(project.config.read_text().replace("http://127.0.0.1:1", project.url))
    return project


def saved_export(project):
    return [json.loads(line) for line in (project.folder / "export.jsonl").read_text().splitlines()]


def within(found, saved):
    """`found` without the keys that were added after `saved` was written."""
    if isinstance(saved, dict) and isinstance(found, dict):
        if "summary" in saved:  # a problem's words are not stored, and its figures are checked in its incidents
            found = found | {key: saved[key] for key in ("summary", "advice")}
        return {key: within(item, saved[key]) for key, item in found.items() if key in saved}
    if isinstance(saved, list) and isinstance(found, list) and len(found) == len(saved):
        return list(map(within, found, saved))
    return found


@EVERY_FORMAT
def test_every_result_comes_back_with_its_trail(stored):
    saved = saved_export(stored)
    assert within(stored.exported("--source", "all"), saved) == saved
    assert len({(line["outcome"], line["source"], line["pruned"]) for line in saved}) >= 5


@EVERY_FORMAT
@pytest.mark.parametrize("command", SAVED_COMMANDS)
def test_verdicts_baselines_and_failures_come_back(stored, command):
    saved = json.loads((stored.folder / f"{command[0]}.json").read_text())
    found = stored(*command, "--json").json
    for old, new in zip(saved.get("targets", ()), found.get("targets", ()), strict=True):
        for repeated in ("verdict", "stale", "down", "blocked"):
            old.pop(repeated, None)
        if "incidents" in new:  # the other kinds were not listed
            new["incidents"] = [each for each in new["incidents"] if each["kind"] == "drifting"]
    assert within(found, saved) == saved


@pytest.mark.parametrize("stored", ["2-open"], indirect=True)
def test_all_that_was_open_becomes_an_incident_and_can_end(stored, monkeypatch):
    saved = json.loads((stored.folder / "problems.json").read_text())
    monkeypatch.setattr(Clock, "now", lambda _: datetime.fromisoformat(saved["slow"][0]["since"]).timestamp() + 60)
    found = {target["name"]: target["problems"] for target in stored("status", "--json").json["targets"]}
    assert within(found, saved) == saved
    assert all(problem["incidents"] for problems in found.values() for problem in problems)
    monkeypatch.undo()
    stored("baseline", "accept", "slow", "--note", "known")
    for _ in range(2):
        targets = stored("run", "--json").json["targets"]
    assert [target["problems"] for target in targets] == [[]] * 5


@pytest.fixture
def stored_with_traffic(project, monkeypatch):
    """The store of format 3, at the time when it was saved. A stored key that nothing reads any more is an error."""
    shutil.unpack_archive(Path(__file__).with_name("format-3.zip"), project.folder)
    monkeypatch.setattr(Clock, "now", lambda _: FORMAT_3_SAVED)
    monkeypatch.setattr(TypeAdapter, "validate_json", partialmethod(TypeAdapter.validate_json, extra="forbid"))
    return project


def test_traffic_a_silence_and_spending_come_back(stored_with_traffic):
    saved = saved_export(stored_with_traffic)
    assert within(stored_with_traffic.exported("--source", "all"), saved) == saved
    for command in SAVED_COMMANDS:
        saved = json.loads((stored_with_traffic.folder / f"{command[0]}.json").read_text())
        assert within(stored_with_traffic(*command, "--json").json, saved) == saved


def test_all_that_the_detectors_had_learnt_is_read_again(stored_with_traffic):
    assert stored_with_traffic("baseline", "accept", "--note", "known").code == 0
    problems = stored_with_traffic("status", "--json").target["problems"]
    assert {problem["kind"] for problem in problems} == {"failing", "outdated"}


def test_the_ledger_and_the_detectors_carry_on(stored):
    config = load_config(stored.config)
    with Store(config.state_dir) as store:
        assert Ledger(store, config.targets[0], FakeClock(LAST_USED)).spent_today().requests == 59
    assert stored("status").code == 1
    assert stored("baseline", "accept", "--note", "known").code == 0
    assert stored("status", "--json").target["drift"]["exhaustion"] == "stable"
    assert (stored("run", "--json").target["valid"], len(stored.exported())) == (12, 60)


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_an_incident_a_change_and_the_outbox_carry_on(stored, server):
    assert {"drifting", "changed"} <= {each["kind"] for each in stored("status", "--json").target["problems"]}
    hook = server(lambda call: Raw())
    stored.config.write_text(stored.config.read_text().replace("http://localhost:2", hook.url))
    stored("baseline", "accept", "--note", "known")
    assert stored("run", "--json").target["valid"] == 30
    told = [(each["signal"], each["verdict"]) for call in hook.calls for each in (call.json, *call.json["also"])]
    assert told.index(("exhaustion", "drifting")) < told.index(("changed", "stable"))


def broken(call):
    return completion('{"ticket_id": "', "length", model="smaller")


@pytest.mark.parametrize("reader_version", [1, 99])
def test_an_open_incident_stays_open_while_replies_are_bad_and_then_recovers(
    stored, provider, monkeypatch, reader_version
):
    monkeypatch.setattr(rejudging, "READER_VERSION", reader_version)
    good, found = provider.answer, []
    for provider.answer in (broken, broken, broken, good, good, broken):
        found.append(stored("run", "--json").target["findings"]["exhaustion"])
    assert [each["verdict"] for each in found] == ["drifting"] * 3 + ["stable"] * 2 + ["drifting"]
    assert (found[2]["since"], found[2]["baseline"]) == ("2026-10-01T16:13:20.000+00:00", 0)


@pytest.mark.parametrize("is_reworded", [False, True])
def test_a_pruned_result_is_history_only_for_the_wording_that_was_sent(stored, is_reworded):
    file = stored.folder / "tickets.jsonl"
    first, *others = map(json.loads, file.read_text().splitlines())
    first["text"] += " Reworded." * is_reworded
    file.write_text("".join(json.dumps(each) + "\n" for each in [first, *others, {"id": "T-99", "text": "New"}]))
    with stored.monitor(FakeClock(LAST_USED)) as monitor:
        runner = monitor.runners[monitor.targets[0].name]
        runner.recorder.catch_up(LAST_USED)
        turns = monitor.store.tickets.turns(runner.target.name)
        edited, untouched = (turns.get(ticket.key, 0) for ticket in runner.suite.tickets[:2])
    assert (edited, untouched) == (0 if is_reworded else 4, 4)


def test_each_stored_probe_gets_its_run(stored):
    assert list(Counter(line["run"] for line in stored.exported()).values()) == [12] * 4


def test_the_old_file_is_kept_and_named(stored):
    before, copy = dump(stored.folder / "state" / "repairwatch.db"), stored.folder / "state" / "repairwatch.format-1.db"
    assert copy.name in stored("status").err
    assert (dump(copy), stored("status").err) == (before, "")


@pytest.mark.parametrize("statements", [1, 20, 45, 60])
def test_a_kill_during_the_migration_leaves_a_store_that_opens(stored, statements):
    before = dump(stored.folder / "state" / "repairwatch.db")
    child = subprocess.run([sys.executable, "-c", KILLED_MIGRATION, str(statements)], cwd=stored.folder)
    assert (child.returncode, dump(stored.folder / "state" / "repairwatch.db")) == (-9, before)
    test_every_result_comes_back_with_its_trail(stored)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return [connection.execute("PRAGMA user_version").fetchone(), *connection.iterdump()]


KILLED_MIGRATION = """
import itertools, os, pathlib, sys
from repairwatch.store import database

def migrate(connection, steps=itertools.count(1), whole=database.MIGRATIONS[1]):
    connection.set_trace_callback(lambda _: next(steps) == int(sys.argv[1]) and os.kill(os.getpid(), 9))
    whole(connection)

database.MIGRATIONS = (None, migrate, *database.MIGRATIONS[2:])
database.Database(pathlib.Path("state"))
"""
