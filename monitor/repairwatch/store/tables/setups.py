"""A target's setups, and when each was put in force."""

import json

from repairwatch.detection.state import Baseline, Setup, SetupChange
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import Database


class Setups:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, setup: int) -> Setup:
        parts, baseline = self._db.one("SELECT parts, baseline FROM setups WHERE id = ?", setup)
        return Setup(setup, json.loads(parts), loads(Baseline, baseline))

    def find_or_add(self, target: str, parts: dict[str, str]) -> Setup:
        text = json.dumps(parts, sort_keys=True)
        if row := self._db.one("SELECT id FROM setups WHERE target = ? AND parts = ? ORDER BY id DESC", target, text):
            return self.get(row[0])
        return Setup(self._db.insert("setups", target=target, parts=text, baseline="{}"), parts)

    def save(self, setup: Setup) -> None:
        parts = json.dumps(setup.parts, sort_keys=True)
        self._db.execute(
            "UPDATE setups SET parts = ?, baseline = ? WHERE id = ?", parts, dumps(setup.baseline), setup.id
        )

    def put_in_force(self, target: str, change: SetupChange) -> None:
        parts = json.dumps(change.parts)
        self._db.insert("setup_changes", target=target, at=change.at, note=change.note, setup=change.setup, parts=parts)

    def changes(self, target: str, limit: int = 20) -> list[SetupChange]:
        """Returns each time that a setup was put in force, newest first."""
        sql = "SELECT at, note, setup, parts FROM setup_changes WHERE target = ? ORDER BY id DESC LIMIT ?"
        return [
            SetupChange(at, note, setup, json.loads(parts))
            for at, note, setup, parts in self._db.rows(sql, target, limit)
        ]

    def last_change(self, target: str) -> SetupChange | None:
        return next(iter(self.changes(target, 1)), None)

    def in_force(self, target: str) -> Setup | None:
        last = self.last_change(target)
        return self.get(last.setup) if last else None

    def take_backfill(self, setup: int) -> int | None:
        """The first run to make histories from, if that is still to be done. Call it in the transaction that does."""
        first_run = self._db.value("SELECT backfill_from FROM setups WHERE id = ?", setup)
        if first_run is not None:
            self._db.execute("UPDATE setups SET backfill_from = NULL WHERE id = ?", setup)
        return first_run
