"""Sends to Sentry from a thread of its own, and charges the day's quota only for the events that arrive."""

import os
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import sentry_sdk
from sentry_sdk.transport import HttpTransport

from repairwatch.core.errors import StoreError
from repairwatch.core.version import __version__
from repairwatch.store.tables.sentry_quota import SentryQuota

# After so many losses in a row, one event a minute is tried until one arrives.
MAX_LOSSES = 30
RETRY_EVERY = 60
MAX_WAITING = 100
# This is far longer than the SDK's own timeouts and retries, so each request ends before the next begins.
LONGEST_REQUEST = 3600
# This is under the hub's own wait at exit, so that there is time left to give the quota back.
LAST_WAIT = 2.5


class SentryMessage(NamedTuple):
    capture: Callable[[], str | None]  # calls the SDK, which returns None if it discards the message
    charge: tuple[str, float] | None = None  # the kind and time under which an event is in the quota


class SentrySender:
    """The SDK reports that it dropped a message, but not which, so it is given one at a time."""

    def __init__(self, quota: SentryQuota, per_day: int, on_outcome: Callable[[str | None], None]) -> None:
        self._quota = quota
        self._per_day = per_day
        self._on_outcome = on_outcome
        self._changed = threading.Condition()
        self._waiting: deque[SentryMessage] = deque()  # the first one is being sent
        self._drops: list[str] = []
        self._losses = 0
        self._last_try = 0.0
        self._client = _client(self._drops.append)
        threading.Thread(target=self._work, daemon=True).start()

    def send_event(self, capture: Callable[[], str | None], kind: str, now: float) -> None:
        """Sends it if the quota allows. The quota is charged now, so that no other process spends the same share."""
        is_resting = self._losses >= MAX_LOSSES and abs(now - self._last_try) < RETRY_EVERY
        if not is_resting and self._quota.take(self._per_day, kind, now):
            self._last_try = now
            self.send(SentryMessage(capture, (kind, now)))

    def send(self, message: SentryMessage) -> None:
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                self._lose(message, "full_queue")
            else:
                self._waiting.append(message)
                self._changed.notify_all()

    def flush(self) -> None:
        """Waits briefly for the queue to empty, and counts the rest as lost."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, LAST_WAIT)
            while self._waiting:
                self._lose(self._waiting.pop(), "no answer at exit")

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                message = self._waiting[0]
            problem = self._deliver(message)
            with self._changed:
                if not self._waiting or self._waiting[0] is not message:  # `flush` has given up on it
                    continue
                self._waiting.popleft()
                if problem:
                    self._lose(message, problem)
                else:
                    self._on_outcome(None)
                    self._losses = 0 if message.charge else self._losses
                self._changed.notify_all()

    def _deliver(self, message: SentryMessage) -> str | None:
        """Returns why the message did not arrive, or None if it did."""
        self._drops.clear()
        try:
            with sentry_sdk.isolation_scope() as scope:
                scope.set_client(self._client)
                scope.clear_breadcrumbs()
                if not message.capture():
                    return "discarded by the SDK"
            self._client.flush(LONGEST_REQUEST)
        except Exception as error:
            return type(error).__name__
        return self._drops[0] if self._drops else None

    def _lose(self, message: SentryMessage, problem: str) -> None:
        self._on_outcome(problem)
        if message.charge:
            self._losses += 1
            try:
                self._quota.give_back(*message.charge)
            except (StoreError, OSError) as error:
                self._on_outcome(type(error).__name__)


def _client(on_drop: Callable[[str], None]) -> sentry_sdk.Client:
    class ReportingTransport(HttpTransport):
        def on_dropped_event(self, reason: str) -> None:
            on_drop(reason)

    os.environ.setdefault("SENTRY_AGENT_HINTS", "0")
    # Integrations would send tracing headers to providers, and stack frames hold the key.
    return sentry_sdk.Client(
        transport=ReportingTransport,
        release=os.environ.get("SENTRY_RELEASE") or f"repairwatch@{__version__}",
        default_integrations=False,
        auto_enabling_integrations=False,
        attach_stacktrace=False,
        auto_session_tracking=False,
        send_client_reports=False,  # the loss of a report would pass for that of the event before it
        data_collection={"stack_frame_variables": False},
        trace_propagation_targets=[],
    )
