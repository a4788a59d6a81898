"""A problem, and all that one is worked out from."""

from dataclasses import dataclass
from enum import StrEnum

from repairwatch.detection.incidents import Blame, Incident, Kind, of_kind
from repairwatch.detection.signals import AVAILABILITY, REFUSED, REQUEST, Aspect, Signal, TrafficSignal
from repairwatch.detection.state import Pause, Silence, TargetState
from repairwatch.problems.spending import MoneyWait


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self) + 1


@dataclass(frozen=True)
class Problem:
    """A target has at most one problem of each kind, which names the open incidents behind it."""

    kind: Kind
    severity: Severity
    since: float
    summary: str
    advice: str
    incidents: tuple[Incident, ...] = ()
    blame: Blame | None = None  # of the kinds that are about production's calls
    blame_evidence: str | None = None
    silenced_until: float | None = None

    @property
    def differences(self) -> dict[str, str]:
        """For `outdated`: how each part of production's request differs from the probes'."""
        return {part: text for each in self.incidents for part, text in each.traffic.differences.items()}


@dataclass(frozen=True)
class Situation:
    """All that a target's problems are worked out from."""

    name: str
    now: float
    state: TargetState
    incidents: tuple[Incident, ...]  # the open ones, in brief
    max_exhaustion: float
    last_reply: float | None = None
    fresh_until: float | None = None
    wait: Pause | None = None
    allowance_gone_until: float | None = None
    money_wait: MoneyWait | None = None
    tickets_a_day: float = 0  # that its schedule and its quota buy
    first_run_overdue: float | None = None  # since when, if it has never run
    is_paused: bool = False  # by the config
    silence: Silence | None = None  # while one is in force
    is_listening: bool = False  # for production's traffic

    @property
    def is_stale(self) -> bool:
        return self.fresh_until is not None and self.now > self.fresh_until

    def open(self, kind: Kind) -> list[Incident]:
        """The open incidents of this kind, worst first."""
        order: list[str] = [*Signal, *Aspect, *TrafficSignal, AVAILABILITY, REFUSED, REQUEST]
        found = of_kind(self.incidents, kind)
        return sorted(found, key=lambda each: (order.index(each.signal), each.rates.healthy - each.rates.current))
