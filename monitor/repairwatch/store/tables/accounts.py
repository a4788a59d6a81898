"""The tables of the quota ledger: single calls for the last minute, sums for the day, holds and pauses."""

from collections.abc import Iterable
from typing import NamedTuple

from repairwatch.core.result import UnavailableCause
from repairwatch.store.database import Database


class Spent(NamedTuple):
    minute: int
    requests: int
    tokens: int


class StoredPause(NamedTuple):
    cause: UnavailableCause
    since: float | None
    until: float
    key_tag: str | None


class Account:
    def __init__(self, database: Database, name: str, pause_scope: str) -> None:
        self._db = database
        self._name = name
        self.pause_scope = pause_scope

    def spent_since(self, minute: int) -> tuple[float, float]:
        """Returns the requests and the tokens spent from this minute on."""
        sql = "SELECT total(requests), total(tokens) FROM spending WHERE account = ? AND minute >= ?"
        requests, tokens = self._db.one(sql, self._name, minute)
        return requests, tokens

    def first_minute_since(self, minute: int) -> int | None:
        return self._db.value("SELECT min(minute) FROM spending WHERE account = ? AND minute >= ?", self._name, minute)

    def last_minute(self) -> int:
        return self._db.value("SELECT max(minute) FROM spending WHERE account = ?", self._name) or 0

    def spending_since(self, minute: int) -> list[Spent]:
        sql = "SELECT minute, requests, tokens FROM spending WHERE account = ? AND minute >= ? ORDER BY minute"
        return [Spent(*row) for row in self._db.rows(sql, self._name, minute)]

    def replace_spending(self, rows: Iterable[Spent]) -> None:
        self._db.execute("DELETE FROM spending WHERE account = ?", self._name)
        for row in rows:
            self.spend(*row)

    def spend(self, minute: int, requests: int, tokens: int) -> None:
        self._db.execute(
            "INSERT INTO spending (account, minute, requests, tokens) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET requests = requests + excluded.requests, tokens = tokens + excluded.tokens",
            *(self._name, minute, requests, tokens),
        )

    def forget_before(self, minute: int, but_newest: int) -> None:
        self._db.execute(
            "DELETE FROM spending WHERE account = ? AND minute < ?"
            " AND minute <= (SELECT minute FROM spending WHERE account = ? ORDER BY minute DESC LIMIT 1 OFFSET ?)",
            *(self._name, minute, self._name, but_newest),
        )

    def cap_dates(self, last_call: float, last_expiry: float) -> None:
        self._db.execute("UPDATE calls SET at = min(at, ?) WHERE account = ?", last_call, self._name)
        self._db.execute("UPDATE holds SET expires = min(expires, ?) WHERE account = ?", last_expiry, self._name)

    def held(self, now: float, but: int | None = None) -> tuple[float, float]:
        self._db.execute("DELETE FROM holds WHERE expires < ?", now)
        requests, tokens = self._db.one(
            "SELECT total(requests), total(tokens) FROM holds WHERE account = ? AND id IS NOT ?", self._name, but
        )
        return requests, tokens

    def add_hold(self, requests: int, tokens: int, expires: float) -> int:
        return self._db.insert("holds", account=self._name, requests=requests, tokens=tokens, expires=expires)

    def extend_hold(self, hold: int, expires: float) -> None:
        self._db.execute("UPDATE holds SET expires = ? WHERE id = ?", expires, hold)

    def draw_on_hold(self, hold: int, tokens: int) -> None:
        self._db.execute(
            "UPDATE holds SET requests = requests - 1, tokens = max(0, tokens - ?) WHERE id = ?", tokens, hold
        )

    def drop_hold(self, hold: int) -> None:
        self._db.execute("DELETE FROM holds WHERE id = ?", hold)

    def calls_since(self, moment: float) -> tuple[int, float, float | None]:
        """Returns the calls' number, their tokens, and the time of the oldest. It deletes earlier calls."""
        self._db.execute("DELETE FROM calls WHERE account = ? AND at <= ?", self._name, moment)
        sql = "SELECT count(*), total(tokens), min(at) FROM calls WHERE account = ?"
        requests, tokens, oldest = self._db.one(sql, self._name)
        return requests, tokens, oldest

    def add_call(self, at: float, tokens: int) -> None:
        self._db.insert("calls", account=self._name, at=at, tokens=tokens)

    def add_to_last_call(self, tokens: int) -> None:
        last = "SELECT max(rowid) FROM calls WHERE account = ?"
        self._db.execute(f"UPDATE calls SET tokens = tokens + ? WHERE rowid = ({last})", tokens, self._name)

    def pauses(self, now: float) -> list[StoredPause]:
        sql = "SELECT cause, since, until, key_tag FROM pauses WHERE scope = ? AND until > ?"
        rows = self._db.rows(sql, self.pause_scope, now)
        return [StoredPause(UnavailableCause(cause), *rest) for cause, *rest in rows]

    def pause(self, pause: StoredPause) -> None:
        """Saves a pause. If one with its cause is still in force, that is lengthened and keeps its start."""
        self._db.execute(
            "INSERT INTO pauses (scope, cause, since, until, key_tag) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET until = max(until, excluded.until), since = iif(until > excluded.since, since, excluded.since),"
            " key_tag = excluded.key_tag",
            *(self.pause_scope, pause.cause.value, pause.since, pause.until, pause.key_tag),
        )

    def end_pause(self, cause: UnavailableCause) -> None:
        self._db.execute("DELETE FROM pauses WHERE scope = ? AND cause = ?", self.pause_scope, cause.value)
