"""Sentry: one rationed event per exhausted ticket, with a breadcrumb per attempt; and cron check-ins."""

import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sentry_sdk
from sentry_sdk.crons import capture_checkin
from sentry_sdk.transport import HttpTransport

from repairwatch import __version__
from repairwatch.config.model import Config, Target
from repairwatch.core.advice import advise
from repairwatch.core.result import Outcome
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.telemetry.crumb import crumb_data


class Breadcrumbs:
    def __init__(
        self, config: Config, may_send: Callable[[str, float], bool], on_failure: Callable[[str], None]
    ) -> None:
        class Transport(HttpTransport):
            def on_dropped_event(self, reason: str) -> None:
                on_failure(reason)

        self._config = config
        self._may_send = may_send
        os.environ.setdefault("SENTRY_AGENT_HINTS", "0")
        # Integrations would send tracing headers to providers, and stack frames hold the key.
        self._client = sentry_sdk.Client(
            transport=Transport,
            release=os.environ.get("SENTRY_RELEASE") or f"repairwatch@{__version__}",
            default_integrations=False,
            auto_enabling_integrations=False,
            attach_stacktrace=False,
            auto_session_tracking=False,
            data_collection={"stack_frame_variables": False},
            trace_propagation_targets=[],
        )

    def emit(self, item: TicketResult, target: Target) -> None:
        """Breadcrumbs are seen only on an event, so they are made only for one, in a scope of its own."""
        cause, last = item.result.cause, item.result.attempts[-1]
        if item.result.outcome is not Outcome.EXHAUSTED or cause is None or item.source is Source.COMPARE:
            return
        if not self._may_send(f"{item.source} {item.target} {cause}", item.finished):
            return
        advice = advise(cause, last.reply)
        with sentry_sdk.isolation_scope() as scope:
            scope.set_client(self._client)
            scope.clear_breadcrumbs()
            for attempt in item.result.attempts:
                scope.add_breadcrumb(
                    category="repairwatch.attempt",
                    level="warning",
                    message=f"attempt {attempt.number}: {attempt.verdict} failure, {attempt.cause}",
                    timestamp=datetime.fromtimestamp(attempt.started + attempt.latency, UTC),
                    data=crumb_data(attempt, self._config.telemetry.include_text),
                )
            tags = {"target": item.target, "cause": cause.value, "ticket": item.ticket.id, "source": item.source.value}
            scope.set_tags(tags | {"trace_id": item.trace_id})
            scope.set_context("trace", {"trace_id": item.trace_id, "span_id": item.id})
            pointers = {"show": f"repairwatch show {item.id}", "page": self._config.link(f"/results/{item.id}")}
            scope.set_context("repairwatch", pointers | {"look_at": advice.fault, "advice": advice.line})
            scope.fingerprint = ["repairwatch", item.target, cause.value]
            sentry_sdk.capture_event({"level": "error", "message": f"{Outcome.EXHAUSTED} on {item.target}: {cause}"})

    def check_in(self, target: Target, check_in_id: str, status: str, monitor: Any, duration: float | None) -> None:
        slug = re.sub(r"[^a-z0-9]+", "-", f"repairwatch-{target.name}".lower()).strip("-")[:50]
        with sentry_sdk.isolation_scope() as scope:
            scope.set_client(self._client)
            capture_checkin(slug, check_in_id, status, duration, monitor)

    def flush(self) -> None:
        self._client.close(timeout=10)
