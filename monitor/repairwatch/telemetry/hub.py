"""Hands each result to every configured backend. A backend that fails or hangs changes nothing else."""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from prometheus_client import CollectorRegistry, generate_latest

from repairwatch.config.model import Config, Target
from repairwatch.core.log import event
from repairwatch.core.ticket import TicketResult
from repairwatch.problems.monitor import MonitorKind
from repairwatch.recording.events import Event, NotificationsQueued, TrafficCounted, TurnStarted
from repairwatch.recording.health import OwnHealth
from repairwatch.store.store import Store
from repairwatch.telemetry.counters import MetricCounters
from repairwatch.telemetry.gauges import GaugeCollector, Scrape
from repairwatch.telemetry.outbox_sender import OutboxSender
from repairwatch.telemetry.privacy import Disclosure, disclosure_of
from repairwatch.telemetry.webhook import WebhookClient

if TYPE_CHECKING:
    from repairwatch.telemetry.sentry import SentryBackend

EXIT_WAIT = 3.0
LOG_A_FAILURE_EVERY = 300
_PROBLEMS = {"otlp": MonitorKind.COLLECTOR_FAILING, "sentry": MonitorKind.SENTRY_FAILING}


class TelemetryBackend(Protocol):
    def emit(self, item: TicketResult, target: Target, disclosure: Disclosure) -> None: ...

    def flush(self) -> None:
        """Sends what is buffered. It may block, since the hub stops waiting after `EXIT_WAIT`."""


class Telemetry:
    def __init__(
        self, config: Config, targets: Sequence[Target], store: Store, scrape: Callable[[], Scrape], health: OwnHealth
    ) -> None:
        """`scrape` is called from the scraper's thread."""
        self.registry = CollectorRegistry()
        self.counters = MetricCounters(self.registry)
        self.registry.register(GaugeCollector(scrape))
        self.outbox_sender: OutboxSender | None = None
        self._health = health
        self._sentry: SentryBackend | None = None
        self._backends: dict[str, TelemetryBackend] = {}
        self._logged: dict[str, float] = {}
        self.follow(config, targets)
        # The SDKs are imported only when wanted: they take a while, and some memory.
        if _wants_spans():
            self._guarded("otlp", self._start_spans)
        if os.environ.get("SENTRY_DSN", "").strip():
            self._guarded("sentry", partial(self._start_sentry, config, store))

    def follow(self, config: Config, targets: Sequence[Target]) -> None:
        """`targets` are those of the config that this process serves. The ones that stay keep their counts."""
        if not config.webhook:
            if self.outbox_sender:
                self.outbox_sender.stop()
            self.outbox_sender = None
        elif not self.outbox_sender:
            self.outbox_sender = OutboxSender(config, partial(self._failed, "webhook"))
        elif (config.webhook, config.public_url) != (self._config.webhook, self._config.public_url):
            self.outbox_sender.set_webhook(WebhookClient(config))
        if self._sentry:
            self._sentry.link = config.link
        self._config: Config = config
        self._targets = {target.name: target for target in targets}
        self.counters.set_targets(targets)

    def emit(self, news: Event) -> None:
        """Hands an event to the backends. It is dropped if its target has just been removed."""
        if isinstance(news, TicketResult):
            if target := self._targets.get(news.target):
                self._guarded("metrics", partial(self.counters.count, news, target))
                disclosure = disclosure_of(news, self._config.telemetry)
                for name, backend in self._backends.items():
                    self._guarded(name, partial(backend.emit, news, target, disclosure))
        elif isinstance(news, TrafficCounted):
            if news.target in self._targets:
                self._guarded("metrics", partial(self.counters.count_traffic, news.target, news.counts))
        elif isinstance(news, NotificationsQueued):
            for each in news.messages:
                told = {"signal": each.signal, "verdict": each.verdict, "previous": each.previous}
                event(logging.INFO, "verdict changed", target=news.target, **told, explanation=each.explanation)
            if self.outbox_sender:  # also without messages, since a run's end releases those that were held
                self.outbox_sender.wake()
        elif self._sentry and self._config.telemetry.sentry_check_ins:
            turn = news if isinstance(news, TurnStarted) else news.turn
            if target := self._targets.get(turn.target):
                names = [each.name for each in self._config.targets]
                self._guarded("sentry", partial(self._sentry.check_in, target, news, names))

    def clear_unused(self) -> None:
        """Ends the problems of backends that are no longer set up."""
        for backend in _PROBLEMS.keys() - self._backends.keys() - self._logged.keys():
            self._health.report(_PROBLEMS[backend], None)

    def metrics_text(self) -> str:
        return generate_latest(self.registry).decode()

    def _guarded(self, backend: str, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            # Only the type: the message may quote a DSN or a header.
            self._failed(backend, type(error).__name__)

    def close(self) -> None:
        """Neither SDK keeps to the timeout it is given, so they flush in threads that can be left behind."""
        threads = [
            threading.Thread(target=self._guarded, args=(name, backend.flush), name=name, daemon=True)
            for name, backend in self._backends.items()
        ]
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + EXIT_WAIT
        if self.outbox_sender:
            self.outbox_sender.drain(EXIT_WAIT)
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                self._failed(thread.name, "no answer at exit")

    def _note_outcome(self, backend: str, problem: str | None) -> None:
        if problem:
            self._failed(backend, problem)
        else:
            self._health.report(_PROBLEMS[backend], None)

    def _failed(self, backend: str, problem: str) -> None:
        if backend in _PROBLEMS:
            self._health.report(_PROBLEMS[backend], problem)
        if errors := self.counters.telemetry_errors.get(backend):
            errors.inc()
        if time.monotonic() - self._logged.get(backend, -LOG_A_FAILURE_EVERY) >= LOG_A_FAILURE_EVERY:
            self._logged[backend] = time.monotonic()
            event(logging.WARNING, "telemetry not delivered; results are unaffected", backend=backend, problem=problem)

    def _start_spans(self) -> None:
        from repairwatch.telemetry.spans import SpanBackend

        self._backends["otlp"] = SpanBackend(partial(self._note_outcome, "otlp"))

    def _start_sentry(self, config: Config, store: Store) -> None:
        from repairwatch.telemetry.sentry import SentryBackend
        from repairwatch.telemetry.sentry_sender import SentrySender

        per_day = config.telemetry.sentry_events_per_day
        sender = SentrySender(store.sentry_quota, per_day, partial(self._note_outcome, "sentry"))
        self._backends["sentry"] = self._sentry = SentryBackend(config, sender)


def _wants_spans() -> bool:
    def setting(name: str) -> str:
        return os.environ.get(f"OTEL_{name}", "").strip().lower()

    has_endpoint = setting("EXPORTER_OTLP_ENDPOINT") or setting("EXPORTER_OTLP_TRACES_ENDPOINT")
    return bool(has_endpoint) and setting("SDK_DISABLED") != "true" and setting("TRACES_EXPORTER") != "none"
