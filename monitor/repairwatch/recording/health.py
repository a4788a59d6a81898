"""Keeps what this process has found wrong with itself, and saves and tells it as any other problem."""

import uuid
from collections.abc import Callable
from dataclasses import replace

from repairwatch.core.clock import Clock
from repairwatch.detection.signals import Drift
from repairwatch.problems.monitor import MonitorKind, MonitorProblem
from repairwatch.problems.notifications import Notification
from repairwatch.store.codec import dumps, loads
from repairwatch.store.store import Store
from repairwatch.store.tables.outbox import OutboxEntry

# A backend is told of only once it has failed for this long, so that its restart wakes nobody.
BACKEND_GRACE = 60.0
# Sentry may get no further event for weeks, so a failure that has not come again is forgotten.
FORGOTTEN_AFTER = 86400.0
_NOTE = "monitor problems"
_BACKENDS = (MonitorKind.COLLECTOR_FAILING, MonitorKind.SENTRY_FAILING)


class OwnHealth:
    """Any thread may report. Only the thread that owns the store may save."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._known: dict[MonitorKind, MonitorProblem | None] = {}  # None for what is known to work
        self._reported: dict[MonitorKind, float] = {}
        self._told_without_store = False

    def report(self, kind: MonitorKind, cause: str | None) -> None:
        """Notes why a part of the monitor fails. A cause of None says that it works."""
        before, now = self._known.get(kind), self._clock.now()
        self._reported[kind] = now
        self._known[kind] = MonitorProblem(kind, before.since if before else now, cause) if cause else None

    def problems(self, store: Store, *, has_webhook: bool) -> list[MonitorProblem]:
        """Returns the monitor's problems, the worst first. What this process knows outweighs what is stored."""
        found: dict[MonitorKind, MonitorProblem | None] = {each.kind: each for each in _stored(store)}
        found |= {MonitorKind.WEBHOOK_FAILING: store.outbox.problem() if has_webhook else None} | self._current()
        return [problem for kind in MonitorKind if (problem := found.get(kind))]

    def save(self, store: Store, *, has_webhook: bool) -> list[Notification]:
        """Saves the monitor's problems, and returns the messages about those that have opened or ended."""
        if self._next(stored := _stored(store))[0] == stored:
            return []
        with store.transaction():
            problems, messages = self._next(_stored(store))
            store.database.set_note(_NOTE, "\n".join(map(dumps, problems)))
            for message in messages if has_webhook else ():
                store.outbox.add(self._entry(message))
        return messages

    def tell_without_store(self, send: Callable[[OutboxEntry], None]) -> None:
        """The outbox is in the store, so a store that fails is told of directly, once, and so is its recovery."""
        problem = self._known.get(MonitorKind.STORE_FAILING)
        if bool(problem) != self._told_without_store:
            self._told_without_store = bool(problem)
            known = problem or MonitorProblem(MonitorKind.STORE_FAILING, 0, "")
            send(self._entry(_message(known, is_open=bool(problem))))

    def _current(self) -> dict[MonitorKind, MonitorProblem | None]:
        old = self._clock.now() - FORGOTTEN_AFTER
        known = dict(self._known)
        return {kind: None if kind in _BACKENDS and self._reported[kind] < old else known[kind] for kind in known}

    def _next(self, stored: list[MonitorProblem]) -> tuple[list[MonitorProblem], list[Notification]]:
        problems, messages = {each.kind: each for each in stored}, []
        for kind, found in self._current().items():
            before = problems.pop(kind, None)
            if found and kind is not MonitorKind.STORE_FAILING:
                found = replace(found, since=before.since, is_told=before.is_told) if before else found
                if not found.is_told and (kind not in _BACKENDS or self._reported[kind] - found.since >= BACKEND_GRACE):
                    messages.append(_message(found := replace(found, is_told=True), is_open=True))
                problems[kind] = found
            elif before and before.is_told:
                messages.append(_message(before, is_open=False))
        return [problems[kind] for kind in MonitorKind if kind in problems], messages

    def _entry(self, message: Notification) -> OutboxEntry:
        return OutboxEntry(uuid.uuid4().hex, "", self._clock.now(), message)


def _stored(store: Store) -> list[MonitorProblem]:
    return [loads(MonitorProblem, line) for line in (store.database.note(_NOTE) or "").split("\n") if line]


def _message(problem: MonitorProblem, *, is_open: bool) -> Notification:
    kind, stable = problem.kind, Drift.STABLE.value
    if is_open:
        return Notification(kind, kind, stable, problem.summary, kind, problem.severity, True, problem.advice)
    return Notification(kind, stable, kind, problem.ending, kind, problem.severity, False)
