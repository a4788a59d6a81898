"""Every ticket that a target's suite has had, and whose turn it is."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from repairwatch.store.database import Database


class Tickets:
    def __init__(self, database: Database) -> None:
        self._db = database

    def turns(self, target: str) -> dict[int, int]:
        """Returns how often each ticket's turn has come, by the ticket's key."""
        return dict(self._db.rows("SELECT key, turns FROM tickets WHERE target = ?", target))

    def add_missing(self, target: str, names: Mapping[int, str], cohort: int) -> None:
        sql = "INSERT OR IGNORE INTO tickets (target, key, name, cohort, turns, last_run) VALUES (?, ?, ?, ?, 0, 0)"
        self._db.many(sql, [(target, key, name, cohort) for key, name in names.items()])

    def set_turns(self, target: str, turns: Mapping[int, int]) -> None:
        sql = "UPDATE tickets SET turns = ? WHERE target = ? AND key = ?"
        self._db.many(sql, [(turn, target, key) for key, turn in turns.items() if turn])

    def count_turns(self, target: str, keys: Iterable[int], run: int) -> None:
        sql = "UPDATE tickets SET turns = turns + ?, last_run = ? WHERE target = ? AND key = ?"
        self._db.many(sql, [(times, run, target, key) for key, times in Counter(keys).items()])

    def in_view(self, target: str, keys: Collection[int], limit: int) -> list[Any]:
        """Key, name and cohort of these tickets and of the latest others, up to the limit; by name, oldest first."""
        columns = "SELECT key, name, cohort FROM tickets"
        wanted = f"{columns} WHERE target = ? AND key IN (SELECT value FROM json_each(?))"
        rows = {row[0]: row for row in self._db.rows(wanted, target, json.dumps([*keys]))}
        latest = f"{columns} WHERE target = ? AND last_run > 0 ORDER BY last_run DESC LIMIT ?"
        for row in list(self._db.rows(latest, target, limit)):
            if len(rows) < limit:
                rows[row[0]] = row
        return sorted(rows.values(), key=lambda row: row[1:])
