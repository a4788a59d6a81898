"""Sends the outbox to the webhook, in order and paced, and retries each message until it is delivered."""

import math
import threading
import time
from collections.abc import Callable
from enum import Enum, auto

from repairwatch.config.model import Config
from repairwatch.core.errors import StoreError
from repairwatch.store.store import Store
from repairwatch.store.tables.outbox import OutboxEntry
from repairwatch.telemetry.webhook import TIMEOUT, WebhookClient

LONGEST_BACK_OFF = 600.0
# Other processes write to the outbox too, such as `baseline accept`.
LOOK_EVERY = 2.0
FIRST_TRY_WAIT = 3.0
LONGEST_DRAIN = 60.0


class _SendOutcome(Enum):
    SENT = auto()
    NOTHING_TO_SEND = auto()
    REFUSED = auto()


class OutboxSender:
    """Works in a thread of its own, so that a slow receiver delays no run. It starts by trying at once."""

    def __init__(self, config: Config, on_failure: Callable[[str], None]) -> None:
        self.webhook = WebhookClient(config)
        self._config = config
        self._on_failure = on_failure
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._wake = threading.Event()
        self._is_closing = False
        self._not_before = 0.0  # these are on the monotonic clock
        self._asked_until = 0.0
        self._next_post = 0.0
        self._worth_waiting_until = 0.0

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def set_webhook(self, webhook: WebhookClient) -> None:
        """Switches to an edited webhook, and retries at once, since the edit may have fixed it."""
        self.webhook, self._not_before, self._asked_until = webhook, 0, 0
        self._wake.set()

    def send_directly(self, entry: OutboxEntry) -> None:
        """Tries once to send a message that is not in the outbox."""
        threading.Thread(target=self.webhook.send, args=(entry,), daemon=True).start()

    def stop(self) -> None:
        self._is_closing, self._asked_until = True, math.inf
        self._wake.set()

    def drain(self, longest: float = LONGEST_DRAIN) -> None:
        """Tries once more, and waits for as long as messages are being taken. The rest stay in the outbox."""
        if self._is_closing:
            return
        began, self._is_closing = time.monotonic(), True
        self._wake.set()
        while self._thread.is_alive():
            deadline = min(began + longest, max(self._worth_waiting_until, began + FIRST_TRY_WAIT))
            if time.monotonic() >= deadline:
                self._on_failure("no answer at exit; the message is kept")
                return
            self._thread.join(0.05)

    def _work(self) -> None:
        while True:
            self._wake.clear()
            is_last_try, now = self._is_closing, time.monotonic()
            is_due = now >= (self._asked_until if is_last_try else self._not_before)
            step = self._step() if is_due else _SendOutcome.REFUSED
            if step is _SendOutcome.SENT:
                continue
            if is_last_try:
                return
            self._wake.wait(LOOK_EVERY if step is _SendOutcome.NOTHING_TO_SEND else self._not_before - time.monotonic())

    def _step(self) -> _SendOutcome:
        try:
            with Store(self._config.state_dir, create=False) as store:
                return self._send_first(store)
        except (StoreError, OSError) as error:
            self._on_failure(f"the outbox cannot be used: {error}")
            self._not_before = time.monotonic() + LOOK_EVERY
            return _SendOutcome.REFUSED

    def _send_first(self, store: Store) -> _SendOutcome:
        outbox = store.outbox
        if not outbox.first():
            return _SendOutcome.NOTHING_TO_SEND
        with outbox.sending() as is_alone:
            if not is_alone or not (entry := outbox.first()):
                return _SendOutcome.NOTHING_TO_SEND
            time.sleep(max(0, self._next_post - time.monotonic()))
            # An exit waits briefly on a first try. Later it waits it out, or a slow receiver would never be heard.
            self._worth_waiting_until = time.monotonic() + (TIMEOUT + 1 if entry.tries else FIRST_TRY_WAIT)
            outbox.count_try(entry, "no answer yet")
            failure = self.webhook.send(entry)
            self._next_post = time.monotonic() + self.webhook.pace
            self._worth_waiting_until = time.monotonic() + FIRST_TRY_WAIT
            if failure is None:
                outbox.remove(entry)
                return _SendOutcome.SENT
            outbox.count_try(entry, failure.reason)
        self._on_failure(failure.reason)
        self._asked_until = time.monotonic() + min(failure.retry_after, LONGEST_BACK_OFF)
        self._not_before = max(self._asked_until, time.monotonic() + min(2 ** min(entry.tries, 10), LONGEST_BACK_OFF))
        return _SendOutcome.REFUSED
