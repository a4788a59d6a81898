"""Prometheus counters and the latency histogram. Each series starts at 0, so `increase()` sees its first rise."""

from collections.abc import Iterator, Sequence

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram

from repairwatch.config.model import Target
from repairwatch.core.result import Outcome, ParseCause, UnavailableCause, ValidationCause, Verdict, Wrapper
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.detection.tally import ATTEMPTS
from repairwatch.problems.traffic_figures import CALL_VERDICTS, TrafficCounts

LATENCY_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128)


class MetricCounters:
    def __init__(self, registry: CollectorRegistry) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        # Under an inherited PROMETHEUS_MULTIPROC_DIR, the client would write into another program's metrics.
        prometheus_client.values.ValueClass = prometheus_client.values.MutexValue
        self._targets: Sequence[Target] = ()
        self._label_values: dict[Counter | Histogram, Sequence[Sequence[str]]] = {}

        def counter(name: str, meaning: str, labels: list[str], values: Sequence[Sequence[str]]) -> Counter:
            made = Counter(name, meaning, ["target", *labels], "repairwatch", registry=registry)
            self._label_values[made] = values
            return made

        def histogram(name: str, meaning: str, buckets: Sequence[float]) -> Histogram:
            made = Histogram(name, meaning, ["target"], "repairwatch", registry=registry, buckets=buckets)
            self._label_values[made] = [[]]
            return made

        outcomes = [[outcome] for outcome in Outcome]
        self._tickets = counter("tickets", "Probe tickets, by how they ended.", ["outcome"], outcomes)
        self._valid = counter(
            "valid_tickets",
            "Valid probe tickets, by the attempt that passed.",
            ["attempt"],
            [[f"{n}"] for n in ATTEMPTS],
        )
        self._failures = counter(
            "attempt_failures",
            "Replies that did not pass, each under its first cause. Outages are not here.",
            ["stage", "cause"],
            [*([Verdict.PARSE, c] for c in ParseCause), *([Verdict.VALIDATION, c] for c in ValidationCause)],
        )
        self._unavailable = counter(
            "unavailable",
            "Calls that brought no reply to judge. They say nothing about the model.",
            ["cause"],
            [[cause] for cause in UnavailableCause],
        )
        self._wrappers = counter(
            "wrappers",
            "Wrappers, such as Markdown fences, found around replies. They cost no repair.",
            ["wrapper"],
            [[w] for w in Wrapper],
        )
        self._tokens = counter(
            "tokens", "Tokens of probe calls, as the provider reports them.", ["direction"], [["input"], ["output"]]
        )
        self._extracts = counter(
            "extract_requests",
            "Tickets posted to /extract. They do not count in the probe metrics.",
            ["outcome"],
            outcomes,
        )
        self._traffic = counter(
            "traffic_calls",
            "Production's calls that this process has counted, with those to /extract.",
            ["verdict"],
            [[verdict] for verdict in CALL_VERDICTS],
        )
        meaning = "Production's calls that matched no target's `traffic`."
        self.unmatched_calls = Counter("traffic_unmatched_calls", meaning, [], "repairwatch", registry=registry)
        meaning = "Posts to /v1/traces and /v1/logs, by the status of the answer."
        exports = Counter("traffic_exports", meaning, ["status"], "repairwatch", registry=registry)
        self._exports = {status: exports.labels(status) for status in (200, 400, 413, 415, 429, 503)}
        self._latency = histogram(
            "call_duration_seconds", "Time to a whole reply, for probe calls that brought one.", LATENCY_BUCKETS
        )
        self._first_token = histogram(
            "first_token_seconds",
            "Time to the first token, for streamed probe calls that brought a reply.",
            (0.025, 0.05, *LATENCY_BUCKETS),
        )
        meaning = "Deliveries to a telemetry backend that failed. Results are unaffected."
        errors = Counter("telemetry_errors", meaning, ["backend"], "repairwatch", registry=registry)
        self.telemetry_errors = {backend: errors.labels(backend) for backend in ("otlp", "sentry", "webhook")}

    def set_targets(self, targets: Sequence[Target]) -> None:
        """A new target starts at 0, one that has left loses its series, and the others keep their counts."""
        for metric, labels in set(self._series_of(self._targets)).difference(self._series_of(targets)):
            metric.remove(*labels)
        for metric, labels in self._series_of(targets):
            metric.labels(*labels)
        self._targets = tuple(targets)

    def count(self, item: TicketResult, target: Target) -> None:
        name, result, trace = item.target, item.result, {"trace_id": item.trace_id}
        if item.source is Source.EXTRACT:
            self._extracts.labels(name, result.outcome).inc(exemplar=trace)
        if item.source is not Source.PROBE:
            return
        for each in filter(None, (attempt.reply for attempt in result.attempts)):
            self._tokens.labels(name, "input").inc(each.input_tokens or 0)
            self._tokens.labels(name, "output").inc(each.output_tokens or 0)
        if item.is_greedy:  # it spends tokens, but is in no rate
            return
        self._tickets.labels(name, result.outcome).inc(exemplar=trace if result.cause else None)
        for attempt in result.attempts:
            if (reply := attempt.reply) is None:
                self._unavailable.labels(name, attempt.cause).inc(exemplar=trace)
                continue
            if attempt.cause:
                self._failures.labels(name, attempt.verdict, attempt.cause).inc(exemplar=trace)
            else:
                self._valid.labels(name, attempt.number).inc()
            for wrapper in attempt.wrappers:
                self._wrappers.labels(name, wrapper).inc()
            self._latency.labels(name).observe(attempt.latency, trace)
            if reply.first_token is not None and target.stream:
                self._first_token.labels(name).observe(reply.first_token, trace)

    def count_traffic(self, target: str, counts: TrafficCounts) -> None:
        for verdict in CALL_VERDICTS:
            if calls := getattr(counts, verdict):
                self._traffic.labels(target, verdict).inc(calls)

    def count_export(self, status: int) -> None:
        self._exports[status].inc()

    def _series_of(self, targets: Sequence[Target]) -> Iterator[tuple[Counter | Histogram, tuple[str, ...]]]:
        for target in targets:
            for metric, values in self._label_values.items():
                if metric is self._traffic:
                    is_wanted = target.traffic is not None
                else:
                    is_wanted = target.is_probed and (target.stream or metric is not self._first_token)
                if is_wanted:
                    yield from ((metric, (target.name, *value)) for value in values)
