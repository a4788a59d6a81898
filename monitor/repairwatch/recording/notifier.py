"""Writes down what people are to be told. It is called in the transaction that saves a finding, so none is lost."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace

from repairwatch.detection.incidents import Incident
from repairwatch.detection.state import TargetState
from repairwatch.problems.notifications import Notified, grouped, notifications, topics
from repairwatch.problems.status import TargetStatus
from repairwatch.recording.events import NotificationsQueued
from repairwatch.store.store import Store
from repairwatch.store.tables.outbox import OutboxEntry


class Notifier:
    """`status` reads the target's status from the store, and `has_webhook` asks the config that is in force."""

    def __init__(self, store: Store, status: Callable[[], TargetStatus], has_webhook: Callable[[], bool]) -> None:
        self._store = store
        self._status = status
        self._has_webhook = has_webhook

    def has_news(self) -> bool:
        """Returns whether `notify` has anything to save. It only reads, so it can be called often."""
        status = self._status()
        return topics(status, told := self._told(status.name)) != told

    def notify(
        self, before: TargetState | None = None, incidents: Sequence[Incident] = (), *, is_mid_run: bool = False
    ) -> NotificationsQueued:
        """`incidents` have just been saved, and `before` is the state from before that.

        What is found in the middle of a run is held for a moment, so that it goes out with what the run's end finds.
        """
        with self._store.transaction():
            status, outbox = self._status(), self._store.outbox
            told = self._told(status.name)
            if (now := topics(status, told)) == told:
                return NotificationsQueued(status.name, ())
            messages = tuple(notifications(told, status, before := before or status.state, incidents))
            now = {topic: replace(each, after_run=before.last_run) for topic, each in now.items()}
            outbox.set_told(status.name, now, by_webhook=self._has_webhook())
            for is_open in (False, True) if self._has_webhook() else ():
                if alike := [message for message in messages if message.is_open is is_open]:
                    entry = OutboxEntry(uuid.uuid4().hex, status.name, status.now, grouped(alike))
                    outbox.add(entry, is_held=is_mid_run)
        return NotificationsQueued(status.name, messages)

    def _told(self, target: str) -> dict[str, Notified]:
        return self._store.outbox.told(target, by_webhook=self._has_webhook())
