"""Production's calls, counted by the hour for good, and the ids that keep a call from being counted twice."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from repairwatch.problems.traffic_figures import TrafficCounts, TrafficFigures
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import END, Database

HOUR = 3600
# The recent figures cover a day. They reach back up to a week, if that is needed to have enough calls.
RECENT_HOURS, LONGEST_RECENT_HOURS, ENOUGH_CALLS = 24, 168, 500
# Past this many ids, a target's hours are closed, starting with the one that has been left alone for longest.
MAX_IDS = 1_000_000
_OPEN_AT_LEAST = HOUR
_FORGOTTEN_AT_ONCE = 2000


class CallKey(NamedTuple):
    hour: int
    id: int


class Traffic:
    """Call the methods that write in a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def sources(self) -> dict[str, str]:
        """Returns a digest of each target's `traffic` key."""
        return dict(self._db.rows("SELECT target, source FROM traffic_sources"))

    def set_source(self, target: str, source: str) -> None:
        self._db.insert("traffic_sources", or_replace=True, target=target, source=source)

    def known(self, target: str, keys: Iterable[CallKey]) -> set[CallKey]:
        """Returns the calls that have been counted. In a closed hour any call may have been, so all are returned."""
        sql = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM traffic_ids WHERE hour = ? AND id = value)"
        of_hour = "SELECT id, is_closed FROM traffic_hours WHERE target = ? AND hour = ?"
        found: set[CallKey] = set()
        for hour, ids in _by_hour(keys).items():
            if row := self._db.one(of_hour, target, hour):
                counted = ids if row[1] else (each for (each,) in self._db.rows(sql, json.dumps(ids), row[0]))
                found.update(CallKey(hour, each) for each in counted)
        return found

    def remember(self, target: str, keys: Iterable[CallKey], now: float) -> None:
        """Notes that these calls have been counted. None of them may be known yet."""
        for hour, ids in _by_hour(keys).items():
            [row] = self._db.one(
                "INSERT INTO traffic_hours (target, hour, ids, written) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET ids = ids + excluded.ids, written = excluded.written RETURNING id",
                *(target, hour, len(ids), now),
            )
            self._db.execute("INSERT INTO traffic_ids SELECT ?, value FROM json_each(?)", row, json.dumps(sorted(ids)))
        self._forget_some(target, now)

    def add(self, target: str, hours: Mapping[int, TrafficFigures]) -> None:
        for hour, more in hours.items():
            stored = self._db.value("SELECT counts FROM traffic_hours WHERE target = ? AND hour = ?", target, hour)
            counts = loads(TrafficCounts, stored or "{}")
            counts.add(more.counts)
            self._db.execute(
                "INSERT INTO traffic_hours (target, hour, counts, last_call) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET counts = excluded.counts, last_call = max(coalesce(last_call, 0), excluded.last_call)",
                *(target, hour, dumps(counts), more.last_call),
            )

    def hours(self, target: str, since: float | None = None, until: float | None = None) -> Iterator[TrafficFigures]:
        """Each hour that has calls and overlaps this time, newest first."""
        sql = (
            "SELECT hour, counts, last_call FROM traffic_hours"
            " WHERE target = ? AND hour >= ? AND hour < ? AND last_call >= ? ORDER BY hour DESC"
        )
        span = (since or 0) // HOUR, END if until is None else until / HOUR, since or 0
        for hour, counts, last_call in self._db.rows(sql, target, *span):
            yield TrafficFigures(loads(TrafficCounts, counts), hour * HOUR, last_call)

    def recent(self, target: str, now: float) -> TrafficFigures | None:
        """Sums the hours up to the last call. Calls dated over a day ahead count only if there are no others."""
        sql = "SELECT hour FROM traffic_hours WHERE target = ? AND hour <= ? AND last_call >= 0 ORDER BY 1 DESC LIMIT 1"
        if not (row := self._db.one(sql, target, now // HOUR + 24) or self._db.one(sql, target, END)):
            return None
        end = (row[0] + 1) * HOUR
        total, since, last_call = TrafficCounts(), float(end), 0.0
        for hour in self.hours(target, end - LONGEST_RECENT_HOURS * HOUR, end):
            if hour.since < end - RECENT_HOURS * HOUR and total.calls >= ENOUGH_CALLS:
                break
            total.add(hour.counts)
            since, last_call = hour.since, max(last_call, hour.last_call)
        return TrafficFigures(total, since, last_call)

    def targets(self) -> list[str]:
        return [name for (name,) in self._db.rows("SELECT DISTINCT target FROM traffic_hours ORDER BY 1")]

    def _forget_some(self, target: str, now: float) -> None:
        with_ids = "FROM traffic_hours WHERE target = ? AND ids > 0"
        if self._db.one(f"SELECT total(ids) {with_ids}", target)[0] <= MAX_IDS:
            return
        if row := self._db.one(
            f"SELECT id {with_ids} AND written < ? ORDER BY written LIMIT 1", target, now - _OPEN_AT_LEAST
        ):
            some = "SELECT id FROM traffic_ids WHERE hour = ?1 LIMIT ?2"
            self._db.execute(f"DELETE FROM traffic_ids WHERE hour = ?1 AND id IN ({some})", row[0], _FORGOTTEN_AT_ONCE)
            sql = "UPDATE traffic_hours SET is_closed = 1, ids = max(0, ids - ?) WHERE id = ?"
            self._db.execute(sql, _FORGOTTEN_AT_ONCE, row[0])


def _by_hour(keys: Iterable[CallKey]) -> dict[int, list[int]]:
    found = defaultdict(list)
    for hour, call in keys:
        found[hour].append(call)
    return found
