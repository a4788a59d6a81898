"""A store of each released format opens whole. Beside each lies what that release said of it."""

import json
import shutil
from pathlib import Path

import pytest

from repairwatch.config.load import load_config
from repairwatch.probing.ledger import Ledger
from repairwatch.store.database import FORMAT, Database
from tests.project import FakeClock

LAST_USED = 1_790_871_300.0


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, project):
    shutil.copytree(Path(__file__).with_name(f"format-{request.param}"), project.folder, dirs_exist_ok=True)
    project.config.write_text(project.config.read_text().replace("http://127.0.0.1:1", project.url))
    return project


def within(found, saved):
    """`found` without the keys that were added after `saved` was written."""
    if isinstance(saved, dict) and isinstance(found, dict):
        return {key: within(item, saved[key]) for key, item in found.items() if key in saved}
    if isinstance(saved, list) and isinstance(found, list) and len(found) == len(saved):
        return list(map(within, found, saved))
    return found


def test_every_result_comes_back_with_its_trail(stored):
    saved = [json.loads(line) for line in (stored.folder / "export.jsonl").read_text().splitlines()]
    assert within(stored.exported("--source", "all"), saved) == saved
    assert len({(line["outcome"], line["source"], line["pruned"]) for line in saved}) == 5


@pytest.mark.parametrize("command", [["status"], ["baseline"], ["failures", "--since", "2020-01-01"]])
def test_verdicts_baselines_and_failures_come_back(stored, command):
    saved = json.loads((stored.folder / f"{command[0]}.json").read_text())
    assert within(stored(*command, "--json").json, saved) == saved


def test_the_ledger_and_the_detectors_carry_on(stored):
    config = load_config(stored.config)
    with Database(config.state_dir) as database:
        assert Ledger(database, config.targets[0], FakeClock(LAST_USED)).spent_today().requests == 59
    assert stored("status").code == 1
    assert stored("baseline", "accept", "--note", "known").code == stored("status").code == 0
    assert (stored("run", "--json").target["valid"], len(stored.exported())) == (12, 60)
