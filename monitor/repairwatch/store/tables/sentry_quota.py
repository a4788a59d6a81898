"""Limits Sentry events across all processes on a store. The free plan takes about 165 a day."""

from contextlib import closing

from repairwatch.store.database import Database

PER_KIND_AN_HOUR = 10


class SentryQuota:
    def __init__(self, database: Database) -> None:
        self._db = database

    def take(self, per_day: int, kind: str, now: float) -> bool:
        """One kind may use a fifth of the day's events, so that a lasting failure cannot hide a new one."""
        with self._db.transaction():
            today, of_kind, this_hour = self._db.one(
                "SELECT count(*), total(kind = ?), total(kind = ? AND at > ?) FROM events WHERE at > ?",
                *(kind, kind, now - 3600, now - 86400),
            )
            if today >= per_day or of_kind >= per_day / 5 or this_hour >= PER_KIND_AN_HOUR:
                return False
            self._db.execute("DELETE FROM events WHERE at <= ?", now - 86400)
            self._db.insert("events", at=now, kind=kind)
        return True

    def give_back(self, kind: str, taken_at: float) -> None:
        """Refunds an event that was not delivered. Any thread may call this: it opens its own connection."""
        with closing(Database(self._db.path.parent, create=False)) as database, database.transaction():
            database.execute(
                "DELETE FROM events WHERE rowid = (SELECT rowid FROM events WHERE kind = ? AND at = ?)", kind, taken_at
            )
