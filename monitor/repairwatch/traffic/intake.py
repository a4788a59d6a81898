"""Takes production's calls: gives each to its targets once, joins re-asks, and records settled requests."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from statistics import median

from repairwatch.config.model import Target
from repairwatch.core.result import Reply
from repairwatch.core.scoring import short_hash
from repairwatch.core.traffic import TrafficCall
from repairwatch.recording.traffic import TrafficRecorder
from repairwatch.recording.traffic_request import TrafficRequest
from repairwatch.store.tables.traffic import HOUR, CallKey
from repairwatch.traffic.dialects.times import LAST_TIME
from repairwatch.traffic.matching import Matcher
from repairwatch.traffic.reasks import FailedRequests
from repairwatch.traffic.requests import differences

# Probes wait for the store while one batch is written.
BATCH = 200
# A re-ask is waited for this long, plus twice the usual latency. Python's exporter sends spans every five seconds.
EXPORT_DELAY = 5.0
LONGEST_WAIT_WITHOUT_REASKS = 8.0
# With more than this waiting, a target settles its oldest requests early.
MAX_WAITING, MAX_WAITING_CHARACTERS = 10_000, 24_000_000
_SERVICES_NAMED = 20


class Intake:
    """Calls are matched against all of `targets`, and recorded for those that have a recorder here."""

    def __init__(
        self, targets: Sequence[Target], recorders: Iterable[TrafficRecorder], only: str | None = None
    ) -> None:
        """With `only`, that target gets every call."""
        self.targets = {recorder.target.name: TargetIntake(recorder) for recorder in recorders}
        self.unmatched: Counter[str | None] = Counter()  # by service; past the first few, under None
        self.misdated = 0
        self._matcher = Matcher(targets)
        self._only = only

    def add(self, calls: Iterable[TrafficCall], now: float) -> None:
        matched: defaultdict[str, list[TrafficCall]] = defaultdict(list)
        for call in calls:
            if not 0 <= call.started <= call.started + (call.latency or 0) < LAST_TIME:
                self.misdated += 1
                continue
            names, is_sure = ([self._only], True) if self._only else self._matcher.match(call)
            if not names:
                is_named = call.service in self.unmatched or len(self.unmatched) < _SERVICES_NAMED
                self.unmatched[call.service if is_named else None] += 1
            for name in names:
                # The reply to another prompt would fail this target's schema.
                matched[name].append(
                    call if is_sure or not isinstance(call.answer, Reply) else replace(call, answer=None)
                )
        for name, own in matched.items():
            if name in self.targets:
                self.targets[name].add(own, now)

    def settle(self, now: float | None) -> None:
        """Records the requests that have waited long enough by the clock, or with None, all of them."""
        for target in self.targets.values():
            target.settle(now)


class TargetIntake:
    """Requests wait in one line. If valid ones passed those that await a re-ask, failures would come in bursts."""

    def __init__(self, recorder: TrafficRecorder) -> None:
        self.recorder = recorder
        self.repeated = 0  # calls that had been counted before
        self._waiting: dict[TrafficRequest, float] = {}  # with the time at which its last call came
        self._keys: set[CallKey] = set()  # of the calls that wait
        self._characters = 0
        self._event_time = 0.0
        self._latencies: deque[float] = deque([0.0], maxlen=99)
        self._has_reasks = False
        self._failed = FailedRequests()
        for request in recorder.latest_failures():
            self._failed.add(request)

    def add(self, calls: list[TrafficCall], now: float) -> None:
        calls.sort(key=lambda call: call.started)
        for start in range(0, len(calls), BATCH):
            some = calls[start : start + BATCH]
            keys = [CallKey(int(call.started // HOUR), short_hash(call.id)) for call in some]
            known = self.recorder.store.traffic.known(self.recorder.target.name, keys)
            for call, key in zip(some, keys, strict=True):
                if key in known or key in self._keys:
                    self.repeated += 1
                else:
                    self._add(call, key, now)
            self._event_time = some[-1].started
            if len(self._waiting) >= BATCH or self._characters > MAX_WAITING_CHARACTERS:
                self.settle(now, fewest=BATCH // 2)

    def _add(self, call: TrafficCall, key: CallKey, now: float) -> None:
        if request := self._failed.take_reasked(call):
            self._has_reasks = True
            self._characters -= request.size if request in self._waiting else 0
        else:
            request = TrafficRequest.starting_with(call)
        request.add(call, key, self.recorder.suite.schema)
        self._waiting[request] = now
        self._keys.add(key)
        self._characters += request.size
        if call.latency and isinstance(call.answer, Reply):
            self._latencies.append(call.latency)
        if request.is_failing:
            self._failed.add(request)

    def settle(self, now: float | None, fewest: int = 1) -> None:
        """A batch leaves the line only when it has been written, so a store that fails loses nothing."""
        wait = EXPORT_DELAY + 2 * median(self._latencies)
        patience = wait if self._has_reasks else min(wait, LONGEST_WAIT_WITHOUT_REASKS)

        def is_settled(request: TrafficRequest) -> bool:
            if now is None or not (request.is_failing and request.first.messages):
                return True
            return self._event_time > request.finished + wait or abs(now - self._waiting[request]) >= patience

        while self._waiting:
            batch = list(islice(self._waiting, BATCH))
            if len(self._waiting) <= MAX_WAITING and self._characters <= MAX_WAITING_CHARACTERS:
                batch = list(takewhile(is_settled, batch))
                if len(batch) < fewest:
                    return
            keys = [key for request in batch for key in request.keys]
            self.recorder.record(batch, self._differences)
            self._keys.difference_update(keys)
            for request in batch:
                self._characters -= request.size
                del self._waiting[request]

    def _differences(self, call: TrafficCall) -> dict[str, str] | None:
        target = self.recorder.target
        return differences(call, target, self.recorder.suite) if target.is_probed else None
