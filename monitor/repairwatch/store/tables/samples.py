"""A capped sample of production's requests, each as a whole result with what its first call asked.

A sample is deleted from among live ones, so erasing it as `retention.py` does would leave its room taken. Instead its
row starts with a page of padding. The text then lies on overflow pages, which never move, and `secure_delete` wipes.
"""

import json
import random
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from repairwatch.core.scoring import short_hash
from repairwatch.core.ticket import TicketResult
from repairwatch.core.traffic import TrafficCall
from repairwatch.store.database import Database
from repairwatch.store.rows import COLUMNS, from_row, labels_of, text_of
from repairwatch.store.tables.results import Results

VALID = "valid"
_ASKED = (
    "is_prompt_partial",
    "id",
    "started",
    "latency",
    "service",
    "trace_id",
    "model",
    "sampling",
    "schema",
    "tool",
    "provider",
    "base_url",
)


class Cap(NamedTuple):
    samples: int
    characters: int


VALID_CAP, FAILURE_CAP = Cap(500, 20_000_000), Cap(100, 4_000_000)


class Sample(NamedTuple):
    item: TicketResult
    asked: TrafficCall  # the request's first call


def kind_of(item: TicketResult) -> str:
    """Each kind has a cap of its own, so that a rare cause is not crowded out."""
    cause = item.result.attempts[0].cause
    return cause.value if cause else VALID


def cap_of(kind: str) -> Cap:
    return VALID_CAP if kind == VALID else FAILURE_CAP


class Samples:
    """Call the methods that write in a transaction."""

    def __init__(self, database: Database, results: Results) -> None:
        self._db = database
        self._results = results

    def numbers(self, target: str) -> Counter[str]:
        """Counts the target's samples by kind."""
        sql = "SELECT kind, count(*) FROM traffic_samples WHERE target = ? GROUP BY kind"
        return Counter(dict(self._db.rows(sql, target)))

    def of(self, target: str) -> Iterator[Sample]:
        """Yields the target's samples, the last stored first."""
        return self._find("s.target = ?", target)

    def without_record(self, target: str, limit: int) -> list[Sample]:
        latest = "SELECT seq FROM labels WHERE label = 'outcome validation_budget_exhausted' AND target = ?"
        return list(self._find(f"seq IN ({latest} ORDER BY seq DESC LIMIT ?)", target, limit))

    def find(self, result: str) -> Sample | None:
        return next(self._find("r.id = ?", result), None)

    def add(self, sample: Sample, now: float) -> None:
        """Stores a sample, in place of any earlier sample of the same request."""
        item, call = sample
        if earlier := self._db.one("SELECT seq FROM results WHERE id = ?", item.id):
            self._delete(earlier[0])
        turns = [*item.turns.before, *item.turns.after]
        has_user_turn = len(call.messages or ()) > len(turns)
        asked = json.dumps({name: getattr(call, name) for name in _ASKED} | {"has_user_turn": has_user_turn})
        body = text_of(item)
        self._db.execute(
            "INSERT INTO traffic_samples (seq, target, kind, input, size, finished, padding, body, asked)"
            " SELECT ?, ?, ?, ?, ?, ?, zeroblob(page_size), ?, ? FROM pragma_page_size",
            *(self._results.add_facts(item), item.target, kind_of(item), short_hash(item.ticket.text)),
            *(len(body) + len(asked), now, body, asked),
        )

    def trim(self, target: str, kind: str) -> None:
        """Brings a kind under its cap. Repeats of one input go first, and then any of the older half."""
        sql = "SELECT seq, input, size FROM traffic_samples WHERE target = ? AND kind = ? ORDER BY seq"
        rows, cap = list(self._db.rows(sql, target, kind)), cap_of(kind)
        latest = {text: seq for seq, text, _ in rows}
        middle, number, size = rows[len(rows) // 2][0], len(rows), sum(row[2] for row in rows)
        # The last is kept even if it is over the cap by itself.
        rows = sorted(rows[:-1], key=lambda row: (latest[row[1]] == row[0], row[0] >= middle, random.random()))
        for seq, _, own_size in rows:
            if number <= cap.samples and size <= cap.characters:
                break
            self._delete(seq)
            number, size = number - 1, size - own_size

    def prune(self, valid_before: float, failed_before: float, most: int) -> int:
        """Deletes samples whose time is up, and returns their number."""
        sql = "SELECT seq FROM traffic_samples WHERE finished < ? AND finished < iif(kind = ?, ?, ?) LIMIT ?"
        old = list(self._db.rows(sql, max(valid_before, failed_before), VALID, valid_before, failed_before, most))
        for (seq,) in old:
            self._delete(seq)
        return len(old)

    def _delete(self, seq: int) -> None:
        item = from_row(self._db.one(f"SELECT {COLUMNS}, NULL FROM results r WHERE seq = ?", seq))
        for label in labels_of(item):
            self._db.execute("DELETE FROM labels WHERE label = ? AND seq = ?", label, seq)
        for table in ("traffic_samples", "results"):
            self._db.execute(f"DELETE FROM {table} WHERE seq = ?", seq)

    def _find(self, condition: str, *values: object) -> Iterator[Sample]:
        sql = f"SELECT {COLUMNS}, body, asked FROM traffic_samples s JOIN results r USING (seq) WHERE {condition}"
        for *row, asked in self._db.rows(f"{sql} ORDER BY seq DESC", *values):
            item, parts = from_row(row), json.loads(asked)
            first = item.result.attempts[0]
            messages = item.prompt_of(first).messages if parts.pop("has_user_turn") else item.turns.before
            yield Sample(item, TrafficCall(**parts, answer=first.answer, messages=messages or None))
