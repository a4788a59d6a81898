"""Tests one aspect of a target's replies by Page's CUSUM (Page 1954, Biometrika 41), which can be read after any call.

Each sum is of log-likelihood ratios: surprises now come at some rate, against the chance that they had. While nothing
has changed, a sum reaches `ALARM` less than once in e^`ALARM` calls (Lorden 1971, Ann. Math. Statist. 42).
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from repairwatch.core.result import Verdict
from repairwatch.detection.changes.evidence import OpenChange
from repairwatch.detection.changes.history import Histories, ReplyHistory, value_of
from repairwatch.detection.changes.surprise import ASPECT_RULES, UNINFORMATIVE, NoveltyCounts, Surprise, note
from repairwatch.detection.incidents import ChangeEvidence, Incident, Kind
from repairwatch.detection.observation import Observation
from repairwatch.detection.served import ServedCounts
from repairwatch.detection.signals import Aspect, ChangeFinding, ChangeVerdict

ALARM = 13.0
MAX_HELD = 200
_FADE = 0.99
_FEWEST_TO_BE_BLIND = 15
_BLIND = {
    Aspect.ANSWERS: "blind: nearly every reply is new and few are valid, so a change would not show",
    Aspect.INPUT_TOKENS: "blind: the provider reports another token count for the same request each time",
}


class HeldCall(NamedTuple):
    observation: Observation
    value: int
    surprise: Surprise | None  # None if the ticket had no history


@dataclass
class AspectCusum:
    """While any sum is above 0, and during a change, calls are `held` out of the histories. So it never learns one."""

    aspect: Aspect
    record: NoveltyCounts = field(default_factory=dict)
    sums: dict[int, float] = field(default_factory=dict)  # of the alternatives that are above 0
    lengths: dict[int, int] = field(default_factory=dict)  # for how many calls they have been
    held: list[HeldCall] = field(default_factory=list)
    change: OpenChange | None = None
    served: ServedCounts = field(default_factory=ServedCounts)  # by the usual calls
    # These fade, to describe the last hundred calls or so.
    present: float = 0
    compared: float = 0
    surprises: float = 0
    invalid: float = 0  # of those compared
    power: float = 0  # what a total change would have added to a sum

    @property
    def finding(self) -> ChangeFinding:
        if self.present < 0.5:
            return ChangeFinding(
                ChangeVerdict.NO_DATA, "" if self.aspect in (Aspect.ANSWERS, Aspect.LATENCY) else "not reported"
            )
        if self.power >= ALARM / 2:
            return ChangeFinding(ChangeVerdict.STEADY)
        # A valid reply that is new still has traits, and their tests need a pass more to learn.
        useless = min(self.surprises, self.invalid) if self.aspect is Aspect.ANSWERS else self.surprises
        if self.aspect in _BLIND and self.compared >= _FEWEST_TO_BE_BLIND and useless > self.compared / 2:
            return ChangeFinding(ChangeVerdict.NO_DATA, _BLIND[self.aspect])
        return ChangeFinding(ChangeVerdict.LEARNING, "too few tickets have been sent a second time")

    @property
    def gains(self) -> list[tuple[float, float]]:
        """For each alternative, what a changed reply and a usual one add to its sum, as of late."""
        alternatives = ASPECT_RULES[self.aspect].alternatives
        chance = alternatives[-1][1] / math.exp(self.power / self.compared) if self.compared else 1
        return [
            (round(math.log(rate / chance), 3), round(math.log((1 - rate) / (1 - chance)), 3))
            for _, rate in alternatives
            if rate > chance and self.power >= ALARM / 2
        ]

    @property
    def incident(self) -> Incident | None:
        return self.change.summary(self.served) if self.change else None

    def update(self, observation: Observation, histories: Histories, scope: str) -> Incident | None:
        """Returns the incident, if this call opened or ended it."""
        value, history = value_of(observation, self.aspect), histories(observation.history_key)
        self.present = self.present * 0.9 + (value is not None)
        if value is None:
            return None
        call = HeldCall(
            replace(observation, traits={}, values={}, scores={}), value, self._surprise(observation, value, history)
        )
        if self.change:
            return self._follow(self.change, call, history)
        self._add(call.surprise, observation)
        self.held.append(call)
        best = max(self.sums, key=self.sums.__getitem__, default=None)
        is_alarm = best is not None and self.sums[best] >= ALARM
        wanted = self.lengths[best] if best is not None and is_alarm else max(self.lengths.values(), default=0)
        while len(self.held) > min(wanted, MAX_HELD):
            self._learn(self.held.pop(0), histories)
        if best is not None and is_alarm:
            self._open(ASPECT_RULES[self.aspect].alternatives[best][0], histories, scope)
        return self.incident

    def learn(self, observation: Observation, histories: Histories) -> None:
        """Takes a call as usual, whatever it is like."""
        if (value := value_of(observation, self.aspect)) is not None:
            self.present = 1
            surprise = self._surprise(observation, value, histories(observation.history_key))
            self._add(surprise, observation)
            self._learn(HeldCall(observation, value, surprise), histories)
            self.sums, self.lengths = {}, {}

    def _surprise(self, observation: Observation, value: int, history: ReplyHistory) -> Surprise | None:
        if not (trail := history.trails.get(self.aspect)):
            return None
        ticket = observation.history_key
        held = ((call.observation.history_key == ticket, call.surprise) for call in self.held if call.surprise)
        return ASPECT_RULES[self.aspect].surprise(value, trail, self.record, held)

    def _add(self, surprise: Surprise | None, observation: Observation) -> None:
        for index in self.lengths:
            self.lengths[index] += 1
        if surprise is None:
            return
        alternatives = ASPECT_RULES[self.aspect].alternatives
        self.compared = self.compared * _FADE + 1
        self.surprises = self.surprises * _FADE + bool(surprise.side)
        self.invalid = self.invalid * _FADE + (observation.calls[0].verdict is not Verdict.VALID)
        self.power *= _FADE
        if is_informative := surprise.chance < UNINFORMATIVE:
            self.power += math.log(alternatives[-1][1] / surprise.chance)
        for index, (side, rate) in enumerate(alternatives):
            if is_informative and rate > surprise.chance:
                odds = rate / surprise.chance if surprise.side == side else (1 - rate) / (1 - surprise.chance)
                if (total := self.sums.get(index, 0) + math.log(odds)) > 0:
                    self.sums[index] = total
                    self.lengths.setdefault(index, 1)
                elif index in self.sums:
                    del self.sums[index], self.lengths[index]
            elif index in self.sums and self.lengths[index] > MAX_HELD:  # its sum can no longer move
                del self.sums[index], self.lengths[index]

    def _learn(self, call: HeldCall, histories: Histories) -> None:
        observation, history = call.observation, histories(call.observation.history_key)
        trail = history.trails.setdefault(self.aspect, [])
        trail.append(call.value)
        del trail[: -ASPECT_RULES[self.aspect].depth]
        if self.aspect is Aspect.ANSWERS:
            history.result, history.fields = observation.result, observation.labels
        if call.surprise:
            note(self.record, call.surprise)
        self.served.add(observation.calls[0].served)

    def _open(self, side: int, histories: Histories, scope: str) -> None:
        first = self.held[0].observation
        evidence = ChangeEvidence(first.result, len(self.held))
        incident = Incident(Kind.CHANGED, self.aspect, first.started, first.run, scope=scope, change=evidence)
        self.change = OpenChange(incident, side)
        for observation, _, surprise in self.held:
            if surprise and surprise.chance < UNINFORMATIVE:
                self.change.add(observation, histories(observation.history_key), surprise.side == side, surprise.chance)
        self.change.back, self.sums, self.lengths, self.held = 0, {}, {}, []

    def _follow(self, change: OpenChange, call: HeldCall, history: ReplyHistory) -> Incident | None:
        if call.surprise and call.surprise.chance < UNINFORMATIVE:
            is_off = ASPECT_RULES[self.aspect].is_still_off(call.value, history.trails[self.aspect], change.side)
            change.add(call.observation, history, is_off, call.surprise.chance)
        if not change.is_over:
            return None
        self.change = None
        return change.summary(self.served).end(call.observation.started)
