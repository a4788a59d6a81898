"""Prometheus gauges. They are read from the store at each scrape, so they outlive restarts and match the CLI."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from repairwatch.config.model import Config
from repairwatch.core.result import BLOCKING_CAUSES
from repairwatch.core.version import __version__
from repairwatch.detection.incidents import Kind
from repairwatch.detection.signals import Aspect, ChangeVerdict, Drift
from repairwatch.detection.state import TargetState
from repairwatch.problems.monitor import MonitorKind, MonitorProblem
from repairwatch.problems.status import HEADLINES, TargetStatus

GAUGES = {
    "info": "Always 1. `public_url` is where alerts and dashboards link to.",
    "target_state": "The target's state: 0 no data, 1 learning, 2 stable, 3 drifting, 4 stale, 5 regressed.",
    "problem": "1 while a problem of this kind is open.",
    "problem_severity": "The severity of each open problem: 1 info, 2 warning, 3 critical.",
    "traffic_blame": "1 while a problem of production's calls is open. The `blame` label says who caused it.",
    "silenced_until_timestamp_seconds": "When the target's silence ends. Absent if there is none.",
    "target_paused": "1 while the config has paused the target.",
    "monitor_problem": "1 while the monitor itself has a problem of this kind.",
    "config_last_reload_successful": "0 if the last reload of the config failed, so the old one is still in force.",
    "webhook_undelivered": "Webhook messages that have not been delivered yet.",
    "exhaustion_ratio": "Recent tickets failing all three attempts, corrected for lost calls. Absent until known.",
    "exhaustion_low_ratio": "Lower end of the exhaustion ratio's 95% interval.",
    "exhaustion_high_ratio": "Upper end of the exhaustion ratio's 95% interval.",
    "first_try_valid_ratio": "The share of recent first attempts that were valid, leaving out lost calls.",
    "field_accuracy_ratio": "The share of recent valid records that had the field right.",
    "recent_tickets": "Judged tickets behind the recent ratios: the last run, with earlier ones if it was small.",
    "availability_ratio": "The share of the last run's calls that brought a reply.",
    "drift": "1 while the signal is drifting. 0 is not proof of health: see repairwatch_verdict.",
    "verdict": "The signal's drift verdict: 0 no data, 1 learning, 2 stable, 3 drifting, 5 regressed.",
    "changed": "1 while answers, latency or tokens have changed. 0 is not proof: see repairwatch_change_verdict.",
    "change_verdict": "The signal's change verdict: 0 no data or blind, 1 learning, 2 steady, 3 changed.",
    "changed_ratio": "The share of the tickets compared since an open change began that show the change.",
    "baseline_ratio": "The signal's rate in its baseline. For accuracy, that of the field which has fared worst.",
    "signal_ratio": "The signal's rate since it began to drift, or else in the last run.",
    "target_down": "1 while the target answers nothing.",
    "target_blocked": "1 while a bad key, a missing model or an empty quota stops the target's runs.",
    "last_run_timestamp_seconds": "When the last run's last ticket ended.",
    "last_reply_timestamp_seconds": "When a probe last brought a reply to judge.",
    "fresh_until_timestamp_seconds": "Results are stale after this, given the target's schedule and quota.",
    "served_change_timestamp_seconds": "When the served model, upstream provider or fingerprint last changed.",
    "traffic_failed_ratio": "Production's recent replies that failed to parse or validate.",
    "traffic_reasked_ratio": "Production's recent requests that needed a re-ask.",
    "traffic_without_record_ratio": "Production's recent requests that ended without a valid record.",
    "traffic_lost_ratio": "Production's recent calls that brought no reply.",
    "traffic_recent_calls": "Production's calls behind the recent ratios.",
    "traffic_last_call_timestamp_seconds": "When production's last call began.",
    "month_spent": "What the target's calls have cost in this calendar month (UTC). Absent without prices.",
    "month_limit": "The target's cost_per_month, in the currency of its prices.",
    "quota_limit": "The daily quota that the config sets.",
    "quota_remaining": "What is left of the daily quota, by repairwatch's own count.",
}
# A gauge's name, its labels other than the target, and its value if it has one.
GaugeValue = tuple[str, dict[str, str], float | None]


class Scrape(NamedTuple):
    config: Config
    statuses: list[TargetStatus]
    problems: list[MonitorProblem]


class GaugeCollector(Collector):
    def __init__(self, scrape: Callable[[], Scrape]) -> None:
        self._scrape = scrape

    def collect(self) -> list[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}

        def add(name: str, labels: dict[str, str], value: float) -> None:
            if name not in families:
                families[name] = GaugeMetricFamily(f"repairwatch_{name}", GAUGES[name], labels=list(labels))
            families[name].add_metric(list(labels.values()), value)

        config, statuses, problems = self._scrape()
        add("info", {"version": __version__, "public_url": config.link("") or ""}, 1)
        has_webhook, failing = config.webhook is not None, {problem.kind for problem in problems}
        add("config_last_reload_successful", {}, MonitorKind.RELOAD_FAILED not in failing)
        for kind in MonitorKind:
            add("monitor_problem", {"kind": kind}, kind in failing)
        for status in statuses:
            for name, labels, value in (*_of_the_present(status, has_webhook), *_of_state(status.state)):
                if value is not None:
                    add(name, {"target": status.name} | labels, value)
        return list(families.values())


def _of_the_present(status: TargetStatus, has_webhook: bool) -> Iterator[GaugeValue]:
    yield "target_state", {}, HEADLINES.index(status.condition)
    severities = {problem.kind: problem.severity.rank for problem in status.problems}
    for kind in Kind:
        yield "problem", {"kind": kind}, kind in severities
        yield "problem_severity", {"kind": kind}, severities.get(kind)
    shares = {Aspect(i.signal).signal: i.change.differing / i.change.compared for i in status.open(Kind.CHANGED)}
    for name, finding in status.changes.items():
        yield "changed", {"signal": name}, finding.verdict is ChangeVerdict.CHANGED
        yield "change_verdict", {"signal": name}, list(ChangeVerdict).index(finding.verdict)
        yield "changed_ratio", {"signal": name}, shares.get(name)
    for problem in status.problems:
        if problem.blame:
            yield "traffic_blame", {"kind": problem.kind, "blame": problem.blame}, 1
    yield "silenced_until_timestamp_seconds", {}, status.silence.until if status.silence else None
    yield "target_paused", {}, status.is_paused
    yield "target_down", {}, status.is_down
    for cause in BLOCKING_CAUSES:
        yield "target_blocked", {"cause": cause}, any(i.calls.cause == cause for i in status.open(Kind.BLOCKED))
    yield "webhook_undelivered", {}, status.backlog.size if has_webhook else None
    yield "last_reply_timestamp_seconds", {}, status.last_reply
    yield "fresh_until_timestamp_seconds", {}, status.fresh_until
    if traffic := status.traffic:
        for name, rate in traffic.counts.rates.items():
            yield f"traffic_{name}_ratio", {}, rate.value if rate else None
        yield "traffic_recent_calls", {}, traffic.counts.calls
        yield "traffic_last_call_timestamp_seconds", {}, traffic.last_call
    if spending := status.spending:
        yield "month_spent", {}, spending.spent
        yield "month_limit", {}, spending.limit
    for allowance in status.allowances:
        yield "quota_limit", {"unit": allowance.unit}, allowance.limit
        yield "quota_remaining", {"unit": allowance.unit}, allowance.remaining


def _of_state(state: TargetState) -> Iterator[GaugeValue]:
    recent = state.recent
    if exhaustion := recent.exhaustion:
        yield "exhaustion_ratio", {}, exhaustion.value
        yield "exhaustion_low_ratio", {}, exhaustion.low
        yield "exhaustion_high_ratio", {}, exhaustion.high
    for name, rate in (("first_try_valid_ratio", recent.first_try), ("availability_ratio", state.last.availability)):
        yield name, {}, rate.value if rate else None
    for field, rate in recent.accuracy.items():
        yield "field_accuracy_ratio", {"field": field}, rate.value
    yield "recent_tickets", {}, recent.judged
    for signal, finding in state.findings.items():
        yield "drift", {"signal": signal}, finding.verdict is Drift.DRIFTING
        yield "verdict", {"signal": signal}, HEADLINES.index(finding.verdict)
        yield "baseline_ratio", {"signal": signal}, finding.baseline
        yield "signal_ratio", {"signal": signal}, finding.current
    yield "last_run_timestamp_seconds", {}, state.last_run
    yield "served_change_timestamp_seconds", {}, state.last_change
