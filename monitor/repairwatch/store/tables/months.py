"""What each target has cost, month by month, and how far its scheduled runs are ahead of their plan."""

from typing import NamedTuple

from repairwatch.store.database import Database


class Charge(NamedTuple):
    """Amounts that add up. Calls that were made while the target had no prices are kept as tokens."""

    calls: int = 0
    cost: float = 0
    unconfirmed: float = 0  # the part of the cost that is a worst case, since no usage has been reported
    unpriced_input: int = 0
    unpriced_output: int = 0


class Pace(NamedTuple):
    """Where the last scheduled run left the month's plan."""

    started: float
    debt: float  # what it spent beyond its share
    reserve: float  # what the costliest ticket may need
    waited_until: float = 0  # when a turn was last skipped on plan


class Months:
    def __init__(self, database: Database, target: str, model: str) -> None:
        self._db = database
        self._target = target
        self._model = model

    def total(self, month: str) -> tuple[Charge, float]:
        """Returns the month's charges and its largest overrun. Only this model's unpriced tokens count."""
        *sums, overrun = self._db.one(
            "SELECT total(calls), total(cost), total(unconfirmed), total(unpriced_input * (model = ?3)),"
            " total(unpriced_output * (model = ?3)), total(overrun * (model = ?3))"
            " FROM months WHERE target = ?1 AND month = ?2",
            *(self._target, month, self._model),
        )
        return Charge(*sums), overrun

    def add(self, month: str, charge: Charge, overrun: float = 0) -> None:
        sums = ", ".join(f"{name} = {name} + excluded.{name}" for name in Charge._fields)
        self._db.execute(
            f"INSERT INTO months (target, month, model, overrun, {', '.join(Charge._fields)})"
            f" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET {sums},"
            " overrun = max(overrun, excluded.overrun)",
            *(self._target, month, self._model, overrun, *charge),
        )

    def pace(self) -> Pace | None:
        row = self._db.one(f"SELECT {', '.join(Pace._fields)} FROM paces WHERE target = ?", self._target)
        return Pace(*row) if row else None

    def save_pace(self, pace: Pace) -> None:
        self._db.insert("paces", or_replace=True, target=self._target, **pace._asdict())
