"""Runs, from their beginning to their review."""

from typing import Any

from repairwatch.detection.state import Run
from repairwatch.detection.tally import Tally
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import END, Database

_EVIDENCE = "finished > 0 AND NOT is_trial"


class Runs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def begin(self, target: str, setup: int, now: float, is_trial: bool) -> Run:
        row: dict[str, Any] = {"started": now, "finished": 0, "drifted": False, "tally": "{}", "is_trial": is_trial}
        return Run(self._db.insert("runs", target=target, setup=setup, **row), target, setup, now, is_trial)

    def finish(self, run: Run) -> None:
        sql = "UPDATE runs SET started = ?, finished = ?, tally = ? WHERE id = ?"
        self._db.execute(sql, run.started, run.finished, dumps(run.tally), run.id)

    def discard(self, run: Run) -> None:
        """Deletes a run that sent nothing."""
        self._db.execute("DELETE FROM runs WHERE id = ?", run.id)

    def mark_drifted(self, target: str, first_run: int) -> None:
        sql = "UPDATE runs SET drifted = 1 WHERE target = ? AND id >= ? AND NOT drifted AND NOT is_trial"
        self._db.execute(sql, target, first_run)

    def unreviewed(self, target: str) -> list[Run]:
        """Returns the run under way, or the runs that killed processes left, oldest first."""
        return self._select("runs INDEXED BY runs_unreviewed", "target = ? AND finished = 0", -1, target)[::-1]

    def latest(self, target: str, limit: int) -> list[Run]:
        """Returns reviewed runs under any setup, newest first, without trials."""
        return self._select("runs", f"target = ? AND {_EVIDENCE}", limit, target)

    def under(self, setup: int, limit: int, before: int | None = None) -> list[Run]:
        return self._select("runs", f"setup = ? AND id < ? AND {_EVIDENCE}", limit, setup, before or END)

    def starts(self, target: str, limit: int) -> dict[int, float]:
        sql = f"SELECT id, started FROM runs WHERE target = ? AND {_EVIDENCE} ORDER BY id DESC LIMIT ?"
        return dict(self._db.rows(sql, target, limit))

    def start_before(self, target: str, run: int) -> float | None:
        """When the run before this one began."""
        sql = f"SELECT started FROM runs WHERE target = ? AND id < ? AND {_EVIDENCE} ORDER BY id DESC LIMIT 1"
        return self._db.value(sql, target, run)

    def last_unreviewed_reply(self, target: str) -> float | None:
        """A slow run lasts hours, and its replies show that the target is alive long before it is reviewed."""
        return self._db.value(
            "SELECT r.finished FROM runs INDEXED BY runs_unreviewed CROSS JOIN results r ON r.run = runs.id"
            " WHERE runs.target = ? AND runs.finished = 0 AND NOT runs.is_trial AND outcome != 'unavailable'"
            " ORDER BY runs.id DESC, seq DESC LIMIT 1",
            target,
        )

    def _select(self, table: str, condition: str, limit: int, *values: Any) -> list[Run]:
        columns = "id, target, setup, started, is_trial, finished, drifted, tally"
        rows = self._db.rows(
            f"SELECT {columns} FROM {table} WHERE {condition} ORDER BY id DESC LIMIT ?", *values, limit
        )
        return [
            Run(run, target, setup, started, bool(is_trial), finished, bool(drifted), loads(Tally, tally))
            for run, target, setup, started, is_trial, finished, drifted, tally in rows
        ]
