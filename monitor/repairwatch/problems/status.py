"""A target's present state, as `status`, the pages and the gauges all show it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from repairwatch.detection.changes.sensitivity import Sensitivity, sensitivities
from repairwatch.detection.incidents import Kind
from repairwatch.detection.signals import CALLS_TO_LEARN, Aspect, ChangeFinding, ChangeVerdict, Drift, TrafficVerdict
from repairwatch.detection.state import Baseline, SetupChange
from repairwatch.problems.describe import describe
from repairwatch.problems.problem import Problem, Severity, Situation
from repairwatch.problems.rules import problems_of
from repairwatch.problems.spending import MonthSpending
from repairwatch.problems.traffic_figures import TrafficFigures

STALE = "stale"
HEADLINES = (*list(Drift)[:-1], STALE, Drift.REGRESSED)  # the gauges export the position
_OF_TRAFFIC = {
    TrafficVerdict.NO_DATA: Drift.NO_DATA,
    TrafficVerdict.LEARNING: Drift.LEARNING,
    TrafficVerdict.WORSE: Drift.DRIFTING,
}


class Allowance(NamedTuple):
    unit: str
    limit: int
    remaining: float


class Backlog(NamedTuple):
    """Webhook messages that have not been taken yet."""

    size: int = 0
    oldest: float | None = None
    last_error: str | None = None


@dataclass(frozen=True, kw_only=True)
class TargetStatus(Situation):
    setup_change: SetupChange | None  # the latest; None before the first run
    baseline: Baseline
    allowances: tuple[Allowance, ...]
    backlog: Backlog
    is_removed: bool = False  # from the config
    is_probed: bool = True
    spending: MonthSpending | None = None  # None without prices
    traffic: TrafficFigures | None = None  # None until a call has come

    @cached_property
    def problems(self) -> list[Problem]:
        return [] if self.is_removed else problems_of(self)

    @cached_property
    def changes(self) -> dict[str, ChangeFinding]:
        """The verdict on changes for each signal. An open change counts, whichever setup it began under."""
        found = {Aspect(each.signal).signal: describe(each) for each in reversed(self.open(Kind.CHANGED))}
        return {
            signal: ChangeFinding(ChangeVerdict.CHANGED, found[signal]) if signal in found else finding
            for signal, finding in self.state.changes.items()
        }

    @cached_property
    def sensitivity(self) -> list[Sensitivity]:
        return sensitivities(self.state.power, self.state.suite_size, self.tickets_a_day)

    @property
    def traffic_verdict(self) -> TrafficVerdict:
        if self.open(Kind.TRAFFIC_WORSE):
            return TrafficVerdict.WORSE
        if self.open(Kind.TRAFFIC_CHANGED):
            return TrafficVerdict.CHANGED
        if not (judged := self.state.traffic.judged):
            return TrafficVerdict.NO_DATA
        return TrafficVerdict.LEARNING if judged < CALLS_TO_LEARN else TrafficVerdict.STEADY

    @property
    def is_down(self) -> bool:
        return bool(self.open(Kind.DOWN))

    @property
    def trouble(self) -> Problem | None:
        """The worst problem that needs a person."""
        return next((problem for problem in self.problems if problem.severity is not Severity.INFO), None)

    @property
    def condition(self) -> str:
        """The drift verdict. An old `stable` is not shown as if it still held."""
        verdict = self.state.verdict
        if not self.is_probed:
            return _OF_TRAFFIC.get(self.traffic_verdict, Drift.STABLE).value
        return STALE if self.is_stale and verdict in (Drift.STABLE, Drift.LEARNING) else verdict.value

    @property
    def headline(self) -> str:
        """One word for the whole target, which is `stable` only if nothing is wrong."""
        if self.is_paused and not (self.trouble or self.is_removed):
            return Kind.PAUSED.value
        return self.trouble.kind.value if self.trouble else "removed" if self.is_removed else self.condition

    @property
    def urgency(self) -> tuple[int, int]:
        """Sorts the worst first, and the stable last."""
        if self.trouble:
            return -self.trouble.severity.rank, list(Kind).index(self.trouble.kind)
        return 0, list(Drift).index(self.state.verdict)
