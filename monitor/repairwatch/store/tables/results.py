"""Saves results, and finds them again."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from repairwatch.core.result import CAUSES, Cause, ParseCause, ValidationCause
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import encodable
from repairwatch.store.database import END, Database
from repairwatch.store.rows import WHOLE, facts_of, from_row, labels_of, text_of
from repairwatch.store.tables.filters import ResultFilter
from repairwatch.store.tables.wordings import key_of

# Filters that seldom meet could send a query through the whole store. It stops here, and gives a cursor to go on.
MOST_LOOKED_AT = 20_000
_HOUR = (
    "INSERT INTO hours (hour, first, last) VALUES (?, ?, ?)"
    " ON CONFLICT DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last)"
)


class ResultPage(NamedTuple):
    items: list[TicketResult]
    next: int | None


@dataclass(frozen=True)
class FailureGroup:
    target: str
    cause: Cause
    attempts: int
    tickets: int
    last_seen: float


class Results:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, item: TicketResult) -> None:
        with self._db.transaction():
            table = "failure_texts" if item.result.attempts[0].causes else "valid_texts"
            self._db.insert(table, seq=self.add_facts(item), finished=item.finished, body=text_of(item))

    def add_facts(self, item: TicketResult) -> int:
        """Stores all but the text. Returns the row's number."""
        result = item.result
        with self._db.transaction():
            seq = self._db.insert(
                "results",
                id=item.id,
                trace_id=item.trace_id,
                source=item.source.value,
                target=item.target,
                run=item.run,
                is_trial=item.is_trial,
                ticket=item.ticket.id,
                ticket_key=key_of(item),
                finished=item.finished,
                outcome=result.outcome.value,
                facts=facts_of(item),
            )
            self._db.execute(_HOUR, int(item.finished // 3600), seq, seq)
            for label in labels_of(item):
                self._db.execute("INSERT INTO labels (label, seq, target) VALUES (?, ?, ?)", label, seq, item.target)
            for attempt in result.attempts if item.source is Source.PROBE and not item.is_greedy else ():
                for cause in attempt.causes:
                    self._db.insert(
                        "failures",
                        target=item.target,
                        cause=cause.value,
                        finished=item.finished,
                        seq=seq,
                        attempt=attempt.number,
                        is_first_cause=cause is attempt.cause,
                    )
        return seq

    def find(self, name: str, target: str | None = None) -> TicketResult | None:
        """Looks for a result id or trace id, then for a ticket's latest result, then for the start of an id."""
        found = self.by_id(name)
        return found if found and len(name) >= len(found.id) else self.latest_of(name, target) or found

    def by_id(self, name: str) -> TicketResult | None:
        """Finds a result by its id, its trace id, or a prefix that only one id has."""
        if re.fullmatch("[0-9a-f]{6,15}", name):
            rows = list(self._db.rows(f"{WHOLE} WHERE id >= ? AND id < ? LIMIT 2", name, name + "g"))
            return from_row(rows[0]) if len(rows) == 1 else None
        row = self._db.one(f"{WHOLE} WHERE id = ? AND ? IN (id, trace_id)", name[:16], name)
        return from_row(row) if row else None

    def latest_of(self, ticket: str, target: str | None) -> TicketResult | None:
        """Returns the latest probe with this ticket id, or else the latest result from any source."""
        pages = (self.page(ResultFilter(target, ticket=ticket, source=source), 1) for source in (Source.PROBE, None))
        return next((page.items[0] for page in pages if page.items), None)

    def targets_of(self, ticket: str) -> list[str]:
        return [name for (name,) in self._db.rows("SELECT DISTINCT target FROM results WHERE ticket = ?", ticket)]

    def has_label(self, kind: str, value: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM labels WHERE label = ? LIMIT 1", encodable(f"{kind} {value}")))

    def page(self, wanted: ResultFilter, limit: int, cursor: int | None = None) -> ResultPage:
        """Returns a page of results, newest first. It costs the same on a store of any size."""
        low, high = self._rows_between(wanted.since, wanted.until)
        index, keys = wanted.index()
        candidates = f"SELECT seq FROM {index} AND seq BETWEEN ? AND ? ORDER BY seq DESC"
        keys += [low, min(high, END if cursor is None else cursor - 1)]
        conditions, values = wanted.sql()
        edge = self._db.one(f"{candidates} LIMIT 2 OFFSET ?", *keys, MOST_LOOKED_AT)
        keys[-2] = edge[0] + 1 if edge else low
        # A label is far cheaper to look up than a result's row, so the further labels rule candidates out first.
        labels = wanted.labels()[1:]
        labelled = "EXISTS (SELECT 1 FROM labels WHERE label = ? AND seq = c.seq) AND " * len(labels)
        matches = (
            f"SELECT seq FROM {index} AND seq BETWEEN ? AND ? AND {labelled}EXISTS"
            f" (SELECT 1 FROM results r WHERE r.seq = c.seq AND {conditions}) ORDER BY seq DESC LIMIT ?"
        )
        found = [seq for (seq,) in self._db.rows(matches, *keys, *labels, *values, limit + 1)]
        items = [self._at(seq) for seq in found[:limit]]
        return ResultPage(items, found[limit - 1] if len(found) > limit else edge[0] + 1 if edge else None)

    def _rows_between(self, since: float | None, until: float | None) -> tuple[int, int]:
        """The first and the last row that can lie in this time."""
        if since is None and until is None:
            return 0, END
        hours = (int((since or 0) // 3600), END if until is None else int(until // 3600))
        low, high = self._db.one("SELECT min(first), max(last) FROM hours WHERE hour BETWEEN ? AND ?", *hours)
        return low or 0, high or 0

    def stream(self, wanted: ResultFilter) -> Iterator[TicketResult]:
        """Yields the results oldest first, in constant memory."""
        conditions, values = wanted.sql()
        return map(from_row, self._db.rows(f"{WHOLE} WHERE {conditions} ORDER BY r.seq", *values))

    def failure_groups(self, wanted: ResultFilter) -> list[FailureGroup]:
        conditions, values = _on_failures(wanted)
        rows = self._db.rows(
            "SELECT target, cause, count(*), count(DISTINCT seq), max(finished)"
            f" FROM failures r WHERE {conditions} GROUP BY 1, 2 ORDER BY 1, 3 DESC",
            *values,
        )
        return [FailureGroup(target, CAUSES[cause], *rest) for target, cause, *rest in rows]

    def later_causes(self, target: str, since: float) -> dict[str, int]:
        """Counts attempts by each cause that they had beside their first."""
        sql = (
            "SELECT cause, count(*) FROM failures WHERE target = ? AND cause IN (SELECT value FROM json_each(?))"
            " AND finished >= ? AND NOT is_first_cause GROUP BY cause"
        )
        return dict(self._db.rows(sql, target, json.dumps([*ParseCause, *ValidationCause]), since))

    def recipe(self, name: str) -> str | None:
        return self._db.value("SELECT body FROM recipes WHERE name = ?", name)

    def add_recipe(self, name: str, body: str) -> None:
        self._db.insert("recipes", or_replace=True, name=name, body=body)

    def examples(self, wanted: ResultFilter, cause: Cause, limit: int) -> list[TicketResult]:
        """The latest results in one of the filter's failure groups. The filter must name the target."""
        conditions, values = _on_failures(wanted)
        latest = (
            f"SELECT DISTINCT finished, seq FROM failures r WHERE cause = ? AND {conditions} ORDER BY 1 DESC LIMIT ?"
        )
        found = list(self._db.rows(latest, cause.value, *values, limit))
        return [self._at(seq) for _, seq in found]

    def _at(self, seq: int) -> TicketResult:
        return from_row(self._db.one(f"{WHOLE} WHERE seq = ?", seq))


def _on_failures(wanted: ResultFilter) -> tuple[str, list[Any]]:
    """Asked for by name, a cause matches wherever it stands; otherwise an attempt counts under its first."""
    conditions, values = replace(wanted, cause=None).sql()
    if wanted.cause:
        return f"{conditions} AND r.cause = ?", [*values, wanted.cause]
    return f"{conditions} AND r.is_first_cause", values
