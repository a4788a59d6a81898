"""What is kept for each target as a whole: its name, its state, its timeline, and its place in the schedule."""

from enum import StrEnum

from repairwatch.detection.state import Silence, TargetState, TimelineEntry
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import Database

# By target: a state as it is stored, and as it was read.
KnownStates = dict[str, tuple[str, TargetState]]
_TABLES_BY_TARGET = (
    *("results", "failures", "labels", "runs", "setups", "setup_changes", "tickets", "trackers", "incidents"),
    *("months", "paces"),
    *("states", "changes", "schedule", "told", "outbox", "silences"),
    *("traffic_sources", "traffic_hours", "traffic_samples", "traffic_detectors"),
)


class Standing(StrEnum):
    LISTED = "listed"  # in the config
    AD_HOC = "ad_hoc"  # a preset that was named on the command line
    REMOVED = "removed"
    RENAMED = "renamed"


class Targets:
    def __init__(self, database: Database) -> None:
        self._db = database

    def state(self, target: str, known: KnownStates | None = None) -> TargetState:
        """With `known`, a state that is stored as it last was is the same object again, so it must not be changed."""
        known = {} if known is None else known
        text = self._db.value("SELECT state FROM states WHERE target = ?", target) or ""
        if (found := known.get(target)) is None or found[0] != text:
            found = known[target] = text, loads(TargetState, text) if text else TargetState()
        return found[1]

    def save_state(self, target: str, state: TargetState) -> None:
        self._db.insert("states", or_replace=True, target=target, state=dumps(state))

    def traffic_detectors(self, target: str) -> str | None:
        return self._db.value("SELECT body FROM traffic_detectors WHERE target = ?", target)

    def save_traffic_detectors(self, target: str, body: str) -> None:
        self._db.insert("traffic_detectors", or_replace=True, target=target, body=body)

    def add_to_timeline(self, target: str, entry: TimelineEntry) -> None:
        self._db.insert("changes", target=target, **vars(entry))

    def timeline(self, target: str, limit: int = 20) -> list[TimelineEntry]:
        """Returns the target's timeline, newest first."""
        sql = "SELECT at, what, old, new FROM changes WHERE target = ? ORDER BY rowid DESC LIMIT ?"
        return [TimelineEntry(*row) for row in self._db.rows(sql, target, limit)]

    def silence(self, target: str, now: float) -> Silence | None:
        row = self._db.one("SELECT since, until, note FROM silences WHERE target = ? AND until > ?", target, now)
        return Silence(*row) if row else None

    def set_silence(self, target: str, silence: Silence) -> None:
        self._db.insert("silences", or_replace=True, target=target, **silence._asdict())

    def last_start(self, target: str) -> float | None:
        return self._db.value("SELECT last_start FROM schedule WHERE target = ?", target)

    def set_last_start(self, target: str, moment: float) -> None:
        self._db.insert("schedule", or_replace=True, target=target, last_start=moment)

    def scheduled_since(self, target: str) -> float | None:
        """When a runner began to keep its schedule: at first, or after it was last paused."""
        return self._db.value("SELECT taken_up FROM targets WHERE name = ?", target)

    def mark_scheduled(self, target: str, now: float) -> None:
        self._db.execute("UPDATE targets SET taken_up = ? WHERE name = ? AND taken_up IS NULL", now, target)

    def mark_paused(self, target: str) -> None:
        self._db.execute("UPDATE targets SET taken_up = NULL WHERE name = ?", target)

    def standings(self) -> dict[str, Standing]:
        """Returns the standing of every name that has been probed."""
        return {name: Standing(standing) for name, standing in self._db.rows("SELECT name, standing FROM targets")}

    def set_standing(self, target: str, standing: Standing) -> None:
        self._db.execute(
            "INSERT INTO targets (name, standing) VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET standing = excluded.standing, renamed_to = NULL",
            *(target, standing.value),
        )

    def present_name(self, target: str) -> str | None:
        """What a target that once had this name is called now."""
        return self._db.value("SELECT coalesce(renamed_to, name) FROM targets WHERE name = ?", target)

    def rename(self, old: str, new: str) -> None:
        with self._db.transaction():
            for table in _TABLES_BY_TARGET:
                self._db.execute(f"UPDATE OR REPLACE {table} SET target = ? WHERE target = ?", new, old)
            sql = "UPDATE targets SET standing = ?, renamed_to = ? WHERE ? IN (name, renamed_to)"
            self._db.execute(sql, Standing.RENAMED.value, new, old)
            self.set_standing(new, Standing.LISTED)
