"""Incidents of every kind, and the probe results that show one."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from repairwatch.core.ticket import TicketResult
from repairwatch.core.words import encodable
from repairwatch.detection.incidents import Incident, Kind
from repairwatch.detection.signals import REFUSED, Measure, RunSpan, Signal
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import END, Database
from repairwatch.store.rows import WHOLE, from_row

_OWN_PROBES = "target = :target AND source = 'probe' AND NOT is_trial AND json_extract(facts, '$.greedy') IS NULL"
_FAILED: dict[str, str] = {
    Signal.EXHAUSTION: "outcome = 'validation_budget_exhausted'",
    Signal.PARSE: "json_extract(facts, '$.attempts[0].verdict') = 'parse'",
    Signal.VALIDATION: "json_extract(facts, '$.attempts[0].verdict') = 'validation'",
    Signal.WRAPPERS: "json_extract(facts, '$.attempts[0].wrappers') IS NOT NULL",
    Signal.ACCURACY: "EXISTS (SELECT 1 FROM labels WHERE label = :wrong AND seq = r.seq)",
    REFUSED: "outcome = 'unavailable'",
}


class Incidents:
    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, target: str, incidents: Sequence[Incident]) -> None:
        """Saves incidents. Each replaces the open one with its key, or the one that a killed run had saved.

        A change keeps its first result, which names it. A killed run is taken again in the order in which its replies
        came back, and there another result may be the first.
        """
        same = (
            "SELECT id, json_extract(body, '$.change.first_result') FROM incidents"
            " WHERE target = ? AND kind = ? AND signal = ? AND field IS ? AND scope = ?"
            " AND (ending IS NULL OR ending = 'recovered' AND first_run = nullif(?, 0))"
            " ORDER BY ending IS NULL DESC LIMIT 1"
        )
        for found in sorted(incidents, key=lambda incident: list(Kind).index(incident.kind)):
            number, first = self._db.one(same, target, *found.key, found.first_run) or (None, None)
            each = replace(found, change=replace(found.change, first_result=first)) if first else found
            body, whole = dumps(each.brief()), dumps(each)
            self._db.execute(
                "INSERT OR REPLACE INTO incidents (id, target, kind, signal, field, scope, first_run, last_run, ending,"
                " body, whole) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(number, target, *each.key, each.first_run, each.last_run, each.ending),
                *(body, None if whole == body else whole),
            )

    def open(self, target: str, *, is_brief: bool = False) -> list[Incident]:
        return self._select("target = ? AND ending IS NULL ORDER BY id", target, is_brief=is_brief)

    def targets_with(self, kind: Kind) -> set[str]:
        """Returns the targets that have an open incident of this kind."""
        sql = "SELECT target FROM incidents WHERE ending IS NULL AND kind = ?"
        return {name for (name,) in self._db.rows(sql, kind)}

    def latest(self, target: str, limit: int = 50) -> list[Incident]:
        """Returns incidents without their full evidence: the open ones first, then the newest."""
        found = self._select("target = ? ORDER BY ending IS NULL DESC, id DESC LIMIT ?", target, limit, is_brief=True)
        starts = {each.first_run: each.since for each in sorted(found, key=lambda each: -each.since) if each.first_run}

        def place(each: Incident) -> tuple[bool, float, int, int]:
            return bool(each.ended), -starts.get(each.first_run, each.since), list(Kind).index(each.kind), each.id or 0

        return sorted(found, key=place)

    def find(self, number: int) -> tuple[str, Incident] | None:
        """Returns the incident's target and the incident."""
        row = self._db.one("SELECT target FROM incidents WHERE id = ?", number)
        return (row[0], self._select("id = ?", number)[0]) if row else None

    def of_change(self, name: str) -> int | None:
        """The id of the change that `status` names by its aspect and its first result."""
        sql = "SELECT id FROM incidents WHERE signal || '-' || json_extract(body, '$.change.first_result') = ?"
        return self._db.value(sql, name)

    def spans(self, target: str) -> list[RunSpan]:
        sql = "SELECT signal, field, first_run, last_run FROM incidents WHERE target = ? AND kind = 'drifting'"
        return [RunSpan(Measure(Signal(signal), field), *runs) for signal, field, *runs in self._db.rows(sql, target)]

    def failures(self, target: str, incident: Incident, tickets: Sequence[str]) -> dict[str, str | None]:
        """For each ticket, the id of its latest result that shows the incident.

        If the ticket has been reworded since, the wording that it had when the incident began comes first.
        The id is None if no stored result shows the incident, as when the ticket's answer has been corrected since.
        """
        if not tickets:
            return {}
        probes = f"FROM results r INDEXED BY results_by_ticket WHERE ticket = each.value AND {_OWN_PROBES}"
        failed = f"SELECT id {probes} AND seq >= :low AND seq < :high AND {_FAILED[incident.signal]}"
        last = "ORDER BY seq DESC LIMIT 1"
        key_before = f"SELECT ticket_key {probes} AND seq < :low {last}"
        latest = f"coalesce(({failed} AND ticket_key = ({key_before}) {last}), ({failed} {last}))"
        values = {
            "target": target,
            "low": self._first_of(incident.first_run),
            "high": END if incident.last_run is None else self._first_of(incident.last_run + 1),
            "wrong": encodable(f"wrong {incident.field}"),
            "tickets": json.dumps([*tickets]),
        }
        return dict(self._db.named(f"SELECT each.value, {latest} FROM json_each(:tickets) each", values))

    def last_good(self, item: TicketResult, incidents: Sequence[Incident]) -> TicketResult | None:
        """The same ticket's last valid probe from before this result, and from outside these incidents."""
        before, key = self._db.one("SELECT seq, ticket_key FROM results WHERE id = ?", item.id)
        same = "ticket = :ticket AND ticket_key = :key"
        sql = f"{WHOLE} WHERE {same} AND {_OWN_PROBES} AND outcome = 'valid' AND seq < :before"
        while True:
            values = {"ticket": item.ticket.id, "key": key, "target": item.target, "before": before}
            if not (rows := self._db.named(f"{sql} ORDER BY seq DESC LIMIT 1", values)):
                return None
            run = (good := from_row(rows[0])).run or 0
            onsets = [each.first_run for each in incidents if each.first_run <= run <= (each.last_run or END)]
            if not onsets:
                return good
            before = self._first_of(min(onsets))

    def _first_of(self, run: int) -> int:
        """The first row of this run, or of the next that has one."""
        return self._db.value("SELECT seq FROM results WHERE run >= ? ORDER BY run, seq LIMIT 1", run) or END

    def _select(self, condition: str, *values: Any, is_brief: bool = False) -> list[Incident]:
        body = "body" if is_brief else "coalesce(whole, body)"
        rows = self._db.rows(f"SELECT id, {body} FROM incidents WHERE {condition}", *values)
        return [replace(loads(Incident, text), id=number) for number, text in rows]
