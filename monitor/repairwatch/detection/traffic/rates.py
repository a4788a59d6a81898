"""Whether more of production's requests fail than used to, by a CUSUM (Page 1954, Biometrika 41) for each signal."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from repairwatch.core.result import Verdict
from repairwatch.detection.detector import Detector, TrafficReview
from repairwatch.detection.incidents import CallEvidence, Incident, Kind, RateEvidence, TrafficEvidence, of_kind
from repairwatch.detection.observation import Observation
from repairwatch.detection.signals import CALLS_TO_LEARN, TrafficSignal
from repairwatch.detection.tally import commonest

# The log-likelihood ratios at which a rise is told, and at which it has ended.
ALARM, RECOVERY = 10.5, 9.0
# A busy target has more chances of a false alarm, so past this many requests its threshold rises with their logarithm.
_BUSY = 10_000
# So many requests in a row can bring only this part of an alarm, unless they are spread over a long time.
_BLOCK, _MOST_OF_A_BLOCK, _LONG_TIME = 25, 0.25, 3600
_HOURS_OF_A_SLOT = 2
_USUAL_MEMORY, _SLOT_MEMORY, _RECENT_MEMORY = 50_000, 5000, 1500
_FEWEST_RECENT = 300
_CAUTION = 0.4  # standard errors
# Both lean toward believing in a daily cycle, since one that is overlooked raises a false alarm every night.
_SHARE_PUT_DOWN_TO_CHANCE, _LEAST_SPREAD = 0.5, 0.05
_LOWEST_RATE, _HIGHEST_RATE = 0.003, 0.8
_DAY = 86400


@dataclass
class Level:
    """A count of requests, and of those among them that were bad."""

    requests: float = 0
    bad: float = 0

    @property
    def rate(self) -> float:
        return self.bad / self.requests if self.requests else 0

    @property
    def cautious_rate(self) -> float:
        """Returns a little more than the rate, since one that is too low by chance would raise false alarms."""
        return (self.bad + 1.5 + _CAUTION * math.sqrt(self.bad)) / max(self.requests, 1)

    def add(self, requests: float, bad: float, memory: float = math.inf) -> None:
        kept = math.exp(-requests / memory)
        self.requests, self.bad = self.requests * kept + requests, self.bad * kept + bad


@dataclass
class Usual:
    """The healthy rate: over the long run, at each time of day, and lately."""

    since: float = 0
    overall: Level = field(default_factory=Level)
    recent: Level = field(default_factory=Level)
    slots: dict[int, Level] = field(default_factory=dict)

    def learn(self, requests: float, bad: float, at: float) -> None:
        self.since = self.since or at
        self.overall.add(requests, bad, _USUAL_MEMORY)
        self.recent.add(requests, bad, _RECENT_MEMORY)
        self.slots.setdefault(_slot(at), Level()).add(requests, bad, _SLOT_MEMORY)

    def at(self, moment: float) -> float:
        """Returns the higher of the long-run rate and the rate at this time of day, or on day one the recent rate."""
        local = self._lately() if moment - self.since < _DAY else self._at_time_of_day(moment)
        return min(max(self.overall.cautious_rate, local, _LOWEST_RATE), _HIGHEST_RATE)

    def _lately(self) -> float:
        return self.recent.cautious_rate if self.recent.requests >= _FEWEST_RECENT else 0

    def _at_time_of_day(self, moment: float) -> float:
        """A slot's own rate is noisy, so it is drawn toward that of all slots unless they really differ.

        This is an empirical Bayes estimate (Efron and Morris 1975, JASA 70), with the variance between the slots
        taken from their chi-square.
        """
        slots = self.slots.values()
        requests = sum(slot.requests for slot in slots)
        rate = (sum(slot.bad for slot in slots) + 0.5) / (requests + 1)
        noise = rate * (1 - rate)
        chi_square = sum(slot.requests * (slot.rate - rate) ** 2 for slot in slots) / noise
        excess = max(0, chi_square - _SHARE_PUT_DOWN_TO_CHANCE * (len(slots) - 1))
        weight = noise / (excess * noise / requests + (_LEAST_SPREAD * rate) ** 2)
        own = self.slots.get(_slot(moment), Level())
        bad = own.bad + weight * rate
        return (bad + _CAUTION * math.sqrt(bad)) / (own.requests + weight)


@dataclass
class Excursion:
    """The requests since a sum left 0. Until it returns there or alarms, nobody knows which state they belong to."""

    call: int
    since: float
    usual: float  # the two rates that the sum holds against each other
    risen: float
    level: Level = field(default_factory=Level)
    causes: Counter[str] = field(default_factory=Counter)
    total: float = 0
    block: tuple[float, float] = (0, 0)  # when it began, and what it has brought

    def count(self, cause: str | None) -> None:
        self.level.add(1, cause is not None)
        if cause:
            self.causes[cause] += 1

    def log_odds_of_a_rise(self, *, is_bad: bool) -> float:
        return math.log(self.risen / self.usual if is_bad else (1 - self.risen) / (1 - self.usual))

    def add_within_block(self, gain: float, at: float, alarm: float) -> None:
        began, brought = (at, 0) if self.level.requests % _BLOCK == 1 else self.block
        most = alarm * (_MOST_OF_A_BLOCK + abs(at - began) / _LONG_TIME)
        gain = min(gain, most - brought)
        self.total, self.block = self.total + gain, (began, brought + gain)


@dataclass
class RateTest:
    """A request is given by its cause, or by None if it was good. No request of a rise is learnt as usual."""

    usual: Usual = field(default_factory=Usual)
    undecided: Excursion | None = None  # may be the start of a rise, or during a rise its end
    rise: Excursion | None = None
    noticed: float = 0

    @property
    def alarm(self) -> float:
        return ALARM + math.log(max(1, self.usual.overall.requests / _BUSY))

    def update(self, cause: str | None, call: int, at: float) -> None:
        if self.rise:
            self._follow(self.rise, cause, call, at)
            return
        if not (undecided := self.undecided):
            if cause is None:
                self.usual.learn(1, 0, at)
                return
            usual = self.usual.at(at)
            undecided = self.undecided = Excursion(call, at, usual, _risen(usual))
        elif undecided.level.requests % _BLOCK == 0:  # the time of day moves on
            undecided.usual, undecided.risen = (usual := self.usual.at(at)), _risen(usual)
        undecided.count(cause)
        undecided.add_within_block(undecided.log_odds_of_a_rise(is_bad=cause is not None), at, self.alarm)
        if undecided.total >= self.alarm:
            self.rise, self.undecided, self.noticed = undecided, None, at
        elif undecided.total <= 0:
            self.usual.learn(undecided.level.requests, undecided.level.bad, at)
            self.undecided = None

    def _follow(self, rise: Excursion, cause: str | None, call: int, at: float) -> None:
        if not (undecided := self.undecided):
            if cause is not None:
                rise.count(cause)
                return
            usual = self.usual.at(at)
            risen = max(_risen(usual), min(rise.level.rate / 2, usual + 0.1))
            undecided = self.undecided = Excursion(call, at, usual, risen)
        undecided.count(cause)
        undecided.total -= undecided.log_odds_of_a_rise(is_bad=cause is not None)
        if undecided.total >= RECOVERY:
            self.rise = self.undecided = None
        elif undecided.total <= 0:
            rise.level.add(undecided.level.requests, undecided.level.bad)
            rise.causes += undecided.causes
            self.undecided = None


@dataclass
class TrafficRateDetector(Detector[TrafficReview]):
    tests: dict[TrafficSignal, RateTest] = field(default_factory=lambda: {each: RateTest() for each in TrafficSignal})
    calls: int = 0

    @property
    def is_learning(self) -> bool:
        return self.calls < CALLS_TO_LEARN

    def update(self, observation: Observation) -> Sequence[Incident]:
        is_learning, at, ended = self.is_learning, observation.started, []
        self.calls += len(observation.calls)
        for signal, cause in _causes(observation).items():
            test = self.tests[signal]
            if is_learning:
                test.usual.learn(1, cause is not None, at)
                continue
            rise = test.rise
            test.update(cause, self.calls, at)
            if rise and not test.rise:
                ended.append(_incident(signal, rise, test).end(at))
        return ended

    def conclude(self, review: TrafficReview) -> Sequence[Incident]:
        return [_incident(signal, test.rise, test) for signal, test in self.tests.items() if test.rise]

    def accept(self, review: TrafficReview, accepted: Sequence[Incident]) -> None:
        for signal in (TrafficSignal(each.signal) for each in of_kind(accepted, Kind.TRAFFIC_WORSE)):
            if rise := self.tests[signal].rise:
                self.tests[signal] = RateTest()
                self.tests[signal].usual.learn(rise.level.requests, rise.level.bad, review.now)


def _causes(observation: Observation) -> dict[TrafficSignal, str | None]:
    """For each signal that the request says anything about, why it was bad, or None if it was good."""
    first, last = observation.calls[0], observation.calls[-1]
    if first.verdict is Verdict.UNAVAILABLE:
        return {TrafficSignal.LOST: first.cause}
    found: dict[TrafficSignal, str | None] = {
        TrafficSignal.FAILED: first.cause,
        TrafficSignal.RE_ASKED: first.cause if len(observation.calls) > 1 else None,
    }
    if last.verdict is Verdict.UNAVAILABLE:
        return found | {TrafficSignal.LOST: last.cause}
    return found | {TrafficSignal.LOST: None, TrafficSignal.WITHOUT_RECORD: last.cause}


def _incident(signal: TrafficSignal, rise: Excursion, test: RateTest) -> Incident:
    return Incident(
        Kind.TRAFFIC_WORSE,
        signal,
        rise.since,
        0,
        rates=RateEvidence(healthy=test.usual.overall.rate, current=rise.level.rate),
        calls=CallEvidence(commonest(rise.causes)),
        traffic=TrafficEvidence(rise.call, test.noticed, round(rise.level.requests)),
    )


def _risen(usual: float) -> float:
    """The rate that the test is best at telling from the usual one."""
    return min(max(2.3 * usual, usual + 0.02), usual + 0.12)


def _slot(moment: float) -> int:
    return int(moment % _DAY // (_HOURS_OF_A_SLOT * 3600))
