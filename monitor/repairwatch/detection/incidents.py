"""An incident: a stretch of time during which a detector found something. It belongs to the target."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from repairwatch.detection.signals import REFUSED, Measure, Signal
from repairwatch.detection.tally import Tally
from repairwatch.detection.traits import Trait
from repairwatch.stats.intervals import Rate

EXAMPLES_IN_BRIEF = 3
# Starts the name of a part of a request that says only whether that part is as the probes send it.
AS_PROBES = "as probes: "


class Kind(StrEnum):
    """The kinds of incidents and of problems. Among problems of one severity, the earlier here is the worse.

    The problems `paused`, `stale` and `blind` are about the watching itself, and have no incidents.
    """

    DRIFTING = "drifting"
    TRAFFIC_WORSE = "traffic_worse"
    FAILING = "failing"
    REGRESSED = "regressed"
    CHANGED = "changed"
    BLOCKED = "blocked"
    DOWN = "down"
    LOSING_CALLS = "losing_calls"
    PAUSED = "paused"
    CACHED = "cached"
    STALE = "stale"
    BLIND = "blind"
    OUTDATED = "outdated"
    TRAFFIC_CHANGED = "traffic_changed"


BLAMED_KINDS = (Kind.TRAFFIC_WORSE, Kind.TRAFFIC_CHANGED)
TRAFFIC_KINDS = (*BLAMED_KINDS, Kind.OUTDATED)


class Blame(StrEnum):
    """Whose doing a change in traffic is. When several apply, the one that is listed first is chosen."""

    REQUEST = "request"
    PROVIDER = "provider"
    INPUTS = "inputs"
    UNKNOWN = "unknown"


class Resolution(StrEnum):
    RECOVERED = "recovered"
    ACCEPTED = "accepted"
    REMOVED = "removed"  # its target has left the config


class Move(NamedTuple):
    """A field's value changed. With no `old` and `new`, its values are not ones that the schema names."""

    field: str
    old: str | None
    new: str | None


class ChangedTicket(NamedTuple):
    """A ticket whose reply changed, with the ids of one result from before the change and one from after."""

    ticket: str
    before: str
    after: str
    moves: tuple[Move, ...] = ()


class TraitShift(NamedTuple):
    """One trait has changed. `before` and `after` are shares of replies, or an ordered trait's typical amounts."""

    trait: Trait
    value: str | None  # the one that it has moved toward, if there is one
    before: float
    after: float
    tickets: int


@dataclass(frozen=True)
class RateEvidence:
    """A rate is worse than it was. The rates are of failure."""

    setup: int = 0  # the one whose history holds the healthy level
    p: float = 1
    healthy: float = 0
    current: float = 0
    usual: Tally = field(default_factory=Tally)  # of the runs before it
    flipped: tuple[str, ...] = ()  # tickets that used to pass
    has_new_tickets: bool = False  # they are held against other, older tickets


@dataclass(frozen=True)
class ChangeEvidence:
    """Replies differ from what they were."""

    first_result: str = ""
    noticed_after: int = 0  # calls
    compared: int = 0  # tickets; for the served model, calls
    differing: int = 0
    amounts: tuple[float, float] | None = None  # the medians before and since
    moves: tuple[tuple[Move, int], ...] = ()  # with the number of tickets, commonest first
    examples: tuple[ChangedTicket, ...] = ()
    served: tuple[tuple[str, str, str], ...] = ()  # what changed with it: which name, from, to
    traits: tuple[TraitShift, ...] = ()  # the plainest first

    @property
    def fields(self) -> list[str]:
        """Those that have surely moved: by a test of their own, or on a tenth of the changed tickets and on three."""
        moved = (move.field for move, tickets in self.moves if tickets >= max(3, self.differing / 10))
        return list(dict.fromkeys([*(shift.trait.field for shift in self.traits if shift.trait.field), *moved]))


@dataclass(frozen=True)
class CallEvidence:
    """Too many calls fail, are lost or come from a cache, whatever they did before."""

    cause: str | None = None  # the commonest
    rate: Rate | None = None
    limit: float = 0
    is_critical: bool = False
    cached: tuple[int, int] = (0, 0)  # the hits and the calls of the latest run that had any
    advice: str = ""


class RequestChange(NamedTuple):
    """One part of production's request went from one name or digest to another, at the call with this number."""

    part: str
    old: str
    new: str
    at: float
    call: int


@dataclass(frozen=True)
class TrafficEvidence:
    """Production's calls are worse than they were, have changed, or differ from the probes'."""

    first_call: int = 0  # by its number among the target's judged calls
    noticed: float = 0  # by the time of the call that raised the alarm
    opened: float = 0  # by our own clock
    requests: int = 0  # that the figures rest on
    requested: tuple[RequestChange, ...] = ()  # at about that time
    blame: Blame = Blame.UNKNOWN
    blame_evidence: str = ""
    runs_since: int = 0  # of probes, since it was noticed
    probes_changed: bool = False
    differing: int = 0  # calls that are not what the probes send
    differences: dict[str, str] = field(default_factory=dict)  # by part


@dataclass(frozen=True)
class Incident:
    """A target has at most one open incident for each `key`. Evidence of a sort that does not apply stays empty.

    `signal` says what was measured, and `field` of which field. `scope` names the request whose replies a change is
    held against. No baseline learns from the runs `first_run` to `last_run` of a drift. Traffic has no runs, so its
    incidents have 0.
    """

    kind: Kind
    signal: str
    since: float
    first_run: int
    field: str | None = None
    scope: str = ""
    rates: RateEvidence = dataclasses.field(default_factory=RateEvidence)
    change: ChangeEvidence = ChangeEvidence()
    calls: CallEvidence = CallEvidence()
    traffic: TrafficEvidence = dataclasses.field(default_factory=TrafficEvidence)
    explanation: str = ""  # where the evidence alone does not say it all
    last_run: int | None = None
    ended: float | None = None
    ending: Resolution | None = None
    note: str = ""
    id: int | None = None  # until it is stored

    @property
    def key(self) -> tuple[Kind, str, str | None, str]:
        return self.kind, self.signal, self.field, self.scope

    @property
    def is_of_a_rate(self) -> bool:
        return self.kind in (Kind.DRIFTING, Kind.REGRESSED)

    @property
    def measure(self) -> Measure:
        """The rate that the incident is about. Only one that `is_of_a_rate` has it."""
        return Measure(Signal(self.signal), self.field)

    @property
    def can_be_accepted(self) -> bool:
        """Only what is held against a baseline can become the new normal."""
        return self.is_of_a_rate or self.kind in (Kind.CHANGED, *BLAMED_KINDS) or self.signal == REFUSED

    def end(self, at: float, ending: Resolution = Resolution.RECOVERED, note: str = "") -> "Incident":
        return replace(self, since=min(self.since, at), ended=at, ending=ending, note=note)

    def brief(self) -> "Incident":
        return replace(self, change=replace(self.change, examples=self.change.examples[:EXAMPLES_IN_BRIEF]))


def of_kind(incidents: Iterable[Incident], *kinds: Kind) -> list[Incident]:
    return [incident for incident in incidents if incident.kind in kinds]
