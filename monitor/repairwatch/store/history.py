"""Baselines, runs, standings and served-model changes."""

import json
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from repairwatch.core.standing import Change, Run, Standing
from repairwatch.core.tally import Tally
from repairwatch.store.database import Database

_STANDING = TypeAdapter(Standing)


@dataclass(frozen=True)
class Baseline:
    id: int
    target: str
    started: float
    note: str
    setup: dict[str, str]


@dataclass(frozen=True)
class Progress:
    """`turns` counts how often each ticket was sent; `watch` is the drift detectors' saved state."""

    reviewed: int
    standing: Standing
    turns: dict[str, int]
    watch: bytes


class History:
    def __init__(self, database: Database) -> None:
        self._db = database

    def baselines(self, target: str, limit: int = 1) -> list[Baseline]:
        """Newest first."""
        sql = "SELECT id, started, note, setup FROM baselines WHERE target = ? ORDER BY id DESC LIMIT ?"
        rows = self._db.rows(sql, target, limit)
        return [Baseline(number, target, started, note, json.loads(setup)) for number, started, note, setup in rows]

    def baseline(self, target: str) -> Baseline | None:
        return next(iter(self.baselines(target)), None)

    def start_baseline(self, target: str, now: float, note: str, setup: dict[str, str]) -> Baseline:
        number = self._db.execute(
            "INSERT INTO baselines VALUES (NULL, ?, ?, ?, ?)", target, now, note, json.dumps(setup)
        )
        return Baseline(number, target, now, note, setup)

    def progress(self, baseline: Baseline) -> Progress:
        sql = "SELECT reviewed, standing, turns, watch FROM standings WHERE baseline = ?"
        reviewed, standing, turns, watch = self._db.one(sql, baseline.id)
        return Progress(reviewed, _STANDING.validate_json(standing), json.loads(turns), watch)

    def save_progress(self, baseline: Baseline, progress: Progress) -> None:
        standing = _STANDING.dump_json(progress.standing).decode()
        row = (baseline.id, progress.reviewed, standing, json.dumps(progress.turns), progress.watch)
        self._db.execute("INSERT OR REPLACE INTO standings VALUES (?, ?, ?, ?, ?)", *row)

    def standing(self, target: str) -> Standing:
        row = self._db.one(
            "SELECT standing FROM standings WHERE baseline = (SELECT max(id) FROM baselines WHERE target = ?)", target
        )
        return _STANDING.validate_json(row[0]) if row else Standing()

    def last_reply_in_open_run(self, target: str) -> float | None:
        """A slow run lasts hours, and its replies show that the target is alive long before it is reviewed."""
        row = self._db.one(
            "SELECT finished FROM standings s CROSS JOIN results r ON r.baseline = s.baseline AND seq > reviewed"
            " WHERE s.baseline = (SELECT max(id) FROM baselines WHERE target = ?) AND outcome != 'unavailable'"
            " ORDER BY seq DESC LIMIT 1",
            target,
        )
        return row[0] if row else None

    def add_run(self, baseline: Baseline, run: Run) -> None:
        row = (baseline.target, baseline.id, run.started, run.finished, run.drifted, json.dumps(run.tally.counts))
        self._db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)

    def mark_drifted(self, baseline: Baseline, since: float) -> None:
        self._db.execute("UPDATE runs SET drifted = 1 WHERE baseline = ? AND finished >= ?", baseline.id, since)

    def runs(self, target: str, limit: int) -> list[Run]:
        """The latest under any baseline, newest first."""
        return self._runs("target = ?", limit, target)

    def runs_since(self, baseline: Baseline, since: float, limit: int) -> list[Run]:
        return [run for run in self._runs("baseline = ?", limit, baseline.id) if run.finished >= since]

    def baseline_tally(self, baseline: Baseline, before: float, limit: int = 50) -> Tally:
        """The baseline's latest runs before a moment: those that did not drift, and any whose drift was accepted."""
        accepted = self._db.one(
            "SELECT max(at) FROM changes WHERE target = ? AND what = 'accepted' AND at >= ?",
            *(baseline.target, baseline.started),
        )[0]
        condition = "baseline = ? AND finished < ? AND (NOT drifted OR finished <= ?)"
        return Tally.total(run.tally for run in self._runs(condition, limit, baseline.id, before, accepted))

    def add_change(self, target: str, change: Change) -> None:
        row = (target, change.at, change.what, change.old, change.new)
        self._db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", *row)

    def changes(self, target: str, since: float = 0, limit: int = 20) -> list[Change]:
        """Newest first."""
        sql = "SELECT at, what, old, new FROM changes WHERE target = ? AND at >= ? ORDER BY at DESC LIMIT ?"
        return [Change(*row) for row in self._db.rows(sql, target, since, limit)]

    def last_start(self, target: str) -> float | None:
        row = self._db.one("SELECT last_start FROM schedule WHERE target = ?", target)
        return row[0] if row else None

    def set_last_start(self, target: str, moment: float) -> None:
        self._db.execute("INSERT OR REPLACE INTO schedule VALUES (?, ?)", target, moment)

    def _runs(self, condition: str, limit: int, *values: Any) -> list[Run]:
        sql = f"SELECT started, finished, drifted, tally FROM runs WHERE {condition} ORDER BY id DESC LIMIT ?"
        rows = self._db.rows(sql, *values, limit)
        return [Run(start, end, bool(drifted), Tally(json.loads(tally))) for start, end, drifted, tally in rows]
