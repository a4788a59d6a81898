"""The state of a target's change tests under one request, and its tickets' reply histories."""

import json
from collections.abc import Collection, Container, Mapping
from itertools import islice

from repairwatch.detection.changes.detector import ChangeState
from repairwatch.detection.changes.history import ReplyHistory
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import Database


class StoredChanges:
    """An acceptance, which any process may make at any time, raises the row's generation."""

    def __init__(self, database: Database, target: str, scope: str) -> None:
        self._db = database
        with database.transaction():
            sql = "SELECT id, generation, body FROM trackers WHERE target = ? AND name = ?"
            if not (row := database.one(sql, target, scope)):
                body = dumps(ChangeState(scope))
                row = database.insert("trackers", target=target, name=scope, body=body), 0, body
        self._id, self._generation = row[:2]
        self.state = loads(ChangeState, row[2])

    def is_current(self) -> bool:
        return bool(self._db.one("SELECT 1 FROM trackers WHERE id = ? AND generation = ?", self._id, self._generation))

    def save(self, histories: Mapping[int, ReplyHistory], *, is_acceptance: bool = False) -> None:
        sql = "UPDATE trackers SET body = ?, generation = generation + ? WHERE id = ?"
        self._db.execute(sql, dumps(self.state), is_acceptance, self._id)
        self._db.many(
            "INSERT OR REPLACE INTO pasts (tracker, ticket, steadiness, body) VALUES (?, ?, ?, ?)",
            (
                (self._id, key, each.steadiness, dumps(each))
                for key, each in histories.items()
                if each.result or each.traits
            ),
        )

    def delete(self) -> None:
        self._db.execute("DELETE FROM pasts WHERE tracker = ?", self._id)
        self._db.execute("DELETE FROM trackers WHERE id = ?", self._id)

    def histories(self, keys: Collection[int] | None) -> dict[int, ReplyHistory]:
        """Returns the reply histories of these tickets, or of all tickets if `keys` is None."""
        sql, values = "SELECT ticket, body FROM pasts WHERE tracker = ?", [self._id]
        if keys is not None:
            sql, values = f"{sql} AND ticket IN (SELECT value FROM json_each(?))", [self._id, json.dumps([*keys])]
        return {key: loads(ReplyHistory, body) for key, body in self._db.rows(sql, *values)}

    def steadiest(self, among: Container[int], limit: int) -> list[int]:
        steady = "tracker = ? AND steadiness > 0 AND ticket > 0"  # a negative key is of replies at temperature 0
        sql = f"SELECT ticket FROM pasts WHERE {steady} ORDER BY steadiness DESC, ticket"
        return list(islice((key for (key,) in list(self._db.rows(sql, self._id)) if key in among), limit))
