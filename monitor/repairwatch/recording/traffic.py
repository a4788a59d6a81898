"""Takes one target's settled requests. Their counts, their ids, the samples and the verdicts are saved together."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from repairwatch.adapters.secrets.in_traffic import TrafficSecrets
from repairwatch.config.model import Target
from repairwatch.core.clock import Clock
from repairwatch.core.ticket import TicketResult
from repairwatch.core.traffic import TrafficCall
from repairwatch.detection.observation import Observation
from repairwatch.problems.traffic_figures import TrafficCounts, TrafficFigures
from repairwatch.recording.events import Event, Listener, TrafficCounted
from repairwatch.recording.notifier import Notifier
from repairwatch.recording.traffic_detection import TrafficDetection
from repairwatch.recording.traffic_request import TrafficRequest, counts_of
from repairwatch.store.store import Store
from repairwatch.store.tables.samples import Sample, cap_of, kind_of
from repairwatch.store.tables.traffic import HOUR
from repairwatch.suite.load import Suite

# However many have gone before, a kind of sample gets a new one after this many seconds of traffic.
SAMPLE_AT_LEAST_EVERY = 60.0
_FAILURES_RESTORED = 100
Differences = Callable[[TrafficCall], dict[str, str] | None]


@dataclass
class _Batch:
    """What is to be written. It is worked out before the store is locked."""

    hours: dict[int, TrafficFigures] = field(default_factory=dict)
    observations: list[Observation] = field(default_factory=list)
    without_content: list[float] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    def count(self, started: float, last_call: float, counts: TrafficCounts, times: int = 1) -> None:
        hour = int(started // HOUR)
        if (known := self.hours.get(hour)) is None or known.last_call < last_call:
            known = self.hours[hour] = TrafficFigures(
                known.counts if known else TrafficCounts(), hour * HOUR, last_call
            )
        known.counts.add(counts, times)


class TrafficRecorder:
    """Several processes may record one target's traffic at once. It emits no result, so no text leaves the store."""

    def __init__(
        self,
        store: Store,
        target: Target,
        suite: Suite,
        notifier: Notifier,
        emit: Listener,
        clock: Clock,
        secrets: TrafficSecrets,
    ) -> None:
        self.store = store
        self.target = target
        self.suite = suite
        self._emit = emit
        self._clock = clock
        self._secrets = secrets
        self._news: list[Event] = []  # it is emitted when its transaction has been committed
        self._detection = TrafficDetection(store, target, suite, notifier, self._news.append)
        self._offered: Counter[str] = Counter()  # by the kind of sample
        self._last_sampled: dict[str, float] = {}

    def latest_failures(self) -> list[TrafficRequest]:
        """The sampled requests that have no valid record, oldest first."""
        found = self.store.samples.without_record(self.target.name, _FAILURES_RESTORED)
        return [TrafficRequest.restored(*sample) for sample in reversed(found)]

    def record(self, requests: Sequence[TrafficRequest], differences: Differences) -> None:
        """A request that has been recorded before, and has been re-asked since, corrects its counts."""
        name, traffic, fresh = self.target.name, self.store.traffic, requests
        while True:
            batch, keys = self._prepare(fresh, differences), [key for each in fresh for key in each.keys]
            with self.store.transaction():
                if not (known := traffic.known(name, keys)):
                    traffic.remember(name, keys, self._clock.now())
                    self._write(batch)
                    break
            fresh = [each for each in fresh if known.isdisjoint(each.keys)]  # another process has counted the others
        for request in requests:
            request.keys = []
            request.counted = request.counts() if request.is_failing else None
        self._tell()

    def record_extracts(self, items: Sequence[TicketResult]) -> None:
        """Counts results of `/extract` as traffic. They have been stored whole already."""
        batch = _Batch(observations=[self._detection.observe(item, None, None) for item in items])
        for attempts in (item.result.attempts for item in items):
            batch.count(attempts[0].started, attempts[-1].started, counts_of(attempts))
        with self.store.transaction():
            self._write(batch)
        self._tell()

    def _prepare(self, requests: Sequence[TrafficRequest], differences: Differences) -> _Batch:
        batch, stored = _Batch(), self.store.samples.numbers(self.target.name)
        refreshed: set[str] = set()
        for request in requests:
            first = request.first
            batch.count(first.started, request.last_call, request.counts())
            if request.counted:
                batch.count(first.started, request.last_call, request.counted, -1)
            if request.ends_without_content:
                batch.without_content.append(request.last_call)
                if not request.attempts:
                    continue
            item = request.result(self.target.name)
            if not (request.counted or request.ends_without_content):
                batch.observations.append(self._detection.observe(item, first, differences(first)))
            if request.counted or self._is_sampled(item, stored, refreshed):
                address = first.base_url and first.base_url.partition("?")[0]
                batch.samples.append(self._secrets.scrub(Sample(item, replace(first, base_url=address))))
        return batch

    def _is_sampled(self, item: TicketResult, stored: Counter[str], refreshed: set[str]) -> bool:
        """Reservoir sampling (Vitter 1985, ACM TOMS 11), plus up to one of each kind a batch, to stay recent."""
        kind = kind_of(item)
        offered = self._offered[kind] = max(self._offered[kind], stored[kind]) + 1
        stored[kind] += (has_room := stored[kind] < cap_of(kind).samples)
        if has_room or random.random() * offered < cap_of(kind).samples:
            return True
        if abs(item.finished - self._last_sampled.get(kind, 0)) < SAMPLE_AT_LEAST_EVERY or kind in refreshed:
            return False
        self._last_sampled[kind] = item.finished
        refreshed.add(kind)
        return True

    def _write(self, batch: _Batch) -> None:
        store, name, now = self.store, self.target.name, self._clock.now()
        self._news.clear()
        store.traffic.add(name, batch.hours)
        for sample in batch.samples:
            store.samples.add(sample, now)
        for kind in {kind_of(sample.item) for sample in batch.samples}:
            store.samples.trim(name, kind)
        if batch.observations or batch.without_content:
            self._detection.take(sorted(batch.observations, key=lambda each: each.started), batch.without_content, now)
        total = TrafficCounts()
        for hour in batch.hours.values():
            total.add(hour.counts)
        self._news.append(TrafficCounted(name, total))

    def _tell(self) -> None:
        for news in self._news:
            self._emit(news)
