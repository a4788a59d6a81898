"""Tells apart the tickets that share an id: a reworded one, another suite's, and those posted to `/extract`."""

from collections.abc import Iterable
from typing import NamedTuple

from repairwatch.core.ticket import PRODUCTION_KEY, Source, TicketResult
from repairwatch.store.database import Database


class Wording(NamedTuple):
    key: int
    results: int
    latest: str  # a result's id


def key_of(item: TicketResult) -> int:
    return PRODUCTION_KEY if item.source in (Source.EXTRACT, Source.TRAFFIC) else item.ticket.key


class Wordings:
    def __init__(self, database: Database) -> None:
        self._db = database

    def key(self, item: TicketResult) -> int:
        """Returns the key that the result's ticket was stored with, which outlives its text."""
        row = self._db.one("SELECT ticket_key FROM results WHERE id = ?", item.id)
        return int(row[0]) if row else key_of(item)

    def of(self, target: str, ticket: str) -> list[Wording]:
        """Returns each wording that this ticket id has had, the one sent last first."""
        sql = (
            "SELECT ticket_key, size, (SELECT id FROM results WHERE seq = last) FROM"
            " (SELECT ticket_key, count(*) size, max(seq) last FROM results INDEXED BY results_by_wording"
            " WHERE ticket = ? AND target = ? GROUP BY ticket_key) ORDER BY last DESC"
        )
        return [Wording(*row) for row in self._db.rows(sql, ticket, target)]

    def current(self, target: str, ticket: str) -> int | None:
        """The key of the target's latest probe with this id."""
        sql = (
            "SELECT ticket_key FROM results INDEXED BY results_by_ticket WHERE ticket = ? AND target = ?"
            " AND source = 'probe' AND NOT is_trial ORDER BY seq DESC LIMIT 1"
        )
        return self._db.value(sql, ticket, target)

    def other_than_current(self, items: Iterable[TicketResult]) -> set[str]:
        """The ids of the results whose ticket is known not to be the one that the probes now send under its id."""
        return {
            item.id
            for item in items
            if (key := self.key(item)) >= 0 and self.current(item.target, item.ticket.id) not in (key, None)
        }
