"""Simulated production calls, which go through the product's own traffic detectors and store."""

import json
import math
import random
from functools import cache, partial
from itertools import accumulate, islice

from repairwatch.core.request import ChatMessage
from repairwatch.core.result import Attempt, Outcome, ParseCause, Reply, Result, Unavailable, Verdict
from repairwatch.core.ticket import Source, Ticket, TicketResult
from repairwatch.core.traffic import TrafficCall
from repairwatch.probing.status import Statuses
from repairwatch.recording.traffic_detection import TrafficDetection

WORDS = [f"w{number}" for number in range(20_000)]


@cache
def _zipf():
    return list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Production:
    """Its time is the monitor's fake clock's, which moves on with each call."""

    def __init__(self, monitor, seed=0):
        target, store = monitor.targets[0], monitor.store
        self.clock, self.random = monitor.clock, random.Random(seed)
        statuses = Statuses(monitor.config, store, self.clock)
        self.status = partial(statuses.of, target)
        self.store, self.told = store, []
        notifier = statuses.notifier(target)
        self.detection = TrafficDetection(store, target, monitor.suites[target.name], notifier, self._tell)

    def _tell(self, queued):
        self.told += queued.messages

    @property
    def problems(self):
        return {problem.kind.value: problem for problem in self.status().problems}

    def text(self):
        return " ".join(self.random.choices(WORDS, cum_weights=_zipf(), k=self.random.randint(8, 40)))

    def record(self, urgent=0.1):
        severity = "high" if self.random.random() < urgent else "low"
        return {"severity": severity, "summary": "word " * round(self.random.lognormvariate(2.5, 0.4))}

    def request(self, failing=0.02, *, gap=1.0, text=None, record=None, re_asks=False, lost=None, **sent):
        """`sent` has the system prompt, the model, and the differences from the probes' request."""
        self.clock.time += gap
        now, record, text = self.clock.time, record or self.record(), text or self.text()
        steps = [(Reply(json.dumps(record)), None, Verdict.VALID, ())]
        if self.random.random() < failing:
            failure = (Reply("no"), None, Verdict.PARSE, (ParseCause.NO_JSON,))
            if lost:
                failure = (None, Unavailable(lost, ""), Verdict.UNAVAILABLE, (lost,))
            steps = [failure, *steps] if re_asks else [failure]
        attempts = tuple(Attempt(number, text, *step, (), (), now, 0.5) for number, step in enumerate(steps, 1))
        item = TicketResult("", Source.TRAFFIC, "", Ticket("", text), Result(Outcome.VALID, record, attempts), {}, now)
        messages = (ChatMessage("system", sent.get("system", "Triage.")), ChatMessage("user", text))
        call = TrafficCall("", now, 0.5, steps[0][0], messages, model=sent.get("model", "small"))
        return self.detection.observe(item, call, sent.get("differences"))

    def send(self, size, *arguments, **keys):
        self.take(self.request(*arguments, **keys) for _ in range(size))
        return self

    def take(self, observations, batch=500):
        observations = iter(observations)
        while taken := list(islice(observations, batch)):
            self.detection.take(taken, (), self.clock.time)

    def steady_days(self, days, calls_a_day):
        """Over each day the volume swings fivefold, and the failures and the share of urgent tickets threefold.

        About three times a day comes a burst of like inputs, of up to 1% of a day's calls, of which many may fail.
        """
        end, chance = self.clock.time + days * 86400, self.random.random
        while self.clock.time < end:
            swing = math.sin(2 * math.pi * self.clock.time / 86400)
            gap = self.random.expovariate(calls_a_day * (1 + swing * 2 / 3) / 86400)
            yield self.request(
                0.02 - 0.01 * swing, gap=gap, record=self.record(0.1 - 0.05 * swing), re_asks=chance() < 0.7
            )
            if chance() < 3 / calls_a_day:
                text, record, failing = self.text(), self.record(0.5), self.random.choice([0.02, 0.3, 1])
                for number in range(self.random.randint(10, max(20, calls_a_day // 100))):
                    yield self.request(failing, gap=0.05, text=f"{text} {number}", record=record)
