"""Counts over results, and every figure derived from them. The CLI, the pages and the gauges all read these."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from repairwatch.core.result import MAX_ATTEMPTS, UnavailableCause, Verdict
from repairwatch.detection.observation import Observation, ObservedCall
from repairwatch.stats import intervals
from repairwatch.stats.intervals import Rate

ATTEMPTS = range(1, MAX_ATTEMPTS + 1)
LATENCY_STEP = 1.1


@dataclass
class Tally:
    """Tallies add up, so that of a week is the sum of its runs'. An attempt counts under its first cause."""

    tickets: int = 0
    calls: int = 0
    answered_at: Counter[int] = field(default_factory=Counter)  # by attempt number
    failed_at: Counter[int] = field(default_factory=Counter)

    parse_failures: Counter[str] = field(default_factory=Counter)
    validation_failures: Counter[str] = field(default_factory=Counter)
    lost_calls: Counter[str] = field(default_factory=Counter)
    first_parse_failures: Counter[str] = field(default_factory=Counter)
    first_validation_failures: Counter[str] = field(default_factory=Counter)
    last_failures: Counter[str] = field(default_factory=Counter)  # the third attempts of exhausted tickets
    wrappers: Counter[str] = field(default_factory=Counter)

    scored: Counter[str] = field(default_factory=Counter)  # valid records, by field
    right: Counter[str] = field(default_factory=Counter)

    input_tokens: int = 0
    output_tokens: int = 0
    replies_without_usage: int = 0
    milliseconds: int = 0
    latencies: Counter[int] = field(default_factory=Counter)  # replies, in steps of a tenth
    compared: int = 0  # first replies whose ticket had a past
    novel: int = 0  # those of them that it had not had
    models: Counter[str] = field(default_factory=Counter)

    panel: "Tally | None" = None  # the part of all the above that was sent for the panel

    @classmethod
    def of(cls, observations: Iterable[Observation]) -> Self:
        tally = cls()
        for observation in observations:
            tally.add(observation)
        return tally

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> Self:
        total = cls()
        for tally in tallies:
            total.include(tally)
        return total

    def include(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if isinstance(value, Counter):
                getattr(self, name).update(value)
            elif isinstance(value, int):
                setattr(self, name, getattr(self, name) + value)
        if other.panel:
            self.panel = Tally.total(filter(None, (self.panel, other.panel)))

    @property
    def fair(self) -> "Tally":
        """This tally without the panel's results, which favour steady tickets. All rates are taken from it."""
        if not self.panel:
            return self
        return Tally(**{name: own - getattr(self.panel, name) for name, own in vars(self).items() if name != "panel"})

    def add(self, observation: Observation) -> None:
        self._count(observation)
        if observation.is_panel:
            self.panel = self.panel or Tally()
            self.panel._count(observation)

    def _count(self, observation: Observation) -> None:
        self.tickets += 1
        for number, call in enumerate(observation.calls, 1):
            self.calls += 1
            if call.cause:
                self.failures(call.verdict)[call.cause.value] += 1
            if call.verdict is not Verdict.UNAVAILABLE:
                self._add_reply(number, call)
        for name, is_right in observation.scores.items():
            self.scored[name] += 1
            self.right[name] += is_right

    def _add_reply(self, number: int, call: ObservedCall) -> None:
        self.answered_at[number] += 1
        if call.cause:
            self.failed_at[number] += 1
            if number == 1:
                self._first_failures(call.verdict)[call.cause.value] += 1
            if number == MAX_ATTEMPTS:
                self.last_failures[call.cause.value] += 1
        for wrapper in call.wrappers:
            self.wrappers[wrapper.value] += 1
        self.replies_without_usage += call.input_tokens is None and call.output_tokens is None
        self.input_tokens += call.input_tokens or 0
        self.output_tokens += call.output_tokens or 0
        self.milliseconds += round(call.latency * 1000)
        self.latencies[round(math.log(max(call.latency * 1000, 1), LATENCY_STEP))] += 1
        if model := call.served[0]:
            self.models[model] += 1

    def failures(self, stage: Verdict) -> Counter[str]:
        """Attempts that ended at this stage, by cause."""
        if stage is Verdict.UNAVAILABLE:
            return self.lost_calls
        return self.parse_failures if stage is Verdict.PARSE else self.validation_failures

    def _first_failures(self, stage: Verdict) -> Counter[str]:
        return self.first_parse_failures if stage is Verdict.PARSE else self.first_validation_failures

    @property
    def served_model(self) -> str | None:
        return commonest(self.models)

    @property
    def judged(self) -> int:
        """Tickets whose first attempt was answered."""
        return self.answered_at[1]

    @property
    def answered(self) -> int:
        return self.answered_at.total()

    def valid_at(self, number: int) -> int:
        return self.answered_at[number] - self.failed_at[number]

    @property
    def valid(self) -> int:
        return self.answered - self.failed_at.total()

    @property
    def repaired(self) -> int:
        return self.valid - self.valid_at(1)

    @property
    def exhausted(self) -> int:
        return self.failed_at[MAX_ATTEMPTS]

    @property
    def unavailable(self) -> int:
        return self.calls - self.answered

    @property
    def cached(self) -> int:
        """The number of unavailable calls that a gateway answered from its cache."""
        return self.lost_calls[UnavailableCause.CACHED]

    @property
    def exhaustion(self) -> Rate | None:
        fair = self.fair
        return intervals.exhaustion([(fair.answered_at[number], fair.failed_at[number]) for number in ATTEMPTS])

    @property
    def first_try(self) -> Rate | None:
        fair = self.fair
        return intervals.share(fair.valid_at(1), fair.judged)

    @property
    def availability(self) -> Rate | None:
        fair = self.fair if self.fair.calls else self
        return intervals.share(fair.answered, fair.calls - fair.cached)

    def first_failure_rate(self, stage: Verdict) -> Rate | None:
        fair = self.fair
        return intervals.share(fair._first_failures(stage).total(), fair.judged)

    @property
    def accuracy(self) -> dict[str, Rate]:
        fair = self.fair
        return {name: intervals.wilson(fair.right[name] / total, total) for name, total in sorted(fair.scored.items())}

    @property
    def tokens(self) -> tuple[int, int] | None:
        """Input and output tokens; None if no reply reported any."""
        return None if self.replies_without_usage == self.answered else (self.input_tokens, self.output_tokens)

    def latency(self, quantile: float) -> float | None:
        """Returns this quantile of the latency in seconds, to within 5%."""
        wanted = quantile * self.latencies.total()
        for step, replies in sorted(self.latencies.items()):
            if (wanted := wanted - replies) <= 0:
                return LATENCY_STEP**step / 1000
        return None

    @property
    def mean_latency(self) -> float | None:
        return self.milliseconds / self.answered / 1000 if self.answered else None


def commonest(counts: Counter[str]) -> str | None:
    return max(counts, key=counts.__getitem__, default=None)
