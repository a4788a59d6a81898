"""What Sentry is sent: an event for an exhausted ticket, with a breadcrumb for each attempt, and cron check-ins."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sentry_sdk
from sentry_sdk.crons import capture_checkin

from repairwatch.config.model import Config, Target
from repairwatch.core.advice import advise
from repairwatch.core.result import Outcome
from repairwatch.core.scoring import short_hash
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.recording.events import TurnEnded, TurnStarted
from repairwatch.telemetry.breadcrumbs import breadcrumb_data
from repairwatch.telemetry.privacy import Disclosure
from repairwatch.telemetry.sentry_sender import SentryMessage, SentrySender

# Sentry's own limits on a cron monitor.
MAX_SLUG_LENGTH = 50
MAX_RUNTIME_MINUTES = 10_080


class SentryBackend:
    def __init__(self, config: Config, sender: SentrySender) -> None:
        self.link = config.link
        self._sender = sender

    def emit(self, item: TicketResult, target: Target, disclosure: Disclosure) -> None:
        if item.result.outcome is Outcome.EXHAUSTED and item.source is not Source.COMPARE:
            kind = f"{item.source} {item.target} {item.result.cause}"
            self._sender.send_event(partial(self._capture, item, disclosure), kind, item.finished)

    def check_in(self, target: Target, news: TurnStarted | TurnEnded, names: Sequence[str]) -> None:
        """`names` are those of all the config's targets, whose monitors must have different slugs."""
        if isinstance(news, TurnStarted):
            turn, status, duration = news, "in_progress", None
        else:
            turn, status, duration = news.turn, "ok" if news.is_answering else "error", news.duration
        slug, monitor = _slug(target.name, names), _monitor(target, turn.longest_gap)
        self._sender.send(SentryMessage(partial(capture_checkin, slug, turn.id, status, duration, monitor)))

    def flush(self) -> None:
        self._sender.flush()

    def _capture(self, item: TicketResult, disclosure: Disclosure) -> str | None:
        """The sender calls this in a scope of its own, so no breadcrumb reaches another ticket's event."""
        scope, attempts, cause = sentry_sdk.get_isolation_scope(), item.result.attempts, item.result.cause
        assert cause
        for attempt in attempts:
            scope.add_breadcrumb(
                category="repairwatch.attempt",
                level="warning",
                message=f"attempt {attempt.number}: {attempt.verdict} failure, {attempt.cause}",
                timestamp=datetime.fromtimestamp(attempt.started + attempt.latency, UTC),
                data=breadcrumb_data(attempt, disclosure.include_text),
            )
        scope.set_tags({"target": item.target, "cause": cause.value, "source": item.source.value})
        scope.set_tag("trace_id", item.trace_id)
        if disclosure.ticket_id is not None:
            scope.set_tag("ticket", disclosure.ticket_id)
        scope.set_context("trace", {"trace_id": item.trace_id, "span_id": item.id})
        advice = advise(cause, attempts[-1].answer)
        pointers = {"show": f"repairwatch show {item.id}", "page": self.link(f"/results/{item.id}")}
        pointers["request_ids"] = " ".join(each.request_id or "-" for each in attempts)
        scope.set_context("repairwatch", pointers | {"look_at": advice.fault, "advice": advice.line})
        scope.fingerprint = ["repairwatch", item.target, cause.value]
        message, time = f"{Outcome.EXHAUSTED} on {item.target}: {cause}", datetime.fromtimestamp(item.finished, UTC)
        return sentry_sdk.capture_event({"level": "error", "message": message, "timestamp": time})


def _slug(name: str, names: Sequence[str]) -> str:
    """Returns the monitor's slug. If several names give the same slug, those that differ from it get a hash."""

    def plain(text: str) -> str:
        return re.sub(r"[^a-z0-9]+", "-", f"repairwatch-{text}".lower()).strip("-")[:MAX_SLUG_LENGTH]

    slug = plain(name)
    is_shared = any(other != name and plain(other).rstrip("-") == slug.rstrip("-") for other in names)
    if not is_shared or slug.rstrip("-") == f"repairwatch-{name}":
        return slug
    ending = f"-{short_hash(name):012x}"
    return slug[: MAX_SLUG_LENGTH - len(ending)].rstrip("-") + ending


def _monitor(target: Target, longest_gap: float) -> Any:
    minutes = math.ceil(longest_gap / 60)
    every = {"type": "interval", "value": minutes, "unit": "minute"}
    # Sentry takes five fields. A sixth comes first, and is the seconds.
    schedule = {"type": "crontab", "value": " ".join(target.cron.split()[-5:])} if target.cron else every
    runtime = min(max(minutes, 30), MAX_RUNTIME_MINUTES)
    return {"schedule": schedule, "timezone": target.timezone, "checkin_margin": 10, "max_runtime": runtime}
