"""Erases each result's text from the store's files when its time is up.

Deleting a row is not enough, even with `secure_delete`. SQLite then moves the rows beside it to other pages, and leaves
their old bytes behind, where a later deletion does not reach them. So an old text is first overwritten in place. Its
row is deleted only when no live text is near it, which is why texts of different lifetimes have tables of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass

from repairwatch.config.model import Retention
from repairwatch.store.codec import dumps, loads
from repairwatch.store.copies import ERASE, IS_LIVE, prune_upgrade_copies
from repairwatch.store.database import END, Database

PRUNE_AT_ONCE = 5000
_SAMPLES_AT_ONCE = 200
# So many erased rows stay before the oldest live one. They fill more pages than SQLite rearranges at once.
_MARGIN = 200
# A review takes its hashes from the text, so that is kept until then.
_UNREVIEWED = "SELECT seq FROM results WHERE run IN (SELECT id FROM runs WHERE finished = 0)"
_DAY = 86400
# A daily run is no jump, even when daylight saving ends.
JUMP = 26 * 3600
BELIEVED_AFTER = 24 * 3600
_NOTE = "ageing"
_TABLES = ("valid_texts", "failure_texts", "traffic_samples")


class Texts:
    def __init__(self, database: Database, prune_samples: Callable[[float, float, int], int]) -> None:
        self._db = database
        self._prune_samples = prune_samples
        self._has_leftovers = False  # whether the log, or an upgrade's copy, may still hold erased text

    def prune(self, retention: Retention, now: float) -> bool:
        """Erases a bounded amount of old text. Returns whether there may be more."""
        with self._db.transaction():
            now = _time_to_prune_by(self._db, now)
            valid_before, failed_before = now - retention.valid_days * _DAY, now - retention.failure_days * _DAY
            erased = max(self._erase("valid_texts", valid_before), self._erase("failure_texts", failed_before))
            deleted = self._prune_samples(valid_before, failed_before, _SAMPLES_AT_ONCE)
        self._has_leftovers |= erased + deleted > 0
        if erased == PRUNE_AT_ONCE or deleted == _SAMPLES_AT_ONCE:
            return True
        prune_upgrade_copies(self._db.path, now, (valid_before, failed_before) if self._has_leftovers else None)
        self._has_leftovers = self._has_leftovers and not self._db.empty_log()
        return False

    def _erase(self, table: str, before: float) -> int:
        old = f"SELECT seq FROM {table} WHERE finished < ? AND {IS_LIVE} AND seq NOT IN ({_UNREVIEWED})"
        self._db.execute(f"UPDATE {table} SET {ERASE} WHERE seq IN ({old} LIMIT ?)", before, PRUNE_AT_ONCE)
        erased: int = self._db.one("SELECT changes()")[0]
        if erased:
            oldest_live = self._db.value(f"SELECT seq FROM {table} WHERE {IS_LIVE} ORDER BY seq LIMIT 1") or END
            margin = f"SELECT seq FROM {table} WHERE seq < ? ORDER BY seq DESC LIMIT 1 OFFSET ?"
            self._db.execute(f"DELETE FROM {table} WHERE seq <= ({margin})", oldest_live, _MARGIN)
        return erased


@dataclass(frozen=True)
class _ClockReading:
    at: float
    last_seq: int = 0
    doubted: float = 0  # how far the clock has jumped, on or back, and is not yet believed
    doubted_since: float = 0


def _time_to_prune_by(database: Database, now: float) -> float:
    """Returns the time by which text ages, which is never later than `now`. Call it in a transaction.

    A jump of the clock looks just like downtime, so neither counts until it has held for a day.
    """
    last = _last_reading(database, now)
    doubted, since = (0 if now - last.doubted_since >= BELIEVED_AFTER else last.doubted), last.doubted_since
    if abs(now - last.at) > JUMP:
        doubted, since = doubted + now - last.at, now
        if abs(doubted) <= JUMP:  # it has been put right, and what it dated in the future would be kept too long
            _redate(database, "finished = ? WHERE finished > ?", now, now + JUMP)
            doubted = 0
    if doubted < 0:  # what it dates now would seem old as soon as it is put right
        _redate(database, "finished = max(finished, ?) WHERE seq > ?", now - doubted, last.last_seq)
    last_seq = database.one("SELECT coalesce(max(seq), 0) FROM results")[0]
    database.set_note(_NOTE, dumps(_ClockReading(now, last_seq, doubted, since)))
    return now - max(doubted, 0)


def _last_reading(database: Database, now: float) -> _ClockReading:
    if stored := database.note(_NOTE):
        return loads(_ClockReading, stored)
    return _ClockReading(
        min(database.one(f"SELECT coalesce(min(finished), ?) FROM {table}", now)[0] for table in _TABLES)
    )


def _redate(database: Database, change: str, *values: float) -> None:
    for table in _TABLES:
        database.execute(f"UPDATE {table} SET {change}", *values)
