"""Watches who answers: the served model, the upstream provider and the fingerprint that replies name."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from repairwatch.core.words import one_line
from repairwatch.detection.detector import Detector, Review
from repairwatch.detection.incidents import ChangeEvidence, Incident, Kind
from repairwatch.detection.observation import Observation, Served
from repairwatch.detection.signals import Aspect
from repairwatch.detection.state import TimelineEntry
from repairwatch.detection.tally import commonest
from repairwatch.stats.intervals import wilson

SERVED_NAMES = {"model": "served model", "provider": "upstream provider", "fingerprint": "fingerprint"}
UNNAMED = "none"
FEWEST_KNOWN = 3  # calls
LEAST_SHARE = 0.2
_CAUTION = 3.0  # standard errors
_MOST_NAMES = 50
_FEWEST_FAILING = 5
_REMEMBERED = 2000
_BY_CHANCE = 1e-4


@dataclass
class ServedCounts:
    """Replies by the name that they gave, for each key of `SERVED_NAMES`. Old counts fade."""

    names: dict[str, Counter[str]] = field(default_factory=lambda: {what: Counter() for what in SERVED_NAMES})

    @classmethod
    def of(cls, calls: Iterable[Served]) -> Self:
        counts = cls()
        for served in calls:
            counts.add(served)
        return counts

    def add(self, served: Served) -> None:
        for what, name in zip(SERVED_NAMES, served, strict=True):
            if name or what != "model":
                self.learn(what, Counter({name or UNNAMED: 1}))

    def learn(self, what: str, calls: Counter[str]) -> None:
        counts = self.names[what]
        counts.update(calls)
        if len(counts) > _MOST_NAMES or counts.total() > _REMEMBERED:
            kept = 2 if counts.total() > _REMEMBERED else 1
            self.names[what] = +Counter({name: times // kept for name, times in counts.most_common(_MOST_NAMES)})

    def changes_in(self, later: "ServedCounts") -> tuple[tuple[str, str, str], ...]:
        """Returns a triple for each change: its key in `SERVED_NAMES`, the usual name, and the name in `later`."""
        found = ((what, commonest(usual), unusual_name(usual, later.names[what])) for what, usual in self.names.items())
        return tuple((what, old, new) for what, old, new in found if old and new and old != new)


def served_with_failures(failing: Sequence[Served], passing: Sequence[Served]) -> tuple[tuple[str, str, str], ...]:
    """The names that most failing replies give, and surely fewer of the others. A router's mix can hide them."""
    bad = ServedCounts.of(failing)
    changes = ServedCounts.of(passing).changes_in(bad) if len(failing) >= _FEWEST_FAILING else ()
    return tuple((what, old, new) for what, old, new in changes if bad.names[what][new] >= 0.8 * len(failing))


def unusual_name(usual: Counter[str], now: Counter[str]) -> str | None:
    """The commonest name whose share has surely risen. A router that mixes several has not changed by doing so."""
    for name, times in now.most_common() if usual.total() >= FEWEST_KNOWN else ():
        part, most = times / now.total(), _highest_share(usual, name)
        if part >= LEAST_SHARE and (not most or wilson(part, now.total(), _CAUTION).low > most):
            return name
    return None


def describe_served(what: str, old: str, new: str) -> str:
    return f"{SERVED_NAMES[what]} changed from {one_line(old, 100)} to {one_line(new, 100)}"


def describe_served_with(what: str, old: str, new: str) -> str:
    if what == "model":
        return f"the {describe_served(what, old, new)}"
    return f"those replies came with the {SERVED_NAMES[what]} {one_line(new, 100)}, and not {one_line(old, 100)}"


@dataclass
class ServedState:
    usual: ServedCounts = field(default_factory=ServedCounts)
    expected: Counter[str] = field(default_factory=Counter)  # the models from before the open incident
    calls_back: int = 0  # calls in a row that have named those again


class ServedDetector(Detector[Review]):
    """Every change goes on the timeline when its run ends. One of the model is an incident too."""

    def __init__(self, state: ServedState, scope: str) -> None:
        self._state = state
        self._scope = scope
        self._now = ServedCounts()
        self._firsts: dict[str | None, Observation] = {}  # by model

    def update(self, observation: Observation) -> Sequence[Incident]:
        if observation.answered:
            self._now.add(served := observation.calls[0].served)
            self._firsts.setdefault(served[0], observation)
        return ()

    def conclude(self, review: Review) -> Sequence[Incident]:
        state, now = self._state, self._now.names
        changes, models = state.usual.changes_in(self._now), state.usual.names["model"]
        for what, usual in state.usual.names.items():
            if any(change[0] == what for change in changes):
                state.usual.names[what] = now[what].copy()
            else:  # one stray name does not make a router of an endpoint
                is_mixed = len(usual) > 1 or usual.total() < FEWEST_KNOWN
                state.usual.learn(what, now[what] if is_mixed else now[what] & usual)
        for change in changes:
            review.add_entry(TimelineEntry(review.run.started, *change))
            review.state = replace(review.state, last_change=review.run.started)
        if incident := review.open_incident(Kind.CHANGED, Aspect.MODEL, self._scope):
            return [self._follow(incident, now["model"], review)] if now["model"] else []
        if not changes or changes[0][0] != "model":
            return []
        state.expected, state.calls_back = models, 0
        first, calls = self._firsts[new := changes[0][2]], now["model"].total()
        evidence = ChangeEvidence(first.result, calls, calls, now["model"][new], served=changes[:1])
        return [Incident(Kind.CHANGED, Aspect.MODEL, first.started, first.run, scope=self._scope, change=evidence)]

    def _follow(self, incident: Incident, now: Counter[str], review: Review) -> Incident:
        """It ends after so many calls with the old names that chance would explain it once in 10,000 times."""
        state, change = self._state, incident.change
        name = unusual_name(state.expected, now) or change.served[0][2]
        if now[name] / now.total() > _highest_share(state.expected, name):
            state.calls_back = 0
            change = replace(change, compared=change.compared + now.total(), differing=change.differing + now[name])
            return replace(incident, change=change)
        state.calls_back += now.total()
        if state.calls_back < math.log(_BY_CHANCE) / math.log(1 - min(0.9, change.differing / change.compared)):
            return incident
        state.usual.names["model"] = state.expected
        return incident.end(review.run.finished)


def _highest_share(usual: Counter[str], name: str) -> float:
    if len(usual) <= 1:
        return float(name in usual)
    return wilson(usual[name] / usual.total(), usual.total(), _CAUTION).high + LEAST_SHARE / 2
