"""Results that share a ticket's id are told apart by the key of what was sent."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from repairwatch.service.archive import Archive
from repairwatch.service.queries.incident import incident_view, ticket_pairs
from repairwatch.store.store import Store
from repairwatch.store.tables.filters import ResultFilter
from tests.project import FakeClock


@pytest.mark.parametrize("old_format", [1, 2])
def test_an_upgrade_gives_each_probe_its_key_also_where_the_text_was_pruned(tmp_path, old_format):
    shutil.copytree(Path(__file__).with_name(f"format-{old_format}") / "state", state := tmp_path / "state")
    with closing(sqlite3.connect(state / "repairwatch.db")) as db, db:
        db.execute("DELETE FROM texts WHERE seq = (SELECT min(seq) FROM texts)")
    with Store(state) as store:
        probes = list(store.results.stream(ResultFilter(source="probe")))
        keys = {(item.target, item.ticket.id): item.ticket.key for item in probes if not item.pruned}
        assert any(item.pruned for item in probes)
        assert [store.wordings.key(item) for item in probes] == [keys[item.target, item.ticket.id] for item in probes]


def test_the_last_good_reply_is_to_the_same_wording_after_its_text_is_pruned(project):
    clock = FakeClock()
    for text in ("First", "Second", "First"):
        project.setup([{"id": "T-0", "text": text}]).run_at(clock)
        clock.time += 3600
    with Store(project.folder / "state") as store:
        store.database.execute("UPDATE valid_texts SET body = '{}'")
        first, second, third = store.results.stream(ResultFilter())
        assert (store.incidents.last_good(second, []), store.incidents.last_good(third, [])) == (None, first)


def test_an_incident_shows_the_wording_that_flipped_after_its_tickets_are_reworded(project, provider, learn):
    def tickets(text):
        return [{"id": f"T-{n}", "text": f"{text} {n}"} for n in range(40)]

    project.setup(tickets("First"))
    learn()
    provider.answer = lambda call: "no"
    project("run")
    project.setup(tickets("Second"))("run")
    with Archive.open(project.config) as archive:
        [incident] = [each for each in archive.store.incidents.open("a") if each.key[:2] == ("drifting", "exhaustion")]
        pairs = ticket_pairs(archive, incident_view(archive, incident.id))
    shown = {name: [side and side.item.ticket.text for side in pair] for name, pair in pairs.items()}
    assert shown == {f"T-{n}": [f"First {n}"] * 2 for n in range(40)}
