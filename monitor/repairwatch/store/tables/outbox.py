"""What people have been told of each target, and the webhook messages that wait to be taken."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from repairwatch.problems.monitor import MonitorKind, MonitorProblem
from repairwatch.problems.notifications import Notification, Notified, grouped
from repairwatch.problems.status import Backlog
from repairwatch.store.codec import dumps, loads
from repairwatch.store.database import Database
from repairwatch.store.files import for_owner
from repairwatch.store.locks import try_lock

HOLD = 10.0
_TOO_LATE_TO_JOIN = 1.0
_REFUSALS_THAT_ARE_A_PROBLEM = 3


class OutboxEntry(NamedTuple):
    id: str
    target: str
    at: float
    message: Notification
    tries: int = 0


class Outbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def told(self, target: str, *, by_webhook: bool) -> dict[str, Notified]:
        """Returns the open problems that have been announced. With `by_webhook`, a log line alone does not count."""
        sql = "SELECT topic, body FROM told WHERE target = ? AND is_posted >= ? ORDER BY rowid"
        return {topic: loads(Notified, body) for topic, body in self._db.rows(sql, target, by_webhook)}

    def set_told(self, target: str, told: Mapping[str, Notified], *, by_webhook: bool) -> None:
        self._db.execute("DELETE FROM told WHERE target = ?", target)
        for topic, each in told.items():
            self._db.insert("told", target=target, topic=topic, is_posted=by_webhook, body=dumps(each))

    def add(self, entry: OutboxEntry, *, is_held: bool = False) -> None:
        """Queues a message. It is merged into the target's held message if both open, or both end, problems."""
        sql = "SELECT id, body, held_until FROM outbox WHERE target = ? ORDER BY seq DESC LIMIT 1"
        if (last := self._db.one(sql, entry.target)) and last[2] > time.time() + _TOO_LATE_TO_JOIN:
            if (held := loads(Notification, last[1])).is_open is entry.message.is_open:
                body = dumps(grouped([held, entry.message]))
                self._db.execute("UPDATE outbox SET body = ? WHERE id = ?", body, last[0])
                return
            self.release(entry.target)
        body, until = dumps(entry.message), time.time() + HOLD if is_held else 0
        self._db.insert("outbox", id=entry.id, target=entry.target, at=entry.at, body=body, held_until=until)

    def release(self, target: str) -> None:
        self._db.execute("UPDATE outbox SET held_until = 0 WHERE target = ? AND held_until", target)

    def first(self) -> OutboxEntry | None:
        """Returns the oldest message of a target that has none on hold. A hold set by a wrong clock is ignored."""
        row = self._db.one(
            "SELECT id, target, at, body, tries FROM outbox WHERE target NOT IN"
            " (SELECT target FROM outbox WHERE held_until - ? BETWEEN 0 AND ?) ORDER BY seq LIMIT 1",
            *(time.time(), HOLD),
        )
        return row and OutboxEntry(row[0], row[1], row[2], loads(Notification, row[3]), row[4])

    def problem(self) -> MonitorProblem | None:
        """Returns the webhook's problem if the oldest message that has been tried keeps being refused."""
        sql = "SELECT at, tries, error FROM outbox WHERE tries ORDER BY seq LIMIT 1"
        at, tries, error = self._db.one(sql) or (0, 0, "")
        return MonitorProblem(MonitorKind.WEBHOOK_FAILING, at, error) if tries >= _REFUSALS_THAT_ARE_A_PROBLEM else None

    def count_try(self, entry: OutboxEntry, error: str) -> None:
        self._db.execute("UPDATE outbox SET tries = ?, error = ? WHERE id = ?", entry.tries + 1, error, entry.id)

    def remove(self, entry: OutboxEntry) -> None:
        self._db.execute("DELETE FROM outbox WHERE id = ?", entry.id)

    def backlog(self, target: str) -> Backlog:
        size, oldest = self._db.one("SELECT count(*), min(at) FROM outbox WHERE target = ?", target)
        first_error = "SELECT error FROM outbox WHERE error IS NOT NULL ORDER BY seq LIMIT 1"
        return Backlog(size, oldest, self._db.value(first_error) if size else None)

    @contextmanager
    def sending(self) -> Iterator[bool]:
        """Whether no other process is sending now. Two at once would repeat messages."""
        with open(self._db.path.with_name("outbox.lock"), "ab", opener=for_owner) as file:
            yield try_lock(file.fileno(), str(file.name))
